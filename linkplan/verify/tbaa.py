"""The tags of type-based alias analysis.

A tag `!{base, access, i64 offset}` says that at that offset in the type `base` there is the scalar
type `access`. A type is `!{!"name", member, i64 offset, ...}`; a scalar's one member is its parent,
up to a root that has only a name. LLVM also takes an older and a newer format, which are let be.
"""

from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.numbers import integer_in
from linkplan.ir.grammar.values import Node, Value
from linkplan.verify.context import Context, require


def check_access_tag(tag: Node, context: Context) -> None:
    base = context.node(tag.operands[0]) if len(tag.operands) >= 3 else None
    if base is None:
        return
    access, offset = context.node(tag.operands[1]), integer_in(tag.operands[2])
    if access and len(access.operands) >= 3 and context.node(access.operands[0]):
        return
    if access is None or offset is None or len(tag.operands) > 4:
        raise Mistake("a tag has two types, an offset and perhaps a flag", 0)
    require(_is_scalar(access, context), "the type that it accesses is not a scalar")
    path: list[Node] = []
    while len(base.operands) > 1:
        require(not any(base is earlier for earlier in path), "its types form a cycle")
        path.append(base)
        members = _members(base, tag.operands[2], context)
        require(not offset or not _is_scalar(base, context), "its offset is inside a scalar")
        before = [(start, member) for start, member in members if start <= offset]
        require(before, "no member is at its offset")
        start, base = before[-1]
        offset -= start
    require(access in path, "the type that it accesses is not at its offset")


def _members(type: Node, like: object, context: Context) -> list[tuple[int, Node]]:
    """Each with its offset, which is as wide as the one in the tag."""
    name, *listed = type.operands
    if len(listed) == 1:
        parent = context.node(listed[0])
        return [(0, parent)] if parent and _is_scalar(type, context) else []
    require(str(name)[:2] == '!"' and len(listed) % 2 == 0, "a type is a name and its members")
    members: list[tuple[int, Node]] = []
    for operand, offset in zip(listed[::2], listed[1::2], strict=True):
        member, start = context.node(operand), integer_in(offset)
        is_alike = (
            isinstance(offset, Value) and isinstance(like, Value) and offset.type == like.type
        )
        if member is None or start is None or not is_alike:
            raise Mistake(f"a member of `{name}` is not a type and an offset", 0)
        require(not members or members[-1][0] <= start, f"the offsets in `{name}` must rise")
        members.append((start, member))
    return members


def _is_scalar(type: Node, context: Context) -> bool:
    seen: set[int] = set()
    while id(type) not in seen and len(type.operands) in (2, 3):
        seen.add(id(type))
        name, operand, *offset = type.operands
        parent = context.node(operand)
        if str(name)[:2] != '!"' or parent is None or any(integer_in(one) != 0 for one in offset):
            return False
        if len(parent.operands) < 2:
            return True
        type = parent
    return False
