"""The type table."""

from collections.abc import Sequence
from operator import attrgetter

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.faults import Malformed, TooLarge, known
from linkplan.bitcode.reading.operands import characters
from linkplan.bitcode.records import TypeCode
from linkplan.ir import types
from linkplan.ir.names import TYPE_SIGIL, escape, spell_bytes
from linkplan.ir.syntax import MAX_NESTING
from linkplan.ir.tables.keywords import OPAQUE_POINTERS_SINCE, WORD_TYPES
from linkplan.ir.types import ONE_WORD_TYPES, OPAQUE, Type

MAX_TYPE_TEXT = 64_000_000  # all of a module's types together, spelled out

UNSTATED = Type("unstated", "")  # of an operand that comes later, where the record does not say

_WIDEST_INTEGER = 1 << 24  # until LLVM 14
_TOO_LONG = f"its types take more than {MAX_TYPE_TEXT:,} characters to spell"
_text_of = attrgetter("text")


def expect_type(actual: Type, expected: Type) -> None:
    """Damage to an operand mostly shows as a value of another type."""
    if actual.text != expected.text and actual is not UNSTATED:
        raise Malformed("an operand has the wrong type")


class TypeTable:
    def __init__(self, records: list[Record], version: int) -> None:
        self.definitions: dict[str, str] = {}
        self._room = MAX_TYPE_TEXT
        self._pointers: dict[int | str | tuple[str, int], Type] = {}
        codes = {record[0] for record in records}
        is_typed, is_opaque = TypeCode.TYPED_POINTER in codes, TypeCode.POINTER in codes
        self.typed_pointers = is_typed if is_typed or is_opaque else None
        self._is_typed = is_typed or (not is_opaque and version < OPAQUE_POINTERS_SINCE)

        # Named structs come first, since only they can be mentioned before their own record.
        entries, self._by_id = self._name_structs(records)
        self._depths: dict[str, int] = {}
        for type_id, (record, name) in enumerate(entries):
            if type_id not in self._by_id:
                self._by_id[type_id] = made = self._make(record, name)
                if len(made.text) > MAX_NESTING:  # each level takes a character at least
                    self._check_size(made)
        self.types = [self._by_id[type_id] for type_id in range(len(entries))]
        for struct, (record, _) in zip(self.types, entries, strict=True):
            if record[0] == TypeCode.NAMED_STRUCT:
                struct.parts = self._listed(record[2:])
                members = ", ".join(map(_text_of, struct.parts))
                self.definitions[struct.text] = types.braced(members, struct.is_packed)
                self._room -= len(members)

    def pointer(self, pointee: Type, space: int) -> Type:
        """The type of an address of `pointee`, in this module's dialect."""
        key = space if not self._is_typed else (pointee.text, space) if space else pointee.text
        pointer = self._pointers.get(key)
        if pointer is None:
            pointer = types.pointer(space, pointee if self._is_typed else None)
            self._pointers[key] = pointer
        return pointer

    def _name_structs(
        self, records: list[Record]
    ) -> tuple[list[tuple[Record, str]], dict[int, Type]]:
        entries: list[tuple[Record, str]] = []
        structs = {}
        name, unnamed = "", 0
        for record in records:
            code = record[0]
            if code == TypeCode.NAME:
                name = characters(record[1:])
            elif code in (TypeCode.NAMED_STRUCT, TypeCode.OPAQUE):
                text = spell_bytes(TYPE_SIGIL, name) if name else f"{TYPE_SIGIL}{unnamed}"
                if text in self.definitions:
                    raise Malformed("two types have one name")
                self.definitions[text] = OPAQUE
                structs[len(entries)] = Type("struct", text, is_packed=bool(record[1]))
                entries.append((record, name))
                name, unnamed = "", unnamed + (not name)
            elif code != TypeCode.ENTRY_COUNT:
                entries.append((record, name))
                name = ""
        return entries, structs

    def _listed(self, type_ids: Sequence[int]) -> list[Type]:
        parts = list(map(self._by_id.__getitem__, type_ids))
        if sum(map(len, map(_text_of, parts))) > self._room:
            raise TooLarge(_TOO_LONG)
        return parts

    def _check_size(self, type: Type) -> None:
        self._room -= len(type.text)
        if self._room < 0:
            raise TooLarge(_TOO_LONG)
        if self._depth(type) > MAX_NESTING:
            raise TooLarge(f"a type is nested more than {MAX_NESTING} deep")

    def _depth(self, type: Type) -> int:
        if type.parts and type.text not in self._depths:
            self._depths[type.text] = 1 + max(map(self._depth, type.parts))
        return self._depths.get(type.text, 0)

    def _make(self, record: Record, name: str) -> Type:
        code = record[0]
        if code == TypeCode.TYPED_POINTER:
            return self.pointer(self._by_id[record[1]], record[2])
        if code == TypeCode.FUNCTION:
            return types.function(self._by_id[record[2]], self._listed(record[3:]), bool(record[1]))
        if code == TypeCode.ARRAY:
            return types.array(self._by_id[record[2]], record[1])
        if code == TypeCode.INTEGER:
            if not 0 < record[1] <= _WIDEST_INTEGER:
                raise Malformed(f"an integer type has {record[1]} bits")
            return ONE_WORD_TYPES.get(f"i{record[1]}") or types.integer(record[1])
        if code == TypeCode.POINTER:
            return self._pointers.setdefault(record[1], types.pointer(record[1]))
        if code == TypeCode.VECTOR:
            return types.vector(self._by_id[record[2]], record[1], any(record[3:]))
        if code == TypeCode.LITERAL_STRUCT:
            return types.struct(self._listed(record[2:]), bool(record[1]))
        if code == TypeCode.TARGET:
            end = 2 + record[1]
            return types.target(escape(name), self._listed(record[2:end]), record[end:])
        return ONE_WORD_TYPES[known(WORD_TYPES.names, code, "type record")]
