"""The nodes whose shape LLVM fixes: an instruction's attachments, and the module's flags."""

from collections.abc import Callable

from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.numbers import integer_in
from linkplan.ir.grammar.values import Metadata, Node, Value
from linkplan.ir.metadata.flags import Behaviour
from linkplan.verify.context import AttachmentSite, Context, require

_ACCESSES = ("load", "store", "call", "va_arg", "atomicrmw", "cmpxchg")
# The instructions that each may stand on.
CARRIERS = {
    "!tbaa": _ACCESSES,
    "!range": ("load", "call", "invoke"),
    "!nonnull": ("load",),
    "!align": ("load",),
    "!dereferenceable": ("load", "inttoptr"),
    "!dereferenceable_or_null": ("load", "inttoptr"),
}


def check_attachment(site: AttachmentSite, metadata: Metadata, context: Context) -> None:
    """For a kind that is in `RULES`."""
    kind, opcode, _, _ = site
    try:
        require(opcode in CARRIERS.get(kind, (opcode,)), f"it cannot stand on a `{opcode}`")
        if node := context.node(metadata):
            RULES[kind](node, site, context)
    except Mistake as mistake:
        raise Mistake(f"in `{kind} {str(metadata)[:40]}`: {mistake.message}", 0) from None


def _is_string(metadata: Metadata) -> bool:
    return isinstance(metadata, str) and metadata.startswith('!"')


def _type_of(metadata: Metadata) -> str | None:
    return metadata.type.text if isinstance(metadata, Value) else None


def _range(node: Node, site: AttachmentSite, context: Context) -> None:
    type, bounds = site.type, [integer_in(one) for one in node.operands]
    require(bounds and len(bounds) % 2 == 0 and None not in bounds, "it lists pairs of integers")
    for one in node.operands:
        require(_type_of(one) == type.scalar.text, f"it is no range of `{type}`")
    for low, high in zip(bounds[::2], bounds[1::2], strict=True):
        require(low != high, "a range cannot be empty")


def _nonnull(node: Node, site: AttachmentSite, context: Context) -> None:
    require(site.type.kind == "pointer", "it applies only to pointers")
    require(not node.operands or context.version < 16, "it must be empty")


def _bytes(node: Node, site: AttachmentSite, context: Context) -> None:
    require(site.type.kind == "pointer", "it applies only to pointers")
    require(list(map(_type_of, node.operands)) == ["i64"], "it holds one `i64`")


def _profile(node: Node, site: AttachmentSite, context: Context) -> None:
    require(node.operands and _is_string(node.operands[0]), "it starts with a string")
    if node.operands[0] == '!"branch_weights"' and site.opcode in ("br", "switch", "select"):
        weights = [integer_in(one) for one in node.operands[1:] if one != '!"expected"']
        wanted = site.successors or 2
        require(len(weights) == wanted and None not in weights, f"it needs {wanted} weights")


def _scopes(node: Node, site: AttachmentSite, context: Context) -> None:
    if context.version < 14:
        return
    for operand in node.operands:
        scope = context.node(operand)
        is_scope = scope and _has_identity(scope, (2, 3), context)
        domain = context.node(scope.operands[1]) if scope and is_scope else None
        require(domain and _has_identity(domain, (1, 2), context), f"`{operand}` is not a scope")


def _has_identity(node: Node, lengths: tuple[int, int], context: Context) -> bool:
    """A scope or a domain starts with itself or a string, and may end with a description."""
    if len(node.operands) not in lengths:
        return False
    first, description = node.operands[0], node.operands[lengths[0] :]
    return (_is_string(first) or context.node(first) is node) and all(map(_is_string, description))


def _access_tag(tag: Node, site: AttachmentSite, context: Context) -> None:
    """The rule of `!tbaa`, for type-based alias analysis.

    A tag `!{base, access, i64 offset}` says that at that offset in the type `base` there is the
    scalar type `access`. A type is `!{!"name", member, i64 offset, ...}`. A scalar's one member is
    its parent, up to a root that has only a name. LLVM also takes an older and a newer format,
    which are not checked.
    """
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


def _members(type: Node, tag_offset: Metadata, context: Context) -> list[tuple[int, Node]]:
    """Each with its offset, which must be of the same integer type as the one in the tag."""
    name, *listed = type.operands
    if len(listed) == 1:
        parent = context.node(listed[0])
        return [(0, parent)] if parent and _is_scalar(type, context) else []
    require(_is_string(name) and len(listed) % 2 == 0, "a type is a name and its members")
    members: list[tuple[int, Node]] = []
    for operand, offset in zip(listed[::2], listed[1::2], strict=True):
        member, start = context.node(operand), integer_in(offset)
        if member is None or start is None or _type_of(offset) != _type_of(tag_offset):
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
        if not _is_string(name) or parent is None or any(integer_in(one) != 0 for one in offset):
            return False
        if len(parent.operands) < 2:
            return True
        type = parent
    return False


RULES: dict[str, Callable[[Node, AttachmentSite, Context], None]] = {
    "!tbaa": _access_tag,
    "!range": _range,
    "!nonnull": _nonnull,
    "!align": _bytes,
    "!dereferenceable": _bytes,
    "!dereferenceable_or_null": _bytes,
    "!prof": _profile,
    "!alias.scope": _scopes,
    "!noalias": _scopes,
}


def check_named_metadata(name: str, members: list[Node], context: Context) -> None:
    if name in ("!llvm.ident", "!llvm.commandline"):
        for node in members:
            is_text = len(node.operands) == 1 and _is_string(node.operands[0])
            require(is_text, f"`{str(node)[:40]}` is not one string")
    elif name == "!llvm.module.flags":
        keys = [key for flag in members if (key := _flag_key(flag, context))]
        require(len(set(keys)) == len(keys), "a module flag is given twice")


def _flag_key(flag: Node, context: Context) -> str:
    """Checks a module flag, and returns its key. A requirement may repeat, and so gives none."""
    is_flag = len(flag.operands) == 3 and _is_string(flag.operands[1])
    require(is_flag, f"`{str(flag)[:60]}` is not a behaviour, a name and a value")
    behaviour, key, value = integer_in(flag.operands[0]), str(flag.operands[1]), flag.operands[2]
    require(behaviour in tuple(Behaviour), f"the flag `{key}` has no valid behaviour")
    if behaviour in (Behaviour.MAX, Behaviour.MIN) or key == '!"wchar_size"':
        require(integer_in(value) is not None, f"the flag `{key}` needs an integer")
    elif behaviour in (Behaviour.REQUIRE, Behaviour.APPEND, Behaviour.APPEND_UNIQUE):
        require(context.node(value), f"the flag `{key}` needs a node")
    return "" if behaviour == Behaviour.REQUIRE else key
