"""Writes a module as text, in the syntax of the LLVM that it was read from."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, TypeVar

from linkplan.diagnostics import Place
from linkplan.ir.edit import rename_symbols
from linkplan.ir.input_file import InputFile
from linkplan.ir.layout import Layout, laid_out
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import escape, is_numbered, shown
from linkplan.ir.scanning.references import SEPARATOR
from linkplan.ir.scanning.syntax import BLOCK_ADDRESS, scan_attachments

_KINDS = ("variable", "alias", "ifunc", "function")
_FUNCTIONS_PER_CHUNK, _LINES_PER_CHUNK = 100, 2000
# LLVM 22 turns a call of one of these, as in libdevice, into several named instructions. It numbers
# the names as it does for bitcode only if the text declares the intrinsic after all its calls.
_EXPANDED = tuple(
    f"@llvm.nvvm.{name}" for name in ("abs.i", "abs.ll", "max.", "min.", "clz.", "popc.", "h2f")
)

Item = TypeVar("Item")
TextChunk = Callable[[], str]


def module_text(source: Module | InputFile) -> str:
    return "".join([chunk() for chunk in module_chunks(source)])


def module_chunks(source: Module | InputFile) -> list[TextChunk]:
    """Functions that each give one piece of the text. They can run in any process and order.

    The text is ASCII. Unused types, attribute groups and metadata are left out.
    """
    module = _with_addressed_blocks_named(_numbered_without_gaps(laid_out(source)))
    by_kind: dict[str, list[Symbol]] = {kind: [] for kind in _KINDS}
    for symbol in module.symbols.values():
        by_kind[symbol.kind].append(symbol)
    if module.triple.startswith("nvptx"):
        by_kind["function"].sort(key=lambda function: function.name.startswith(_EXPANDED))
    used_comdats = {symbol.comdat for symbol in module.symbols.values()}
    comdats = [item for item in module.comdats.items() if item[0] in used_comdats]
    named = [(name, ", ".join(listed)) for name, listed in module.named_metadata.items()]

    def text(symbol: Symbol) -> str:
        write = _function if symbol.kind == "function" else _variable
        return write(symbol, module.body(symbol))

    return [
        partial("".join, _header(module)),
        *_paragraph('module asm "{}"\n'.format, module.asm),
        *_paragraph("%s = type %s\n".__mod__, [*module.types.items()]),
        *_paragraph("%s = comdat %s\n".__mod__, comdats),
        *(chunk for kind in _KINDS[:3] for chunk in _paragraph(text, by_kind[kind])),
        *_chunks(text, by_kind["function"], _FUNCTIONS_PER_CHUNK),
        *_paragraph("attributes %s = { %s }\n".__mod__, [*module.attribute_groups.items()]),
        *_paragraph("%s = !{%s}\n".__mod__, named),
        *_paragraph("%s = %s\n".__mod__, [*module.metadata.table().items()]),
    ]


def symbol_text(symbol: Symbol) -> str:
    """One definition or declaration, with its references as the module holds them."""
    write = _function if symbol.kind == "function" else _variable
    return write(symbol, symbol.body).lstrip("\n")


def _paragraph(line: Callable[[Item], str], items: Sequence[Item]) -> list[TextChunk]:
    """A blank line and then a line for each item, or nothing if there are no items."""
    return [lambda: "\n", *_chunks(line, items, _LINES_PER_CHUNK)] if items else []


def _chunks(text: Callable[[Item], str], items: Sequence[Item], size: int) -> list[TextChunk]:
    def chunk(start: int) -> str:
        return shown("".join(map(text, items[start : start + size])))

    return [partial(chunk, start) for start in range(0, len(items), size)]


def _numbered_without_gaps(module: Layout) -> Layout:
    numbered = [module.symbols[name] for name in module.symbols if name[1].isdigit()]
    numbered.sort(key=lambda symbol: _KINDS.index(symbol.kind))
    renames = {s.name: f"@{n}" for n, s in enumerate(numbered) if s.name != f"@{n}"}
    return laid_out(rename_symbols(module.module(), renames)) if renames else module


def _with_addressed_blocks_named(module: Layout) -> Layout:
    """Names the numbered blocks whose address a later function or a metadata node takes.

    LLVM's parser forgets a function's numbers at the function's end.
    """
    earlier: set[str] = set()

    def looks_back(text: str) -> bool:
        found = BLOCK_ADDRESS.findall(text) if "blockaddress" in text else ()
        return any(function in earlier and is_numbered(block) for function, block in found)

    for symbol in module.symbols.values():
        if symbol.kind == "function" and symbol.content is not None:
            # A body that is still in its input is relocatable, and so has no `blockaddress`.
            if looks_back(symbol.content) or looks_back(symbol.extras):
                break
            earlier.add(symbol.name)
    else:
        if not looks_back(" ".join(module.metadata.table().values())):
            return module
    from linkplan.ir.body.addresses import pin_blocks

    return laid_out(pin_blocks(module.module())[0])


def _header(module: Layout) -> list[str]:
    settings = {
        "source_filename": module.source_filename,
        "target datalayout": module.datalayout,
        "target triple": module.triple,
    }
    name = escape(module.name.encode(errors="surrogateescape").decode("latin-1"))
    lines = [f'{key} = "{value}"\n' for key, value in settings.items() if value]
    return [f"; ModuleID = '{name}'\n", *lines]


def _variable(symbol: Symbol, content: str) -> str:
    """Most variables are strings with the same linkage and so on, so that text is cached."""
    if symbol.is_plain_string and not symbol.comdat:
        before, after = _around_string(symbol.modifiers)
        return f"{symbol.name}{before}{symbol.type} {content}{after}"
    return _any_variable(symbol, content)


@lru_cache(maxsize=256)
def _around_string(modifiers: tuple[Any, ...]) -> tuple[str, str]:
    line = _any_variable(Symbol("", "variable", Place(""), "", SEPARATOR, *modifiers), "")
    before, _, after = line.partition(SEPARATOR)
    return before, after


def _any_variable(symbol: Symbol, content: str) -> str:
    if symbol.kind == "variable":
        keyword = "constant" if symbol.constant else "global"
        value = f"{keyword} {symbol.type} {content}".rstrip()
    else:
        value = f"{symbol.kind} {symbol.type}, {content}"
    head = _words(
        "external" if symbol.is_declaration and symbol.linkage == "external" else "",
        *_flags(symbol),
        symbol.thread_local,
        *_placement(symbol),
        "externally_initialized" if symbol.externally_initialized else "",
        value,
    )
    section, partition, comdat, alignment = _properties(symbol)
    attachments = scan_attachments(symbol.attachments)[0] if symbol.attachments else ()
    listed = filter(
        None, (head, section, partition, symbol.extras, comdat, alignment, *attachments)
    )
    return f"{symbol.name} = {_words(', '.join(listed), symbol.attributes)}\n"


def _function(symbol: Symbol, body: str) -> str:
    header = _words(
        *_flags(symbol),
        symbol.type,
        f"{symbol.name}({symbol.parameters})",
        *_placement(symbol),
        symbol.attributes,
        *_properties(symbol),
        symbol.extras,
    )
    if symbol.is_declaration:
        return f"\n{_words('declare', symbol.attachments, header)}\n"
    return f"\n{_words('define', header, symbol.attachments)} {{{body}}}\n"


def _flags(symbol: Symbol) -> tuple[str, ...]:
    return (
        "" if symbol.linkage == "external" else symbol.linkage,
        "dso_local" if symbol.dso_local and not symbol.is_implicitly_dso_local else "",
        symbol.visibility,
        symbol.dll_storage,
    )


def _placement(symbol: Symbol) -> tuple[str, ...]:
    space = symbol.address_space
    return symbol.unnamed_addr, "" if space is None else f"addrspace({space})"


def _properties(symbol: Symbol) -> tuple[str, str, str, str]:
    is_own_comdat = symbol.comdat[1:] == symbol.name[1:]
    return (
        symbol.section and f"section {symbol.section}",
        symbol.partition and f"partition {symbol.partition}",
        symbol.comdat and ("comdat" if is_own_comdat else f"comdat({symbol.comdat})"),
        f"align {symbol.alignment}" if symbol.alignment else "",
    )


def _words(*words: str) -> str:
    return " ".join(filter(None, words))
