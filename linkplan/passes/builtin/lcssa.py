"""Puts loops in closed form: a value that is used after its loop gets a `phi` at the exit.

Walking up the dominator tree from a use, the last block before the loop is reached is the use's
*gate*. It is an exit of the loop, or a block where the ways from several exits join. The use takes
the value from a `phi` there, whose own operands are uses like any other.
"""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from linkplan.analysis.control_flow import ControlFlow
from linkplan.analysis.lcssa import Escape, LoopValues
from linkplan.analysis.loops import Loop
from linkplan.diagnostics import failure
from linkplan.ir.body.errors import malformed
from linkplan.ir.body.function import Function, Instruction
from linkplan.ir.body.phis import make_phi, open_phi
from linkplan.ir.scanning.instructions import rebind_locals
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
        values = LoopValues(function, flow, context.module)
        # In the order of the dominator tree, each route continues an earlier one.
        escapes = sorted(values.escapes(), key=lambda one: values.dominators.position(one.used_in))
        if not escapes:
            return False
        gates = _Gates(function, flow, values)
        routes: dict[tuple[Instruction, str], dict[Escape, str]] = defaultdict(dict)
        for escape in escapes:
            routes[escape.user, escape.block][escape] = gates.route(escape)
        for (user, block), names in routes.items():
            if user.opcode == "phi":
                phi = open_phi(user)
                phi.incoming |= {escape.used_in: name for escape, name in names.items()}
                user.text = phi.text(flow.predecessors[block])
            else:
                user.text = rebind_locals(user.text, {e.value: name for e, name in names.items()})
        gates.insert_phis()
        return True


class _Holder(NamedTuple):
    """What holds an escaping value: its definition, or a `phi` at a gate."""

    name: str
    block: str
    escape: Escape


class _Gates:
    def __init__(self, function: Function, flow: ControlFlow, values: LoopValues) -> None:
        self._function, self._flow, self._values = function, flow, values
        self._dominators, self._loops = values.dominators, values.loops
        self._gates: dict[Loop, list[str]] = defaultdict(list)
        for label in sorted(self._dominators.immediate, key=self._dominators.position):
            loop = self._loops.innermost.get(self._dominators.immediate[label])
            while loop and not self._loops.contains(loop, label):
                self._gates[loop].append(label)
                loop = loop.parent
        self._last_routes: dict[str, list[_Holder]] = {}  # by the escaping value
        self._phis: dict[tuple[str, str], _Holder] = {}  # by the escaping value and the gate
        self._unwritten: list[tuple[_Holder, _Holder]] = []  # a `phi`, and the holder before it

    def route(self, escape: Escape) -> str:
        """The name to use in place of the escaping value."""
        definition = _Holder(escape.value, self._values.block_of(escape.value), escape)
        route = self._last_routes.setdefault(escape.value, [definition])
        while len(route) > 1 and not self._dominators.dominates(route[-1].block, escape.used_in):
            route.pop()
        return self._extend(route, escape.used_in)

    def insert_phis(self) -> None:
        phis = defaultdict(list)
        can_run = self._dominators.is_reachable
        for phi, previous in self._unwritten:  # which grows meanwhile
            edges = [
                (source, self._extend([previous], source) if can_run(source) else "poison")
                for source in self._flow.predecessors[phi.block]
            ]
            phis[phi.block].append(make_phi(phi.name, phi.escape.type, edges))
        for gate, added in phis.items():
            self._function.blocks[gate].instructions[:0] = added

    def _extend(self, route: list[_Holder], label: str) -> str:
        """Adds a `phi` for each loop that is left on the way to `label`, and names the last."""
        loops = self._loops
        while (loop := loops.innermost.get(route[-1].block)) and not loops.contains(loop, label):
            route.append(self._phi_after(route[-1], self._gate(loop, label, route[-1].escape)))
        return route[-1].name

    def _phi_after(self, previous: _Holder, gate: str) -> _Holder:
        value = previous.escape.value
        if (value, gate) not in self._phis:
            if len(self._phis) == MAX_PHIS:
                raise failure("limit-exceeded", f"closing its loops takes over {MAX_PHIS:,} phis")
            phi = _Holder(self._function.fresh_name(value, ".lcssa"), gate, previous.escape)
            self._phis[value, gate] = phi
            self._unwritten.append((phi, previous))
        return self._phis[value, gate]

    def _gate(self, loop: Loop, label: str, escape: Escape) -> str:
        position, gates = self._dominators.position, self._gates[loop]
        index = bisect_right(gates, position(label), key=position) - 1
        if index < 0 or not self._dominators.dominates(gates[index], label):
            raise malformed(escape.value, "does not dominate all its uses")
        return gates[index]
