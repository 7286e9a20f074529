"""The constants that are not made of others: numbers, strings, data and inline assembly."""

from collections.abc import Sequence

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.faults import Malformed, TooLarge, Unknown
from linkplan.bitcode.reading.operands import characters, wide_integer
from linkplan.bitcode.reading.spelling import set_bits
from linkplan.bitcode.records import ConstantCode
from linkplan.ir.grammar.numbers import float_literal
from linkplan.ir.names import escape
from linkplan.ir.tables.opcodes import ASM_FLAGS
from linkplan.ir.types import Type, braced

MAX_INTEGER_BITS = 14_000  # Python refuses to print more than 4,300 digits

_INLINE_ASM = (ConstantCode.ASM_BEFORE_UNWIND, ConstantCode.UNTYPED_ASM, ConstantCode.ASM)
_NULLS = {"integer": "0", "pointer": "null", "token": "none"}
_FIRST_SPLAT_VERSION = 20


def literal(type: Type, record: Record, version: int) -> str:
    code = record[0]
    if code == ConstantCode.NULL:
        if type.kind == "float":
            return float_literal(type.text, 0)
        return "false" if type.text == "i1" else _NULLS.get(type.kind, "zeroinitializer")
    if code in (ConstantCode.C_STRING, ConstantCode.STRING):
        if len(record) - (code == ConstantCode.STRING) != type.length:
            raise Malformed("a string does not fit its type")
        if type.kind == "vector":
            return _data(type, record[1:] + (0,) * (code == ConstantCode.C_STRING), version)
        text = escape(characters(record[1:]))
        return f'c"{text}\\00"' if code == ConstantCode.C_STRING else f'c"{text}"'
    if code in (ConstantCode.UNDEF, ConstantCode.POISON):
        return "undef" if code == ConstantCode.UNDEF else "poison"
    if code in (ConstantCode.INTEGER, ConstantCode.WIDE_INTEGER, ConstantCode.FLOAT):
        if type.kind == "vector":
            return f"splat ({type.parts[0].text} {literal(type.parts[0], record, version)})"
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
    return bracketed(type, items, version)


def bracketed(type: Type, items: list[str], version: int) -> str:
    if len(items) != (len(type.parts) if type.kind == "struct" else type.length):
        raise Malformed("a constant does not fit its type")
    if type.kind == "struct":
        return braced(", ".join(items), type.is_packed)
    if type.kind == "array":
        return f"[{', '.join(items)}]"
    if len(set(items)) == 1 and prints_as_splat(items[0], version):
        return f"splat ({items[0]})"
    return f"<{', '.join(items)}>"


def prints_as_splat(element: str, version: int) -> bool:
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
