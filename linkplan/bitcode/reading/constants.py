"""Constants: each becomes a value, which is a type and the text that follows it in the IR."""

from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from typing import cast

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.faults import FAULTS, Malformed, TooLarge
from linkplan.bitcode.reading.literals import bracketed, literal, prints_as_splat
from linkplan.bitcode.reading.operands import read_range, signed
from linkplan.bitcode.reading.producers import Producer
from linkplan.bitcode.reading.spelling import comparison, gep_flags, operator
from linkplan.bitcode.reading.types import expect_type
from linkplan.bitcode.records import ConstantCode, FunctionCode
from linkplan.ir.scanning.syntax import MAX_NESTING
from linkplan.ir.types import ONE_WORD_TYPES, Type

Value = tuple[Type, str]

MAX_CONSTANT_TEXT = 256_000_000  # a module's aggregates and expressions together, spelled out

# What stands in a list of values where there is none. Whoever unpacks it gets a ValueError.
NO_VALUE = cast(Value, ())

_LONG = (ConstantCode.STRING, ConstantCode.C_STRING, ConstantCode.DATA)


def shuffle_mask(mask: Value) -> str:
    """Unlike other vectors, a mask is never printed as a splat."""
    type, text = mask
    if text.startswith("splat ("):
        if type.length > 1 << 20:
            raise TooLarge(f"a shuffle has {type.length} lanes")
        text = f"<{', '.join([text[7:-1]] * type.length)}>"
    return f"{type.text} {text}"


