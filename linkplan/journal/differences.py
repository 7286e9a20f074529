"""What a comparison of two modules found. Names are plain."""

from typing import Literal, NamedTuple


class Edit(NamedTuple):
    """One line of a diff.

    A line with the mark " " reads the same in both modules. The edits after it show the constant,
    type or metadata node that it mentions and that has changed.
    """

    mark: Literal["-", "+", " "]
    text: str


class Difference(NamedTuple):
    change: Literal["added", "removed", "changed"]
    kind: str  # a symbol's kind, "declaration", or "module" for what belongs to no symbol
    name: str
    edits: tuple[Edit, ...]  # all the lines of a symbol that was added or removed
