"""Moves metadata nodes into the destination, merging those that LLVM would take for one.

There are three kinds of node:

- A debug type with an identifier, or a member of one, is merged by its ODR key (see
  `ir/metadata/nodes.py`). Only the definition that is kept is ever read.
- A distinct node is never merged, nor is one that belongs to a function or to a C struct. It gets
  its number when it is first mentioned, and `flush` later rewrites all such nodes together.
- Any other merges with one that has the same text, once its operands have been moved. A node that
  closes a cycle, or lies too deep in a chain, is treated as distinct: LLVM merges it as it reads.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress, filterfalse, repeat
from operator import not_

from linkplan.ir.metadata.nodes import BETWEEN_NODES, DEFINITION, ONLY_DECLARED, Nodes
from linkplan.ir.scanning.references import SEPARATOR

# How the second kind starts. The template of a member with an ODR key does not start like this.
_NEVER_SHARED = (
    "!DILocation",
    "distinct",
    "!DILocalVariable",
    "!DIDerivedType(tag: DW_TAG_member",
)
_OPEN = ""  # the new name of a node whose operands are being moved
_DEEPEST = 200  # well within Python's stack


class MetadataTable:
    """The destination's nodes."""

    def __init__(self) -> None:
        self.nodes: dict[str, str] = {}
        self.debug_types: dict[str, str] = {}  # the node of each type and member, by its identity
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

    def complete_declarations(self, movers: Sequence["MetadataMover"]) -> None:
        """Defines each debug type that is only declared so far, if any source can.

        A source's definition may not have been reached. With `struct Api { Impl *p; }`, the only
        way to `Impl` is through that source's `Api`, which may have lost to another source's.
        """
        while self.declarations:
            if any(mover.define_declared_types() for mover in movers):
                continue  # those definitions may declare further types
            declarations, self.declarations = self.declarations, {}
            for mover, name in declarations.values():
                mover.write_later(name)
            for mover in dict.fromkeys(mover for mover, _ in declarations.values()):
                mover.flush()


class MetadataMover:
    """Moves one source's nodes. `moved` maps the name of each to its name in the destination.

    `rewrite` gives the globals and structs in a node their names in the destination.
    """

    def __init__(
        self,
        table: MetadataTable,
        nodes: Nodes,
        moved: dict[str, str],
        rewrite: Callable[[str], str],
    ) -> None:
        self._table, self._nodes, self._moved, self._rewrite = table, nodes, moved, rewrite
        # The nodes that have a name in the destination, but get their text only in `flush`.
        self._new_names: list[str] = []
        self._old_texts: list[str] = []

    def move_all(self, names: Iterable[str]) -> None:
        """Gives these nodes their names in the destination. Their texts may wait until `flush`."""
        is_moved = self._moved.__contains__
        new = [name for name in dict.fromkeys(filterfalse(is_moved, names)) if name[0] == "!"]
        if not new:
            return
        self._nodes.read(new)
        texts = list(map(self._nodes.templates.__getitem__, new))
        is_unshared = list(map(str.startswith, texts, repeat(_NEVER_SHARED)))
        new_names = self._table.reserve_many(sum(is_unshared))
        self._moved.update(zip(compress(new, is_unshared), new_names, strict=True))
        self._new_names += new_names
        self._old_texts += compress(texts, is_unshared)
        for name in filterfalse(is_moved, compress(new, map(not_, is_unshared))):
            self._merge(name, self._nodes.templates[name])

    def move(self, name: str) -> str:
        """Moves one node as `move_all` does, and returns its new name."""
        text = self._nodes.templates[name]
        return self._defer(name) if text.startswith(_NEVER_SHARED) else self._merge(name, text)

    def flush(self) -> None:
        while new_names := self._new_names:  # their operands may add more
            parts = BETWEEN_NODES.join(self._old_texts).split(SEPARATOR)
            self._new_names, self._old_texts = [], []
            self.move_all(operands := parts[1::2])
            parts[1::2] = map(self._moved.__getitem__, operands)
            joined = "".join(parts)
            texts: Iterable[str] = joined.split(BETWEEN_NODES)
            if "@" in joined or "§" in joined:
                texts = map(self._rewrite, texts)
            self._table.nodes.update(zip(new_names, texts, strict=True))

    def define_declared_types(self) -> bool:
        """Moves its definitions of types that are only declared. Returns whether it had any."""
        types, declarations = self._table.debug_types, self._table.declarations
        definitions = self._nodes.type_definitions
        wanted = [definitions[key] for key in sorted(definitions) if types.get(key) in declarations]
        self.move_all(wanted)
        self.flush()
        return bool(wanted)

    def write_later(self, name: str) -> None:
        """Queues a node that has its new name for `flush`. For a debug type, this is its
        definition."""
        self._new_names.append(self._moved[name])
        self._old_texts.append(
            self._nodes.templates[name + DEFINITION * (name in self._nodes.odr_keys)]
        )

    def _merge(self, name: str, text: str, depth: int = 0) -> str:
        """Moves a node after its operands. Most of a C++ link's nodes come through here."""
        moved, texts = self._moved, self._nodes.templates
        moved[name] = _OPEN
        parts = text.split(SEPARATOR)
        for at in range(1, len(parts), 2):
            operand = parts[at]
            if new_name := moved.get(operand):
                parts[at] = new_name
            elif (
                new_name is _OPEN
                or texts[operand].startswith(_NEVER_SHARED)
                or (depth > _DEEPEST and operand not in self._nodes.odr_keys)
            ):
                parts[at] = self._defer(operand)
            else:
                parts[at] = self._merge(operand, texts[operand], depth + 1)
        if new_name := moved[name]:  # it is part of a cycle
            return new_name
        text = "".join(parts)
        if name in self._nodes.odr_keys:
            return self._merge_by_identity(name, text)
        if "@" in text or "§" in text:
            text = self._rewrite(text)
        new_name = moved[name] = self._table.add(text)
        return new_name

    def _defer(self, name: str) -> str:
        new_name = self._moved[name] = self._table.reserve()
        self.write_later(name)
        return new_name

    def _merge_by_identity(self, name: str, template: str) -> str:
        """Merges a debug type or member with those of its identity. The first definition wins."""
        table, identity = self._table, template.removeprefix(ONLY_DECLARED)
        new_name = table.debug_types.get(identity)
        if new_name is None:
            new_name = table.debug_types[identity] = table.reserve()
            table.declarations[new_name] = self, name
        self._moved[name] = new_name
        if template == identity and new_name in table.declarations:
            del table.declarations[new_name]
            self.write_later(name)
        return new_name
