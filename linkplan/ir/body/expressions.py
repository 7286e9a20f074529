"""Turns constant expressions among a function's operands into instructions.

    store i32 1, ptr getelementptr (i8, ptr @g, i64 4)

becomes a `getelementptr` and a `store`. An expression's operands are expanded in turn, and an
aggregate that holds an expression is built by `insertvalue` or `insertelement`.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from linkplan.ir.body.errors import malformed
from linkplan.ir.body.function import Function, Instruction
from linkplan.ir.grammar.constants import values_within
from linkplan.ir.grammar.values import Operation, Value
from linkplan.ir.tables.opcodes import CALLS, OPCODES

_MAY_TRAP = ("sdiv", "udiv", "srem", "urem")


class ExpressionExpander:
    def __init__(self, function: Function, opcodes: Collection[str], name: str = "%0") -> None:
        """It expands the expressions that have or hold one of `opcodes`.

        The new values are named after `name`, or by default numbered.
        """
        self._function, self._opcodes, self._name = function, opcodes, name
        self._added: list[Instruction] = []
        self._location = ""

    def expand(self, operands_of: Callable[[Instruction], Sequence[Value]]) -> bool:
        """Says whether it changed anything. `operands_of` gives those that may be variables."""
        changed = self._expand_phis()
        for block in self._function.blocks.values():
            self._added = []
            for instruction in block.instructions:
                if instruction.opcode != "phi" and _may_hold_expression(instruction):
                    self._location = instruction.location
                    if new := [(one, self._value(one)) for one in operands_of(instruction)]:
                        instruction.text = instruction.operation.with_operands(*new)
                self._added.append(instruction)
            changed |= len(self._added) > len(block.instructions)
            block.instructions = self._added
        return changed

    def _expand_phis(self) -> bool:
        """A `phi`'s operand is computed in the predecessor, even if that then goes another way."""
        blocks, added = self._function.blocks, defaultdict[str, list[Instruction]](list)
        for phi in (each for block in blocks.values() for each in block.phis):
            operands = phi.operation.operands if _may_hold_expression(phi) else ()
            pairs = list(zip(operands[::2], operands[1::2], strict=True))
            computed: dict[str, str] = {}  # by predecessor, since all its edges carry one value
            for value, label in pairs:
                if label.text not in blocks:
                    raise malformed(label.text, "is in a `phi`, but is no block")
                has_room = blocks[label.text].terminator.opcode != "catchswitch"
                if has_room and label.text not in computed and not _holds(value, _MAY_TRAP):
                    self._added = added[label.text]
                    computed[label.text] = self._value(value)
            if new := [(value, computed[at.text]) for value, at in pairs if at.text in computed]:
                phi.text = phi.operation.with_operands(*new)
        for source, instructions in added.items():
            blocks[source].instructions[-1:-1] = instructions
        return any(added.values())

    def _value(self, value: Value) -> str:
        """What stands for the value: a new name, or its own text if there is nothing to expand."""
        if not self._needs_expanding(value):
            return value.text
        if value.expression:
            return self._add(value.expression.opcode, self._operands(value.expression))
        return self._aggregate(value)

    def _needs_expanding(self, value: Value) -> bool:
        if value.expression:
            is_chosen = value.expression.opcode in self._opcodes
            return is_chosen or any(map(self._needs_expanding, value.expression.operands))
        return value.kind == "aggregate" and any(map(self._needs_expanding, value.parts))

    def _operands(self, expression: Operation) -> str:
        """All that follows the opcode, as an instruction spells it. It has no `inrange`."""
        form, variable = OPCODES[expression.opcode].form, len(variable_operands(expression))
        values = [self._value(one) for one in expression.operands[:variable]]
        values += [one.text for one in expression.operands[variable:]]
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
        computed = {n: part for n, part in enumerate(constant.parts) if self._needs_expanding(part)}
        built = constant.with_parts(*((part, "poison") for part in computed.values()))
        is_vector = constant.type.kind == "vector"
        for index, part in computed.items():
            operands = f"{constant.type} {built}, {part.type} {self._value(part)}"
            if is_vector:
                built = self._add("insertelement", f"{operands}, i32 {index}")
            else:
                built = self._add("insertvalue", f"{operands}, {index}")
        return built

    def _add(self, opcode: str, operands: str) -> str:
        name = self._function.fresh_name(self._name)
        self._added.append(Instruction(name, opcode, f"{opcode} {operands}{self._location}"))
        return name


def variable_operands(operation: Operation) -> Sequence[Value]:
    """All but the mask of a `shufflevector`, which must be a constant."""
    return operation.operands[:2] if operation.opcode == "shufflevector" else operation.operands


def _may_hold_expression(instruction: Instruction) -> bool:
    """Every expression has parentheses, so most instructions need no parsing."""
    return instruction.text.count("(") > (instruction.opcode in CALLS)


def _holds(value: Value, opcodes: Collection[str]) -> bool:
    return any(one.expression and one.expression.opcode in opcodes for one in values_within(value))
