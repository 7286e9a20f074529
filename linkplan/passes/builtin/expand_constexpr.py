"""Turns the constant expressions among a function's operands into instructions."""

from collections.abc import Sequence
from dataclasses import dataclass

from linkplan.ir.body.expressions import ExpressionExpander, variable_operands
from linkplan.ir.body.function import DEBUG, Function, Instruction
from linkplan.ir.grammar.values import Value
from linkplan.ir.tables.opcodes import EXCEPTION_PADS, EXPRESSIONS
from linkplan.passes.base import FunctionContext, FunctionPass
from linkplan.passes.properties import BODY_PROPERTIES, Contract

# Other intrinsics may insist on a constant, as may inline assembly.
_PLAIN_INTRINSICS = ("@llvm.memcpy.", "@llvm.memmove.", "@llvm.memset.")
_LEFT_ALONE = EXCEPTION_PADS | {DEBUG, "alloca"}


@dataclass(frozen=True)
class ExpandConstantExpressions(FunctionPass):
    name = "expand-constexpr"
    contract = Contract(preserves=BODY_PROPERTIES)

    def run(self, function: Function, context: FunctionContext) -> bool:
        return ExpressionExpander(function, EXPRESSIONS).expand(_expandable)


def _expandable(instruction: Instruction) -> Sequence[Value]:
    if instruction.opcode in _LEFT_ALONE:
        return ()
    if call := instruction.operation.call:
        name = call.callee.text.replace('"', "")
        is_special = name.startswith("@llvm.") and not name.startswith(_PLAIN_INTRINSICS)
        return () if is_special or call.callee.assembly else (call.callee, *call.arguments)
    return variable_operands(instruction.operation)
