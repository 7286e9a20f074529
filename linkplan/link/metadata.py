"""Moves metadata nodes into the destination, merging those that LLVM would take for one.

Plain nodes merge when their text, with operands already moved, is equal. Distinct nodes never do,
except that debug types merge by `identifier:`, under C++'s one-definition rule, and their members
by name. Chains can be far deeper than Python's stack, so operands are visited from a list.
"""

import re
from collections.abc import Callable, Mapping

from linkplan.ir.names import STRING
from linkplan.ir.references import references

_IDENTIFIER = re.compile(rf"[(,] ?identifier: ?(?!\"\")({STRING})")
_TAG = re.compile(r"[(,] ?tag: ?(\w+)")
_SCOPE = re.compile(r"[(,] ?scope: ?(![0-9]+)")
_NAME = re.compile(rf"[(,] ?name: ?({STRING})")
_LINKAGE_NAME = re.compile(rf"[(,] ?linkageName: ?({STRING})")
_TEMPLATE_PARAMETERS = re.compile(r"templateParams: ?![0-9]+")


class MetadataTable:
    """The destination's nodes."""

    def __init__(self) -> None:
        self.nodes: dict[str, str] = {}
        self._by_content: dict[str, str] = {}
        self._debug_types: dict[str, str] = {}  # by tag and identifier
        self._is_only_declared: dict[str, bool] = {}  # for each of the debug types

    @property
    def may_have_unused_nodes(self) -> bool:
        """The operands of a debug type's or member's losing account may have been moved."""
        return bool(self._debug_types)

    def reserve(self) -> str:
        name = f"!{len(self.nodes)}"
        self.nodes[name] = ""
        return name

    def add(self, text: str) -> str:
        key = self._member_key(text) or text
        if key not in self._by_content:
            name = self._by_content[key] = self.reserve()
            self.nodes[name] = text
        return self._by_content[key]

    def add_distinct(self, text: str) -> str:
        name = self.reserve()
        self.nodes[name] = f"distinct {text}"
        return name

    def claim_debug_type(self, text: str, identifier: str) -> tuple[str, bool]:
        """The type's one node, and whether `text` is the best account of it so far."""
        tag = _TAG.search(text)
        key, only_declares = f"{tag and tag[1]} {identifier}", "DIFlagFwdDecl" in text
        name = self._debug_types.get(key)
        if name is None:
            name = self._debug_types[key] = self.reserve()
        elif only_declares or not self._is_only_declared[name]:
            return name, False
        self._is_only_declared[name] = only_declares
        return name, True

    def _member_key(self, text: str) -> str:
        if not self._debug_types:
            return ""
        if text.startswith("!DISubprogram"):
            member = _LINKAGE_NAME.search(text)
        else:
            is_field = text.startswith("!DIDerivedType") and "DW_TAG_member" in text
            member = _NAME.search(text) if is_field else None
        scope = member and _SCOPE.search(text)
        if not (member and scope and scope[1] in self._is_only_declared):
            return ""
        return " ".join(
            [scope[1], text.partition("(")[0], member[1], *_TEMPLATE_PARAMETERS.findall(text)]
        )


class MetadataMover:
    """Moves one source's nodes. `rewrite` turns a node's text into the destination's terms."""

    def __init__(
        self, table: MetadataTable, nodes: Mapping[str, str], rewrite: Callable[[str], str]
    ) -> None:
        self._table, self._nodes, self._rewrite = table, nodes, rewrite
        self._moved: dict[str, str] = {}
        self._unwritten: list[str] = []  # they have a name in the destination, but no text yet

    def move(self, root: str) -> str:
        """The node's name in the destination. Its text may be missing until `flush`."""
        moved, pending, waiting = self._moved, [root], set[str]()
        while pending:
            name = pending[-1]
            if name in moved or self._name_in_advance(name):
                pending.pop()
            elif name in waiting:
                moved[name] = self._table.add(self._rewrite(self._nodes[pending.pop()]))
            else:
                waiting.add(name)
                for operand in reversed(references(self._nodes[name], "!")):
                    if operand in moved:
                        continue
                    if operand in waiting:  # a cycle, which cannot be merged by its text
                        self._defer(operand, self._table.reserve())
                    else:
                        pending.append(operand)
        return moved[root]

    def flush(self) -> None:
        for name in self._unwritten:  # rewriting one may add more
            self._table.nodes[self._moved[name]] = self._rewrite(self._nodes[name])
        self._unwritten.clear()

    def _name_in_advance(self, name: str) -> bool:
        text = self._nodes[name]
        if "identifier:" in text and (identifier := _IDENTIFIER.search(text)):
            self._moved[name], is_best = self._table.claim_debug_type(text, identifier[1])
            if is_best:
                self._unwritten.append(name)
        elif text.startswith("distinct"):
            self._defer(name, self._table.reserve())
        return name in self._moved

    def _defer(self, name: str, new_name: str) -> None:
        self._moved[name] = new_name
        self._unwritten.append(name)
