"""The constants that have no record, since LLVM's parser turns them into others."""

from collections.abc import Mapping, Sequence

from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.constants import parse_constant
from linkplan.ir.grammar.values import Operation, Value
from linkplan.ir.names import unescape


def without_members(expression: Operation, structs: Mapping[str, str]) -> Value:
    """What an `extractvalue` or an `insertvalue` comes to."""
    value = expression.operands[0]
    if expression.opcode == "insertvalue":
        return _inserted(value, expression.indices, expression.operands[1], structs)
    for index in expression.indices:
        value = _members(value, structs)[index]
    return value


def _inserted(
    whole: Value, indices: Sequence[int], new: Value, structs: Mapping[str, str]
) -> Value:
    if not indices:
        return new
    members = _members(whole, structs)
    members[indices[0]] = _inserted(members[indices[0]], indices[1:], new, structs)
    return Value("aggregate", whole.type, ", ".join(map(str, members)), 0, tuple(members))


def _members(whole: Value, structs: Mapping[str, str]) -> list[Value]:
    if whole.expression and whole.expression.indices:
        return _members(without_members(whole.expression, structs), structs)
    if whole.expression:
        raise Mistake(f"bitcode cannot hold a member of `{whole.text[:60]}`", whole.start)
    if whole.kind == "aggregate":
        return list(whole.parts)
    if whole.kind == "string":
        return [parse_constant(f"i8 {ord(byte)}") for byte in unescape(whole.text[2:-1])]
    type = whole.type.opened(structs)  # it is `undef`, `poison` or zero, and so is each member
    members = [whole._replace(type=member) for member in type.parts]
    return members * type.length if type.kind == "array" else members


def without_splat(splat: Value) -> Value:
    """As LLVM holds it, and as those from before the keyword spell it."""
    type, element = splat.type, splat.parts[0]
    if not type.is_scalable:
        return splat._replace(
            kind="aggregate", text=f"all {element}", parts=(element,) * type.length
        )
    first = f"{type} insertelement ({type} poison, {element}, i64 0)"
    mask = f"<vscale x {type.length} x i32> zeroinitializer"
    return parse_constant(f"shufflevector ({first}, {type} poison, {mask})", type)
