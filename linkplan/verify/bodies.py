"""The rules of a whole function: its blocks, the uses of its locals and nodes, and dominance.

A body is a list of checked lines (`lines.py`), beside the list of the names that fill their holes.
A hole is known by its position in that list. For speed, most rules compare whole lists, and look
for the line only once they have found a fault.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate, chain, compress, count, repeat
from operator import attrgetter, ne, sub
from typing import TYPE_CHECKING, Any, TypeVar, cast

from linkplan.ir import types
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.numbers import integer_bits
from linkplan.ir.grammar.operations import parse_operation
from linkplan.ir.grammar.symbols import (
    Statement,
    last_numbered,
    next_number,
    parameter_names,
    parse_extras,
    parse_signature,
    read_body,
    with_implicit_names,
)
from linkplan.ir.grammar.values import Metadata, Operation, Value
from linkplan.ir.module import Symbol
from linkplan.ir.scanning.syntax import squeeze
from linkplan.ir.tables.opcodes import EXCEPTION_PADS
from linkplan.regexes import regex
from linkplan.verify.context import (
    AttachmentSite,
    Context,
    IllTyped,
    check_name,
    parsed,
    require,
    same,
)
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

if TYPE_CHECKING:
    from linkplan.analysis.dominators import Dominators

Item = TypeVar("Item")

# Over the kinds of lines: a label, phis, other instructions or debug records, and a terminator.
_BLOCKS = regex(r"(?:L(?:D*+P)*+[ID]*+T)*+")
_START_OF_A_BLOCK = regex(r"L(?:D*+P)*+[ID]*+")

_NEED_A_PERSONALITY = frozenset({*EXCEPTION_PADS, "resume"})


class Body:
    """A function's body. To make one raises `Mistake` unless each line and block is well formed.

    Its lines are counted without the blank ones, and the first is the entry's label.
    """

    def __init__(self, function: Symbol, text: str, checked: CheckedLines) -> None:
        self.function, self._text, self._context = function, text, checked.context
        self.signature, self._type_text = parse_signature(function), checked.type_text
        self.parameters = parameter_names(self.signature.parameters)
        try:
            self._read(text, checked)
        except Mistake:  # perhaps it is only not laid out as LLVM prints
            for mistake in instruction_faults(self._statements, self._context):
                raise mistake from None
            self._read(self._one_statement_a_line(), checked)

    def _read(self, text: str, checked: CheckedLines) -> None:
        lines, self.locals, self.nodes = split_lines(text)
        self.lines = list(filter(attrgetter("kind"), checked.of(lines)))
        require(self.lines, "the body has no block")
        if self.lines[0].kind != LABEL:
            entry = next_number(last_numbered(self.parameters))
            self.lines.insert(0, CheckedLine(f"{entry[1:]}:", kind=LABEL, label=entry))
        # `columns.opcode` is the tuple of every line's opcode, and likewise for each field.
        self.columns = cast(Any, CheckedLine._make(zip(*self.lines, strict=True)))
        self.kinds = "".join(self.columns.kind)
        self._check_blocks()
        # Where each line's names start in `locals`.
        self.local_starts = [0, *accumulate(map(len, self.columns.roles))]
        self.labels: list[str] = list(filter(None, self.columns.label))
        result_holes = compress(self.local_starts, self.columns.result)
        self.results = list(map(self.locals.__getitem__, result_holes))

    @cached_property
    def node_starts(self) -> list[int]:
        """Where each line's names start in `nodes`."""
        return [0, *accumulate(map(len, self.columns.sites))]

    def line_of(self, hole: int) -> int:
        """`hole` is a position in `locals`."""
        return bisect(self.local_starts, hole) - 1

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
        return with_implicit_names(self.parameters, parsed(read_body, self._text))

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
        checked = self.lines[line]
        names = self.locals[self.local_starts[line] : self.local_starts[line + 1]]
        nodes = self.nodes[self.node_starts[line] : self.node_starts[line + 1]]
        text = with_holes_filled(checked.text, names, nodes)
        return parse_operation(text.partition(names[0])[2].lstrip(" =") if checked.result else text)

    def use_faults(self, *, typed_pointers: bool) -> Iterator[Mistake]:
        """Of the uses of locals and nodes. With `typed_pointers`, pointees must agree too."""
        columns = self.columns
        result, *parameter_types = map(self._type_text, self.signature.type.parts)
        type_of = dict(zip(self.labels, repeat(types.LABEL.text)))
        type_of.update(zip(self.parameters, parameter_types, strict=True))
        type_of.update(zip(self.results, filter(None, columns.result), strict=True))
        if len(type_of) != len(self.labels) + len(self.parameters) + len(self.results):
            yield self._defined_twice()
            return
        found = list(map(type_of.get, self.locals))
        wanted = list(chain.from_iterable(columns.types))
        for hole in compress(count(), map(ne, found, wanted)) if found != wanted else ():
            if typed_pointers or not _fit_if_opaque(found[hole], wanted[hole]):
                yield self._misuse(hole, found[hole], wanted[hole])
        for returned in sorted(set(columns.returned) - {"", result}):
            kind = IllTyped if _fit_if_opaque(returned, result) else Mistake
            if typed_pointers or kind is Mistake:
                message = f"it returns `{returned[:60]}`, but its type says `{result[:60]}`"
                yield kind(message, self.offset(columns.returned.index(returned)))
        if self.nodes or any(columns.has_attachment_in_place):
            yield from self._attachment_faults()

    def _defined_names(self) -> list[str]:
        """For each line, the name of its block or its result, or ""."""
        results = iter(self.results)
        return [next(results) if line.result else line.label for line in self.lines]

    def _defined_twice(self) -> Mistake:
        seen = set(self.parameters)
        for line, name in enumerate(self._defined_names()):
            if name and name in seen:
                return self.mistake(f"`{name}` is defined twice", line)
            seen.add(name)
        return Mistake("two parameters have one name", 0)

    def check_names(self) -> None:
        """The numbers of values and blocks must rise, and no name may hold a NUL byte."""
        names = self._defined_names()
        digits = filter(str.isdigit, "".join([*self.parameters, *names]).split("%"))
        numbers = list(map(float, digits))  # unlike `int`, it takes any number of digits
        if numbers != sorted(numbers) or (numbers and numbers[-1] >= 1 << 32):
            self.offset(0)  # the grammar numbers the statements, and raises at the right one
        for line, name in enumerate(names) if "\\00" in self._text else ():
            if name:
                check_name(name, self.offset(line))

    def _misuse(self, hole: int, found: str | None, wanted: str) -> Mistake:
        name, offset = self.locals[hole], self.offset(self.line_of(hole))
        if wanted == types.LABEL.text:
            return Mistake(f"`{name}` is used as a block, but is no block", offset)
        if found is None:
            return Mistake(f"`{name}` is used but not defined", offset)
        kind = IllTyped if _fit_if_opaque(found, wanted) else Mistake
        return kind(f"`{name}` has the type `{found[:60]}`, not `{wanted[:60]}`", offset)

    @cached_property
    def attachments(self) -> list[tuple[AttachmentSite, Metadata, int]]:
        """Each node that is attached to an instruction, with its line."""
        sites = self.columns.sites
        lines = [line for line in compress(count(), sites) for _ in sites[line]]
        holes = zip(chain.from_iterable(sites), self.nodes, lines, strict=True)
        found: list[tuple[AttachmentSite, Metadata, int]] = [one for one in holes if one[0]]
        for line in compress(count(), self.columns.has_attachment_in_place):
            operation = self.operation(line)
            for kind, node in operation.attachments:
                if not isinstance(node, str):
                    found.append((self._context.site(kind, operation), node, line))
        return found

    def _attachment_faults(self) -> Iterator[Mistake]:
        from linkplan.verify.attachments import RULES, check_attachment

        sound = self._context.sound_attachments
        for site, node, line in self.attachments:
            if site.kind in RULES and (site, str(node)) not in sound:
                try:
                    check_attachment(site, node, self._context)
                    sound.add((site, str(node)))
                except Mistake as mistake:
                    yield self.mistake(mistake.message, line)


