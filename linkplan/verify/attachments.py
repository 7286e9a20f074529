"""The nodes whose shape LLVM fixes: an instruction's attachments, and the module's flags."""

from collections.abc import Callable
from typing import NamedTuple

from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.numbers import integer_in
from linkplan.ir.grammar.values import Metadata, Node, Operation, Value
from linkplan.ir.metadata.flags import Behaviour
from linkplan.ir.types import VOID, Type
from linkplan.verify.context import Context, require
from linkplan.verify.tbaa import check_access_tag

_ACCESSES = ("load", "store", "call", "va_arg", "atomicrmw", "cmpxchg")
# The instructions that each may stand on.
_CARRIERS = {
    "!tbaa": _ACCESSES,
    "!range": ("load", "call", "invoke"),
    "!nonnull": ("load",),
    "!align": ("load",),
    "!dereferenceable": ("load", "inttoptr"),
    "!dereferenceable_or_null": ("load", "inttoptr"),
}


class Carrier(NamedTuple):
    """A kind of attachment, with all that its rule asks about the instruction that it stands on."""

    kind: str
    opcode: str = ""  # "" if the kind has no rule
    type: Type = VOID  # of the result
    successors: int = 0


def carrier_of(kind: str, operation: Operation, context: Context) -> Carrier:
    if kind not in _RULES:
        return Carrier(kind)
    type = context.result_type(operation) if kind != "!tbaa" else VOID
    return Carrier(kind, operation.opcode, type, len(operation.labels))


def check_attachment(carrier: Carrier, metadata: Metadata, context: Context) -> None:
    kind, opcode, _, _ = carrier
    try:
        require(opcode in _CARRIERS.get(kind, (opcode,)), f"it cannot stand on a `{opcode}`")
        if node := context.node(metadata):
            _RULES[kind](node, carrier, context)
    except Mistake as mistake:
        raise Mistake(f"in `{kind} {str(metadata)[:40]}`: {mistake.message}", 0) from None


def _is_string(metadata: Metadata) -> bool:
    return isinstance(metadata, str) and metadata.startswith('!"')


def _tbaa(node: Node, carrier: Carrier, context: Context) -> None:
    check_access_tag(node, context)


def _range(node: Node, carrier: Carrier, context: Context) -> None:
    type, bounds = carrier.type, [integer_in(one) for one in node.operands]
    require(bounds and len(bounds) % 2 == 0 and None not in bounds, "it lists pairs of integers")
    for one in node.operands:
        require(isinstance(one, Value) and one.type == type.scalar, f"it is no range of `{type}`")
    for low, high in zip(bounds[::2], bounds[1::2], strict=True):
        require(low != high, "a range cannot be empty")


def _nonnull(node: Node, carrier: Carrier, context: Context) -> None:
    require(carrier.type.kind == "pointer", "it applies only to pointers")
    require(not node.operands or context.version < 16, "it must be empty")


def _bytes(node: Node, carrier: Carrier, context: Context) -> None:
    require(carrier.type.kind == "pointer", "it applies only to pointers")
    types = [one.type.text for one in node.operands if isinstance(one, Value)]
    require(types == ["i64"] and len(node.operands) == 1, "it holds one `i64`")


def _profile(node: Node, carrier: Carrier, context: Context) -> None:
    require(node.operands and _is_string(node.operands[0]), "it starts with a string")
    if node.operands[0] == '!"branch_weights"' and carrier.opcode in ("br", "switch", "select"):
        weights = [integer_in(one) for one in node.operands[1:] if one != '!"expected"']
        wanted = carrier.successors or 2
        require(len(weights) == wanted and None not in weights, f"it needs {wanted} weights")


def _scopes(node: Node, carrier: Carrier, context: Context) -> None:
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


_RULES: dict[str, Callable[[Node, Carrier, Context], None]] = {
    "!tbaa": _tbaa,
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
    """Or "" for a requirement, of which there may be several."""
    is_flag = len(flag.operands) == 3 and _is_string(flag.operands[1])
    require(is_flag, f"`{str(flag)[:60]}` is not a behaviour, a name and a value")
    behaviour, key, value = integer_in(flag.operands[0]), str(flag.operands[1]), flag.operands[2]
    require(behaviour in tuple(Behaviour), f"the flag `{key}` has no valid behaviour")
    if behaviour in (Behaviour.MAX, Behaviour.MIN) or key == '!"wchar_size"':
        require(integer_in(value) is not None, f"the flag `{key}` needs an integer")
    elif behaviour in (Behaviour.REQUIRE, Behaviour.APPEND, Behaviour.APPEND_UNIQUE):
        require(context.node(value), f"the flag `{key}` needs a node")
    return "" if behaviour == Behaviour.REQUIRE else key
