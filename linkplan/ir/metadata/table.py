"""A module's table of metadata: looking nodes up, and adding them."""

from collections.abc import Mapping

from linkplan.ir.grammar.metadata import parse_node
from linkplan.regexes import regex

_HEAD = regex(r"(?:distinct ?)?!(\w*) ?[({]")
_WIDEST = 1 << 16  # of an enumeration; a larger size is taken for damage


def node_kind(text: str) -> str:
    """`DILocation` for such a node, read off its head; "" for a plain node, or for what is none."""
    head = _HEAD.match(text)
    return head[1] if head else ""


def node_text(metadata: Mapping[str, str], operand: str) -> str:
    """What `!5` stands for. Any other operand, such as a node in place, stands for itself."""
    return metadata[operand] if operand[:1] == "!" and operand[1:].isdigit() else operand


def operands_of(metadata: Mapping[str, str], operand: str) -> tuple[str, ...]:
    """Those of a plain `!{...}`, as text."""
    node = parse_node(node_text(metadata, operand))
    return tuple(map(str, node.operands)) if node else ()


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


def wide_enumerators(metadata: Mapping[str, str]) -> dict[tuple[str | None, str | None], int]:
    """The width of each enumerator whose type has over 64 bits, by its name and its value.

    Bitcode has the width, but text does not, so LLVM would take the fewest bits that will do.
    """
    widths = {}
    for text in metadata.values():
        node = parse_node(text) if "DW_TAG_enumeration_type" in text else None
        if node and (size := node.field("size") or "").isdecimal() and 64 < int(size) <= _WIDEST:
            for element in operands_of(metadata, node.field("elements") or "!{}"):
                if enumerator := parse_node(node_text(metadata, element)):
                    widths[enumerator.field("name"), enumerator.field("value")] = int(size)
    return widths
