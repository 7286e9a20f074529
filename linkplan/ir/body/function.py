"""An open function. Unlike a module it is mutable, and belongs to whoever opened it.

Every parameter, block and result has a name here, with its `%`, even where the text left it
implicit. Numbers are only names until the function is closed, which counts them afresh.
"""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import NamedTuple

from linkplan.ir.body.errors import malformed
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.operations import parse_operation
from linkplan.ir.grammar.symbols import Signature, parameter_names, parse_signature
from linkplan.ir.grammar.values import Call, Operation
from linkplan.ir.module import Symbol
from linkplan.ir.names import UniqueNames, with_suffix
from linkplan.ir.scanning import instructions as scans
from linkplan.ir.scanning.instructions import label_names, local_names, rebind_locals
from linkplan.ir.tables.opcodes import OPCODES

# Not LLVM's: the opcode that a debug record, or a call of a debug intrinsic, has here.
DEBUG = "debug"


@dataclass(slots=True, eq=False)
class Instruction:
    """`%sum = add i32 %a, 1` has the name `%sum`, the opcode `add` and the text `add i32 %a, 1`."""

    name: str  # "" without a result
    opcode: str  # `call` for a `tail call` too; `DEBUG` for what only serves debuggers
    text: str

    @property
    def operation(self) -> Operation:
        """The text, parsed on demand. It is shared: to change the instruction, set `text`."""
        return _parsed(self.text)

    @property
    def call(self) -> Call:
        """Of a `call`, an `invoke` or a `callbr`."""
        if call := self.operation.call:
            return call
        raise malformed(self.text, "is not a call")

    @property
    def is_known(self) -> bool:
        """If not, it comes from a later LLVM, and may do anything with its operands."""
        return self.opcode in OPCODES or self.opcode == DEBUG

    @property
    def is_fixed_alloca(self) -> bool:
        """Whether it becomes a slot of the frame, provided that it is in the entry block."""
        if self.opcode != "alloca" or "inalloca" in self.operation.flags:
            return False
        return all(count.kind == "integer" for count in self.operation.operands)

    @property
    def operands(self) -> list[str]:
        """The local values and blocks that it mentions, with repeats."""
        return local_names(self.text)

    @property
    def location(self) -> str:
        """Its `, !dbg !7`, ready to append to another instruction; "" if it has none."""
        node = self.split_attachments()[1].get("!dbg")
        return f", !dbg {node}" if node else ""

    def split_attachments(self) -> tuple[str, dict[str, str]]:
        """`ret void, !dbg !7` as `ret void` and `{"!dbg": "!7"}`."""
        if "!" not in self.text:
            return self.text, {}
        if parts := scans.split_attachments(self.text):
            return parts
        parsed = self.operation
        return parsed.with_attachments({}), {kind: str(node) for kind, node in parsed.attachments}


def with_attachments(text: str, attachments: Mapping[str, str]) -> str:
    return text + "".join([f", {kind} {node}" for kind, node in attachments.items()])


@lru_cache(maxsize=1 << 14)
def _parsed(text: str) -> Operation:
    try:
        return parse_operation(text)
    except Mistake as mistake:
        raise malformed(text, f"is not a valid instruction: {mistake.message}") from None


@dataclass(slots=True, eq=False)
class Block:
    label: str
    instructions: list[Instruction]

    @property
    def terminator(self) -> Instruction:
        return self.instructions[-1]

    @property
    def successors(self) -> list[str]:
        """One label for each edge."""
        return label_names(self.instructions[-1].text)

    @property
    def phis(self) -> list[Instruction]:
        return list(takewhile(lambda instruction: instruction.opcode == "phi", self.instructions))

    @property
    def first_after_phis(self) -> Instruction:
        return self.instructions[len(self.phis)]


class Parameter(NamedTuple):
    type: str
    attributes: str
    name: str


