"""Which functions need a stack guard, and whether one checks its guard before it returns."""

from linkplan.analysis.control_flow import ControlFlow
from linkplan.graphs import postorder
from linkplan.ir.attributes import attributes_of
from linkplan.ir.body.function import Block, Function
from linkplan.ir.module import Module
from linkplan.ir.types import Type

STORE_GUARD = "@llvm.stackprotector"
REPORT_OVERRUN = "@__stack_chk_fail"
# Asks the code generator for the whole guard, whatever the function's frame holds.
ALWAYS_GUARD = "sspreq"

_EXEMPT = frozenset({"naked", "safestack"})


def needs_guard(function: Function, module: Module) -> bool:
    """Whether it asks for one, or its frame holds an array or an `alloca` with a count."""
    attributes = attributes_of(function.symbol, module)
    if not _EXEMPT.isdisjoint(attributes):
        return False
    if ALWAYS_GUARD in attributes:
        return True
    allocas = [one.operation for one in function.instructions() if one.opcode == "alloca"]
    is_counted = any(count.text != "1" for alloca in allocas for count in alloca.operands)
    types = [alloca.stated_type for alloca in allocas if alloca.stated_type]
    return is_counted or _holds_array(types, module)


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
    if ALWAYS_GUARD in attributes_of(function.symbol, module):
        return ""
    if needs_guard(function, module) and not checks_guard(function):
        return "it has a buffer on its stack, and can return without checking a guard"
    return ""


def _calls(block: Block, callee: str) -> bool:
    return any(
        one.opcode == "call" and callee in one.text and callee in one.call.callee.text
        for one in block.instructions
    )


def _holds_array(types: list[Type], module: Module) -> bool:
    pending, seen = set(types), set(types)
    while pending:
        type = pending.pop().opened(module.types)
        if type.kind == "array":
            return True
        if type.kind == "struct":
            pending |= set(type.parts) - seen
            seen.update(type.parts)
    return False
