"""The metadata of a module, or of one function. A record becomes text when it is looked up.

The module's nodes keep their ids as numbers. Every function starts its own ids where the module's
end, so its nodes, and after them its debug locations, are numbered from the position of its block.
A number thus depends on the file alone, and never on what has been decoded so far.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate, count, pairwise

from linkplan.bitcode.reading.debug_info import KINDS, expression, printers
from linkplan.bitcode.reading.decoders import read_vbr6_run, window
from linkplan.bitcode.reading.faults import Malformed, Unknown
from linkplan.bitcode.reading.fields import characters
from linkplan.bitcode.reading.stream import BitstreamBlock, BitstreamCursor
from linkplan.bitcode.reading.tables import Tables, metadata_name
from linkplan.bitcode.records import MetadataCode, Record
from linkplan.ir.names import escape
from linkplan.ir.scanning.references import SEPARATOR
from linkplan.memo import Memo
from linkplan.regexes import regex

_NOT_NODES = frozenset({MetadataCode.STRINGS, MetadataCode.VALUE, MetadataCode.ARGUMENT_LIST})
_IN_PLACE = _NOT_NODES | {MetadataCode.EXPRESSION}
_TUPLES = {MetadataCode.NODE: "!{", MetadataCode.DISTINCT_NODE: "distinct !{"}
_NUMBERED = frozenset({*_TUPLES, *KINDS}) - _IN_PLACE
_WITH_AN_ID = (_NUMBERED | _IN_PLACE) - {MetadataCode.STRINGS}  # one for each record
_A_STRING: Record = (MetadataCode.STRINGS,)  # stands in for each among the records
_STRINGS_HEAD_SIZE = 256  # several abbreviations come before the record of the strings
_NEEDS_ESCAPE = regex(r"[^ !#-[\]-~]")


class MetadataScope:
    """Records mention metadata by id or, where null is allowed, by *reference*: the id plus one."""

    def __init__(
        self, tables: Tables, parent: "MetadataScope | None" = None, first_number: int = 0
    ) -> None:
        self._tables = tables
        self._parent = parent
        self._first_id = len(parent._entries) if parent else 0
        self._entries: list[Record | int] = []  # or the position of a record that is not read yet
        self._cursor: BitstreamCursor
        self._names: list[str] | None = None
        self._printers = printers(tables.version)
        self.first_number = first_number
        self.version = tables.version
        self.mentions: Memo[int, str] = Memo(self._mention)  # these two are by reference
        self.strings: Memo[int, str] = Memo(self._inherited_string)
        self.value_text: Callable[[int], str] = tables.values.text  # a body has its own values
        # The whole file shares these: each node whose record has been read, and each location.
        self.met: dict[str, tuple[MetadataScope, Record]] = parent.met if parent else {}
        self.locations: dict[str, str] = parent.locations if parent else {}
        self.named: dict[str, Record] = {}
        self.of_globals: dict[int, Record] = {}

    def load_module(self, block: BitstreamBlock) -> None:
        """The module's block has an index of its records, which can then wait until asked for."""
        self._cursor = cursor = self._open_past_strings(block) or self._tables.stream.open(block)
        while (record := cursor.next_record()) and record[0] == MetadataCode.STRINGS:
            self._add_strings(_strings(cursor, record))
        if record[:1] == (MetadataCode.INDEX_OFFSET,):
            self._entries += _positions(cursor, record)
        elif record:
            cursor.records.append(record)
        if not cursor.is_at_end:
            cursor.finish()
        self._add_records(cursor)
        cursor.records.clear()

    def load_function(self, cursor: BitstreamCursor) -> None:
        """`cursor` has read the block."""
        self._entries, self._names = [], None  # an attempt that failed may have left some
        self._add_records(cursor)

    def _open_past_strings(self, block: BitstreamBlock) -> BitstreamCursor | None:
        """The strings mostly come first and fill most of the block. They need no window."""
        cursor = self._tables.stream.open_head(block, _STRINGS_HEAD_SIZE)
        try:
            record = cursor.next_record()
        except Malformed:
            return None
        if len(record) != 5 or record[0] != MetadataCode.STRINGS or record[3] > len(cursor.bits):
            return None
        self._add_strings(_strings(cursor, record))
        cursor.move_window()
        return cursor

    def _add_records(self, cursor: BitstreamCursor) -> None:
        entries, name = self._entries, ""
        for record in cursor.records:
            code = record[0]
            if code in _WITH_AN_ID:
                entries.append(record)
            elif code == MetadataCode.STRINGS:
                self._add_strings(_strings(cursor, record))
            elif code == MetadataCode.OLD_STRING:
                self._add_strings([f'"{escape(characters(record[1:]))}"'])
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

    def record(self, metadata_id: int) -> Record:
        index = metadata_id - self._first_id
        if index < 0 and self._parent:
            return self._parent.record(metadata_id)
        entry = self._entries[index]
        return self._cursor.record_at(entry) if isinstance(entry, int) else entry

    def node(self, number: int) -> "tuple[MetadataScope, Record] | None":
        """The node with this number, if there is one."""
        if number >= self.next_number:
            return None
        record = self.record(self._first_id + number - self.first_number)
        if record[0] not in _NUMBERED and record[0] not in _IN_PLACE:
            raise Unknown(f"metadata record {record[0]}")
        return (self, record) if record[0] in _NUMBERED else None

    def names(self) -> list[str]:
        """Of all its nodes, whose records it reads."""
        if self._names is not None:
            return self._names
        names, first = [], self._first_id + 1
        mentions, met = self.mentions, self.met
        for index, entry in enumerate(self._entries):
            record = self._cursor.record_at(entry) if isinstance(entry, int) else entry
            if record[0] in _NUMBERED:
                names.append(name := f"!{self.first_number + index}")
                mentions[first + index], met[name] = f"{SEPARATOR}{name}{SEPARATOR}", (self, record)
            elif record[0] not in _IN_PLACE:
                raise Unknown(f"metadata record {record[0]}")
        self._names = names
        return names

    def names_with_code(self, code: int) -> Iterator[str]:
        """Of the nodes of one kind. Of the others, no more than the code is read."""
        for index, entry in enumerate(self._entries):
            if (self._cursor.code_at(entry) if isinstance(entry, int) else entry[0]) == code:
                name = f"!{self.first_number + index}"
                self.met[name] = self, self.record(self._first_id + index)
                yield name

    def node_text(self, record: Record) -> str:
        code = record[0]
        if code in _TUPLES:
            return f"{_TUPLES[code]}{', '.join(map(self.mentions.__getitem__, record[1:]))}}}"
        return self._printers[code, record[1], len(record)](record, self)

    def node_mention(self, metadata_id: int) -> str:
        text = self.mentions[metadata_id + 1]
        if text[0] == SEPARATOR:
            return text[1:-1]
        if text[0] != "!" or text.startswith(('!"', "!DIArgList")):
            raise Malformed("a string or a value stands where a metadata node must")
        return text

    def attachments(self, pairs: Record, room: int = 0) -> list[str]:
        """Such as `!dbg !7`, for each pair of a kind and a node.

        A function's header is read before its own nodes are. So the first `room` ids of this scope
        are taken to be nodes, unchecked.
        """
        texts = []
        for kind, node in zip(pairs[::2], pairs[1::2], strict=True):
            own = node - self._first_id
            name = f"!{self.first_number + own}" if 0 <= own < room else self.node_mention(node)
            texts.append(f"{self._tables.blocks.attachment_kinds[kind]} {name}")
        return texts

    def _mention(self, reference: int) -> str:
        index = reference - 1 - self._first_id
        if index < 0:
            return self._parent.mentions[reference] if self._parent else "null"
        entry = self._entries[index]
        record = self._cursor.record_at(entry) if isinstance(entry, int) else entry
        code = record[0]
        if code in _NUMBERED:
            name = f"!{self.first_number + index}"
            self.met[name] = self, record
            return f"{SEPARATOR}{name}{SEPARATOR}"
        if code == MetadataCode.VALUE:
            _, type_id, value_id = record
            return f"{self._tables.types[type_id].text} {self.value_text(value_id)}"
        if code == MetadataCode.EXPRESSION:
            return expression(record)
        if record is _A_STRING:
            return f"!{self.strings[reference]}"
        if code != MetadataCode.ARGUMENT_LIST:
            raise Unknown(f"metadata record {code}")
        if any(self.record(argument)[0] != MetadataCode.VALUE for argument in record[1:]):
            raise Malformed("an argument list holds more than values")
        return f"!DIArgList({', '.join(self.mentions[each + 1] for each in record[1:])})"

    def _add_strings(self, quoted: list[str]) -> None:
        self.strings.update(zip(count(self._first_id + len(self._entries) + 1), quoted))
        self._entries += [_A_STRING] * len(quoted)

    def _inherited_string(self, reference: int) -> str:
        if not reference:
            return '""'
        if not self._parent:
            raise Malformed("a node stands where debug info needs a string")
        return self._parent.strings[reference]


