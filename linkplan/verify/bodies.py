"""The rules of a whole function: its blocks, and the uses of its locals and nodes.

A body is a list of templates, one for each line, beside the list of the names that fill their
holes. Most rules compare whole lists, and look for the line only once they have found a fault.
"""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, chain, compress, count, repeat
from operator import ne
from typing import Any, cast

from linkplan.analysis.dominators import Dominators
from linkplan.ir import types
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.bodies import Statement, read_body, with_implicit_names
from linkplan.ir.grammar.numbers import integer_bits
from linkplan.ir.grammar.operations import parse_operation
from linkplan.ir.grammar.symbols import parse_extras
from linkplan.ir.grammar.values import Metadata, Operation, Value
from linkplan.ir.module import Symbol
from linkplan.ir.names import is_numbered
from linkplan.ir.scanning.syntax import squeeze
from linkplan.ir.tables.opcodes import EXCEPTION_PADS
from linkplan.regexes import regex
from linkplan.verify.attachments import Carrier, carrier_of, check_attachment
from linkplan.verify.context import Context, IllTyped, check_name, parsed, require, same
from linkplan.verify.lines import (
    DEBUG_RECORD,
    INCOMING,
    LABEL,
    OPERAND,
    PHI,
    SOURCE,
    SUCCESSOR,
    TERMINATOR,
    CheckedLine,
    CheckedLines,
    check_instruction,
    split_lines,
    with_holes_filled,
)

# In the letters of `lines.py`.
_BLOCKS = regex(r"(?:L(?:D*+P)*+[ID]*+T)*+")
_START_OF_A_BLOCK = regex(r"L(?:D*+P)*+[ID]*+")

_NEED_A_PERSONALITY = frozenset({*EXCEPTION_PADS, "resume"})


