"""Metadata. Records become text one at a time, when a node is looked up.

The module's nodes keep their ids as numbers. Every function starts its own ids where the module's
end, so its nodes, and after them its debug locations, are numbered from the position of its block.
A number thus depends on the file alone, and never on what has been decoded so far.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence

from linkplan.bitcode.reading import debug_info
from linkplan.bitcode.reading.abbreviations import Record, read_vbr
from linkplan.bitcode.reading.debug_fields import EXPRESSION
from linkplan.bitcode.reading.faults import Malformed, Unknown
from linkplan.bitcode.reading.stream import Contents, characters
from linkplan.bitcode.reading.tables import Tables, metadata_name
from linkplan.ir.names import escape

_VALUE, _NODE, _NAME, _DISTINCT_NODE, _LOCATION, _NAMED_NODE = 2, 3, 4, 5, 7, 10
_STRINGS, _GLOBAL_ATTACHMENT, _INDEX_OFFSET, _INDEX, _ARGUMENT_LIST = 35, 36, 38, 39, 46
_INLINE = frozenset({_VALUE, EXPRESSION, _ARGUMENT_LIST})
_WITH_ID = frozenset({_NODE, _DISTINCT_NODE, *_INLINE, *debug_info.LAYOUTS})


class MetadataScope:
    """The metadata of the module, or of one function and its `parent` module.

    Records mention metadata by id. Where null is allowed they hold a *reference*, the id plus one.
    """

    def __init__(
        self, tables: Tables, parent: "MetadataScope | None" = None, first_number: int = 0
    ) -> None:
        self._tables = tables
        self._parent = parent
        self._first_id = len(parent._entries) if parent else 0
        self.first_number = first_number
        self._entries: list[str | Record] = []
        self._locations: dict[Record, str] = {}
        self._attachments: dict[Record, str] = {}
        self.named: dict[str, Record] = {}
        self.of_globals: dict[int, Record] = {}
        self.version = tables.version

    def load(self, contents: Contents) -> None:
        entries: list[str | Record] = []
        name = ""
        for record in contents.records:
            code = record[0]
            if code in _WITH_ID:
                entries.append(record)
            elif code == _STRINGS:
                entries += _strings(contents, record)
            elif code == _NAME:
                name = metadata_name(characters(record[1:]))
            elif code == _NAMED_NODE and name:
                self.named[name] = record[1:]
            elif code == _GLOBAL_ATTACHMENT:
                self.of_globals[record[1]] = record[2:]
            elif code not in (_INDEX_OFFSET, _INDEX):
                raise Unknown(f"metadata record {code}")
        self._entries = entries
        self._locations = {}

    def entry(self, metadata_id: int) -> str | Record:
        if self._parent and metadata_id < self._first_id:
            return self._parent._entries[metadata_id]
        return self._entries[metadata_id - self._first_id]

    def number(self, metadata_id: int) -> str:
        if metadata_id < self._first_id:
            return f"!{metadata_id}"
        return f"!{self.first_number + metadata_id - self._first_id}"

    def operand(self, metadata_id: int, value_name: Callable[[int], str] | None = None) -> str:
        """How metadata is mentioned. Only a function body, with `value_name`, has local values."""
        entry = self.entry(metadata_id)
        if isinstance(entry, str):
            return f'!"{escape(entry)}"'
        code = entry[0]
        if code not in _INLINE:
            return self.number(metadata_id)
        if code == _VALUE:
            _, type_id, value_id = entry
            name = value_name(value_id) if value_name else self._tables.values[value_id][1]
            return f"{self._tables.types[type_id].text} {name}"
        if code == EXPRESSION:
            return debug_info.expression(entry)
        if any(self.entry(argument)[0] != _VALUE for argument in entry[1:]):
            raise Malformed("an argument list holds more than values")
        return f"!DIArgList({', '.join(self.operand(each, value_name) for each in entry[1:])})"

    def reference(self, reference: int) -> str:
        return self.operand(reference - 1) if reference else "null"

    def string(self, reference: int) -> str:
        entry = self.entry(reference - 1) if reference else ""
        if not isinstance(entry, str):
            raise Malformed("a node stands where debug info needs a string")
        return f'"{escape(entry)}"'

    def node_operand(self, metadata_id: int) -> str:
        entry = self.entry(metadata_id)
        if isinstance(entry, str) or entry[0] in (_VALUE, _ARGUMENT_LIST):
            raise Malformed("a string or a value stands where a metadata node must")
        return self.operand(metadata_id)

    def attachments(self, pairs: Record, room: int = 0) -> str:
        """Of a symbol. A function's own nodes, at most `room` of them, are not decoded yet."""
        texts = []
        for kind, node in zip(pairs[::2], pairs[1::2], strict=True):
            is_own = 0 <= node - self._first_id < room
            name = self.number(node) if is_own else self.node_operand(node)
            texts.append(f"{self._tables.metadata_kinds[kind]} {name}")
        return " ".join(texts)

    def instruction_attachments(self, pairs: Record) -> str:
        text = self._attachments.get(pairs)
        if text is None:
            kinds, text = self._tables.metadata_kinds, ""
            for at in range(0, len(pairs), 2):
                text += f", {kinds[pairs[at]]} {self.node_operand(pairs[at + 1])}"
            self._attachments[pairs] = text
        return text

    def location(self, record: Record) -> str:
        """The node for an instruction's debug location record."""
        name = self._locations.get(record)
        if name is None:
            _, line, column, scope, *rest = record
            if not scope:
                raise Malformed("a debug location has no scope")
            name = self._locations[record] = f"!{self.first_number + len(self._entries)}"
            self._entries.append((_LOCATION, 0, line, column, scope - 1, *rest))
        return name

    def numbers(self) -> Iterator[int]:
        for number, entry in enumerate(self._entries, self.first_number):
            if not isinstance(entry, str) and entry[0] not in _INLINE:
                yield number

    def node(self, number: int) -> str | None:
        index = number - self.first_number
        entry = self._entries[index] if index < len(self._entries) else ""
        if isinstance(entry, str) or entry[0] in (_VALUE, _ARGUMENT_LIST):
            return None
        if entry[0] in (_NODE, _DISTINCT_NODE):
            operands = ", ".join(map(self.reference, entry[1:]))
            return f"{'distinct ' if entry[0] == _DISTINCT_NODE else ''}!{{{operands}}}"
        return debug_info.node_text(entry, self)


