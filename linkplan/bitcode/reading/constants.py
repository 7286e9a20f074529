"""Constants: each becomes a value, which is a type and the text that follows it in the IR."""

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import cast

from linkplan.bitcode.floats import spell_float
from linkplan.bitcode.reading import keywords
from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.attributes import read_range
from linkplan.bitcode.reading.faults import Malformed, TooLarge, Unknown, known
from linkplan.bitcode.reading.stream import characters, signed, wide_integer
from linkplan.bitcode.reading.types import Type, braced, expect_type
from linkplan.ir.names import escape
from linkplan.ir.syntax import MAX_NESTING

Value = tuple[Type, str]

MAX_CONSTANT_TEXT = 256_000_000  # a module's aggregates and expressions together, spelled out
MAX_INTEGER_BITS = 14_000  # Python refuses to print more than 4,300 digits

# What stands in a list of values where there is none. Whoever unpacks it gets a TypeError.
NO_VALUE = cast(Value, None)

_SET_TYPE, _NULL, _UNDEF, _INTEGER, _WIDE_INTEGER, _FLOAT, _AGGREGATE = range(1, 8)
_STRING, _C_STRING, _DATA, _POISON = 8, 9, 22, 26
_GEP, _INBOUNDS_GEP, _GEP_WITH_INRANGE_INDEX, _GEP_WITH_INRANGE, _GEP_WITH_FLAGS = (
    12,
    20,
    24,
    31,
    32,
)
_UNTYPED_ASM, _ASM = 28, 30
_ASM_FLAGS = ("sideeffect", "alignstack", "inteldialect", "unwind")
_NULLS = {"integer": "0", "pointer": "null", "token": "none"}
_FIRST_SPLAT_VERSION = 20


def is_floating(type: Type) -> bool:
    return (type.parts[0] if type.kind == "vector" else type).kind in keywords.FLOATING_KINDS


def shuffle_mask(mask: Value) -> str:
    """Unlike other vectors, a mask is never printed as a splat."""
    type, text = mask
    if text.startswith("splat ("):
        if type.number > 1 << 20:
            raise TooLarge(f"a shuffle has {type.number} lanes")
        text = f"<{', '.join([text[7:-1]] * type.number)}>"
    return f"{type.text} {text}"


