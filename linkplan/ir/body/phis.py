"""The parts of a `phi`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from linkplan.ir.body.errors import malformed
from linkplan.ir.body.function import Instruction
from linkplan.ir.names import NAME
from linkplan.ir.syntax import split_commas
from linkplan.ir.types import type_end, type_start

_PLAIN_PAIR = re.compile(r"\[ ([-+\w%@.]+), (%[-\w.]+) \]")
_PAIR = re.compile(rf"\[\s*(.*\S)\s*,\s*(%{NAME})\s*\]", re.DOTALL)


@dataclass(slots=True)
class Phi:
    head: str  # `phi nnan float`
    incoming: dict[str, str]  # by predecessor; several edges from one block carry one value
    attachments: str = ""  # `, !dbg !7`

    @property
    def type(self) -> str:
        return self.head[type_start(self.head) :]

    def text(self, edges: Iterable[str]) -> str:
        """The instruction, for a block that has an edge from each of `edges`."""
        pairs = ", ".join([f"[ {self.value_from(label)}, {label} ]" for label in edges])
        return f"{self.head} {pairs}{self.attachments}"

    def value_from(self, label: str) -> str:
        if label not in self.incoming:
            raise malformed(self.head, f"has no value for its predecessor `{label}`")
        return self.incoming[label]


def parse_phi(text: str) -> Phi:
    start = type_start(text)
    end = type_end(text, start) if start >= 0 else -1
    if end < 0:
        raise malformed(text)
    pairs = _PLAIN_PAIR.findall(text, end)
    if pairs and len(pairs) == text.count("[", end) and "!" not in text:
        return Phi(text[:end], {label: value for value, label in pairs})
    phi = Phi(text[:end], {})
    for item in split_commas(text[end:]):
        if found := _PAIR.fullmatch(item):
            phi.incoming[found[2]] = found[1]
        elif item.startswith("!"):
            phi.attachments += f", {item}"
        else:
            raise malformed(text)
    return phi


def make_phi(name: str, type: str, edges: list[tuple[str, str]]) -> Instruction:
    """`edges` has a predecessor's label and its value for each edge."""
    return Instruction(
        name, "phi", Phi(f"phi {type}", dict(edges)).text(label for label, _ in edges)
    )
