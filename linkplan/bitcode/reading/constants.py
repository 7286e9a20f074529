"""Constants: each becomes a value, which is a type and the text that follows it in the IR."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count, cycle
from typing import cast

from linkplan.bitcode import layouts
from linkplan.bitcode.reading.container import Producer
from linkplan.bitcode.reading.faults import FAULTS, Malformed, TooLarge, Unknown
from linkplan.bitcode.reading.fields import (
    characters,
    comparison,
    decode_signed,
    gep_flags,
    operator,
    read_range,
    set_bits,
    wide_integer,
)
from linkplan.bitcode.reading.types import expect_type
from linkplan.bitcode.records import CONSTANT_CODES, ConstantCode, FunctionCode, Record
from linkplan.ir.grammar.numbers import float_literal
from linkplan.ir.names import escape
from linkplan.ir.scanning.syntax import MAX_NESTING
from linkplan.ir.tables.opcodes import ASM_FLAGS
from linkplan.ir.types import ONE_WORD_TYPES, Type, braced

TypedText = tuple[Type, str]

MAX_CONSTANT_TEXT = 256_000_000  # a module's aggregates and expressions together, as text

# What stands in a list of values where there is none. Whoever unpacks it gets a ValueError.
NO_VALUE = cast(TypedText, ())

LONG_RECORD = 1024  # from this many fields on, it pays to keep a string as bytes
MAX_INTEGER_BITS = 14_000  # Python refuses to print more than 4,300 digits

_STRINGS = (ConstantCode.STRING, ConstantCode.C_STRING)
_INLINE_ASM = (ConstantCode.ASM_BEFORE_UNWIND, ConstantCode.UNTYPED_ASM, ConstantCode.ASM)
_KEYWORDS = {code: keyword for keyword, code in CONSTANT_CODES.items()}
_NULLS = {"integer": "0", "pointer": "null", "token": "none"}
_FIRST_SPLAT_VERSION = 20


def shuffle_mask(mask: TypedText) -> str:
    """Unlike other vectors, a mask is never printed as a splat."""
    type, text = mask
    if text.startswith("splat ("):
        if type.length > 1 << 20:
            raise TooLarge(f"a shuffle has {type.length} lanes")
        text = f"<{', '.join([text[7:-1]] * type.length)}>"
    return f"{type.text} {text}"


class ValueList:
    """The module's values in order, followed for a while by those of one function.

    `stack[-n]` is what an instruction means by the relative operand n. The stack starts with
    NO_VALUE, so that the operand 0, an instruction's use of itself, fails as forward uses do.
    """

    def __init__(
        self, types: list[Type], producer: Producer, block_label: Callable[[int, int], str]
    ) -> None:
        self.stack = [NO_VALUE]
        self.module_count = 0
        self.definitions: dict[int, tuple[Type, Record]] = {}  # of the module's constants, by id
        self._types = types
        self._producer = producer
        self._block_label = block_label
        self._waiting: dict[int, tuple[Type, Record]] = {}
        self._depth = 0
        self._room = MAX_CONSTANT_TEXT  # the characters that the constants may still take

    def __getitem__(self, value_id: int) -> TypedText:
        return self.stack[value_id + 1] or self._compound(value_id)

    def text(self, value_id: int) -> str:
        return (self.stack[value_id + 1] or self._compound(value_id))[1]

    def typed(self, value_id: int) -> str:
        type, text = self.stack[value_id + 1] or self._compound(value_id)
        return f"{type.text} {text}"

    def type_of(self, value_id: int) -> Type:
        return (self.stack[value_id + 1] or self.definitions[value_id])[0]

    def is_small(self, value_id: int) -> bool:
        """Whether a value of the module is a symbol, a single number or a short string."""
        _, record = self.definitions.get(value_id, (None, (0,)))
        is_short = record[0] in _STRINGS and len(record) < LONG_RECORD
        return is_short or record[0] not in _COMPOUNDS

    def add_module(self, symbols: Iterable[TypedText], constants: list[Record]) -> None:
        """A compound constant stays NO_VALUE in the stack until it is asked for by its id."""
        self.stack += symbols
        ids, type = count(len(self.stack) - 1), ONE_WORD_TYPES["i32"]
        self._add(constants)
        for record in constants:
            if record[0] == ConstantCode.SET_TYPE:
                type = self._types[record[1]]
            else:
                self.definitions[next(ids)] = type, record
        self.module_count = len(self.stack) - 1

    def add_constants(self, records: list[Record]) -> None:
        """Those of a function, which are all printed at once."""
        for value_id in self._add(records):
            self.text(value_id)

    def leave_function(self) -> None:
        del self.stack[self.module_count + 1 :]

    def _add(self, records: list[Record]) -> list[int]:
        """Gives the ids of the constants that are not printed yet.

        A string or an array of numbers waits because it may be long. A constant that is made of
        others waits because those may come later.
        """
        stack, waiting = self.stack, []
        type = ONE_WORD_TYPES["i32"]
        for record in records:
            code = record[0]
            if code == ConstantCode.INTEGER and type.width > 1 and type.kind == "integer":
                number = record[1]
                stack.append((type, str(decode_signed(number) if number & 1 else number >> 1)))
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
        return _literal(type, record, self._producer.dialect)

    def _compound(self, value_id: int) -> TypedText:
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

    def _aggregate(self, type: Type, record: Record) -> str:
        operands = self._operands(record[1:])
        for value_id, expected in zip(record[1:], cycle(type.parts), strict=False):
            expect_type(self.stack[value_id + 1][0], expected)
        return _bracketed(type, operands, self._producer.dialect)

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

    def _expression(self, type: Type, record: Record) -> str:
        """One that is printed as its opcode and then its operands."""
        code = record[0]
        if code == ConstantCode.BINARY:
            is_floating = type.scalar.kind == "float"
            opcode = operator(FunctionCode.BINARY, record[1], sum(record[4:]), is_floating)
        elif code == ConstantCode.UNARY:
            opcode = operator(FunctionCode.UNARY, record[1])
        else:
            opcode = comparison(record[4]) if code == ConstantCode.COMPARE else _KEYWORDS[code]
        letters = enumerate(layouts.EXPRESSIONS[code], 1)
        operands = self._operands([record[at] for at, letter in letters if letter == "a"])
        return f"{opcode} ({', '.join(operands)})"

    def _shufflevector(self, type: Type, record: Record) -> str:
        first, second = self._operands(record[-3:-1])
        mask = self[record[-1]]
        # That is how a scalable vector of one number is held.
        _, inserted, rest = first.partition(" insertelement (")
        if inserted and mask[1] == "zeroinitializer" and rest.count(", ") == 2:
            _, element, lane = rest.split(", ")
            if lane.endswith(" 0)") and _prints_as_splat(element, self._producer.dialect):
                return f"splat ({element})"
        return f"shufflevector ({first}, {second}, {shuffle_mask(mask)})"

    def _blockaddress(self, type: Type, record: Record) -> str:
        _, _, function, block = record
        return f"blockaddress({self[function][1]}, {self._block_label(function, block)})"

    def _wrapped_function(self, type: Type, record: Record) -> str:
        return f"{_KEYWORDS[record[0]]} {self.text(record[2])}"

    def _ptrauth(self, type: Type, record: Record) -> str:
        operands = self._operands(record[1:])
        while len(operands) > 2 and operands[-1].endswith((" null", "i64 0")):
            operands.pop()
        return f"ptrauth ({', '.join(operands)})"


# How to print each constant that waits until it is asked for.
_COMPOUNDS: dict[int, Callable[[ValueList, Type, Record], str]] = {
    **dict.fromkeys((*_STRINGS, ConstantCode.DATA), ValueList._literal),
    **dict.fromkeys(layouts.ELEMENT_POINTERS, ValueList._getelementptr),
    **dict.fromkeys(layouts.EXPRESSIONS, ValueList._expression),
    ConstantCode.CAST: ValueList._cast,
    ConstantCode.SHUFFLEVECTOR: ValueList._shufflevector,
    ConstantCode.RESIZING_SHUFFLEVECTOR: ValueList._shufflevector,
    ConstantCode.AGGREGATE: ValueList._aggregate,
    ConstantCode.BLOCKADDRESS: ValueList._blockaddress,
    ConstantCode.DSO_LOCAL_EQUIVALENT: ValueList._wrapped_function,
    ConstantCode.NO_CFI: ValueList._wrapped_function,
    ConstantCode.PTRAUTH: ValueList._ptrauth,
    ConstantCode.PTRAUTH_WITH_DEACTIVATION: ValueList._ptrauth,
}


def _literal(type: Type, record: Record, version: int) -> str:
    code = record[0]
    if code == ConstantCode.NULL:
        if type.kind == "float":
            return float_literal(type.text, 0)
        return "false" if type.text == "i1" else _NULLS.get(type.kind, "zeroinitializer")
    if code in _STRINGS:
        if len(record) - (code == ConstantCode.STRING) != type.length:
            raise Malformed("a string does not fit its type")
        if type.kind == "vector":
            return _data(type, record[1:] + (0,) * (code == ConstantCode.C_STRING), version)
        text = escape(characters(record[1:]))
        return f'c"{text}\\00"' if code == ConstantCode.C_STRING else f'c"{text}"'
    if code in (ConstantCode.UNDEF, ConstantCode.POISON):
        return _KEYWORDS[code]
    if code in (ConstantCode.INTEGER, ConstantCode.WIDE_INTEGER, ConstantCode.FLOAT):
        if type.kind == "vector":
            return f"splat ({type.parts[0].text} {_literal(type.parts[0], record, version)})"
        return _float(type, record) if code == ConstantCode.FLOAT else _integer(type, record)
    if code == ConstantCode.DATA:
        return _data(type, record[1:], version)
    if code in _INLINE_ASM:
        return _inline_asm(record[2:] if code == ConstantCode.ASM else record[1:])
    raise Unknown(f"constant record {code}")


def _data(type: Type, numbers: Sequence[int], version: int) -> str:
    (element,) = type.parts
    prefix = element.text
    if element.kind == "integer":
        sign = 1 << element.width - 1
        items = [f"{prefix} {(number ^ sign) - sign}" for number in numbers]
    else:
        items = [f"{prefix} {float_literal(element.text, number)}" for number in numbers]
    return _bracketed(type, items, version)


def _bracketed(type: Type, items: list[str], version: int) -> str:
    if len(items) != (len(type.parts) if type.kind == "struct" else type.length):
        raise Malformed("a constant does not fit its type")
    if type.kind == "struct":
        return braced(", ".join(items), type.is_packed)
    if type.kind == "array":
        return f"[{', '.join(items)}]"
    if len(set(items)) == 1 and _prints_as_splat(items[0], version):
        return f"splat ({items[0]})"
    return f"<{', '.join(items)}>"


def _prints_as_splat(element: str, version: int) -> bool:
    text = element.partition(" ")[2]
    is_number = text[0] in "-0123456789" or text in ("true", "false")
    return is_number and version >= _FIRST_SPLAT_VERSION


def _float(type: Type, record: Record) -> str:
    if type.kind != "float":
        raise Malformed("a floating-point number has another type")
    if type.width == 80:
        return float_literal(type.text, record[1] << 16 | record[2])
    return float_literal(type.text, record[2] << 64 | record[1] if type.width == 128 else record[1])


def _integer(type: Type, record: Record) -> str:
    if type.kind != "integer":
        raise Malformed("an integer has another type")
    number = wide_integer(record[1:], type.width)
    if type.width == 1:
        return "true" if number else "false"
    if number.bit_length() > MAX_INTEGER_BITS:
        raise TooLarge(f"an integer constant has more than {MAX_INTEGER_BITS:,} bits")
    return str(number)


def _inline_asm(operands: Record) -> str:
    words = " ".join(["asm", *set_bits(ASM_FLAGS, operands[0])])
    end = 2 + operands[1]
    code, constraints = operands[2:end], operands[end + 1 : end + 1 + operands[end]]
    text = characters(code)
    # Old Objective-C has a comment here that AArch64's assembler no longer takes for one.
    if text.startswith("mov\tfp") and "objc_retainAutoreleaseReturnValue" in text:
        text = text.replace("# marker", "; marker", 1)
    return f'{words} "{escape(text)}", "{escape(characters(constraints))}"'
