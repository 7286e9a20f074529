"""Debug types under C++'s one-definition rule, by which a link needs only one account of each.

A type with an `identifier:` is the same in every unit, and so is a member of it that has the same
name. Each unit repeats the STL's, so most of a C++ link's metadata never has to be looked at.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from linkplan.ir.references import references
from linkplan.ir.scans import field

# A type's tag, its identifier with the quotes, and whether the node only declares it.
DebugType = tuple[str, str, bool]
Claims = set[object]  # the types, members and symbols that earlier modules have supplied


class Member(NamedTuple):
    """What LLVM compares to tell whether two nodes are one member of a type."""

    scope: str
    name: str  # a field's, or a method's linkage name
    is_method: bool
    template_parameters: str


def debug_type_finder(metadata: Mapping[str, str]) -> Callable[[str], DebugType | None]:
    """Says which type a node is, if any. Bitcode's table can tell without decoding the node."""
    return getattr(metadata, "debug_type", None) or partial(_debug_type, metadata)


def _debug_type(metadata: Mapping[str, str], name: str) -> DebugType | None:
    node = metadata[name]
    if "identifier:" not in node or len(identifier := field(node, "identifier")) <= len('""'):
        return None
    return field(node, "tag"), identifier, "DIFlagFwdDecl" in field(node, "flags")


def as_member(node: str, debug_type: Callable[[str], DebugType | None]) -> Member | None:
    is_method = node.startswith("!DISubprogram")
    if not is_method and not (node.startswith("!DIDerivedType") and "DW_TAG_member" in node):
        return None
    scope = field(node, "scope")
    if not scope[1:].isdecimal() or not debug_type(scope):
        return None
    name = field(node, "linkageName" if is_method else "name")
    return Member(scope, name, is_method, field(node, "templateParams")) if name else None


class MetadataWalk:
    """Visits one module's nodes, each once, but no type or member that is in `claims` already."""

    def __init__(self, metadata: Mapping[str, str], claims: Claims) -> None:
        self._metadata, self._claims = metadata, claims
        self._debug_type = debug_type_finder(metadata)
        self.visited: dict[str, str] = {}
        self.types: dict[str, DebugType] = {}  # all that were met, visited or not

    def texts_from(self, roots: Iterable[str]) -> Iterator[str]:
        """The nodes that these lead to, as one text for each level, which is quicker to search."""
        visited, types = self.visited, self.types
        while level := [n for n in dict.fromkeys(roots) if n not in visited and n not in types]:
            text = " ".join(map(self._visit, level))
            yield text
            roots = references(text, "!")

    def _visit(self, name: str) -> str:
        """The part of the node that leads on."""
        if found := self._debug_type(name):
            self.types[name] = tag, identifier, _ = found
            if (tag, identifier, False) in self._claims or not self._claim(found):
                return ""
        node = self.visited[name] = self._metadata[name]
        member = as_member(node, self._debug_type) if self.types else None
        if member and not self._claim((self._identifier(member.scope), member.name)):
            return f"{member.scope} {member.template_parameters}"
        return node

    def _identifier(self, name: str) -> str:
        found = self._debug_type(name)
        return found[1] if found else ""

    def _claim(self, key: object) -> bool:
        is_new = key not in self._claims
        self._claims.add(key)
        return is_new
