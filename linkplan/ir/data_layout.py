"""Sizes and alignments of types under a data layout, in bytes."""

from collections.abc import Mapping
from functools import lru_cache

from linkplan.diagnostics import failure
from linkplan.ir.names import shown
from linkplan.ir.scanning.references import references
from linkplan.ir.types import OPAQUE, Type, parse_type

# For each kind of type, the required and the preferred alignment by width, all in bits.
DEFAULT_ALIGNMENTS = (
    "i1:8-i8:8-i16:16-i32:32-i64:32:64-f16:16-f32:32-f64:64-f128:128-v64:64-v128:128-a:0:64"
)
_OPAQUE_VECTOR_BITS = {"x86_mmx": 64, "x86_amx": 8192, 'target("aarch64.svcount")': 16}
_POINTER_SIZED_TARGET_TYPES = ('target("spirv.', 'target("dx.')


# By kind of type and then by width: the required and the preferred alignment, in bytes.
_Alignments = dict[str, dict[int, tuple[int, int]]]


class DataLayout:
    def __init__(self, specification: str, types: Mapping[str, str]) -> None:
        self._alignments, self._pointer_bits, spaces = _parse(specification)
        self.program_address_space, self.alloca_address_space = spaces["P"], spaces["A"]
        self._types = types
        self._structs: dict[str, tuple[int, int]] = {}

    def size(self, type_text: str) -> int:
        """The distance between two elements of an array of this type."""
        return self._size(parse_type(type_text))

    def store_size(self, type_text: str) -> int:
        """The bytes that a store of this type may write, which leaves out the padding."""
        return -(-self._bits(parse_type(type_text)) // 8)

    def alignment(self, type_text: str, *, preferred: bool = False) -> int:
        return self._alignment(parse_type(type_text), preferred)

    def pointer_bits(self, address_space: int = 0) -> int:
        return self._pointer_bits.get(address_space, self._pointer_bits[0])

    def _size(self, parsed: Type) -> int:
        return _rounded_up(-(-self._bits(parsed) // 8), self._alignment(parsed, False))

    def _bits(self, parsed: Type) -> int:
        if parsed.kind == "pointer":
            return self.pointer_bits(parsed.address_space)
        if parsed.kind == "array":
            return parsed.length * self._size(parsed.parts[0]) * 8
        if parsed.kind == "vector":
            return parsed.length * self._bits(parsed.parts[0])
        if parsed.kind in ("struct", "named"):
            return self._struct(parsed)[0] * 8
        if parsed.text.startswith(_POINTER_SIZED_TARGET_TYPES):
            return self.pointer_bits()
        if bits := parsed.width or _OPAQUE_VECTOR_BITS.get(parsed.text):
            return bits
        raise _unsized(parsed.text)

    def _alignment(self, parsed: Type, preferred: bool) -> int:
        table = self._alignments
        if parsed.kind == "pointer":
            return table["p"].get(parsed.address_space, table["p"][0])[preferred]
        if parsed.kind == "array":
            return self._alignment(parsed.parts[0], preferred)
        if parsed.kind in ("struct", "named"):
            alignment = self._struct(parsed)[1]
            body = parse_type(self._types[parsed.text]) if parsed.kind == "named" else parsed
            return (
                1 if body.is_packed and not preferred else max(alignment, table["a"][0][preferred])
            )
        bits = self._bits(parsed)
        if parsed.kind == "integer":  # that of the next wider integer, or else of the widest
            width = min((known for known in table["i"] if known >= bits), default=max(table["i"]))
            return table["i"][width][preferred]
        natural = 1 << max(-(-bits // 8) - 1, 0).bit_length()
        kind = "f" if parsed.kind == "float" else "v"
        return table[kind].get(bits, (natural, natural))[preferred]

    def _struct(self, parsed: Type) -> tuple[int, int]:
        """The size and the alignment of a struct."""
        if parsed.kind == "named":
            self._measure_named(parsed.text)
            return self._structs[parsed.text]
        size, alignment = 0, 1
        for member in parsed.parts:
            needed = 1 if parsed.is_packed else self._alignment(member, False)
            size, alignment = _rounded_up(size, needed) + self._size(member), max(alignment, needed)
        return _rounded_up(size, alignment), alignment

    def _measure_named(self, name: str) -> None:
        """Measures a struct after its members, in a loop, since structs can nest to any depth."""
        pending, started = [name], set()
        while pending:
            current = pending[-1]
            if current in self._structs:
                pending.pop()
                continue
            if self._types[current] == OPAQUE:
                raise _unsized(current)
            body = parse_type(self._types[current])
            members = [member for member in held_by_value(body) if member not in self._structs]
            if not members:
                self._structs[current] = self._struct(body)
            elif current in started:
                raise failure("invalid-ir", f"`{shown(current)}` contains itself")
            started.add(current)
            pending += members


@lru_cache(maxsize=64)
def _parse(specification: str) -> tuple[_Alignments, dict[int, int], dict[str, int]]:
    """The alignments, the width of a pointer in each address space, and the `P` and `A` spaces."""
    alignments: _Alignments = {kind: {} for kind in "ifvap"}
    pointer_bits, spaces = {}, {"P": 0, "A": 0}
    for entry in f"{DEFAULT_ALIGNMENTS}-p:64:64-{specification}".split("-"):
        kind = entry[:1]
        try:
            if kind in spaces:
                spaces[kind] = int(entry[1:])
            elif kind in alignments:
                numbers = (each.partition("(")[0].lstrip("ue") for each in entry[1:].split(":"))
                key, *bits = (int(number or 0) for number in numbers)  # `pu1(global)` gives 1
                if kind == "p":
                    pointer_bits[key] = bits.pop(0)
                required, preferred = bits[0], bits[1 if len(bits) > 1 else 0]
                alignments[kind][key] = max(required // 8, 1), max(preferred // 8, 1)
        except (ValueError, IndexError):
            raise failure("invalid-ir", f"the data layout has a bad part `{entry}`") from None
    return alignments, pointer_bits, spaces


def held_by_value(parsed: Type) -> list[str]:
    """The named structs that a type is or contains, without looking into them or past pointers."""
    if parsed.kind == "named":
        return [parsed.text]
    if parsed.kind == "pointer" or not references(parsed.text, "§"):
        return []
    return [name for part in parsed.parts for name in held_by_value(part)]


def _rounded_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def _unsized(type_text: str) -> Exception:
    return failure("invalid-ir", f"`{shown(type_text)}` has no size")
