"""Puts loops in closed form: a value that is used after its loop gets a `phi` at the exit.

A `phi` uses its values at the end of the blocks that they come from. So the form holds just when
each use of a value that a loop defines is in that loop.

To mend a use outside the loop, walk up the dominator tree from it. The last block before the loop
is an exit of the loop, or a block where the ways from several exits join. The use takes the value
from a new `phi` there, whose own operands are uses like any other.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from linkplan.analysis.control_flow import ControlFlow, Loop, Loops
from linkplan.analysis.dominators import Dominators
from linkplan.diagnostics import failure
from linkplan.ir.body.errors import malformed
from linkplan.ir.body.function import DEBUG, Function, Instruction, make_phi, open_phi
from linkplan.ir.grammar.result_types import result_type
from linkplan.ir.module import Module
from linkplan.ir.scanning.instructions import local_names, rebind_locals
from linkplan.passes.base import FunctionContext, FunctionPass
from linkplan.passes.properties import CFG, LCSSA, STACK_PROTECTED, Contract

# Where loops exit straight into each other's headers, each value needs a `phi` in each loop.
MAX_PHIS = 500_000


@dataclass(frozen=True)
class LoopClosedForm(FunctionPass):
    name = "lcssa"
    contract = Contract(establishes=(LCSSA,), preserves=(CFG, STACK_PROTECTED))

    def run(self, function: Function, context: FunctionContext) -> bool:
        flow = ControlFlow(function)
        if not flow.has_backward_edge():
            return False
        values = _LoopValues(function, flow, context.module)
        uses = sorted(values.outside_uses(), key=lambda use: values.dominators.position(use.at))
        if not uses:
            return False
        exit_phis = _ExitPhis(function, flow, values)
        new_names: dict[tuple[Instruction, str], dict[_Use, str]] = defaultdict(dict)
        for use in uses:
            new_names[use.user, use.block][use] = exit_phis.name_for(use)
        for (user, block), names in new_names.items():
            if user.opcode == "phi":
                phi = open_phi(user)
                phi.incoming.update({use.at: name for use, name in names.items()})
                user.text = phi.text(flow.predecessors[block])
            else:
                user.text = rebind_locals(user.text, {u.value: name for u, name in names.items()})
        exit_phis.insert()
        return True


def lcssa_violation(function: Function, module: Module) -> str:
    """How the function breaks the form, or "" if it doesn't."""
    for use in _LoopValues(function, ControlFlow(function), module).outside_uses():
        return f"`{use.value}` is defined in a loop, but `{use.user.opcode}` uses it outside"
    return ""


class _Use(NamedTuple):
    value: str
    user: Instruction
    block: str  # the user's
    at: str  # the same block, or for a `phi` the predecessor


class _LoopValues:
    """The values that a function's loops define."""

    def __init__(self, function: Function, flow: ControlFlow, module: Module) -> None:
        self._function, self._module = function, module
        self.dominators = Dominators(flow.entry, flow.successors)
        self.loops = Loops(flow, self.dominators)
        self._definitions: dict[str, tuple[Instruction, str]] = {
            instruction.name: (instruction, label)
            for label in self.loops.innermost
            for instruction in function.blocks[label].instructions
        }
        self._types: dict[str, str] = {}

    def block_of(self, value: str) -> str:
        return self._definitions[value][1]

    def type_of(self, value: str) -> str:
        if value not in self._types:
            typed = self._module.typed_pointers is not False
            operation = self._definitions[value][0].operation
            type = result_type(operation, self._module.types, typed_pointers=typed)
            self._types[value] = type.text
        return self._types[value]

    def outside_uses(self) -> Iterator[_Use]:
        """Those outside the value's loop, but for dead code, and tokens, which no `phi` takes."""
        for label, block in self._function.blocks.items():
            mentioned = local_names(" ".join([user.text for user in block.instructions]))
            from_loops = self._definitions.keys() & mentioned
            outsiders = {value for value in from_loops if self._is_outside(value, label)}
            if not outsiders:
                continue
            for user in block.instructions:
                if outsiders.isdisjoint(user.operands) or _is_exempt(user):
                    continue
                for value, at in _operands(user, label):
                    is_outside = value in outsiders and self._is_outside(value, at)
                    if is_outside and self.type_of(value) != "token":
                        yield _Use(value, user, label, at)

    def _is_outside(self, value: str, label: str) -> bool:
        home = self.block_of(value)
        is_inside = home == label or self.loops.contains(self.loops.innermost[home], label)
        return not is_inside and self.dominators.is_reachable(label)