def instruction_faults(statements: Sequence[Statement], context: Context) -> Iterator[Mistake]:
    """What `CheckedLines` would refuse, with the real names and at the real offsets."""
    for name, operation, start in statements:
        if operation:
            try:
                if name and not operation.has_result:
                    raise Mistake(f"`{name}` names what has no result", start)
                check_instruction(operation, context)
            except Mistake as mistake:
                yield mistake


def _end_of(pattern: re.Pattern[str], kinds: str, start: int) -> int:
    found = pattern.match(kinds, start)
    return found.end() if found else start


def _fit_if_opaque(found: str | None, wanted: str) -> bool:
    """Whether two types differ in nothing but pointees."""
    return found is not None and same(types.parse_type(found), types.parse_type(wanted))


class BlockGraph:
    """The blocks of a body, as the graph that `Dominators` takes, and the rules that need it."""

    def __init__(self, body: Body) -> None:
        self._body, self.entry = body, body.labels[0]
        self._roles = "".join(body.columns.roles)
        self._label_lines = dict(
            zip(body.labels, compress(count(), body.columns.label), strict=True)
        )
        self._first_holes = [*compress(body.local_starts, body.columns.label), len(body.locals)]
        self._hole_counts = list(map(sub, self._first_holes[1:], self._first_holes))
        self._blocks = list(self._for_each_hole(body.labels))  # the block that each hole is in
        self.successors: dict[str, list[str]] = {label: [] for label in body.labels}
        self.predecessors: dict[str, list[str]] = {label: [] for label in body.labels}
        for hole in compress(count(), _mask(SUCCESSOR, self._roles)):
            source, target = self._blocks[hole], body.locals[hole]
            self.successors[source].append(target)
            self.predecessors[target].append(source)

    def _for_each_hole(self, by_block: Iterable[Item]) -> Iterator[Item]:
        """Repeats each block's item once for each of its holes."""
        return chain.from_iterable(map(repeat, by_block, self._hole_counts))

    def _block_of(self, line: int) -> str:
        """For a line that has a hole."""
        return self._blocks[self._body.local_starts[line]]

    def _terminator(self, label: str) -> int:
        return self._body.kinds.index(TERMINATOR, self._label_lines[label])

    def faults(self) -> Iterable[Mistake]:
        """Each kind of rule relies on those before it."""
        into_entry = [
            self._body.mistake("nothing may branch to the entry", self._terminator(source))
            for source in self.predecessors[self.entry]
        ]
        faults = into_entry or [*self._phi_faults(), *self._exception_faults()]
        return faults or self._dominance_faults()

    def _phi_faults(self) -> Iterator[Mistake]:
        body, is_source = self._body, _mask(SOURCE, self._roles)
        for line in compress(count(), _mask(PHI, body.kinds)):
            label, holes = self._block_of(line), slice(*body.local_starts[line : line + 2])
            sources = sorted(compress(body.locals[holes], is_source[holes]))
            if sources != sorted(self.predecessors[label]):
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
                pad = self._first_after_phis(self.successors[self._block_of(line)][1])
                if opcodes[pad] not in EXCEPTION_PADS:
                    yield body.mistake("it does not unwind to an exception pad", line)

    def _first_after_phis(self, label: str) -> int:
        line = self._label_lines[label] + 1
        while self._body.kinds[line] in (PHI, DEBUG_RECORD):
            line += 1
        return line

    def _pad_faults(self, line: int, opcode: str) -> Iterator[Mistake]:
        body, label = self._body, self._block_of(line)
        if line != self._first_after_phis(label):
            yield body.mistake(f"a `{opcode}` must be the first after the phis", line)
        for source in self.predecessors[label] if opcode == "landingpad" else ():
            is_invoke = body.lines[self._terminator(source)].opcode == "invoke"
            if not is_invoke or self.successors[source][0] == label:
                message = f"`{source}` reaches the landing pad `{label}` without unwinding"
                yield body.mistake(message, line)

    def _dominance_faults(self) -> Iterator[Mistake]:
        """Uses and definitions are positions of holes. A result is defined at its line's last."""
        body, names, blocks = self._body, self._body.locals, self._blocks
        line_ends = compress(body.local_starts[1:], body.columns.result)
        defined_at = dict(zip(body.results, map(sub, line_ends, repeat(1)), strict=True))
        block_starts = self._for_each_hole(self._first_holes)
        operands = compress(zip(count(), names, block_starts), _mask(OPERAND, self._roles))
        # Most operands are defined earlier in their own block, and so need no dominators. Each of
        # the other uses comes with its definition, and in a phi with the block that it comes from.
        uses = [
            (hole, definition, "")
            for hole, name, block_start in operands
            if not block_start <= (definition := defined_at.get(name, -1)) < hole
            if definition >= 0
        ]
        uses += [
            (hole, defined_at[names[hole]], names[hole + 1])
            for hole in compress(count(), _mask(INCOMING, self._roles))
            if names[hole] in defined_at
        ]
        if not uses:
            return
        from linkplan.analysis.dominators import Dominators

        dominators = Dominators(self.entry, self.successors)
        for hole, definition, source in sorted(uses):
            if not self._reaches(dominators, definition, blocks[hole], source):
                line = body.line_of(hole)
                brief = " ".join(body.operation(line).text[:80].split())
                yield body.mistake(f"`{names[hole]}` does not dominate its use in `{brief}`", line)

    def _reaches(self, dominators: "Dominators", definition: int, block: str, source: str) -> bool:
        """Whether a result exists on entry to `block`, or for a phi on the edge from `source`."""
        body, home, used_in = self._body, self._blocks[definition], source or block
        is_terminator = self._roles[definition] == SUCCESSOR
        if is_terminator and body.lines[body.line_of(definition)].opcode == "invoke":
            normal = self.successors[home][0]  # the result exists only along this edge
            others = (other for other in self.predecessors[normal] if other != home)
            if (source, block) == (home, normal) or (
                dominators.dominates(normal, used_in)
                and all(dominators.dominates(normal, other) for other in others)
            ):
                return True
        elif (source or home != block) and dominators.dominates(home, used_in):
            return True
        return not dominators.is_reachable(used_in)


def _mask(letter: str, letters: str) -> bytes:
    """For each of `letters`, 1 if it is `letter` and else 0. It takes no Python step for each."""
    return letters.encode().translate(_mask_table(letter))


@cache
def _mask_table(letter: str) -> bytes:
    return bytes(code == ord(letter) for code in range(256))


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
