"""The metadata of a module, or of one function. A record becomes text when it is looked up.

The module's nodes keep their ids as numbers. Every function starts its own ids where the module's
end, so its nodes, and after them its debug locations, are numbered from the position of its block.
A number thus depends on the file alone, and never on what has been decoded so far.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise, starmap

from linkplan.bitcode.reading.abbreviations import Record, read_vbr6_run
from linkplan.bitcode.reading.debug_fields import expression
from linkplan.bitcode.reading.debug_info import KINDS, printers
from linkplan.bitcode.reading.faults import Malformed, Unknown
from linkplan.bitcode.reading.memo import Memo
from linkplan.bitcode.reading.operands import characters
from linkplan.bitcode.reading.stream import Cursor
from linkplan.bitcode.reading.tables import Tables, metadata_name
from linkplan.bitcode.records import MetadataCode
from linkplan.ir.names import escape

_NOT_NODES = frozenset({MetadataCode.VALUE, MetadataCode.ARGUMENT_LIST})
_IN_PLACE = _NOT_NODES | {MetadataCode.EXPRESSION}
_TUPLES = {MetadataCode.NODE: "!{", MetadataCode.DISTINCT_NODE: "distinct !{"}
_WITH_ID = frozenset({*_TUPLES, *_IN_PLACE, *KINDS})

Entry = str | Record


class MetadataScope:
    """Records mention metadata by id or, where null is allowed, by *reference*: the id plus one."""

    def __init__(
        self, tables: Tables, parent: "MetadataScope | None" = None, first_number: int = 0
    ) -> None:
        self._tables = tables
        self._parent = parent
        self._first_id = len(parent._entries) if parent else 0
        self._entries: list[Entry | int] = []  # or the position of a record that is not read yet
        self._cursor: Cursor
        self._printers = printers(tables.version)
        self.first_number = first_number
        self.version = tables.version
        self.mentions: Memo[int, str] = Memo(self._mention)  # these two are by reference
        self.strings: Memo[int, str] = Memo(self._string)
        self.value_text: Callable[[int], str] = tables.values.text  # a body has its own values
        self.named: dict[str, Record] = {}
        self.of_globals: dict[int, Record] = {}

    def load(self, cursor: Cursor) -> None:
        """A module's block has an index of its records, which can then wait until asked for."""
        self._entries = []
        while not self._parent and (record := cursor.next_record()):
            if record[0] == MetadataCode.INDEX_OFFSET:
                self._entries += _positions(cursor, record)
                self._cursor = cursor
            elif record[0] == MetadataCode.STRINGS:
                self._entries += _strings(cursor, record)
                continue
            else:
                cursor.records.append(record)
            break
        if not cursor.is_at_end:
            cursor.finish()
        self._sort(cursor)
        cursor.records.clear()

    def _sort(self, cursor: Cursor) -> None:
        entries, name = self._entries, ""
        for record in cursor.records:
            code = record[0]
            if code in _WITH_ID:
                entries.append(record)
            elif code == MetadataCode.STRINGS:
                entries += _strings(cursor, record)
            elif code == MetadataCode.OLD_STRING:
                entries.append(characters(record[1:]))
            elif code == MetadataCode.NAME:
                name = metadata_name(characters(record[1:]))
            elif code == MetadataCode.NAMED_NODE and name:
                self.named[name] = record[1:]
            elif code == MetadataCode.GLOBAL_ATTACHMENT:
                self.of_globals[record[1]] = self.of_globals.get(record[1], ()) + record[2:]
            elif code not in (MetadataCode.INDEX_OFFSET, MetadataCode.INDEX):
                raise Unknown(f"metadata record {code}")

    @property
    def next_number(self) -> int:
        return self.first_number + len(self._entries)

    def entry(self, metadata_id: int) -> Entry:
        index = metadata_id - self._first_id
        if index < 0 and self._parent:
            return self._parent.entry(metadata_id)
        entry = self._entries[index]
        if isinstance(entry, int):
            entry = self._entries[index] = self._cursor.record_at(entry)
            if entry[0] not in _WITH_ID:
                raise Unknown(f"metadata record {entry[0]}")
        return entry

    def record_of(self, number: int) -> Record | None:
        """None if no node of this scope has that number."""
        index = number - self.first_number
        entry = self.entry(self._first_id + index) if index < len(self._entries) else ""
        return None if isinstance(entry, str) or entry[0] in _NOT_NODES else entry

    def numbers(self) -> Iterator[int]:
        for number in range(self.first_number, self.next_number):
            if (record := self.record_of(number)) and record[0] not in _IN_PLACE:
                yield number

    def spell(self, record: Record) -> str:
        code = record[0]
        if code in _TUPLES:
            return f"{_TUPLES[code]}{', '.join(map(self.mentions.__getitem__, record[1:]))}}}"
        if code == MetadataCode.EXPRESSION:
            return expression(record)
        return self._printers[code, record[1], len(record)](record, self)

    def node_mention(self, metadata_id: int) -> str:
        text = self.mentions[metadata_id + 1]
        if text[0] != "!" or text.startswith(('!"', "!DIArgList")):
            raise Malformed("a string or a value stands where a metadata node must")
        return text

    def attachments(self, pairs: Record, room: int = 0) -> str:
        """Of a symbol. A function's own nodes, at most `room` of them, are not decoded yet."""
        texts = []
        for kind, node in zip(pairs[::2], pairs[1::2], strict=True):
            own = node - self._first_id
            name = f"!{self.first_number + own}" if 0 <= own < room else self.node_mention(node)
            texts.append(f"{self._tables.metadata_kinds[kind]} {name}")
        return " ".join(texts)

    def _mention(self, reference: int) -> str:
        if not reference:
            return "null"
        if self._parent and reference <= self._first_id:
            return self._parent.mentions[reference]
        entry = self.entry(reference - 1)
        if isinstance(entry, str):
            return f'!"{escape(entry)}"'
        code = entry[0]
        if code not in _IN_PLACE:
            return f"!{self.first_number + reference - 1 - self._first_id}"
        if code == MetadataCode.VALUE:
            _, type_id, value_id = entry
            return f"{self._tables.types[type_id].text} {self.value_text(value_id)}"
        if code == MetadataCode.EXPRESSION:
            return expression(entry)
        if any(self.entry(argument)[:1] != (MetadataCode.VALUE,) for argument in entry[1:]):
            raise Malformed("an argument list holds more than values")
        return f"!DIArgList({', '.join(self.mentions[each + 1] for each in entry[1:])})"

    def _string(self, reference: int) -> str:
        entry = self.entry(reference - 1) if reference else ""
        if not isinstance(entry, str):
            raise Malformed("a node stands where debug info needs a string")
        return f'"{escape(entry)}"'


def _positions(cursor: Cursor, index_offset: Record) -> Iterator[int]:
    """Where each record starts. The index follows them all, and the cursor is left after it."""
    _, low, high = index_offset
    first = cursor.at
    index = cursor.record_at(first + low + (high << 32))
    if index[0] != MetadataCode.INDEX:
        raise Malformed("the index of the metadata is not where it is said to be")
    positions = accumulate(index[1:], initial=first)
    next(positions)
    return positions


def _strings(cursor: Cursor, record: Record) -> Iterator[str]:
    """The blob holds all the lengths, as a bitstream, and then all the characters."""
    _, count, start, at, _ = record
    if 6 * count > 8 * start:
        raise Malformed(f"there is no room for {count} metadata strings")
    text = cursor.blob(record).decode("latin-1")
    ends = list(accumulate(read_vbr6_run(cursor.bits, at, count)[0], initial=start))
    if ends[-1] > len(text):
        raise Malformed("the metadata strings do not fit their table")
    return map(text.__getitem__, starmap(slice, pairwise(ends)))
