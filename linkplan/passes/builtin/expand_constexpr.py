"""Turns the constant expressions among a function's operands into instructions.

    store i32 1, ptr getelementptr (i8, ptr @g, i64 4)

becomes a `getelementptr` and a `store`. An expression's operands are expanded in turn, and an
aggregate that holds an expression is built by `insertvalue` or `insertelement`.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from linkplan.analysis.control_flow import ControlFlow
from linkplan.ir.body.function import DEBUG, Function, Instruction
from linkplan.ir.body.phis import open_phi
from linkplan.ir.grammar.constants import values_within
from linkplan.ir.grammar.values import Operation, Value
from linkplan.ir.tables.opcodes import CALLS, EXCEPTION_PADS, OPCODES
from linkplan.passes.base import FunctionContext, FunctionPass
from linkplan.passes.properties import BODY_PROPERTIES, Contract

_MAY_TRAP = ("sdiv", "udiv", "srem", "urem")
# Other intrinsics may insist on a constant, as may inline assembly.
_PLAIN_INTRINSICS = ("@llvm.memcpy.", "@llvm.memmove.", "@llvm.memset.")
_LEFT_ALONE = EXCEPTION_PADS | {DEBUG, "phi", "alloca"}


@dataclass(frozen=True)
class ExpandConstantExpressions(FunctionPass):
    name = "expand-constexpr"
    contract = Contract(preserves=BODY_PROPERTIES)

    def run(self, function: Function, context: FunctionContext) -> bool:
        changed = _expand_phis(function)
        for block in function.blocks.values():
            written: list[Instruction] = []
            for instruction in block.instructions:
                if instruction.opcode not in _LEFT_ALONE and _may_hold_expression(instruction):
                    expansion = _Expansion(function, written, instruction.location)
                    operation = instruction.operation
                    new = [(one, expansion.expand(one)) for one in _expandable(operation)]
                    instruction.text = operation.with_operands(*new)
                written.append(instruction)
            changed |= len(written) > len(block.instructions)
            block.instructions = written
        return changed


def _may_hold_expression(instruction: Instruction) -> bool:
    """Each has parentheses, so most instructions need no parsing."""
    return instruction.text.count("(") > (instruction.opcode in CALLS)


def _expandable(operation: Operation) -> Sequence[Value]:
    """The operands that need not be constants."""
    if call := operation.call:
        name = call.callee.text.replace('"', "")
        is_special = name.startswith("@llvm.") and not name.startswith(_PLAIN_INTRINSICS)
        return () if is_special or call.callee.assembly else (call.callee, *call.arguments)
    return operation.operands[:2] if operation.opcode == "shufflevector" else operation.operands


def _holds_expression(value: Value) -> bool:
    if value.kind == "aggregate":
        return any(map(_holds_expression, value.parts))
    return value.kind == "expression"


def _may_trap(value: Value) -> bool:
    return any(
        one.expression and one.expression.opcode in _MAY_TRAP for one in values_within(value)
    )


def _expand_phis(function: Function) -> bool:
    """A `phi`'s operand is computed in the predecessor, even if that then goes another way."""
    flow = ControlFlow(function)
    added: dict[str, list[Instruction]] = defaultdict(list)
    for label, block in function.blocks.items():
        for instruction in filter(_may_hold_expression, block.phis):
            phi, operands = open_phi(instruction), instruction.operation.operands
            values = {
                one.text: value for value, one in zip(operands[::2], operands[1::2], strict=True)
            }
            for source in dict.fromkeys(flow.predecessors[label]):
                value = values.get(source)
                has_room = function.blocks[source].terminator.opcode != "catchswitch"
                if has_room and value and _holds_expression(value) and not _may_trap(value):
                    phi.incoming[source] = _Expansion(function, added[source], "").expand(value)
            instruction.text = phi.text(flow.predecessors[label])
    for source, instructions in added.items():
        function.blocks[source].instructions[-1:-1] = instructions
    return bool(added)


@dataclass
class _Expansion:
    function: Function
    instructions: list[Instruction]  # where the new ones go
    location: str

    def expand(self, value: Value) -> str:
        """What stands for the value: a new name, or its own text if it holds no expression."""
        if value.expression:
            return self._add(value.expression.opcode, self._operands(value.expression))
        return self._aggregate(value) if _holds_expression(value) else value.text

    def _operands(self, expression: Operation) -> str:
        """All that follows the opcode, as an instruction spells it. It has no `inrange`."""
        form, expandable = OPCODES[expression.opcode].form, len(_expandable(expression))
        values = [self.expand(one) for one in expression.operands[:expandable]]
        values += [one.text for one in expression.operands[expandable:]]
        items = [f"{one.type} {new}" for one, new in zip(expression.operands, values, strict=True)]
        if form in ("binary", "compare"):
            items[1] = values[1]
        elif form == "cast":
            items[0] += f" to {expression.stated_type}"
        elif form == "getelementptr":
            items.insert(0, str(expression.stated_type))
        listed = ", ".join([*items, *map(str, expression.indices)])
        return " ".join(filter(None, [*expression.flags, expression.variant, listed]))

    def _aggregate(self, constant: Value) -> str:
        computed = {n: part for n, part in enumerate(constant.parts) if _holds_expression(part)}
        built = constant.with_parts(*((part, "poison") for part in computed.values()))
        is_vector = constant.type.kind == "vector"
        for index, part in computed.items():
            operands = f"{constant.type} {built}, {part.type} {self.expand(part)}"
            if is_vector:
                built = self._add("insertelement", f"{operands}, i32 {index}")
            else:
                built = self._add("insertvalue", f"{operands}, {index}")
        return built

    def _add(self, opcode: str, operands: str) -> str:
        name = self.function.fresh_name()
        self.instructions.append(Instruction(name, opcode, f"{opcode} {operands}{self.location}"))
        return name
