"""Reads LLVM's text IR, as tools print it and as people type it.

`cleaning.py` and `type_names.py` prepare the text. The reader walks its top level, with
`symbols.py` for headers. Then it checks that the file defines all that it mentions, and supplies
what LLVM lets a file leave out.
"""

import codecs
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from linkplan.diagnostics import LinkplanError, Place, did_you_mean, failure
from linkplan.ir.edit import rewrite_module
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import NAME, STRING, TYPE_SIGIL, is_numbered, shown, spell_bytes, unescape
from linkplan.ir.scanning.references import rebind, references
from linkplan.ir.scanning.syntax import printed_nodes, split_commas, squeeze, type_end
from linkplan.ir.tables.keywords import COMDAT_KINDS
from linkplan.ir.text.cleaning import SourceText, clean, is_printed
from linkplan.ir.text.symbols import closing, parse_function, parse_variable, printed_symbols
from linkplan.ir.text.type_names import (
    Respelled,
    assume_numbered_locals,
    find_type_names,
    may_have_respelled_locals,
    respell_in_pieces,
    restore_block_addresses,
    restore_locals,
)
from linkplan.ir.types import OPAQUE, parse_type
from linkplan.regexes import regex

MAX_TYPE_LENGTH = 1_000_000

_SUMMARY = regex(rb"(?:\^[0-9]+ = .*\n)++")

_WHAT = {"@": "global", "§": "type", "!": "metadata node", "$": "comdat", "%": "value or type"}
_RESULT = regex(rf"(%{NAME})\s*=")
_LABEL = regex(rf"(?<![-\w$.])({NAME}):")
_PARAMETER = regex(rf"[^,\s]\s*(%{NAME})\s*(?:,|$)")

# The name of the last group that matches says which kind of entity begins here.
_ENTITY = regex(
    r"\s*+(?:(?P<function>declare|define)\b\s*"
    r"|(?=(?P<variable>@))"
    r"|(?P<node>![0-9]+)\s*=\s*(?=(?:distinct\s*)?!)"
    rf"|(?P<type>§{NAME})\s*=\s*type\b\s*"
    r"|attributes\s*(?P<attribute_group>#[0-9]+)\s*=\s*(?=\{)"
    r"|(?P<named_metadata>![-a-zA-Z$._\\][-\w$.\\]*)\s*=\s*!\s*(?=\{)"
    rf"|(?P<comdat>\${NAME})\s*=\s*comdat\s+"
    rf"|(?P<setting>source_filename|target\s+triple|target\s+datalayout)\s*=\s*(?={STRING})"
    rf"|module\s+asm\s*(?P<asm>{STRING})"
    r"|(?P<ignored>\^[0-9]+\s*=\s*\w+\s*:\s*|deplibs\s*=\s*)"
    r"|(?P<end>\Z))"
)
_NODE_HEAD = regex(r"(?:distinct\s*)?!\w*\s*(?=[({])")
_SELECTION_KIND = regex(rf"(?:{'|'.join(COMDAT_KINDS.words)})\b")
_PRINTED_TYPE_LINE = regex(r".+(?=\n§)")  # the next line starts another definition
_IGNORED_NUMBER = regex(r"[0-9]+")
_FLAG_KEY = regex(rf"!\{{ ?i32 [0-9] ?, ?(!{STRING})")


def parse_module(text: bytes | str, name: str, jobs: int = 1) -> Module:
    """`name` is what diagnostics and the journal call the file. A large one uses `jobs` cores."""
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    source = SourceText(
        name, _without_summary(data.removeprefix(codecs.BOM_UTF8)).decode("latin-1")
    )
    if "\r" in source.text:
        source.text = source.text.replace("\r\n", "\n").replace("\r", "\n")
    module = _try_with_numbered_locals(name, respell_in_pieces(source, jobs))
    if module is None:
        cleaned = clean(source, printed=is_printed(source.text))
        module = _try_with_numbered_locals(name, assume_numbered_locals(cleaned))
        module = module or _parse(name, find_type_names(cleaned), locals_are_numbered=False)
    return _expand_type_aliases(module)