class Values:
    """The module's values in order, followed for a while by those of one function.

    `stack[-n]` is what an instruction means by the relative operand n. The stack starts with
    NO_VALUE, so that the operand 0, an instruction's use of itself, fails as forward uses do.
    """

    def __init__(
        self, types: list[Type], version: int, block_label: Callable[[int, int], str]
    ) -> None:
        self.stack = [NO_VALUE]
        self._types = types
        self._version = version
        self._block_label = block_label
        self._waiting: dict[int, tuple[Type, Record]] = {}
        self._depth = 0
        self._room = MAX_CONSTANT_TEXT

    def __getitem__(self, value_id: int) -> Value:
        return self.stack[value_id + 1] or self._compound(value_id)

    def typed(self, value_id: int) -> str:
        type, text = self.stack[value_id + 1] or self._compound(value_id)
        return f"{type.text} {text}"

    def add_constants(self, records: list[Record]) -> None:
        stack, types = self.stack, self._types
        # Constants that are made of others wait, since those may come later in the block.
        self._waiting = waiting = {}
        self._depth = 0
        type = Type("integer", "i32", number=32)
        for record in records:
            code = record[0]
            if code == _INTEGER and type.number > 1 and type.kind == "integer":
                number = record[1]
                stack.append((type, str(signed(number) if number & 1 else number >> 1)))
            elif code == _SET_TYPE:
                type = types[record[1]]
            elif code in _COMPOUNDS:
                waiting[len(stack) - 1] = type, record
                stack.append(NO_VALUE)
            else:
                stack.append((type, self._leaf(type, record)))
        for value_id in list(waiting):
            if value_id in waiting:
                self._compound(value_id)

    def _leaf(self, type: Type, record: Record) -> str:
        code = record[0]
        if code == _NULL:
            if type.kind in keywords.FLOATING_KINDS:
                return spell_float(type.kind, (0, 0))
            return "false" if type.text == "i1" else _NULLS.get(type.kind, "zeroinitializer")
        if code in (_C_STRING, _STRING):
            if len(record) - (code == _STRING) != type.number:
                raise Malformed("a string does not fit its type")
            if type.kind == "vector":
                return self._data(type, record[1:] + (0,) * (code == _C_STRING))
            text = escape(characters(record[1:]))
            return f'c"{text}\\00"' if code == _C_STRING else f'c"{text}"'
        if code in (_UNDEF, _POISON):
            return "undef" if code == _UNDEF else "poison"
        if code in (_INTEGER, _WIDE_INTEGER, _FLOAT):
            if type.kind == "vector":
                return f"splat ({type.parts[0].text} {self._leaf(type.parts[0], record)})"
            return spell_float(type.kind, record[1:]) if code == _FLOAT else _integer(type, record)
        if code == _DATA:
            return self._data(type, record[1:])
        if code in (_UNTYPED_ASM, _ASM):
            return _inline_asm(record[2:] if code == _ASM else record[1:])
        raise Unknown(f"constant record {code}")

    def _data(self, type: Type, numbers: Sequence[int]) -> str:
        (element,) = type.parts
        prefix = element.text
        if element.kind == "integer":
            sign = 1 << element.number - 1
            items = [f"{prefix} {(number ^ sign) - sign}" for number in numbers]
        else:
            items = [f"{prefix} {spell_float(element.kind, (number,))}" for number in numbers]
        return self._bracketed(type, items)

    def _bracketed(self, type: Type, items: list[str]) -> str:
        if len(items) != (len(type.parts) if type.kind == "struct" else type.number):
            raise Malformed("a constant does not fit its type")
        if type.kind == "struct":
            return braced(", ".join(items), type.flag)
        if type.kind == "array":
            return f"[{', '.join(items)}]"
        if len(set(items)) == 1 and self._prints_as_splat(items[0]):
            return f"splat ({items[0]})"
        return f"<{', '.join(items)}>"

    def _prints_as_splat(self, element: str) -> bool:
        text = element.partition(" ")[2]
        is_number = text[0] in "-0123456789" or text in ("true", "false")
        return is_number and self._version >= _FIRST_SPLAT_VERSION

    def _compound(self, value_id: int) -> Value:
        if value_id not in self._waiting:
            raise Malformed("a constant is made of itself")
        type, record = self._waiting.pop(value_id)
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise TooLarge(f"a constant is nested more than {MAX_NESTING} deep")
        text = _COMPOUNDS[record[0]](self, type, record)
        self._depth -= 1
        self._room -= len(text)
        self.stack[value_id + 1] = value = type, text
        return value

    def _operands(self, value_ids: Sequence[int]) -> list[str]:
        operands, room, stack = [], self._room, self.stack
        for value_id in value_ids:
            type, text = stack[value_id + 1] or self._compound(value_id)
            operand = f"{type.text} {text}"
            operands.append(operand)
            room -= len(operand)
            if room < 0:
                raise TooLarge(f"its constants take more than {MAX_CONSTANT_TEXT:,} characters")
        return operands

    def _expression(self, opcode: str, *value_ids: int) -> str:
        return f"{opcode} ({', '.join(self._operands(value_ids))})"

    def _aggregate(self, type: Type, record: Record) -> str:
        operands = self._operands(record[1:])
        for value_id, expected in zip(record[1:], cycle(type.parts), strict=False):
            expect_type(self.stack[value_id + 1][0], expected)
        return self._bracketed(type, operands)

    def _cast(self, type: Type, record: Record) -> str:
        _, opcode, source, value_id = record
        (operand,) = self._operands((value_id,))
        expect_type(self[value_id][0], self._types[source])
        return f"{known(keywords.CASTS, opcode, 'cast')} ({operand} to {type.text})"

    def _getelementptr(self, type: Type, record: Record) -> str:
        code, at = record[0], 2
        flags = " inbounds" if code == _INBOUNDS_GEP else ""
        if code == _GEP_WITH_INRANGE_INDEX:
            flags, at = keywords.GEP_FLAGS[record[2] & 1], 3
        elif code in (_GEP_WITH_FLAGS, _GEP_WITH_INRANGE):
            flags, at = known(keywords.GEP_FLAGS, record[2], "`getelementptr` flags"), 3
        if code == _GEP_WITH_INRANGE:
            bounds, at = read_range(record, 4, record[3])
            flags += f" inrange({bounds})"
        operands = self._operands(record[at + 1 :: 2])
        if code == _GEP_WITH_INRANGE_INDEX:
            index = record[2] // 2 + 1
            operands[index] = f"inrange {operands[index]}"
        return f"getelementptr{flags} ({self._types[record[1]].text}, {', '.join(operands)})"

    def _binary(self, type: Type, record: Record) -> str:
        opcode = keywords.binary_operator(record[1], is_floating(type), sum(record[4:]))
        return self._expression(opcode, record[2], record[3])

    def _unary(self, type: Type, record: Record) -> str:
        return self._expression(known(["fneg"], record[1], "unary operator"), record[2])

    def _compare(self, type: Type, record: Record) -> str:
        return self._expression(keywords.comparison(record[4], 0), record[2], record[3])

    def _select(self, type: Type, record: Record) -> str:
        return self._expression("select", record[1], record[2], record[3])

    def _extractelement(self, type: Type, record: Record) -> str:
        return self._expression("extractelement", record[2], record[4])

    def _insertelement(self, type: Type, record: Record) -> str:
        return self._expression("insertelement", record[1], record[2], record[4])

    def _shufflevector(self, type: Type, record: Record) -> str:
        first, second = self._operands(record[-3:-1])
        mask = self[record[-1]]
        # That is how a scalable vector of one number is held.
        _, inserted, rest = first.partition(" insertelement (")
        if inserted and mask[1] == "zeroinitializer" and rest.count(", ") == 2:
            _, element, lane = rest.split(", ")
            if lane.endswith(" 0)") and self._prints_as_splat(element):
                return f"splat ({element})"
        return f"shufflevector ({first}, {second}, {shuffle_mask(mask)})"

    def _blockaddress(self, type: Type, record: Record) -> str:
        _, _, function, block = record
        return f"blockaddress({self[function][1]}, {self._block_label(function, block)})"

    def _dso_local_equivalent(self, type: Type, record: Record) -> str:
        return f"dso_local_equivalent {self[record[2]][1]}"

    def _no_cfi(self, type: Type, record: Record) -> str:
        return f"no_cfi {self[record[2]][1]}"

    def _ptrauth(self, type: Type, record: Record) -> str:
        operands = self._operands(record[1:])
        while len(operands) > 2 and operands[-1].endswith((" null", "i64 0")):
            operands.pop()
        return f"ptrauth ({', '.join(operands)})"