@dataclass(eq=False)
class Function:
    symbol: Symbol  # the header; its content and parameters are as they were when it was opened
    blocks: dict[str, Block]  # by label, in order
    address_taken: Container[str] = ()  # labels that a `blockaddress` names: they must stay
    _last_number: int = 1 << 32  # beyond the numbers that IR can spell

    @cached_property
    def signature(self) -> Signature:
        return parse_signature(self.symbol)

    @cached_property
    def parameters(self) -> list[Parameter]:
        written = self.signature.parameters
        return [
            Parameter(one.type.text, " ".join([each.text for each in one.attributes]), name)
            for one, name in zip(written, parameter_names(written), strict=True)
        ]

    @property
    def is_variadic(self) -> bool:
        return self.signature.type.is_variadic

    @property
    def entry(self) -> Block:
        return next(iter(self.blocks.values()))

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks.values():
            yield from block.instructions

    def defined_names(self) -> list[str]:
        """Those of the parameters, blocks and results, in order."""
        names = [parameter.name for parameter in self.parameters]
        for block in self.blocks.values():
            names.append(block.label)
            names += [instruction.name for instruction in block.instructions if instruction.name]
        return names

    def fresh_name(self, like: str = "%0", suffix: str = "") -> str:
        """A name for a new value or block: a number if `like` is one, else a variant of it."""
        if like[1].isdigit():
            self._last_number += 1
            return f"%{self._last_number}"
        name = self._unique_names.fresh(with_suffix(like, suffix))
        self._taken_names.add(name)
        return name

    def replace_uses(self, values: Mapping[str, str]) -> None:
        """Replaces operands by other values, all in one sweep: gather them first."""
        if not values:
            return
        names = values.keys()
        for block in self.blocks.values():
            # Most blocks use none of them, and one scan of a whole block shows that.
            if names.isdisjoint(local_names(" ".join([i.text for i in block.instructions]))):
                continue
            for instruction in block.instructions:
                if not names.isdisjoint(local_names(instruction.text)):
                    instruction.text = rebind_locals(instruction.text, values)

    @cached_property
    def _taken_names(self) -> set[str]:
        return set(self.defined_names())

    @cached_property
    def _unique_names(self) -> UniqueNames:
        return UniqueNames(self._taken_names)


class Replacements:
    """Local names to be replaced in one sweep. A replacement may later be replaced in turn."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}

    def add(self, name: str, value: str) -> None:
        # Only code that never runs can define a value as itself.
        self._values[name] = "poison" if self.resolve(value) == name else value

    def resolve(self, value: str) -> str:
        """What now stands for a value or a label."""
        if value not in self._values:
            return value
        path = []
        while value in self._values:
            path.append(value)
            value = self._values[value]
        for name in path:
            self._values[name] = value
        return value

    def resolved(self) -> dict[str, str]:
        return {name: self.resolve(name) for name in self._values}


class Phi(NamedTuple):
    """A `phi` as a table from each predecessor to its value."""

    head: str  # `phi nnan float`
    incoming: dict[str, str]  # by predecessor; several edges from one block carry one value
    attachments: dict[str, str]

    def text(self, edges: Iterable[str]) -> str:
        """The instruction, for a block that has an edge from each of `edges`."""
        pairs = ", ".join([f"[ {self.value_from(label)}, {label} ]" for label in edges])
        return with_attachments(f"{self.head} {pairs}", self.attachments)

    def value_from(self, label: str) -> str:
        if label not in self.incoming:
            raise malformed(self.head, f"has no value for its predecessor `{label}`")
        return self.incoming[label]


def open_phi(instruction: Instruction) -> Phi:
    text, attachments = instruction.split_attachments()
    if parts := scans.split_phi(text):
        return Phi(*parts, attachments)
    phi = instruction.operation
    values, labels = phi.operands[::2], phi.operands[1::2]
    incoming = {label.text: value.text for value, label in zip(values, labels, strict=True)}
    return Phi(" ".join(["phi", *phi.flags, str(phi.stated_type)]), incoming, attachments)


def make_phi(name: str, type: str, edges: list[tuple[str, str]]) -> Instruction:
    """`edges` has a predecessor's label and its value for each edge."""
    phi = Phi(f"phi {type}", dict(edges), {})
    return Instruction(name, "phi", phi.text(label for label, _ in edges))
