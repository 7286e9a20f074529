"""An open function. Unlike a module it is mutable, and belongs to whoever opened it.

Every parameter, block and result has a name here, with its `%`, even where the text left it
implicit. Numbers are only names until the function is closed, which counts them afresh.
"""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from linkplan.ir.body.values import label_names, local_names, rebind_locals
from linkplan.ir.module import Symbol
from linkplan.ir.names import UniqueNames, with_suffix


@dataclass(slots=True, eq=False)
class Instruction:
    """`%sum = add i32 %a, 1` has the name `%sum`, the opcode `add` and the text `add i32 %a, 1`."""

    name: str  # "" without a result
    opcode: str  # `call` for a `tail call` too; `opcodes.DEBUG` for what only serves debuggers
    text: str

    @property
    def operands(self) -> list[str]:
        """The local values and blocks that it mentions, with repeats."""
        return local_names(self.text)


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
    parameters: list[Parameter]
    is_variadic: bool
    blocks: dict[str, Block]  # by label, in order
    address_taken: Container[str] = ()  # labels that a `blockaddress` names: they must stay
    _last_number: int = 1 << 32  # beyond the numbers that IR can spell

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
