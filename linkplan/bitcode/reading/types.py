"""The type table."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

from linkplan.bitcode.reading.faults import Malformed, TooLarge, known
from linkplan.bitcode.reading.fields import characters
from linkplan.bitcode.records import Record, TypeCode
from linkplan.ir import types
from linkplan.ir.names import TYPE_SIGIL, escape, spell_bytes
from linkplan.ir.scanning.syntax import MAX_NESTING
from linkplan.ir.tables.keywords import OPAQUE_POINTERS_SINCE, WORD_TYPES
from linkplan.ir.types import ONE_WORD_TYPES, OPAQUE, Type
from linkplan.memo import Memo

MAX_TYPE_TEXT = 64_000_000  # all of a module's types together, as text

UNSTATED = Type("unstated", "")  # of an operand that comes later, where the record does not say

_WIDEST_INTEGER = 1 << 24  # until LLVM 14
_TOO_LONG = f"its types take more than {MAX_TYPE_TEXT:,} characters as text"
_ABOUT_NAMES = {TypeCode.NAME, TypeCode.NAMED_STRUCT, TypeCode.OPAQUE, TypeCode.ENTRY_COUNT}
_text_of = attrgetter("text")


def expect_type(actual: Type, expected: Type) -> None:
    """Damage to an operand mostly shows as a value of another type."""
    if actual.text != expected.text and actual is not UNSTATED:
        raise Malformed("an operand has the wrong type")


class TypeTable:
    def __init__(self, records: list[Record], version: int) -> None:
        self.definitions: dict[str, str] = {}
        self._room = MAX_TYPE_TEXT  # the characters that the types may still take
        # By address space. Each pointer is made once, so that `is` mostly suffices to compare two.
        self._opaque_pointers: Memo[int, Type] = Memo(types.pointer)
        self._typed_pointers: defaultdict[int, dict[str, Type]] = defaultdict(dict)
        codes = {record[0] for record in records}
        is_typed, is_opaque = TypeCode.TYPED_POINTER in codes, TypeCode.POINTER in codes
        self.typed_pointers = is_typed if is_typed or is_opaque else None
        self._is_typed = is_typed or (not is_opaque and version < OPAQUE_POINTERS_SINCE)

        # Named structs come first, since only they can be mentioned before their own record.
        self._by_id: dict[int, Type] = {}
        structs, others = self._name_structs(records)
        self._longest = max([MAX_NESTING, *map(len, self.definitions)])  # of any type's text
        self._depths: dict[str, int] = {}
        for type_id, record, name in others:
            self._by_id[type_id] = made = self._make(record, name)
            if len(made.text) > MAX_NESTING:  # each level takes a character at least
                self._check_size(made)
        self.types = list(map(self._by_id.__getitem__, range(len(self._by_id))))
        for struct, record in structs:
            struct.parts = self._listed(record[2:])
            members = ", ".join(map(_text_of, struct.parts))
            self.definitions[struct.text] = types.braced(members, struct.is_packed)
            self._room -= len(members)

    def pointer(self, pointee: Type, space: int) -> Type:
        """The type of an address of `pointee`, in this module's dialect."""
        if not self._is_typed:
            return self._opaque_pointers[space]
        made = self._typed_pointers[space]
        pointer = made.get(pointee.text)
        if pointer is None:
            pointer = made[pointee.text] = types.pointer(space, pointee)
        return pointer

    def _name_structs(
        self, records: list[Record]
    ) -> tuple[list[tuple[Type, Record]], list[tuple[int, Record, str]]]:
        """Gives the structs that have a body to come, and the id and name of each other record."""
        structs, others = [], []
        name, unnamed, type_id = "", 0, 0
        for record in records:
            code = record[0]
            if code not in _ABOUT_NAMES:
                others.append((type_id, record, name))
            elif code == TypeCode.NAME:
                name = characters(record[1:])
                continue
            elif code == TypeCode.ENTRY_COUNT:
                continue
            else:
                text = spell_bytes(TYPE_SIGIL, name) if name else f"{TYPE_SIGIL}{unnamed}"
                if text in self.definitions:
                    raise Malformed("two types have one name")
                self.definitions[text], unnamed = OPAQUE, unnamed + (not name)
                self._by_id[type_id] = struct = Type("struct", text)
                if code == TypeCode.NAMED_STRUCT:
                    struct.is_packed = bool(record[1])
                    structs.append((struct, record))
            name, type_id = "", type_id + 1
        return structs, others

    def _listed(self, type_ids: Sequence[int]) -> list[Type]:
        parts = list(map(self._by_id.__getitem__, type_ids))
        is_surely_short = len(parts) * self._longest < self._room
        if not is_surely_short and sum(map(len, map(_text_of, parts))) > self._room:
            raise TooLarge(_TOO_LONG)
        return parts

    def _check_size(self, type: Type) -> None:
        self._room -= len(type.text)
        self._longest = max(self._longest, len(type.text))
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
            return self._opaque_pointers[record[1]]
        if code == TypeCode.VECTOR:
            return types.vector(self._by_id[record[2]], record[1], any(record[3:]))
        if code == TypeCode.LITERAL_STRUCT:
            return types.struct(self._listed(record[2:]), bool(record[1]))
        if code == TypeCode.TARGET:
            end = 2 + record[1]
            return types.target(escape(name), self._listed(record[2:end]), record[end:])
        return ONE_WORD_TYPES[known(WORD_TYPES.names, code, "type record")]
