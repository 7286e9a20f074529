"""The rules of a function's body: names, phis, dominance and exception pads.

Opening a function has already checked its labels and terminators.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from linkplan.analysis.control_flow import ControlFlow
from linkplan.analysis.dominators import Dominators
from linkplan.ir.body.function import Block, Function, Instruction
from linkplan.ir.body.opcodes import DEBUG, EXCEPTION_PADS, OPCODES
from linkplan.ir.body.phis import parse_phi
from linkplan.ir.body.values import local_names
from linkplan.ir.names import shown
from linkplan.ir.syntax import split_commas
from linkplan.ir.types import parse_type, split_type
from linkplan.passes.verification.operands import erased


class _Definition(NamedTuple):
    block: Block
    position: int  # -1 for what is there from the start: parameters and labels


def body_faults(function: Function) -> Iterator[str]:
    flow = ControlFlow(function)
    definitions: dict[str, _Definition] = {}
    for name, definition in _definitions(function):
        if definitions.setdefault(name, definition) is not definition:
            yield f"`{name}` is defined twice"
    dominance = _Dominance(flow)
    for block in function.blocks.values():
        yield from _phi_faults(block, flow.predecessors[block.label])
        yield from _exception_faults(function, block, flow.predecessors[block.label])
        yield from _return_faults(function, block.terminator)
        for position, instruction in enumerate(block.instructions):
            if instruction.opcode not in OPCODES and instruction.opcode != DEBUG:
                yield f"`{instruction.opcode}` is not an instruction"
            for name, source in _uses(instruction):
                if name not in definitions:
                    yield f"`{name}` is used but not defined"
                elif instruction.opcode != DEBUG and not dominance.reaches(
                    definitions[name], block.label, position, source
                ):
                    yield f"`{name}` does not dominate its use in `{_brief(instruction)}`"


class _Dominance:
    def __init__(self, flow: ControlFlow) -> None:
        self._flow = flow
        self._dominators = Dominators(flow)

    def reaches(self, definition: _Definition, label: str, position: int, source: str) -> bool:
        """A phi uses its operand at the end of `source`; for other uses that is ""."""
        home, used_in = definition.block, source or label
        if definition.position < 0 or not self._dominators.is_reachable(used_in):
            return True
        if home.instructions[definition.position].opcode == "invoke":
            normal = home.successors[0]
            on_the_edge = (source, label) == (home.label, normal)
            return on_the_edge or self._edge_dominates(home.label, normal, used_in)
        if used_in == home.label:
            return bool(source) or definition.position < position
        return self._dominators.dominates(home.label, used_in)

    def _edge_dominates(self, start: str, end: str, label: str) -> bool:
        dominates = self._dominators.dominates
        others = (other for other in self._flow.predecessors[end] if other != start)
        return dominates(end, label) and all(dominates(end, other) for other in others)


def _definitions(function: Function) -> Iterator[tuple[str, _Definition]]:
    for parameter in function.parameters:
        yield parameter.name, _Definition(function.entry, -1)
    for block in function.blocks.values():
        yield block.label, _Definition(block, -1)
        for position, instruction in enumerate(block.instructions):
            if instruction.name:
                yield instruction.name, _Definition(block, position)


def _uses(instruction: Instruction) -> list[tuple[str, str]]:
    if instruction.opcode != "phi":
        return [(name, "") for name in instruction.operands]
    incoming = parse_phi(instruction.text).incoming
    return [(name, source) for source, value in incoming.items() for name in local_names(value)]


def _phi_faults(block: Block, predecessors: list[str]) -> Iterator[str]:
    phis = block.phis
    if any(instruction.opcode == "phi" for instruction in block.instructions[len(phis) :]):
        yield f"a phi in `{block.label}` follows an instruction of another kind"
    for phi in phis:
        listed = phi.text[len(parse_phi(phi.text).head) :]
        pairs = [split_commas(item[1:-1]) for item in split_commas(listed) if item[0] == "["]
        if Counter(pair[-1] for pair in pairs) != Counter(predecessors):
            yield f"the phi `{phi.name}` does not have one entry for each edge into `{block.label}`"
        elif len(set(map(tuple, pairs))) > len(set(predecessors)):
            yield f"the phi `{phi.name}` has two values for one predecessor"


def _exception_faults(function: Function, block: Block, predecessors: list[str]) -> Iterator[str]:
    first = block.first_after_phis.opcode
    if first in EXCEPTION_PADS and "personality" not in function.symbol.extras:
        yield f"it has a `{first}` but no personality"
    if first == "landingpad":
        for source in (function.blocks[label] for label in predecessors):
            if source.terminator.opcode != "invoke" or source.successors[0] == block.label:
                yield f"`{source.label}` reaches the landing pad `{block.label}` without unwinding"
    if block.terminator.opcode == "invoke":
        pads = [function.blocks[label].first_after_phis for label in block.successors[1:]]
        if not pads or pads[0].opcode not in EXCEPTION_PADS:
            yield f"the invoke in `{block.label}` does not unwind to an exception pad"


def _return_faults(function: Function, terminator: Instruction) -> Iterator[str]:
    if terminator.opcode == "ret":
        returned = split_type(terminator.text.removeprefix("ret").lstrip())[0]
        declared = parse_type(function.symbol.value_type).parts[0].text
        if erased(parse_type(returned)) != erased(parse_type(declared)):
            yield shown(f"it returns `{returned}`, but its type says `{declared}`")


def _brief(instruction: Instruction) -> str:
    return shown(" ".join(instruction.text[:80].split()))
