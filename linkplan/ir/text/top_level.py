"""Walks the top level of a cleaned file and fills a module's tables."""

from collections.abc import Callable

from linkplan.diagnostics import LinkplanError, Place
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import NAME, STRING, is_numbered, shown
from linkplan.ir.scanning.syntax import split_commas, squeeze, type_end
from linkplan.ir.scanning.top_level import printed_nodes, printed_symbols, printed_types
from linkplan.ir.tables.keywords import COMDAT_KINDS
from linkplan.ir.text.cleaning import Source
from linkplan.ir.text.symbols import closing, parse_function, parse_variable
from linkplan.ir.types import OPAQUE, parse_type
from linkplan.regexes import regex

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
_IGNORED_NUMBER = regex(r"[0-9]+")
_FLAG_KEY = regex(rf"!\{{ ?i32 [0-9] ?, ?(!{STRING})")


class TopLevelParser:
    def __init__(self, source: Source) -> None:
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
                if kind in ("type", "variable", "function"):
                    position = self._printed_runs(position)
                elif kind == "node":
                    position = self._printed_nodes(position)
            except LinkplanError as refusal:
                problem = refusal.diagnostics[0]
                if problem.place:
                    raise
                raise source.failure(problem.code, problem.message, found.end()) from None
        raise source.expected("a function, a variable, a type or metadata", position)

    def _printed_runs(self, position: int) -> int:
        for name, body, end in printed_types(self._source.text, position):
            if name in self._types:
                return position
            self._types[name], position = body, end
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
        earlier = self._attribute_groups.get(name, "")
        self._attribute_groups[name] = squeeze(f"{earlier}{self._source.text[start + 1 : end - 1]}")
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
        """A ThinLTO summary entry, which would be stale after a link."""
        number = _IGNORED_NUMBER.match(self._source.text, start)
        if not number and not self._source.text.startswith(("(", "["), start):
            raise self._source.expected("a summary entry", start)
        return number.end() if number else closing(self._source, start)

    def _defined_twice(self, name: str, position: int) -> LinkplanError:
        return self._source.failure("invalid-ir", f"`{shown(name)}` is defined twice", position)
