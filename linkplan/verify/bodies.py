"""The rules of a whole function: names, blocks, phis, dominance and exception pads."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from linkplan.analysis.dominators import Dominators
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.bodies import Statement, with_implicit_names
from linkplan.ir.grammar.numbers import integer_bits
from linkplan.ir.grammar.symbols import Signature, parse_extras
from linkplan.ir.grammar.values import Operation, Value
from linkplan.ir.module import Symbol
from linkplan.ir.tables.opcodes import DEBUG_RECORDS, EXCEPTION_PADS, TERMINATORS
from linkplan.ir.types import LABEL, VOID, Type
from linkplan.verify.context import Context, check_name, require
from linkplan.verify.instructions import check_instruction
from linkplan.verify.types import same


class _Definition(NamedTuple):
    type: Type
    block: str = ""  # "" for what is there from the start: parameters and blocks
    operation: Operation | None = None


class Body:
    """A function's blocks, as the graph that `Dominators` takes."""

    def __init__(self, function: Symbol, statements: Iterable[Statement], context: Context) -> None:
        self._function, self._context = function, context
        self._signature: Signature = context.signature(function)
        self._definitions: dict[str, _Definition] = {}
        self._uses: dict[Operation, list[Value]] = {}
        self.blocks: dict[str, list[Operation]] = {}
        self._read(statements)
        self.entry = next(iter(self.blocks))
        self.successors = {label: block[-1].labels for label, block in self.blocks.items()}
        self.predecessors: dict[str, list[str]] = {label: [] for label in self.blocks}

    def faults(self) -> Iterator[Mistake]:
        """Each step relies on those before it."""
        for step in (self._check_instruction, self._check_uses, self._check_place):
            faults = []
            for label, block in self.blocks.items():
                for operation in block:
                    try:
                        step(label, operation)
                    except Mistake as mistake:
                        faults.append(mistake)
            if faults:
                yield from faults
                return
        yield from self._dominance_faults()

    def _read(self, statements: Iterable[Statement]) -> None:
        parameters, label = self._signature.parameters, ""
        names, named = with_implicit_names(parameters, statements)
        for name, parameter in zip(names, parameters, strict=True):
            self._define(name, _Definition(parameter.type), 0)
        for name, operation, start in named:
            if operation is None:
                self._end_block(label, start)
                label = name
                self._define(label, _Definition(LABEL), start)
                self.blocks[label] = []
                continue
            self.blocks[label].append(operation)
            if name:
                require(operation.has_result, f"`{name}` names what has no result", start)
                type = self._context.result_type(operation)
                self._define(name, _Definition(type, label, operation), start)
        require(label, "the body has no block")
        self._end_block(label, len(self._function.body.rstrip()))

    def _define(self, name: str, definition: _Definition, offset: int) -> None:
        check_name(name, offset)
        require(name not in self._definitions, f"`{name}` is defined twice", offset)
        self._definitions[name] = definition

    def _end_block(self, label: str, offset: int) -> None:
        if label and not (self.blocks[label] and self.blocks[label][-1].opcode in TERMINATORS):
            raise Mistake(f"`{label}` is a block without a terminator", offset)

    def _check_instruction(self, label: str, operation: Operation) -> None:
        self._uses[operation] = check_instruction(operation, self._context)
        if operation.opcode == "ret":
            returned = operation.operands[0].type if operation.operands else VOID
            if not same(returned, declared := self._signature.type.parts[0]):
                message = f"it returns `{returned}`, but its type says `{declared}`"
                raise Mistake(message, operation.start)

    def _check_uses(self, label: str, operation: Operation) -> None:
        for use in self._uses[operation]:
            name, definition = use.text, self._definitions.get(use.text)
            if use.type is LABEL and name not in self.blocks:
                raise Mistake(f"`{name}` is used as a block, but is no block", use.start)
            if definition is None:
                raise Mistake(f"`{name}` is used but not defined", use.start)
            if not same(definition.type, use.type):
                message = f"`{name}` has the type `{definition.type}`, not `{use.type}`"
                raise Mistake(message, use.start)
        if operation.opcode in TERMINATORS:
            for successor in self.successors[label]:
                require(successor != self.entry, "nothing may branch to the entry", operation.start)
                self.predecessors[successor].append(label)

    def _check_place(self, label: str, operation: Operation) -> None:
        opcode, start = operation.opcode, operation.start
        if opcode == "phi":
            first = self._first_after_phis(label)
            require(start < first.start, "a phi follows an instruction of another kind", start)
            self._check_phi(label, operation)
        elif opcode in EXCEPTION_PADS or opcode == "resume":
            has_personality = "personality" in parse_extras(self._function).constants
            require(has_personality, f"it has a `{opcode}` but no personality", start)
            if opcode != "resume":
                self._check_pad(label, operation)
        elif opcode == "invoke":
            pad = self._first_after_phis(self.successors[label][1])
            require(pad.opcode in EXCEPTION_PADS, "it does not unwind to an exception pad", start)

    def _first_after_phis(self, label: str) -> Operation:
        block = self.blocks[label]
        return next(one for one in block if one.opcode != "phi" and one.opcode not in DEBUG_RECORDS)

    def _check_phi(self, label: str, phi: Operation) -> None:
        sources, predecessors = phi.labels, self.predecessors[label]
        if sources != predecessors and Counter(sources) != Counter(predecessors):
            raise Mistake(f"a phi does not have one entry for each edge into `{label}`", phi.start)
        if len(set(sources)) < len(sources):
            pairs = zip(sources, phi.operands[::2], strict=True)
            known = {
                (source, it) for source, value in pairs if (it := _identity(value)) is not None
            }
            is_consistent = len(known) == len(dict(known))
            require(is_consistent, "a phi has two values for one predecessor", phi.start)

    def _check_pad(self, label: str, pad: Operation) -> None:
        is_first = pad is self._first_after_phis(label)
        require(is_first, f"a `{pad.opcode}` must be the first after the phis", pad.start)
        for source in self.predecessors[label] if pad.opcode == "landingpad" else ():
            if self.blocks[source][-1].opcode != "invoke" or self.successors[source][0] == label:
                message = f"`{source}` reaches the landing pad `{label}` without unwinding"
                raise Mistake(message, pad.start)

    def _dominance_faults(self) -> Iterator[Mistake]:
        dominators = Dominators(self)
        for label, block in self.blocks.items():
            for operation in block:
                # What is inside metadata need not be dominated, and is not among the operands.
                for position, use in enumerate(operation.operands):
                    if use.kind != "local":
                        continue
                    is_incoming = operation.opcode == "phi" and use.type is not LABEL
                    source = operation.operands[position + 1].text if is_incoming else ""
                    if not self._reaches(dominators, use, label, source):
                        brief = " ".join(operation.text[:80].split())
                        yield Mistake(
                            f"`{use.text}` does not dominate its use in `{brief}`", use.start
                        )

    def _reaches(self, dominators: Dominators, use: Value, label: str, source: str) -> bool:
        """A phi uses its operand at the end of `source`; for other uses that is ""."""
        _, home, operation = self._definitions[use.text]
        used_in = source or label
        if operation is None or not dominators.is_reachable(used_in):
            return True
        if operation.opcode == "invoke":  # its result is there only along the edge that returns
            normal = self.successors[home][0]
            others = (other for other in self.predecessors[normal] if other != home)
            return (source, label) == (home, normal) or (
                dominators.dominates(normal, used_in)
                and all(dominators.dominates(normal, other) for other in others)
            )
        if used_in == home:
            return bool(source) or operation.start + len(operation.text) < use.start
        return dominators.dominates(home, used_in)


def _identity(value: Value) -> str | int | None:
    """None for the constants that have too many spellings to compare."""
    if value.kind == "integer":
        return integer_bits(value)
    return value.text if value.kind in ("local", "global") else None
