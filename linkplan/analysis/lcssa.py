"""Loop-closed SSA form: a value that a loop defines leaves it only through a `phi` at an exit.

A `phi` uses its values at the end of the blocks that they come from. So the form holds just when
each use of such a value is in its loop, and what breaks it is an *escape*.
"""

from collections.abc import Iterator
from typing import NamedTuple

from linkplan.analysis.control_flow import ControlFlow
from linkplan.analysis.dominators import Dominators
from linkplan.analysis.loops import Loops
from linkplan.ir.body.function import DEBUG, Function, Instruction
from linkplan.ir.body.phis import open_phi
from linkplan.ir.grammar.operations import result_type
from linkplan.ir.module import Module
from linkplan.ir.scanning.instructions import local_names


class Escape(NamedTuple):
    value: str
    type: str
    user: Instruction
    block: str  # the user's
    used_in: str  # the same block, or for a `phi` the predecessor


class LoopValues:
    """The values that a function's loops define."""

    def __init__(self, function: Function, flow: ControlFlow, module: Module) -> None:
        self._function, self._module = function, module
        self.dominators = Dominators(flow)
        self.loops = Loops(flow, self.dominators)
        self._definitions: dict[str, tuple[Instruction, str]] = {
            instruction.name: (instruction, label)
            for label in self.loops.innermost
            for instruction in function.blocks[label].instructions
        }
        self._types: dict[str, str] = {}

    def block_of(self, value: str) -> str:
        return self._definitions[value][1]

    def escapes(self) -> Iterator[Escape]:
        """Markers and code that can't run don't count, nor tokens, which no `phi` takes."""
        for label, block in self._function.blocks.items():
            mentioned = local_names(" ".join([user.text for user in block.instructions]))
            from_loops = self._definitions.keys() & mentioned
            outsiders = {value for value in from_loops if self._is_outside(value, label)}
            if not outsiders:
                continue
            for user in block.instructions:
                if outsiders.isdisjoint(user.operands) or _is_marker(user):
                    continue
                for value, where in _uses(user, label):
                    is_outside = value in outsiders and self._is_outside(value, where)
                    if is_outside and self._type_of(value) != "token":
                        yield Escape(value, self._type_of(value), user, label, where)

    def _is_outside(self, value: str, label: str) -> bool:
        is_inside = self.loops.contains(self.loops.innermost[self.block_of(value)], label)
        return not is_inside and self.dominators.is_reachable(label)

    def _type_of(self, value: str) -> str:
        if value not in self._types:
            typed = self._module.typed_pointers is not False
            definition = self._definitions[value][0].operation
            type = result_type(definition, self._module.types, typed_pointers=typed)
            self._types[value] = type.text
        return self._types[value]


def lcssa_violation(function: Function, module: Module) -> str:
    """How the function breaks the form, or "" if it doesn't."""
    escape = next(LoopValues(function, ControlFlow(function), module).escapes(), None)
    if escape is None:
        return ""
    return f"`{escape.value}` is defined in a loop, but `{escape.user.opcode}` uses it outside"


def _is_marker(user: Instruction) -> bool:
    """Since LLVM 22, a lifetime marker must be given the `alloca` itself."""
    if user.opcode == "call" and "@llvm.lifetime." in user.text:
        return user.call.callee.text.startswith("@llvm.lifetime.")
    return user.opcode == DEBUG


def _uses(user: Instruction, label: str) -> list[tuple[str, str]]:
    if user.opcode == "phi":
        return [(value, source) for source, value in open_phi(user).incoming.items()]
    return [(value, label) for value in user.operands]