def _try_with_numbered_locals(name: str, respelled: Respelled | None) -> Module | None:
    with suppress(LinkplanError):  # some name was a local's after all, or the file is broken
        return _parse(name, respelled, locals_are_numbered=True) if respelled else None
    return None


def _without_summary(data: bytes) -> bytes:
    """A ThinLTO summary is dropped anyway, and can be a good part of the file."""
    start = data.rfind(b"\n^0 = ") if b"\n^" in data[-200:] else -1
    return data[: start + 1] if start >= 0 and _SUMMARY.fullmatch(data, start + 1) else data


def _parse(name: str, respelled: Respelled, *, locals_are_numbered: bool) -> Module:
    source = SourceText(name, restore_block_addresses(respelled.text))
    module = _TopLevelParser(source).parse()
    restored = {
        name: restore_locals(symbol)
        for name, symbol in module.symbols.items()
        if symbol.kind == "function" and may_have_respelled_locals(symbol, locals_are_numbered)
    }
    symbols = {**module.symbols, **restored}
    module = replace(module, symbols=symbols, typed_pointers=respelled.typed_pointers)
    return _completed(module, source, respelled)


def _expand_type_aliases(module: Module) -> Module:
    """`%byte = type i8` is only a short hand: none but a struct has a name of its own."""
    aliases = {
        name: body
        for name, body in module.types.items()
        if body != OPAQUE and parse_type(body).kind != "struct"
    }
    if not aliases:
        return module
    from graphlib import CycleError, TopologicalSorter

    uses = {name: references(body, "§") for name, body in aliases.items()}
    try:
        order = [name for name in TopologicalSorter(uses).static_order() if name in aliases]
    except CycleError as cycle:
        message = f"`{shown(cycle.args[1][0])}` is recursive, which only a struct may be"
        raise failure("invalid-ir", message, Place(module.name)) from None
    for name in order:
        aliases[name] = rebind(aliases[name], aliases)
        if len(aliases[name]) > MAX_TYPE_LENGTH:
            message = f"`{shown(name)}` stands for more than {MAX_TYPE_LENGTH:,} characters"
            raise failure("limit-exceeded", message, Place(module.name))
    structs = {name: body for name, body in module.types.items() if name not in aliases}
    return rewrite_module(replace(module, types=structs), lambda text: rebind(text, aliases))


def _completed(module: Module, source: SourceText, respelled: Respelled) -> Module:
    """Supplies what the file may leave out, and raises at the first name that is undefined."""
    tables = module.symbols, module.types, module.metadata, module.attribute_groups
    if missing := respelled.mentioned.difference(*tables):
        in_order = (name for name in references(source.text) if name in missing)
        module = _supply(module, source, dict.fromkeys(in_order))
    for symbol in module.symbols.values():
        if symbol.comdat and symbol.comdat not in module.comdats:
            raise _undefined(source, symbol.comdat, module.comdats, instead=symbol.name)
    if respelled.named_locals:
        _check_locals(module, source, respelled.named_locals)
    return module


def _supply(module: Module, source: SourceText, missing: Collection[str]) -> Module:
    if reserved := {name for name in missing if name.startswith("@llvm.")}:
        from linkplan.ir.text.intrinsics import with_intrinsics_declared

        module = with_intrinsics_declared(module, reserved)
    for name in missing:
        if name[0] != "#" and name not in module.symbols:
            raise _undefined(source, name, [*module.symbols, *module.types])
    empty_groups = {name: "" for name in missing if name[0] == "#"}
    return (
        rewrite_module(module, lambda text: rebind(text, empty_groups)) if empty_groups else module
    )


