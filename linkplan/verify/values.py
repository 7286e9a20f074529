"""The rules of operands: a constant fits its type, and a symbol is used as the pointer it is."""

import re

from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.constants import read_value
from linkplan.ir.grammar.numbers import float_bits
from linkplan.ir.grammar.values import Operation, Value
from linkplan.ir.names import unescape
from linkplan.ir.scanning.syntax import split_commas
from linkplan.ir.tables.opcodes import OPCODES
from linkplan.ir.types import Type
from linkplan.regexes import regex
from linkplan.verify.context import Context, parsed, require
from linkplan.verify.operations import check_operation
from linkplan.verify.types import expect_type
from linkplan.verify.verdicts import Verdicts

_STRING = regex(r'c"([^"]*)"|"[^"]*"')
_NUMBER = regex(r" -?[0-9]+(?=[],>]| })")
# An expression's `i32` may be the index of a struct's member.
_NO_INDEX = regex(r" (?:(?<=i8 )|(?<=i16 )|(?<=i64 ))-?[0-9]+(?=[],>]| })")


class ConstantRules:
    """Checks constants that are given as text, and only one of those that are alike."""

    def __init__(self, context: Context) -> None:
        self._context, self._verdicts = context, Verdicts(context)

    def check(self, type: Type, text: str) -> None:
        if type.kind == "integer" and text.isdecimal():
            return
        if type.kind == "array" and (elements := _distinct_elements(type, text)):
            for element in elements:
                self.check(type.parts[0], element)
            return

        def check() -> None:
            check_constant(parsed(lambda cursor: read_value(cursor, type), text), self._context)

        alike = _STRING.sub(_length, text) if 'c"' in text else text
        self._verdicts.of("a constant", f"{type} {alike}", check)


def _length(string: re.Match[str]) -> str:
    return f"c<{len(unescape(string[1]))}>" if string[1] is not None else string[0]


def _distinct_elements(array: Type, text: str) -> set[str]:
    """Without their types, and with zero for each number that no rule looks at.

    Nothing, unless the array has the right number of them and each has the right type.
    """
    if not (text.startswith("[") and text.endswith("]")) or '"' in text:
        return set()
    text = (_NO_INDEX if "(" in text else _NUMBER).sub(" 0", text)
    elements, start = split_commas(text[1:-1]), f"{array.parts[0]} "
    distinct = set(elements)
    if len(elements) != array.length or not all(one.startswith(start) for one in distinct):
        return set()
    return {element.removeprefix(start) for element in distinct}


def check_constant(value: Value, context: Context) -> None:
    require(value.kind not in ("local", "asm"), f"`{value.text[:40]}` is no constant", value.start)
    check_value(value, context)


def check_value(value: Value, context: Context) -> None:
    type = value.type
    context.types.check(type, value.start)
    match value.kind:
        case "global":
            _check_global(value, context)
        case "float":
            float_bits(value)
        case "string":
            if type.text != f"[{len(unescape(value.text[2:-1]))} x i8]":
                raise Mistake(f"this string is not a value of type `{type.text[:60]}`", value.start)
        case "aggregate":
            _check_aggregate(value, context)
        case "splat":
            expect_type(value.parts[0].type, type.scalar, value.start)
        case "blockaddress":
            function = context.module.symbols[value.parts[0].text]
            is_defined = function.kind == "function" and not function.is_declaration
            require(is_defined, "a `blockaddress` needs a function with a body", value.start)
            return
    if value.expression:
        check_expression(value.expression, context)
        expect_type(context.result_type(value.expression), type, value.start)
    for part in value.parts:
        check_constant(part, context)


def check_expression(expression: Operation, context: Context) -> None:
    last = OPCODES[expression.opcode].constant_until
    message = f"after LLVM {last}, `{expression.opcode}` cannot be a constant expression"
    require(context.version <= last, message, expression.start)
    for operand in expression.operands:
        check_constant(operand, context)
    check_operation(expression, context)


def _check_global(value: Value, context: Context) -> None:
    symbol = context.module.symbols[value.text]
    # An alias's address space is its target's, and is not written.
    if symbol.kind in ("function", "variable"):
        space = context.address_space(symbol)
        if space != value.type.address_space:
            message = f"`{value.text}` is in address space {space}, so it is no `{value.type}`"
            raise Mistake(message, value.start)
    require(not symbol.is_intrinsic, f"`{value.text}` can only be called", value.start)


def _check_aggregate(value: Value, context: Context) -> None:
    type, name = value.type.opened(context.module.types), value.type.text[:60]
    require(type.kind != "named", f"`{name}` is opaque, and so has no elements", value.start)
    is_struct = type.kind == "struct"
    if is_struct and type.is_packed != value.text.startswith("<"):
        raise Mistake(f"`{name}` is {'' if type.is_packed else 'not '}packed", value.start)
    length = len(type.parts) if is_struct else type.length
    if len(value.parts) != length:
        raise Mistake(f"`{name}` has {length} elements, not {len(value.parts)}", value.start)
    for position, part in enumerate(value.parts):
        expect_type(part.type, type.parts[position if is_struct else 0], part.start)