class Body:
    """A function's body, whose instructions and blocks are well formed, or else `Mistake`.

    Its lines are counted without the blank ones, and the first is the entry's label.
    """

    def __init__(self, function: Symbol, text: str, templates: CheckedLines) -> None:
        self.function, self._text, self._context = function, text, templates.context
        self.signature = self._context.signature(function)
        self.parameters, _ = with_implicit_names(self.signature.parameters, ())
        try:
            self._read(text, templates)
        except Mistake:  # perhaps it is only not laid out as LLVM prints
            for mistake in instruction_faults(self._statements, self._context):
                raise mistake from None
            self._read(self._one_statement_a_line(), templates)

    def _read(self, text: str, templates: CheckedLines) -> None:
        lines, self.locals, self.nodes = split_lines(text)
        self.lines = [template for template in map(templates.__getitem__, lines) if template.kind]
        require(self.lines, "the body has no block")
        if self.lines[0].kind != LABEL:
            numbers = [int(name[1:]) for name in self.parameters if is_numbered(name)]
            self.lines.insert(0, templates[f"{max(numbers, default=-1) + 1}:"])
        # Each field of this is a tuple, of that field of every line.
        self.columns = cast(Any, CheckedLine._make(zip(*self.lines, strict=True)))
        self.kinds = "".join(self.columns.kind)
        self._check_blocks()
        # Where each line's names start in `locals` and in `nodes`.
        self.local_starts = [0, *accumulate(map(len, self.columns.roles))]
        self.node_starts = [0, *accumulate(map(len, self.columns.carriers))]
        self.labels: list[str] = list(filter(None, self.columns.label))
        result_holes = compress(self.local_starts, self.columns.result)
        self.results = list(map(self.locals.__getitem__, result_holes))

    def _check_blocks(self) -> None:
        line = _end_of(_BLOCKS, self.kinds, 0)
        if line == len(self.lines):
            return
        require(self.kinds[line] == LABEL, "a block has no label")
        label, line = self.lines[line].label, _end_of(_START_OF_A_BLOCK, self.kinds, line)
        if self.kinds[line : line + 1] == PHI:
            raise self.mistake("a phi follows an instruction of another kind", line)
        raise self.mistake(f"`{label}` is a block without a terminator", line)

    @cached_property
    def _statements(self) -> list[Statement]:
        """One for each line. The grammar is slow, so this is for faults and unusual layouts."""
        statements = parsed(lambda cursor: list(read_body(cursor)), self._text)
        return with_implicit_names(self.signature.parameters, statements)[1]

    def _one_statement_a_line(self) -> str:
        lines = []
        for name, operation, _ in self._statements:
            text = squeeze(operation.text) if operation else f"{name[1:]}:"
            lines.append(f"{name} = {text}" if name and operation else text)
        return "\n".join(lines)

    def offset(self, line: int) -> int:
        """Where the line starts in the text."""
        statements = self._statements
        return statements[line].start if line < len(statements) else len(self._text.rstrip())

    def mistake(self, message: str, line: int) -> Mistake:
        return Mistake(message, self.offset(line))

    def operation(self, line: int) -> Operation:
        """The instruction on this line, with its real names."""
        template = self.lines[line]
        names = self.locals[self.local_starts[line] : self.local_starts[line + 1]]
        nodes = self.nodes[self.node_starts[line] : self.node_starts[line + 1]]
        text = with_holes_filled(template.text, names, nodes)
        return parse_operation(
            text.partition(names[0])[2].lstrip(" =") if template.result else text
        )

    def use_faults(self, *, typed_pointers: bool) -> Iterator[Mistake]:
        """Of the uses of locals and nodes. With `typed_pointers`, pointees must agree too."""
        columns, (result, *parameter_types) = self.columns, self.signature.type.parts
        type_of = dict(zip(self.labels, repeat(types.LABEL.text)))
        type_of.update(zip(self.parameters, map(str, parameter_types), strict=True))
        type_of.update(zip(self.results, filter(None, columns.result), strict=True))
        if len(type_of) != len(self.labels) + len(self.parameters) + len(self.results):
            yield self._defined_twice()
            return
        found, wanted = list(map(type_of.get, self.locals)), list(chain(*columns.types))
        for hole in compress(count(), map(ne, found, wanted)) if found != wanted else ():
            if not _fits(found[hole], wanted[hole], typed_pointers):
                yield self._misuse(hole, found[hole], wanted[hole])
        for returned in sorted(set(columns.returned) - {"", result.text}):
            if not _fits(returned, result.text, typed_pointers):
                kind = IllTyped if _fits(returned, result.text, False) else Mistake
                message = f"it returns `{returned[:60]}`, but its type says `{result.text[:60]}`"
                yield kind(message, self.offset(columns.returned.index(returned)))
        yield from self._attachment_faults()

    def _definitions(self) -> list[tuple[int, str]]:
        """The names of the blocks and the results, each with its line."""
        labels, results = (
            compress(count(), self.columns.label),
            compress(count(), self.columns.result),
        )
        return sorted(
            [*zip(labels, self.labels, strict=True), *zip(results, self.results, strict=True)]
        )

    def _defined_twice(self) -> Mistake:
        seen = set(self.parameters)
        for line, name in self._definitions():
            if name in seen:
                return self.mistake(f"`{name}` is defined twice", line)
            seen.add(name)
        return Mistake("two parameters have one name", 0)

    def check_names(self) -> None:
        names = [*self.parameters, *(name for _, name in self._definitions())]
        numbers = [int(name[1:12]) for name in names if name[1:].isdigit()]
        if numbers != sorted(numbers) or (numbers and numbers[-1] >> 32):
            self.offset(0)  # the grammar numbers the statements, and raises at the right one
        for line, name in self._definitions() if "\\00" in self._text else ():
            check_name(name, self.offset(line))

    def _misuse(self, hole: int, found: str | None, wanted: str) -> Mistake:
        name, offset = self.locals[hole], self.offset(bisect(self.local_starts, hole) - 1)
        if wanted == types.LABEL.text:
            return Mistake(f"`{name}` is used as a block, but is no block", offset)
        if found is None:
            return Mistake(f"`{name}` is used but not defined", offset)
        kind = IllTyped if _fits(found, wanted, False) else Mistake
        return kind(f"`{name}` has the type `{found[:60]}`, not `{wanted[:60]}`", offset)

    @cached_property
    def attachments(self) -> list[tuple[Carrier | None, Metadata, int]]:
        """Each with its line. The carrier is None for a node that is not attached."""
        carriers = self.columns.carriers
        lines = chain.from_iterable(map(repeat, count(), map(len, carriers)))
        found: list[tuple[Carrier | None, Metadata, int]]
        found = list(zip(chain(*carriers), self.nodes, lines, strict=True))
        for line in compress(count(), self.columns.has_attachment_in_place):
            operation = self.operation(line)
            for kind, node in operation.attachments:
                if not isinstance(node, str):
                    found.append((carrier_of(kind, operation, self._context), node, line))
        return found

    def _attachment_faults(self) -> Iterator[Mistake]:
        sound = self._context.sound_attachments
        for carrier, node, line in self.attachments:
            if carrier and carrier.opcode and (carrier, str(node)) not in sound:
                try:
                    check_attachment(carrier, node, self._context)
                    sound.add((carrier, str(node)))
                except Mistake as mistake:
                    yield self.mistake(mistake.message, line)


def instruction_faults(statements: Sequence[Statement], context: Context) -> Iterator[Mistake]:
    """What templates would refuse, with the real names in the messages and at the real offsets."""
    for name, operation, start in statements:
        if operation:
            try:
                require(
                    operation.has_result or not name, f"`{name}` names what has no result", start
                )
                check_instruction(operation, context)
            except Mistake as mistake:
                yield mistake


def _end_of(pattern: re.Pattern[str], kinds: str, start: int) -> int:
    found = pattern.match(kinds, start)
    return found.end() if found else start


@lru_cache(maxsize=1 << 14)
def _fits(found: str | None, wanted: str, typed_pointers: bool) -> bool:
    if found == wanted or found is None or typed_pointers:
        return found == wanted
    return same(types.parse_type(found), types.parse_type(wanted))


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