def _positions(cursor: BitstreamCursor, index_offset: Record) -> Iterator[int]:
    """Where each record starts. The index follows them all, and the cursor is left after it."""
    _, low, high = index_offset
    first = cursor.at
    cursor.at += low + (high << 32)
    index = cursor.next_record()
    if index[:1] != (MetadataCode.INDEX,):
        raise Malformed("the index of the metadata is not where it is said to be")
    positions = accumulate(index[1:], initial=first)
    next(positions)
    return positions


def _strings(cursor: BitstreamCursor, record: Record) -> list[str]:
    """Quoted. The blob holds all the lengths, as a bitstream, and then all the characters."""
    _, number, start, _, _ = record
    if 6 * number > 8 * start:
        raise Malformed(f"there is no room for {number} metadata strings")
    blob, lengths = cursor.blob(record), [start]
    read_vbr6_run(window(blob[:start]), 0, number, lengths)
    text = blob.decode("latin-1")
    bounds = list(accumulate(lengths))
    if bounds[-1] > len(text):
        raise Malformed("the metadata strings do not fit their table")
    quoted = [f'"{text[start:end]}"' for start, end in pairwise(bounds)]
    odd = _NEEDS_ESCAPE.finditer(text, bounds[0], bounds[-1])
    for index in {bisect_right(bounds, found.start()) - 1 for found in odd}:
        quoted[index] = f'"{escape(quoted[index][1:-1])}"'
    return quoted
