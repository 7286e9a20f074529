"""Moves metadata nodes into the destination, merging those that LLVM would take for one.

There are three kinds of node:

- A debug type with an identifier, or a member of one, is merged by its name. Only the account
  that is kept is ever read.
- A distinct node is never merged, nor is one that belongs to a function. It gets its number when
  it is first mentioned, and all that wait are then rewritten together.
- Any other merges with one that has the same text, once its operands have been moved. Chains can be
  far deeper than Python's stack, so operands are visited from a list.
"""

from collections.abc import Callable, Mapping

from linkplan.ir.debug_types import ONLY_DECLARED, Member, as_member, key_finder
from linkplan.ir.references import SEPARATOR, references, split_at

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

    `rewrite` turns any text into the destination's terms, and calls `move` for the nodes in it.
    `without_absent` takes from a node the globals that did not come in.
    """

    def __init__(
        self,
        table: MetadataTable,
        nodes: Mapping[str, str],
        moved: dict[str, str],
        rewrite: Callable[[str], str],
        without_absent: Callable[[str], str],
    ) -> None:
        self._table, self._nodes, self._moved = table, nodes, moved
        self._rewrite, self._without_absent = rewrite, without_absent
        self._key_of = key_finder(nodes)
        self.unwritten: list[str] = []  # they have a name in the destination, but no text yet

    def move(self, root: str) -> str:
        """The node's name in the destination. Its text may be missing until `flush`."""
        moved = self._moved
        if self._name_in_advance(root):
            return moved[root]
        pending = [root]
        waiting: dict[str, Member | list[str]] = {}  # for the operands that tell what it is
        while pending:
            name = pending[-1]
            if name in moved:
                pending.pop()
            elif name in waiting:
                self._merge(name, waiting[name])
            else:
                waiting[name], operands = self._open(name)
                for operand in reversed(operands):
                    if operand in moved or operand[0] == '"':
                        continue
                    if operand in waiting:  # a cycle, which cannot be merged by its text
                        self._defer(operand)
                    elif not self._name_in_advance(operand):
                        pending.append(operand)
        return moved[root]

    def flush(self) -> None:
        while names := self.unwritten:  # rewriting these may add more
            self.unwritten = []
            texts = [self._nodes[name] for name in names]
            joined = SEPARATOR.join(texts)
            if "@" in joined:
                joined = SEPARATOR.join(map(self._without_absent, texts))
            rewritten = self._rewrite(joined).split(SEPARATOR)
            self._table.nodes.update(
                zip(map(self._moved.__getitem__, names), rewritten, strict=True)
            )

    def _name_in_advance(self, name: str) -> bool:
        """Names the node, if that does not depend on its operands."""
        if key := self._key_of(name):
            self._merge_type(name, key)
        elif self._nodes[name].startswith(_NEVER_SHARED):
            self._defer(name)
        else:
            return False
        return True

    def _open(self, name: str) -> tuple[Member | list[str], list[str]]:
        text = self._nodes[name]
        if member := as_member(text, self._key_of):
            return member, [member.scope, *references(member.template_parameters, "!")]
        parts = split_at(text, "!")
        return parts, parts[1::2]

    def _merge(self, name: str, opened: Member | list[str]) -> None:
        moved, text = self._moved, self._nodes[name]
        if isinstance(opened, Member):
            scope, member, is_method, parameters = opened
            key = Member(moved[scope], member, is_method, parameters and self._rewrite(parameters))
            moved[name] = self._table.members.get(key) or self._defer(name)
            self._table.members[key] = moved[name]
        elif "@" in text or "§" in text:
            moved[name] = self._table.add(self._rewrite(self._without_absent(text)))
        else:
            opened[1::2] = map(moved.get, opened[1::2], opened[1::2])
            moved[name] = self._table.add("".join(opened))

    def _merge_type(self, name: str, key: str) -> None:
        """The first definition is kept."""
        table, identity = self._table, key.removeprefix(ONLY_DECLARED)
        new_name = table.debug_types.get(identity)
        if new_name is None:
            new_name = table.debug_types[identity] = table.reserve()
            table.declarations[new_name] = self, name
        self._moved[name] = new_name
        if key == identity and table.declarations.pop(new_name, None):
            self.unwritten.append(name)

    def _defer(self, name: str) -> str:
        new_name = self._moved[name] = self._table.reserve()
        self.unwritten.append(name)
        return new_name
