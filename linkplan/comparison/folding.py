"""The constant folding that LLVM does while it parses, which needs no data layout.

    getelementptr ([4 x i8], ptr @s, i32 0, i32 0)  ->  @s
    bitcast (ptr @f to ptr)                         ->  @f
    { i32 0, [2 x i8] [i8 0, i8 0] }                ->  zeroinitializer

Every rule keeps the value. An expression that no rule fits is compared as it is written.
"""

import operator
from copy import copy

from linkplan.bitcode.reading.fields import as_signed
from linkplan.ir.grammar.constants import is_zero
from linkplan.ir.grammar.numbers import float_bits, float_literal, integer_bits
from linkplan.ir.grammar.values import Operation, Value
from linkplan.ir.names import escape
from linkplan.ir.tables.opcodes import CASTS
from linkplan.ir.types import Type

_ARITHMETIC = {"add": operator.add, "sub": operator.sub, "xor": operator.xor, "mul": operator.mul}
# Two casts in a row, inner and outer, that one cast can replace.
_CAST_PAIRS = {
    ("bitcast", "bitcast"): "bitcast",
    ("addrspacecast", "addrspacecast"): "addrspacecast",
    ("ptrtoint", "trunc"): "ptrtoint",
    ("trunc", "trunc"): "trunc",
}


def folded(value: Value) -> Value:
    """The value as LLVM holds it. The text of one that has parts is no longer up to date."""
    match value.kind:
        case "integer":
            return _number(value.type, integer_bits(value))
        case "float":
            return _number(value.type, float_bits(value))
        case "zeroinitializer" | "string" if is_zero(value):
            return _zero(value.type)
        case "aggregate" | "splat":
            return _aggregate(value._replace(parts=tuple(map(folded, value.parts))))
        case "ptrauth":
            parts = list(map(folded, value.parts))
            while len(parts) > 2 and is_zero(parts[-1]):  # the optional operands default to zero
                parts.pop()
            return value._replace(parts=tuple(parts))
    if not value.expression:
        return value
    expression = copy(value.expression)
    expression.operands = tuple(map(folded, expression.operands))
    return _evaluated(expression, value.type) or value._replace(expression=expression)


def _number(type: Type, bits: int) -> Value:
    if type.kind == "float":
        return Value("float", type, float_literal(type.text, bits), 0)
    if type.width == 1:
        return Value("integer", type, "true" if bits & 1 else "false", 0)
    number = as_signed(bits, type.width)
    # Python refuses to print thousands of decimal digits.
    text = str(number) if number.bit_length() < 10_000 else f"u0x{number % (1 << type.width):X}"
    return Value("integer", type, text, 0)


def _zero(type: Type) -> Value:
    if type.kind in ("integer", "float"):
        return _number(type, 0)
    if type.kind == "pointer":
        return Value("null", type, "null", 0)
    if type.kind == "token":
        return Value("none", type, "none", 0)
    return Value("zeroinitializer", type, "zeroinitializer", 0)


def _aggregate(value: Value) -> Value:
    type, elements = value.type, value.parts
    if type.kind == "array" and not elements:
        return Value("poison", type, "poison", 0)
    if all(map(is_zero, elements)):
        return _zero(type)
    kinds = {element.kind for element in elements}
    if kinds in ({"undef"}, {"poison"}):
        return elements[0]._replace(type=type)
    if kinds == {"integer"} and type.kind == "array" and type.parts[0].width == 8:
        characters = "".join([chr(integer_bits(element)) for element in elements])
        return Value("string", type, f'c"{escape(characters)}"', 0)
    return value


def _evaluated(expression: Operation, type: Type) -> Value | None:
    """A simpler constant for an expression whose operands are folded, if there is one."""
    first, *others = expression.operands
    if expression.opcode in CASTS:
        return _cast(expression.opcode, first, expression.stated_type or type)
    if expression.opcode == "getelementptr":
        if first.kind in ("undef", "poison"):
            return first._replace(type=type)
        stays = all(is_zero(index) and index.type.kind == "integer" for index in others)
        is_same_type = not first.type.parts or first.type == type  # a typed pointer may change
        return first if stays and is_same_type and not expression.inrange else None
    if expression.opcode in _ARITHMETIC and type.kind == "integer":
        return _arithmetic(expression, type)
    return None


def _cast(opcode: str, operand: Value, type: Type) -> Value | None:
    if operand.type == type:
        return operand
    if operand.kind == "poison" or (operand.kind == "undef" and opcode in ("bitcast", "inttoptr")):
        return operand._replace(type=type)
    if is_zero(operand) and opcode != "addrspacecast":
        return _zero(type)
    if operand.kind in ("integer", "float") and type.kind in ("integer", "float"):
        bits = integer_bits(operand) if operand.kind == "integer" else float_bits(operand)
        if opcode in ("bitcast", "trunc", "zext") and "ppc" not in type.text + operand.type.text:
            return _number(type, bits)
        return _number(type, as_signed(bits, operand.type.width)) if opcode == "sext" else None
    inner = operand.expression
    if not inner or (inner.opcode, opcode) not in _CAST_PAIRS:
        return None
    single = Operation(_CAST_PAIRS[inner.opcode, opcode], 0)
    single.operands, single.stated_type = inner.operands, type
    return _evaluated(single, type) or operand._replace(type=type, expression=single)


def _arithmetic(expression: Operation, type: Type) -> Value | None:
    left, right = expression.operands
    if left.kind == right.kind == "integer":
        return _number(
            type, _ARITHMETIC[expression.opcode](integer_bits(left), integer_bits(right))
        )
    if left.kind == "integer" and expression.opcode != "sub":  # LLVM puts the number on the right
        expression.operands = left, right = right, left
    return left if is_zero(right) and expression.opcode != "mul" else None
