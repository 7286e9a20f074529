"""Which functions need a stack guard, and whether one checks its guard before it returns."""

from linkplan.analysis.control_flow import ControlFlow, postorder
from linkplan.ir.attributes import attribute_list
from linkplan.ir.body.allocas import parse_alloca
from linkplan.ir.body.calls import callee_of
from linkplan.ir.body.function import Block, Function
from linkplan.ir.module import Module
from linkplan.ir.types import OPAQUE, parse_type

STORE_GUARD = "@llvm.stackprotector"
REPORT_OVERRUN = "@__stack_chk_fail"
# Asks the code generator for the whole guard, whatever the function's frame holds.
ALWAYS_GUARD = "sspreq"

_EXEMPT = frozenset({"naked", "safestack"})


def needs_guard(function: Function, module: Module) -> bool:
    """Whether it asks for one, or its frame holds an array or an `alloca` with a count."""
    attributes = attribute_list(module.attribute_groups, function.symbol.attributes)
    if not _EXEMPT.isdisjoint(attributes):
        return False
    if ALWAYS_GUARD in attributes:
        return True
    allocas = [parse_alloca(one.text) for one in function.instructions() if one.opcode == "alloca"]
    return any(alloca.length != "1" for alloca in allocas) or _holds_array(
        [alloca.type for alloca in allocas], module
    )


def checks_guard(function: Function) -> bool:
    """Whether it stores a guard, and each way to a `ret` could have reported an overrun instead."""
    if not _calls(function.entry, STORE_GUARD):
        return False
    flow = ControlFlow(function)
    reporting = {label for label, block in function.blocks.items() if _calls(block, REPORT_OVERRUN)}
    unchecked = {
        label: [] if reporting.intersection(successors) else successors
        for label, successors in flow.successors.items()
    }
    reached = postorder([flow.entry], unchecked)
    return all(function.blocks[label].terminator.opcode != "ret" for label in reached)


def stack_guard_violation(function: Function, module: Module) -> str:
    """Why the function is not `stack-protected`, or "" if it is."""
    if ALWAYS_GUARD in attribute_list(module.attribute_groups, function.symbol.attributes):
        return ""
    if needs_guard(function, module) and not checks_guard(function):
        return "it has a buffer on its stack, and can return without checking a guard"
    return ""


def _calls(block: Block, callee: str) -> bool:
    return any(
        one.opcode == "call" and callee in one.text and callee in callee_of(one.text)
        for one in block.instructions
    )


def _holds_array(types: list[str], module: Module) -> bool:
    pending, seen = list(map(parse_type, types)), set()
    while pending:
        type = pending.pop()
        if type.kind == "array":
            return True
        if type.kind == "struct":
            pending += type.parts
        elif type.text not in seen and module.types.get(type.text, OPAQUE) != OPAQUE:
            seen.add(type.text)
            pending.append(parse_type(module.types[type.text]))
    return False