def _check_locals(module: Module, source: SourceText, named_locals: Collection[str]) -> None:
    """A `%name` that no function defines is a misspelt value, or a type that the file lacks."""
    unknown = set(named_locals).difference(_RESULT.findall(source.text))
    for symbol in module.symbols.values():
        unknown.difference_update(_PARAMETER.findall(symbol.parameters))
    for symbol in module.symbols.values() if unknown else ():
        labels = _LABEL.findall(symbol.body) if symbol.kind == "function" else ()
        unknown.difference_update(spell_bytes("%", unescape(name.strip('"'))) for name in labels)
    if unknown:
        raise _undefined(source, min(unknown), module.types)


def _undefined(
    source: SourceText, name: str, known: Iterable[str], instead: str = ""
) -> LinkplanError:
    """The error is placed at `name`, or at `instead` if the text does not have `name`."""
    spelled = name if name in source.text else instead
    mentions = re.finditer(rf"({re.escape(spelled)})(?![-\w$.])|{STRING}", source.text)
    position = next((found.start() for found in mentions if found[1]), 0)
    message = f"the {_WHAT[name[0]]} `{shown(name)}` is not defined in this file"
    similar = [shown(other) for other in known if other[0] == name[0].replace("%", TYPE_SIGIL)]
    hint = did_you_mean(shown(name), similar)
    return source.failure("undefined-reference", message, position, help=hint)


@lru_cache(maxsize=1 << 14)
def _whole_type(line: str) -> str:
    """The type that fills this line, or "". The inputs of a link repeat each other's structs."""
    return parse_type(line).text if type_end(line) == len(line) else ""


