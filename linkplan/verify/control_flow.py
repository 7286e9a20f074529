"""The rules that need a function's control flow: phis, exception pads and dominance."""

from collections.abc import Iterator
from itertools import accumulate, chain, compress, count, repeat

from linkplan.analysis.dominators import Dominators
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.numbers import integer_bits
from linkplan.ir.grammar.symbols import parse_extras
from linkplan.ir.grammar.values import Operation, Value
from linkplan.ir.tables.opcodes import EXCEPTION_PADS
from linkplan.verify.bodies import Body
from linkplan.verify.templates import (
    DEBUG_RECORD,
    INCOMING,
    OPERAND,
    PHI,
    SOURCE,
    SUCCESSOR,
    TERMINATOR,
)

_NEED_A_PERSONALITY = frozenset({*EXCEPTION_PADS, "resume"})


class ControlFlow:
    """The blocks of a body, as the graph that `Dominators` takes, and the rules that need it."""

    def __init__(self, body: Body) -> None:
        self._body, self._roles = body, "".join(body.columns.roles)
        self.entry = body.labels[0]
        self._starts = dict(zip(body.labels, compress(count(), body.columns.label), strict=True))
        ends = compress(count(), map(TERMINATOR.__eq__, body.kinds))
        self._terminators = dict(zip(body.labels, ends, strict=True))
        self.successors = {
            label: self._names(line, SUCCESSOR) for label, line in self._terminators.items()
        }
        self.predecessors: dict[str, list[str]] = {label: [] for label in body.labels}
        for label, successors in self.successors.items():
            for successor in successors:
                self.predecessors[successor].append(label)
        # For each line.
        self._blocks: list[str] = list(
            accumulate(body.columns.label, lambda above, own: own or above)
        )

    def _names(self, line: int, role: str) -> list[str]:
        """The locals of a line that have this role."""
        body, start = self._body, self._body.local_starts[line]
        return [
            body.locals[at] for at, own in enumerate(body.lines[line].roles, start) if own == role
        ]

    def faults(self) -> Iterator[Mistake]:
        body = self._body
        if faults := [
            body.mistake("nothing may branch to the entry", self._terminators[source])
            for source in self.predecessors[self.entry]
        ] or [*self._phi_faults(), *self._exception_faults()]:
            return iter(faults)
        return self._dominance_faults()

    def _phi_faults(self) -> Iterator[Mistake]:
        body = self._body
        for line in compress(count(), map(PHI.__eq__, body.kinds)):
            label = self._blocks[line]
            sources, predecessors = self._names(line, SOURCE), self.predecessors[label]
            if sorted(sources) != sorted(predecessors):
                message = f"a phi does not have one entry for each edge into `{label}`"
                yield body.mistake(message, line)
            elif len(set(sources)) < len(sources) and not _is_consistent(body.operation(line)):
                yield body.mistake("a phi has two values for one predecessor", line)

    def _exception_faults(self) -> Iterator[Mistake]:
        body, opcodes = self._body, self._body.columns.opcode
        if _NEED_A_PERSONALITY.isdisjoint(opcodes) and "invoke" not in opcodes:
            return
        has_personality = "personality" in parse_extras(body.function).constants
        for line, opcode in enumerate(opcodes):
            if opcode in _NEED_A_PERSONALITY and not has_personality:
                yield body.mistake(f"it has a `{opcode}` but no personality", line)
            elif opcode in EXCEPTION_PADS:
                yield from self._pad_faults(line, opcode)
            elif opcode == "invoke":
                pad = self._first_after_phis(self.successors[self._blocks[line]][1])
                if opcodes[pad] not in EXCEPTION_PADS:
                    yield body.mistake("it does not unwind to an exception pad", line)

    def _first_after_phis(self, label: str) -> int:
        return next(
            line
            for line in count(self._starts[label] + 1)
            if self._body.kinds[line] not in (PHI, DEBUG_RECORD)
        )

    def _pad_faults(self, line: int, opcode: str) -> Iterator[Mistake]:
        body, label = self._body, self._blocks[line]
        if line != self._first_after_phis(label):
            yield body.mistake(f"a `{opcode}` must be the first after the phis", line)
        for source in self.predecessors[label] if opcode == "landingpad" else ():
            is_invoke = body.lines[self._terminators[source]].opcode == "invoke"
            if not is_invoke or self.successors[source][0] == label:
                message = f"`{source}` reaches the landing pad `{label}` without unwinding"
                yield body.mistake(message, line)

    def _dominance_faults(self) -> Iterator[Mistake]:
        body, blocks, dominators = self._body, self._blocks, Dominators(self)
        defined_at = dict(zip(body.results, compress(count(), body.columns.result), strict=True))
        lines = chain.from_iterable(map(repeat, count(), map(len, body.columns.roles)))
        for hole, name, role, line in zip(count(), body.locals, self._roles, lines):
            if role not in (OPERAND, INCOMING) or (definition := defined_at.get(name)) is None:
                continue
            home, block = blocks[definition], blocks[line]
            if home == block and definition < line and role == OPERAND:
                continue
            source = body.locals[hole + 1] if role == INCOMING else ""
            if not self._reaches(dominators, definition, block, source):
                brief = " ".join(body.operation(line).text[:80].split())
                yield body.mistake(f"`{name}` does not dominate its use in `{brief}`", line)

    def _reaches(self, dominators: Dominators, definition: int, block: str, source: str) -> bool:
        """Whether the value of a line is there on entry to `block`, or for a phi along the edge
        from `source`."""
        home, used_in = self._blocks[definition], source or block
        if self._body.lines[definition].opcode == "invoke":  # only along the edge that returns
            normal = self.successors[home][0]
            others = (other for other in self.predecessors[normal] if other != home)
            if (source, block) == (home, normal) or (
                dominators.dominates(normal, used_in)
                and all(dominators.dominates(normal, other) for other in others)
            ):
                return True
        elif (source or home != block) and dominators.dominates(home, used_in):
            return True
        return not dominators.is_reachable(used_in)


def _is_consistent(phi: Operation) -> bool:
    """Whether the entries for one predecessor have the same value."""
    pairs = zip(phi.labels, phi.operands[::2], strict=True)
    known = {(source, it) for source, value in pairs if (it := _identity(value)) is not None}
    return len(known) == len(dict(known))


def _identity(value: Value) -> str | int | None:
    """None for the constants that have too many spellings to compare."""
    if value.kind == "integer":
        return integer_bits(value)
    return value.text if value.kind in ("local", "global") else None