LazyScope = tuple[MetadataScope, Callable[[], object]]  # with what must be called to fill it


class Metadata(Mapping[str, str]):
    """Every node of a module by name. Iterating decodes all the function bodies."""

    def __init__(
        self, tables: Tables, module: MetadataScope, functions: Sequence[LazyScope]
    ) -> None:
        self._tables = tables
        self._scopes: list[LazyScope] = [(module, lambda: None), *functions]
        self._first_numbers = [scope.first_number for scope, _ in self._scopes]
        self._texts: dict[str, str] = {}

    def __getitem__(self, name: str) -> str:
        text = self._texts.get(name)
        if text is None:
            if name[:1] != "!" or not name[1:].isdecimal():
                raise KeyError(name)
            number = int(name[1:])
            scope, fill = self._scopes[bisect_right(self._first_numbers, number) - 1]
            fill()
            with self._tables.lock, self._tables.faults:
                text = scope.node(number)
            if text is None:
                raise KeyError(name)
            self._texts[name] = text
        return text

    def __iter__(self) -> Iterator[str]:
        for scope, fill in self._scopes:
            fill()
            yield from (f"!{number}" for number in scope.numbers())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return any(True for _ in self)


def _strings(contents: Contents, record: Record) -> list[str]:
    """The blob holds all the lengths, as a bitstream, and then all the characters."""
    _, count, start, at, _ = record
    if 6 * count > 8 * start:
        raise Malformed(f"there is no room for {count} metadata strings")
    text = contents.blob(record).decode("latin-1")
    strings = []
    for _ in range(count):
        length, at = read_vbr(contents.bits, at, 6)
        strings.append(text[start : start + length])
        start += length
    if start > len(text):
        raise Malformed("the metadata strings do not fit their table")
    return strings
