"""The type table. Each type carries its text, and the parts that instructions look into."""

from collections.abc import Sequence
from operator import attrgetter

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.faults import Malformed, TooLarge, Unknown
from linkplan.bitcode.reading.stream import characters
from linkplan.ir.names import TYPE_SIGIL, escape, spell_bytes
from linkplan.ir.syntax import MAX_NESTING
from linkplan.ir.types import OPAQUE

MAX_TYPE_TEXT = 64_000_000  # all of a module's types together, spelled out

_ENTRY_COUNT, _OPAQUE, _INTEGER, _POINTER, _ARRAY, _VECTOR = 1, 6, 7, 8, 11, 12
_LITERAL_STRUCT, _NAME, _STRUCT, _FUNCTION, _OPAQUE_POINTER, _TARGET = 18, 19, 20, 21, 25, 26
_SIMPLE = {
    2: "void", 3: "float", 4: "double", 5: "label", 10: "half", 13: "x86_fp80", 14: "fp128",
    15: "ppc_fp128", 16: "metadata", 17: "x86_mmx", 22: "token", 23: "bfloat", 24: "x86_amx",
}  # fmt: skip
_text_of = attrgetter("text")


class Type:
    """`kind` is integer, pointer, array, vector, struct, function, target, or else the text.

    `parts` are the members, the element, the pointee, or the result and then the parameters.
    `number` is a width, a length or an address space. `flag` is packed, scalable or variadic.
    """

    __slots__ = ("depth", "flag", "kind", "number", "parts", "pointers", "text")

    def __init__(
        self, kind: str, text: str, parts: Sequence["Type"] = (), number: int = 0, flag: int = 0
    ) -> None:
        self.kind = kind
        self.text = text
        self.parts = parts
        self.number = number
        self.flag = flag
        self.depth = 0
        self.pointers: dict[int, Type] | None = None  # typed pointers to it, by address space


BOOLEAN = Type("integer", "i1", number=1)
TOKEN = Type("token", "token")
UNSTATED = Type("unstated", "")  # of an operand that comes later, where the record does not say


def expect_type(actual: Type, expected: Type) -> None:
    """Damage to an operand mostly shows as a value of another type."""
    if actual.text != expected.text and actual is not UNSTATED:
        raise Malformed("an operand has the wrong type")


def _address_space(space: int) -> str:
    return f" addrspace({space})" if space else ""


def typed_pointer(pointee: Type, space: int) -> Type:
    if pointee.pointers is None:
        pointee.pointers = {}
    pointer = pointee.pointers.get(space)
    if pointer is None:
        text = f"{pointee.text}{_address_space(space)}*"
        pointer = pointee.pointers[space] = Type("pointer", text, (pointee,), space)
    return pointer


def opaque_pointer(space: int) -> Type:
    return Type("pointer", f"ptr{_address_space(space)}", (), space)


def vector(element: Type, length: int, scalable: int) -> Type:
    text = f"<{'vscale x ' if scalable else ''}{length} x {element.text}>"
    return Type("vector", text, (element,), length, scalable)


def braced(members: str, packed: int) -> str:
    text = f"{{ {members} }}" if members else "{}"
    return f"<{text}>" if packed else text


class TypeTable:
    def __init__(self, records: list[Record], version: int) -> None:
        self.definitions: dict[str, str] = {}
        self._room = MAX_TYPE_TEXT
        codes = {record[0] for record in records}
        self.typed_pointers = (
            True if _POINTER in codes else False if _OPAQUE_POINTER in codes else None
        )
        self._typed = version < 15 if self.typed_pointers is None else self.typed_pointers

        # Named structs come first, since only they can be mentioned before their own record.
        entries, self._by_id = self._name_structs(records)
        for type_id, (record, name) in enumerate(entries):
            if type_id in self._by_id:
                continue
            self._by_id[type_id] = made = self._make(record, name)
            self._room -= len(made.text)
            for part in made.parts:
                if part.depth >= made.depth:
                    made.depth = part.depth + 1
            if made.depth > MAX_NESTING or self._room < 0:
                raise TooLarge(f"a type is too long, or nested more than {MAX_NESTING} deep")
        self.types = [self._by_id[type_id] for type_id in range(len(entries))]
        for struct, (record, _) in zip(self.types, entries, strict=True):
            if record[0] == _STRUCT:
                struct.parts, members = self._listed(record[2:])
                self.definitions[struct.text] = braced(members, struct.flag)
                self._room -= len(members)

    def pointer(self, pointee: Type, space: int) -> Type:
        """The type of an address of `pointee`, in this module's dialect."""
        return typed_pointer(pointee, space) if self._typed else opaque_pointer(space)

    def _name_structs(
        self, records: list[Record]
    ) -> tuple[list[tuple[Record, str]], dict[int, Type]]:
        entries: list[tuple[Record, str]] = []
        structs = {}
        name, unnamed = "", 0
        for record in records:
            code = record[0]
            if code == _NAME:
                name = characters(record[1:])
            elif code in (_STRUCT, _OPAQUE):
                text = spell_bytes(TYPE_SIGIL, name) if name else f"{TYPE_SIGIL}{unnamed}"
                if text in self.definitions:
                    raise Malformed("two types have one name")
                self.definitions[text] = OPAQUE
                structs[len(entries)] = Type("struct", text, flag=record[1])
                entries.append((record, name))
                name, unnamed = "", unnamed + (not name)
            elif code != _ENTRY_COUNT:
                entries.append((record, name))
                name = ""
        return entries, structs

    def _listed(self, type_ids: Sequence[int]) -> tuple[list[Type], str]:
        parts = list(map(self._by_id.__getitem__, type_ids))
        texts = list(map(_text_of, parts))
        if sum(map(len, texts)) > self._room:
            raise TooLarge(f"its types take more than {MAX_TYPE_TEXT:,} characters to spell")
        return parts, ", ".join(texts)

    def _make(self, record: Record, name: str) -> Type:
        code = record[0]
        if code == _POINTER:
            return typed_pointer(self._by_id[record[1]], record[2])
        if code == _FUNCTION:
            result = self._by_id[record[2]]
            parameters, text = self._listed(record[3:])
            if record[1]:
                text = f"{text}, ..." if text else "..."
            return Type("function", f"{result.text} ({text})", [result, *parameters], 0, record[1])
        if code == _ARRAY:
            element = self._by_id[record[2]]
            return Type("array", f"[{record[1]} x {element.text}]", (element,), record[1])
        if code == _INTEGER:
            if not 0 < record[1] <= 1 << 24:
                raise Malformed(f"an integer type has {record[1]} bits")
            return Type("integer", f"i{record[1]}", (), record[1])
        if code in _SIMPLE:
            return Type(_SIMPLE[code], _SIMPLE[code])
        if code == _OPAQUE_POINTER:
            return opaque_pointer(record[1])
        if code == _VECTOR:
            return vector(self._by_id[record[2]], record[1], any(record[3:]))
        if code == _LITERAL_STRUCT:
            members, text = self._listed(record[2:])
            return Type("struct", braced(text, record[1]), members, 0, record[1])
        if code == _TARGET:
            parts, text = self._listed(record[2 : 2 + record[1]])
            arguments = [f'"{escape(name)}"', text, *map(str, record[2 + record[1] :])]
            return Type("target", f"target({', '.join(filter(None, arguments))})", parts)
        raise Unknown(f"type record {code}")
