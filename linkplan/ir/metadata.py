"""Metadata nodes, opened on demand."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from linkplan.ir.syntax import split_commas

_HEAD = re.compile(r"(distinct ?)?!(\w*) ?[({]")


class Node(NamedTuple):
    distinct: bool
    kind: str  # `DILocation`, or "" for a plain `!{...}`
    operands: tuple[str, ...]  # `i32 1`, `!4`; with a kind, `line: 3`

    @property
    def text(self) -> str:
        listed = ", ".join(self.operands)
        node = f"!{self.kind}({listed})" if self.kind else f"!{{{listed}}}"
        return f"distinct {node}" if self.distinct else node

    def field(self, name: str) -> str | None:
        labelled = (operand.partition(":") for operand in self.operands)
        return next((value.strip() for label, _, value in labelled if label.strip() == name), None)

    def with_field(self, name: str, value: str | None) -> "Node":
        """None removes the field. A new field goes last."""
        labelled = (operand.partition(":") for operand in self.operands)
        fields = {label.strip(): text.strip() for label, _, text in labelled}
        operands = {**fields, name: value}.items()
        return self._replace(operands=tuple(f"{k}: {v}" for k, v in operands if v is not None))


def open_node(text: str) -> Node | None:
    """None for an operand that is no node: a string, a value or `null`."""
    head = _HEAD.match(text)
    return head and Node(bool(head[1]), head[2], tuple(split_commas(text[head.end() : -1])))


def node_kind(text: str) -> str:
    """`DILocation` for such a node, read off its head; "" for a plain node, or for what is none."""
    head = _HEAD.match(text)
    return head[2] if head else ""


def node_text(metadata: Mapping[str, str], operand: str) -> str:
    """What `!5` stands for. Any other operand, such as a node in place, stands for itself."""
    return metadata[operand] if operand[:1] == "!" and operand[1:].isdigit() else operand


def operands_of(metadata: Mapping[str, str], operand: str) -> tuple[str, ...]:
    node = open_node(node_text(metadata, operand))
    return node.operands if node else ()


class MetadataBuilder:
    """A module's metadata with nodes added. `nodes` is the new table."""

    def __init__(self, existing: Mapping[str, str]) -> None:
        self.nodes = dict(existing)
        self._next_number = max((int(name[1:]) for name in self.nodes), default=-1) + 1
        self._added: dict[str, str] = {}

    def reserve(self) -> str:
        """A name for a node that mentions itself. Put its text in `nodes`."""
        self._next_number += 1
        return f"!{self._next_number - 1}"

    def add(self, text: str) -> str:
        """The node's name. The same text gives the same name again, unless it is distinct."""
        if text.startswith("distinct") or text not in self._added:
            self._added[text] = self.reserve()
            self.nodes[self._added[text]] = text
        return self._added[text]
