"""Moves metadata nodes into the destination, merging those that LLVM would take for one.

There are three kinds of node:

- A debug type with an identifier, or a member of one, is merged by its name. Only the account
  that is kept is ever read.
- A distinct node is never merged, nor is one that belongs to a function or to a C struct. It gets
  its number when it is first mentioned, and all that wait are then rewritten together.
- Any other merges with one that has the same text, once its operands have been moved. Chains can be
  far deeper than Python's stack, so operands are visited from a list.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import compress, filterfalse, repeat

from linkplan.ir.contents.debug_types import ONLY_DECLARED
from linkplan.ir.contents.node_graph import ACCOUNT, BETWEEN_NODES, NodeGraph
from linkplan.ir.scanning.references import SEPARATOR

# A member that is merged by its name does not start like this.
_NEVER_SHARED = (
    "!DILocation",
    "distinct",
    "!DILocalVariable",
    "!DIDerivedType(tag: DW_TAG_member",
)


class MetadataTable:
    """The destination's nodes."""

    def __init__(self) -> None:
        self.nodes: dict[str, str] = {}
        self.debug_types: dict[str, str] = {}  # and their members, by identity
        # A declaration is written last, since a later source may have the definition.
        self.declarations: dict[str, tuple[MetadataMover, str]] = {}
        self._by_text: dict[str, str] = {}

    def reserve(self) -> str:
        name = f"!{len(self.nodes)}"
        self.nodes[name] = ""
        return name

    def reserve_many(self, count: int) -> list[str]:
        first = len(self.nodes)
        names = [f"!{number}" for number in range(first, first + count)]
        self.nodes.update(zip(names, repeat("")))
        return names

    def add(self, text: str) -> str:
        name = self._by_text.get(text)
        if name is None:
            name = self._by_text[text] = f"!{len(self.nodes)}"
            self.nodes[name] = text
        return name

    def add_distinct(self, text: str) -> str:
        name = self.reserve()
        self.nodes[name] = f"distinct {text}"
        return name

    def write_declarations(self) -> None:
        """Those of the debug types that no source has defined."""
        while self.declarations:
            declarations, self.declarations = self.declarations, {}
            for mover, name in declarations.values():
                mover.take_account(name)
            for mover in dict.fromkeys(mover for mover, _ in declarations.values()):
                mover.flush()


class MetadataMover:
    """Moves one source's nodes, and enters each in `moved` under its name in the destination.

    `rewrite` turns the globals and structs in a node into the destination's terms.
    """

    def __init__(
        self,
        table: MetadataTable,
        nodes: NodeGraph,
        moved: dict[str, str],
        rewrite: Callable[[str], str],
    ) -> None:
        self._table, self._nodes, self._moved, self._rewrite = table, nodes, moved, rewrite
        self._unwritten: list[str] = []  # they have a name in the destination, but no text yet

    def move_all(self, names: Iterable[str]) -> None:
        """Gives these nodes their names. Their texts may be missing until `flush`."""
        is_moved, texts = self._moved.__contains__, self._nodes.texts
        new = [name for name in dict.fromkeys(filterfalse(is_moved, names)) if name[0] == "!"]
        if not new:
            return
        self._nodes.read(new)
        is_unshared = map(str.startswith, map(texts.__getitem__, new), repeat(_NEVER_SHARED))
        unshared = list(compress(new, is_unshared))
        self._moved.update(zip(unshared, self._table.reserve_many(len(unshared)), strict=True))
        self._unwritten += unshared
        if len(unshared) < len(new):
            self._merge(new)

    def move(self, name: str) -> str:
        """Likewise for one node, whose new name it returns."""
        self._merge([name])
        return self._moved[name]

    def flush(self) -> None:
        nodes, new_name = self._nodes, self._moved.__getitem__
        while names := self._unwritten:  # their operands may add more
            self._unwritten = []
            nodes.read(names)
            parts = BETWEEN_NODES.join(map(nodes.texts.__getitem__, names)).split(SEPARATOR)
            self.move_all(operands := parts[1::2])
            parts[1::2] = map(new_name, operands)
            joined = "".join(parts)
            texts: Iterable[str] = joined.split(BETWEEN_NODES)
            if "@" in joined or "§" in joined:
                texts = map(self._rewrite, texts)
            self._table.nodes.update(zip(map(new_name, names), texts, strict=True))

    def take_account(self, name: str) -> None:
        """Makes this source's account of a type or a member the destination's."""
        self._moved[name + ACCOUNT] = self._moved[name]
        self._unwritten.append(name + ACCOUNT)

    def _merge(self, roots: list[str]) -> None:
        """Each node after its operands. Most of a C++ link's nodes pass through this loop."""
        texts, keys, moved, add = self._nodes.texts, self._nodes.keys, self._moved, self._table.add
        is_moved, new_name = moved.__contains__, moved.__getitem__
        path: dict[str, tuple[list[str], Iterator[str]]] = {}  # each one's parts and siblings
        awaited: Iterator[str] = filterfalse(is_moved, roots)
        while True:
            for name in awaited:
                text = texts[name]
                if name in path or text.startswith(_NEVER_SHARED):
                    self._defer(name)  # nor can a cycle be merged by its text
                    continue
                parts = text.split(SEPARATOR)
                path[name] = parts, awaited
                awaited = filterfalse(is_moved, parts[1::2])
                break
            else:
                if not path:
                    return
                name, (parts, awaited) = path.popitem()
                if name in moved:
                    continue
                parts[1::2] = map(new_name, parts[1::2])
                text = "".join(parts)
                if name in keys:
                    self._merge_by_identity(name, text)
                else:
                    moved[name] = add(self._rewrite(text) if "@" in text or "§" in text else text)

    def _defer(self, name: str) -> None:
        self._moved[name] = self._table.reserve()
        if name in self._nodes.keys:
            self.take_account(name)
        else:
            self._unwritten.append(name)

    def _merge_by_identity(self, name: str, marked: str) -> None:
        """The first definition is kept."""
        table, identity = self._table, marked.removeprefix(ONLY_DECLARED)
        new_name = table.debug_types.get(identity)
        if new_name is None:
            new_name = table.debug_types[identity] = table.reserve()
            table.declarations[new_name] = self, name
        self._moved[name] = new_name
        if marked == identity and new_name in table.declarations:
            del table.declarations[new_name]
            self.take_account(name)