_COMPOUNDS: dict[int, Callable[[Values, Type, Record], str]] = {
    _AGGREGATE: Values._aggregate,
    10: Values._binary,
    11: Values._cast,
    13: Values._select,
    14: Values._extractelement,
    15: Values._insertelement,
    16: Values._shufflevector,
    17: Values._compare,
    19: Values._shufflevector,
    21: Values._blockaddress,
    25: Values._unary,
    27: Values._dso_local_equivalent,
    29: Values._no_cfi,
    33: Values._ptrauth,
    34: Values._ptrauth,
    **dict.fromkeys(
        (_GEP, _INBOUNDS_GEP, _GEP_WITH_INRANGE_INDEX, _GEP_WITH_INRANGE, _GEP_WITH_FLAGS),
        Values._getelementptr,
    ),
}


def _integer(type: Type, record: Record) -> str:
    if type.kind != "integer":
        raise Malformed("an integer has another type")
    number = wide_integer(record[1:], type.number)
    if type.number == 1:
        return "true" if number else "false"
    if number.bit_length() > MAX_INTEGER_BITS:
        raise TooLarge(f"an integer constant has more than {MAX_INTEGER_BITS:,} bits")
    return str(number)


def _inline_asm(operands: Record) -> str:
    words = " ".join(["asm", *keywords.set_bits(operands[0], _ASM_FLAGS, "inline asm flags")])
    end = 2 + operands[1]
    code, constraints = operands[2:end], operands[end + 1 : end + 1 + operands[end]]
    return f'{words} "{escape(characters(code))}", "{escape(characters(constraints))}"'
