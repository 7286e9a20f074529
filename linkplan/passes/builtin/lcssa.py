"""Puts loops in closed form: a value that is used after its loop gets a `phi` at the exit.

Walking up the dominator tree from a use, the last block before the loop is reached is the use's
*gate*. It is an exit of the loop, or a block where the ways from several exits join. The use takes
the value from a `phi` there, whose own operands are uses like any other.
"""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass

from linkplan.analysis.control_flow import ControlFlow
from linkplan.analysis.lcssa import Escape, LoopValues
from linkplan.analysis.loops import Loop
from linkplan.diagnostics import failure
from linkplan.ir.body.errors import malformed
from linkplan.ir.body.function import Function, Instruction
from linkplan.ir.body.phis import make_phi, parse_phi
from linkplan.ir.body.values import rebind_locals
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
        escapes: dict[tuple[Instruction, str], list[Escape]] = defaultdict(list)
        for escape in values.escapes():
            escapes[escape.user, escape.block].append(escape)
        if not escapes:
            return False
        gates = _Gates(function, flow, values)
        for (user, block), of_user in escapes.items():
            if user.opcode == "phi":
                phi = parse_phi(user.text)
                phi.incoming |= {escape.used_in: gates.route(escape) for escape in of_user}
                user.text = phi.text(flow.predecessors[block])
            else:
                routed = {escape.value: gates.route(escape) for escape in of_user}
                user.text = rebind_locals(user.text, routed)
        gates.insert_phis()
        return True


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
        self._phi_names: dict[tuple[str, str], str] = {}  # by the escaping value and the gate
        self._unwritten: list[Escape] = []  # each with its gate as `used_in`

    def route(self, escape: Escape) -> str:
        """What to use in place of the escaping value."""
        name = escape.value
        loop: Loop | None = self._values.loop_of(name)
        while loop and not self._loops.contains(loop, escape.used_in):
            gate = self._gate(loop, escape)
            if (escape.value, gate) not in self._phi_names:
                fresh = self._function.fresh_name(escape.value, ".lcssa")
                self._phi_names[escape.value, gate] = fresh
                self._unwritten.append(escape._replace(used_in=gate))
                if len(self._unwritten) > MAX_PHIS:
                    raise failure(
                        "limit-exceeded", f"closing its loops takes over {MAX_PHIS:,} phis"
                    )
            name, loop = self._phi_names[escape.value, gate], self._loops.innermost.get(gate)
        return name

    def insert_phis(self) -> None:
        phis = defaultdict(list)
        for escape in self._unwritten:  # which grows meanwhile
            gate = escape.used_in
            edges = [
                (source, self._arriving(escape, source)) for source in self._flow.predecessors[gate]
            ]
            phis[gate].append(make_phi(self._phi_names[escape.value, gate], escape.type, edges))
        for gate, added in phis.items():
            self._function.blocks[gate].instructions[:0] = added

    def _arriving(self, escape: Escape, source: str) -> str:
        can_run = self._dominators.is_reachable(source)
        return self.route(escape._replace(used_in=source)) if can_run else "poison"

    def _gate(self, loop: Loop, escape: Escape) -> str:
        position, gates = self._dominators.position, self._gates[loop]
        index = bisect_right(gates, position(escape.used_in), key=position) - 1
        if index < 0 or not self._dominators.dominates(gates[index], escape.used_in):
            raise malformed(escape.value, "does not dominate all its uses")
        return gates[index]