class Values:
    """The module's values in order, followed for a while by those of one function.

    `stack[-n]` is what an instruction means by the relative operand n. The stack starts with
    NO_VALUE, so that the operand 0, an instruction's use of itself, fails as forward uses do.
    """

    def __init__(
        self, types: list[Type], producer: Producer, block_label: Callable[[int, int], str]
    ) -> None:
        self.stack = [NO_VALUE]
        self.module_count = 0
        self._types = types
        self._producer = producer
        self._block_label = block_label
        self._waiting: dict[int, tuple[Type, Record]] = {}
        self._depth = 0
        self._room = MAX_CONSTANT_TEXT

    def __getitem__(self, value_id: int) -> Value:
        return self.stack[value_id + 1] or self._compound(value_id)

    def text(self, value_id: int) -> str:
        return (self.stack[value_id + 1] or self._compound(value_id))[1]

    def typed(self, value_id: int) -> str:
        type, text = self.stack[value_id + 1] or self._compound(value_id)
        return f"{type.text} {text}"

    def add_module(self, symbols: Iterable[Value], constants: list[Record]) -> None:
        """Initializers stay NO_VALUE in the stack until they are asked for by id."""
        self.stack += symbols
        self._add(constants)
        self.module_count = len(self.stack) - 1

    def add_constants(self, records: list[Record]) -> None:
        for value_id in self._add(records):
            self.text(value_id)

    def leave_function(self) -> None:
        del self.stack[self.module_count + 1 :]

    def _add(self, records: list[Record]) -> list[int]:
        """Gives those that wait: the long, and those made of others, which may come later."""
        stack, waiting = self.stack, []
        type = ONE_WORD_TYPES["i32"]
        for record in records:
            code = record[0]
            if code == ConstantCode.INTEGER and type.width > 1 and type.kind == "integer":
                number = record[1]
                stack.append((type, str(signed(number) if number & 1 else number >> 1)))
            elif code == ConstantCode.SET_TYPE:
                type = self._types[record[1]]
            elif code in _COMPOUNDS:
                waiting.append(len(stack) - 1)
                self._waiting[len(stack) - 1] = type, record
                stack.append(NO_VALUE)
            else:
                stack.append((type, self._literal(type, record)))
        return waiting

    def _literal(self, type: Type, record: Record) -> str:
        return literal(type, record, self._producer.dialect)

    def _compound(self, value_id: int) -> Value:
        if value_id not in self._waiting:
            raise Malformed("a constant is made of itself")
        if self._depth == MAX_NESTING:
            raise TooLarge(f"a constant is nested more than {MAX_NESTING} deep")
        type, record = self._waiting.pop(value_id)
        self._depth += 1
        try:
            text = _COMPOUNDS[record[0]](self, type, record)
        except FAULTS:
            self._waiting[value_id] = type, record  # so that asking again gives the same error
            raise
        finally:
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
        return bracketed(type, operands, self._producer.dialect)

    def _cast(self, type: Type, record: Record) -> str:
        # The third field is the operand's type. Zig gets it wrong, and LLVM ignores it.
        _, opcode, _, value_id = record
        (operand,) = self._operands((value_id,))
        actual, name = self[value_id][0], operator(FunctionCode.CAST, opcode)
        if name == "bitcast" and actual.scalar.address_space != type.scalar.address_space:
            # clang 14 writes this for AVR. LLVM reads it so, and refuses it as text.
            number = actual.with_scalar(ONE_WORD_TYPES["i64"]).text
            return f"inttoptr ({number} ptrtoint ({operand} to {number}) to {type.text})"
        return f"{name} ({operand} to {type.text})"

    def _getelementptr(self, type: Type, record: Record) -> str:
        code, at = record[0], 2
        flags = " inbounds" if code == ConstantCode.INBOUNDS_GEP else ""
        if code == ConstantCode.GEP_WITH_INRANGE_INDEX:
            flags, at = gep_flags(record[2] & 1), 3
        elif code in (ConstantCode.GEP_WITH_FLAGS, ConstantCode.GEP_WITH_INRANGE):
            flags, at = gep_flags(record[2]), 3
        if code == ConstantCode.GEP_WITH_INRANGE:
            bounds, at = read_range(record, 4, record[3])
            flags += f" inrange({bounds})"
        operands = self._operands(record[at + 1 :: 2])
        if code == ConstantCode.GEP_WITH_INRANGE_INDEX and not self._producer.needs_upgrades:
            # Only a hint, in a form that LLVM 19 refuses: so old bitcode is better off without it.
            index = record[2] // 2 + 1
            operands[index] = f"inrange {operands[index]}"
        return f"getelementptr{flags} ({self._types[record[1]].text}, {', '.join(operands)})"

    def _binary(self, type: Type, record: Record) -> str:
        opcode = operator(
            FunctionCode.BINARY, record[1], sum(record[4:]), type.scalar.kind == "float"
        )
        return self._expression(opcode, record[2], record[3])

    def _unary(self, type: Type, record: Record) -> str:
        return self._expression(operator(FunctionCode.UNARY, record[1]), record[2])

    def _compare(self, type: Type, record: Record) -> str:
        return self._expression(comparison(record[4]), record[2], record[3])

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
            if lane.endswith(" 0)") and prints_as_splat(element, self._producer.dialect):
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
    ConstantCode.AGGREGATE: Values._aggregate,
    ConstantCode.BINARY: Values._binary,
    ConstantCode.CAST: Values._cast,
    ConstantCode.SELECT: Values._select,
    ConstantCode.EXTRACTELEMENT: Values._extractelement,
    ConstantCode.INSERTELEMENT: Values._insertelement,
    ConstantCode.SHUFFLEVECTOR: Values._shufflevector,
    ConstantCode.RESIZING_SHUFFLEVECTOR: Values._shufflevector,
    ConstantCode.COMPARE: Values._compare,
    ConstantCode.BLOCKADDRESS: Values._blockaddress,
    ConstantCode.UNARY: Values._unary,
    ConstantCode.DSO_LOCAL_EQUIVALENT: Values._dso_local_equivalent,
    ConstantCode.NO_CFI: Values._no_cfi,
    ConstantCode.PTRAUTH: Values._ptrauth,
    ConstantCode.PTRAUTH_WITH_DEACTIVATION: Values._ptrauth,
    **dict.fromkeys(_LONG, Values._literal),
    **dict.fromkeys(
        (
            ConstantCode.GEP,
            ConstantCode.INBOUNDS_GEP,
            ConstantCode.GEP_WITH_INRANGE_INDEX,
            ConstantCode.GEP_WITH_INRANGE,
            ConstantCode.GEP_WITH_FLAGS,
        ),
        Values._getelementptr,
    ),
}