def _is_exempt(user: Instruction) -> bool:
    """Debug records are, and lifetime markers: since LLVM 22 those need the `alloca` itself."""
    if user.opcode == "call" and "@llvm.lifetime." in user.text:
        return user.call.callee.text.startswith("@llvm.lifetime.")
    return user.opcode == DEBUG


def _operands(user: Instruction, label: str) -> list[tuple[str, str]]:
    """Each with the block in which it is used."""
    if user.opcode == "phi":
        return [(value, source) for source, value in open_phi(user).incoming.items()]
    return [(value, label) for value in user.operands]


class _Definition(NamedTuple):
    """A value of a loop, or a new `phi` that stands for it."""

    name: str
    block: str
    original: str  # the name of the value in the loop


class _ExitPhis:
    """The new phis. A value that leaves several loops goes through a chain of them."""

    def __init__(self, function: Function, flow: ControlFlow, values: _LoopValues) -> None:
        self._function, self._flow, self._values = function, flow, values
        self._dominators, self._loops = values.dominators, values.loops
        # The blocks outside each loop whose immediate dominator is in it, in the tree's order.
        self._exits: dict[Loop, list[str]] = defaultdict(list)
        for label in sorted(self._dominators.immediate, key=self._dominators.position):
            loop = self._loops.innermost.get(self._dominators.immediate[label])
            while loop and not self._loops.contains(loop, label):
                self._exits[loop].append(label)
                loop = loop.parent
        self._chains: dict[str, list[_Definition]] = {}  # from each value to its latest use
        self._phis: dict[tuple[str, str], _Definition] = {}  # by the original and the block
        self._unwritten: list[tuple[_Definition, _Definition]] = []  # a `phi`, and what it takes

    def name_for(self, use: _Use) -> str:
        """Ask in the order of the dominator tree, so that each chain continues the one before."""
        original = _Definition(use.value, self._values.block_of(use.value), use.value)
        chain = self._chains.setdefault(use.value, [original])
        while len(chain) > 1 and not self._dominators.dominates(chain[-1].block, use.at):
            chain.pop()
        return self._extend(chain, use.at)

    def insert(self) -> None:
        phis = defaultdict(list)
        can_run = self._dominators.is_reachable
        for phi, previous in self._unwritten:  # which grows meanwhile
            edges = [
                (source, self._extend([previous], source) if can_run(source) else "poison")
                for source in self._flow.predecessors[phi.block]
            ]
            phis[phi.block].append(make_phi(phi.name, self._values.type_of(phi.original), edges))
        for label, added in phis.items():
            self._function.blocks[label].instructions[:0] = added

    def _extend(self, chain: list[_Definition], label: str) -> str:
        """Adds a `phi` for each loop that is left on the way to `label`, and names the last."""
        loops = self._loops
        while (loop := loops.innermost.get(chain[-1].block)) and not loops.contains(loop, label):
            chain.append(self._phi_after(chain[-1], loop, label))
        return chain[-1].name

    def _phi_after(self, previous: _Definition, loop: Loop, label: str) -> _Definition:
        """The `phi` in that exit of the loop which dominates `label`."""
        value, exits, position = previous.original, self._exits[loop], self._dominators.position
        index = bisect_right(exits, position(label), key=position) - 1
        if index < 0 or not self._dominators.dominates(exits[index], label):
            raise malformed(value, "does not dominate all its uses")
        block = exits[index]
        if (value, block) not in self._phis:
            if len(self._phis) == MAX_PHIS:
                raise failure("limit-exceeded", f"closing its loops takes over {MAX_PHIS:,} phis")
            phi = _Definition(self._function.fresh_name(value, ".lcssa"), block, value)
            self._phis[value, block] = phi
            self._unwritten.append((phi, previous))
        return self._phis[value, block]
