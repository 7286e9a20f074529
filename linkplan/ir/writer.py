"""Writes a module as text, in the dialect that it was read in."""

from collections.abc import Iterator, Mapping
from itertools import chain

from linkplan.ir.edit import rename_symbols
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import escape, is_numbered, shown
from linkplan.ir.references import references
from linkplan.ir.syntax import split_attachments

_KINDS = ("variable", "alias", "ifunc", "function")


def module_text(module: Module) -> str:
    return "".join(write_module(module))


def write_module(module: Module) -> Iterator[str]:
    """ASCII text, in pieces. Unused types, attribute groups and metadata are left out."""
    module = _numbered_without_gaps(module)
    used = _used_names(module)
    sections = (
        _header(module),
        [f'module asm "{line}"\n' for line in module.asm],
        [f"{name} = type {body}\n" for name, body in module.types.items() if name in used],
        [f"{name} = comdat {kind}\n" for name, kind in module.comdats.items() if name in used],
        *([_variable(s) for s in module.symbols.values() if s.kind == kind] for kind in _KINDS[:3]),
    )
    yield "\n".join(shown("".join(lines)) for lines in sections if lines)
    for symbol in module.symbols.values():
        if symbol.kind == "function":
            yield shown(_function(symbol))
    groups = _in_numeric_order(used, "#", module.attribute_groups)
    named = module.named_metadata.items()
    for lines in (
        [f"attributes {name} = {{ {group} }}\n" for name, group in groups],
        [f"{name} = !{{{', '.join(operands)}}}\n" for name, operands in named],
        [f"{name} = {node}\n" for name, node in _in_numeric_order(used, "!", module.metadata)],
    ):
        if lines:
            yield shown("\n" + "".join(lines))


def symbol_text(symbol: Symbol) -> str:
    """One definition or declaration, with its references as the module holds them."""
    return _function(symbol).lstrip("\n") if symbol.kind == "function" else _variable(symbol)


def _numbered_without_gaps(module: Module) -> Module:
    numbered = [symbol for symbol in module.symbols.values() if is_numbered(symbol.name)]
    numbered.sort(key=lambda symbol: _KINDS.index(symbol.kind))
    renames = {s.name: f"@{n}" for n, s in enumerate(numbered) if s.name != f"@{n}"}
    return rename_symbols(module, renames)


def _used_names(module: Module) -> set[str]:
    tables = {"§": module.types, "#": module.attribute_groups, "!": module.metadata}
    used = {symbol.comdat for symbol in module.symbols.values()}
    if module.is_pruned:
        return used.union(*tables.values())
    roots = (" ".join(s.texts()) for s in module.symbols.values() if not s.is_plain_string)
    for root in chain(roots, map(" ".join, module.named_metadata.values())):
        pending = [root]
        while pending:
            found = set(references(pending.pop(), "§#!")) - used
            used |= found
            pending += [tables[name[0]][name] for name in found]
    return used


def _in_numeric_order(
    used: set[str], sigil: str, table: Mapping[str, str]
) -> list[tuple[str, str]]:
    names = sorted(name for name in used if name.startswith(sigil))
    return [(name, table[name]) for name in sorted(names, key=len)]


def _header(module: Module) -> list[str]:
    settings = {
        "source_filename": module.source_filename,
        "target datalayout": module.datalayout,
        "target triple": module.triple,
    }
    name = escape(module.name.encode(errors="surrogateescape").decode("latin-1"))
    lines = [f'{key} = "{value}"\n' for key, value in settings.items() if value]
    return [f"; ModuleID = '{name}'\n", *lines]


def _variable(symbol: Symbol) -> str:
    if symbol.kind == "variable":
        keyword = "constant" if symbol.constant else "global"
        value = f"{keyword} {symbol.type} {symbol.body}".rstrip()
    else:
        value = f"{symbol.kind} {symbol.type}, {symbol.body}"
    head = _words(
        "external" if symbol.is_declaration and symbol.linkage == "external" else "",
        *_flags(symbol),
        symbol.thread_local,
        *_placement(symbol),
        "externally_initialized" if symbol.externally_initialized else "",
        value,
    )
    section, partition, comdat, alignment = _properties(symbol)
    attachments = split_attachments(symbol.attachments) if symbol.attachments else ()
    listed = filter(
        None, (head, section, partition, symbol.extras, comdat, alignment, *attachments)
    )
    return f"{symbol.name} = {_words(', '.join(listed), symbol.attributes)}\n"


def _function(symbol: Symbol) -> str:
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
    return f"\n{_words('define', header, symbol.attachments)} {{{symbol.body}}}\n"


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