class _TopLevelParser:
    """Walks the top level of a prepared file and fills a module's tables."""

    def __init__(self, source: SourceText) -> None:
        self._source = source
        self._settings = {"source_filename": "", "triple": "", "datalayout": ""}
        self._asm: list[str] = []
        self._types: dict[str, str] = {}
        self._comdats: dict[str, str] = {}
        self._symbols: dict[str, Symbol] = {}
        self._attribute_groups: dict[str, str] = {}
        self._metadata: dict[str, str] = {}
        self._named_metadata: dict[str, tuple[str, ...]] = {}
        self._origins: dict[str, Place] = {}
        self._next_number = 0

    def parse(self) -> Module:
        parsers: dict[str | None, Callable[[str, int], int]] = {
            "function": self._function,
            "variable": self._variable,
            "node": self._node,
            "type": self._type,
            "attribute_group": self._attribute_group,
            "named_metadata": self._named,
            "comdat": self._comdat,
            "setting": self._setting,
            "asm": self._module_asm,
            "ignored": self._ignored,
        }
        source, position = self._source, 0
        while found := _ENTITY.match(source.text, position):
            kind = found.lastgroup
            if kind == "end" or kind is None:
                return self._module()
            try:
                position = parsers[kind](found[kind], found.end())
                if kind in ("variable", "function"):
                    position = self._printed_symbols(position)
                elif kind == "node":
                    position = self._printed_nodes(position)
            except LinkplanError as refusal:
                problem = refusal.diagnostics[0]
                if problem.place:
                    raise
                raise source.failure(problem.code, problem.message, found.end()) from None
        raise source.expected("a function, a variable, a type or metadata", position)

    def _printed_symbols(self, position: int) -> int:
        for symbol, end in printed_symbols(self._source, position):
            if symbol.name in self._symbols:
                return position
            self._symbols[symbol.name], position = symbol, end
        return position

    def _printed_nodes(self, position: int) -> int:
        nodes = self._metadata
        for name, node, end in printed_nodes(self._source.text, position):
            if name in nodes:
                break
            nodes[name], position = node, end
        return position

    def _module(self) -> Module:
        return Module(
            self._source.name,
            source_filename=self._settings["source_filename"],
            triple=self._settings["triple"],
            datalayout=self._settings["datalayout"],
            asm=tuple(self._asm),
            types=self._types,
            comdats=self._comdats,
            symbols=self._symbols,
            attribute_groups=self._attribute_groups,
            metadata=self._metadata,
            named_metadata=self._named_metadata,
            origins=self._origins,
        )

    def _function(self, keyword: str, start: int) -> int:
        function, end = parse_function(self._source, start, defined=keyword == "define")
        self._add_symbol(function, start)
        return end

    def _variable(self, _: str, start: int) -> int:
        variable, end = parse_variable(self._source, start)
        self._add_symbol(variable, start)
        return end

    def _add_symbol(self, symbol: Symbol, start: int) -> None:
        if symbol.name == '@""':
            symbol = symbol._replace(name=f"@{self._next_number}")
        if symbol.name in self._symbols:
            raise self._defined_twice(symbol.name, start)
        if is_numbered(symbol.name):
            self._next_number = int(symbol.name[1:19]) + 1
        self._symbols[symbol.name] = symbol

    def _node(self, name: str, start: int) -> int:
        source = self._source
        head = _NODE_HEAD.match(source.text, start)
        if not head:
            raise source.expected("a metadata node", start)
        if name in self._metadata:
            raise self._defined_twice(name, start)
        end = closing(source, head.end())
        node = self._metadata[name] = squeeze(source.text[start:end])
        if head.end() - start == 1 and (key := _FLAG_KEY.match(node)):
            self._origins.setdefault(key[1], source.line_of(start))
        return end

    def _type(self, name: str, start: int) -> int:
        text = self._source.text
        if name in self._types:
            raise self._defined_twice(name, start)
        line = _PRINTED_TYPE_LINE.match(text, start)
        if line and (body := _whole_type(line[0])):
            self._types[name] = body
            return line.end()
        if text.startswith(OPAQUE, start):
            self._types[name] = OPAQUE
            return start + len(OPAQUE)
        end = type_end(text, start)
        if end < 0:
            raise self._source.expected("a type", start)
        self._types[name] = parse_type(text[start:end]).text
        return end

    def _attribute_group(self, name: str, start: int) -> int:
        end = closing(self._source, start)
        attributes = self._source.text[start + 1 : end - 1]
        if references(attributes, "#"):
            raise failure("invalid-ir", f"in `{name}`: a group cannot name a group")
        self._attribute_groups[name] = squeeze(self._attribute_groups.get(name, "") + attributes)
        return end

    def _named(self, name: str, start: int) -> int:
        end = closing(self._source, start)
        operands = split_commas(self._source.text[start + 1 : end - 1])
        if not all(operand.startswith("!") for operand in operands):
            raise self._source.expected("a list of metadata nodes", start)
        self._named_metadata[name] = (*self._named_metadata.get(name, ()), *operands)
        return end

    def _comdat(self, name: str, start: int) -> int:
        kind = _SELECTION_KIND.match(self._source.text, start)
        if not kind:
            raise self._source.expected("a comdat selection kind, such as `any`", start)
        if name in self._comdats:
            raise self._defined_twice(name, start)
        self._comdats[name] = kind[0]
        self._origins[name] = self._source.line_of(start)
        return kind.end()

    def _setting(self, keyword: str, start: int) -> int:
        end = self._source.text.index('"', start + 1)
        setting = keyword.split()[-1]
        self._settings[setting] = self._source.text[start + 1 : end]
        self._origins[setting] = self._source.line_of(start)
        return end + 1

    def _module_asm(self, line: str, end: int) -> int:
        self._asm.append(line[1:-1])
        return end

    def _ignored(self, _: str, start: int) -> int:
        """Skips a ThinLTO summary entry, which would be stale after a link."""
        number = _IGNORED_NUMBER.match(self._source.text, start)
        if not number and not self._source.text.startswith(("(", "["), start):
            raise self._source.expected("a summary entry", start)
        return number.end() if number else closing(self._source, start)

    def _defined_twice(self, name: str, position: int) -> LinkplanError:
        return self._source.failure("invalid-ir", f"`{shown(name)}` is defined twice", position)
