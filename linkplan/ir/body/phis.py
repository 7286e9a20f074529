"""A `phi` as a table from each predecessor to its value."""

from collections.abc import Iterable
from dataclasses import dataclass

from linkplan.ir.body.errors import malformed
from linkplan.ir.body.function import Instruction, with_attachments
from linkplan.ir.scanning.instructions import split_phi


@dataclass(slots=True)
class Phi:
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
    if parts := split_phi(text):
        return Phi(*parts, attachments)
    phi = instruction.operation
    values, labels = phi.operands[::2], phi.operands[1::2]
    incoming = {label.text: value.text for value, label in zip(values, labels, strict=True)}
    return Phi(" ".join(["phi", *phi.flags, str(phi.stated_type)]), incoming, attachments)


def make_phi(name: str, type: str, edges: list[tuple[str, str]]) -> Instruction:
    """`edges` has a predecessor's label and its value for each edge."""
    phi = Phi(f"phi {type}", dict(edges), {})
    return Instruction(name, "phi", phi.text(label for label, _ in edges))
