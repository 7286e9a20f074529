"""Moves metadata nodes into the destination, merging those that LLVM would take for one.

There are three kinds of node:

- A debug type with an identifier, or a member of one, is merged by its name. Only the account
  that is kept is ever read.
- A distinct node is never merged, nor is one that belongs to a function. It gets its number when
  it is first mentioned, and all that wait are then rewritten together.
- Any other merges with one that has the same text, once its operands have been moved. Chains can be
  far deeper than Python's stack, so operands are visited from a list.
"""

from collections.abc import Callable, Iterable
from itertools import filterfalse

from linkplan.ir.contents.debug_types import MEMBER_KINDS, ONLY_DECLARED, Member, Nodes
from linkplan.ir.scanning.references import SEPARATOR, references, split_at

_NEVER_SHARED = ("!DILocation", "distinct", "!DILocalVariable")


class MetadataTable:
    """The destination's nodes."""

    def __init__(self) -> None:
        self.nodes: dict[str, str] = {}
        self.debug_types: dict[str, str] = {}  # by key
        self.members: dict[Member, str] = {}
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
        self.nodes.update(dict.fromkeys(names, ""))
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
                mover.unwritten.append(name)
            for mover in dict.fromkeys(mover for mover, _ in declarations.values()):
                mover.flush()


class MetadataMover:
    """Moves one source's nodes, and enters each in `moved` under its name in the destination.

    `rewrite` turns the globals and structs in a node into the destination's terms.
    """

    def __init__(
        self,
        table: MetadataTable,
        nodes: Nodes,
        moved: dict[str, str],
        rewrite: Callable[[str], str],
    ) -> None:
        self._table, self._nodes, self._moved, self._rewrite = table, nodes, moved, rewrite
        self.unwritten: list[str] = []  # they have a name in the destination, but no text yet

    def move_all(self, names: Iterable[str]) -> None:
        """Gives these nodes their names. Their texts may be missing until `flush`."""
        nodes, is_moved = self._nodes, self._moved.__contains__
        texts, keys = nodes.texts, nodes.keys
        new = [name for name in filterfalse(is_moved, dict.fromkeys(names)) if name[0] == "!"]
        if not new:
            return
        untyped = new if nodes.is_self_contained else filterfalse(keys.__getitem__, new)
        unshared = [name for name in untyped if texts[name].startswith(_NEVER_SHARED)]
        self._moved.update(zip(unshared, self._table.reserve_many(len(unshared)), strict=True))
        self.unwritten += unshared
        for name in filterfalse(is_moved, new):
            self.move(name)

    def move(self, root: str) -> str:
        """Likewise for one node, whose new name it returns."""
        moved = self._moved
        pending = [] if self._name_in_advance(root) else [root]
        waiting: dict[str, Member | list[str]] = {}  # for the operands that tell what it is
        while pending:
            name = pending[-1]
            if name in moved:
                pending.pop()
            elif name in waiting:
                self._merge(pending.pop(), waiting[name])
            else:
                waiting[name], operands = self._open(name)
                for operand in filterfalse(moved.__contains__, reversed(operands)):
                    if operand in waiting:  # a cycle, which cannot be merged by its text
                        self._defer(operand)
                    elif operand[0] == "!" and not self._name_in_advance(operand):
                        pending.append(operand)
        return moved[root]

    def flush(self) -> None:
        while names := self.unwritten:  # their operands may add more
            self.unwritten = []
            parts = split_at(SEPARATOR.join(map(self._nodes.texts.__getitem__, names)), "!")
            self.move_all(parts[1::2])
            joined = self._filled(parts)
            texts: Iterable[str] = joined.split(SEPARATOR)
            if "@" in joined or "§" in joined:
                texts = map(self._rewrite, texts)
            new_names = map(self._moved.__getitem__, names)
            self._table.nodes.update(zip(new_names, texts, strict=True))

    def _name_in_advance(self, name: str) -> bool:
        """Names the node, if that does not depend on its operands."""
        if key := self._nodes.keys[name]:
            self._merge_type(name, key)
        elif self._nodes.texts[name].startswith(_NEVER_SHARED):
            self._defer(name)
        else:
            return False
        return True

    def _open(self, name: str) -> tuple[Member | list[str], list[str]]:
        text = self._nodes.texts[name]
        if text.startswith(MEMBER_KINDS) and (member := self._nodes.members[name]):
            return member, [member.scope, *references(member.template_parameters, "!")]
        parts = split_at(text, "!")
        return parts, parts[1::2]

    def _merge(self, name: str, opened: Member | list[str]) -> None:
        moved = self._moved
        if isinstance(opened, Member):
            scope, member, is_method, parameters = opened
            parameters = parameters and self._filled(split_at(parameters, "!"))
            key = Member(moved[scope], member, is_method, parameters)
            moved[name] = self._table.members.get(key) or self._defer(name)
            self._table.members[key] = moved[name]
        else:
            moved[name] = self._table.add(self._rewrite(self._filled(opened)))

    def _filled(self, parts: list[str]) -> str:
        """What `split_at` gave, once the nodes among it are moved."""
        operands = parts[1::2]
        parts[1::2] = map(self._moved.get, operands, operands)
        return "".join(parts)

    def _merge_type(self, name: str, key: str) -> None:
        """The first definition is kept."""
        table, identity = self._table, key.removeprefix(ONLY_DECLARED)
        new_name = table.debug_types.get(identity)
        if new_name is None:
            new_name = table.debug_types[identity] = table.reserve()
            table.declarations[new_name] = self, name
        self._moved[name] = new_name
        if key == identity and new_name in table.declarations:
            del table.declarations[new_name]
            self.unwritten.append(name)

    def _defer(self, name: str) -> str:
        new_name = self._moved[name] = self._table.reserve()
        self.unwritten.append(name)
        return new_name
