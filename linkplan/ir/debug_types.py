"""Debug types under C++'s one-definition rule, by which a link needs only one account of each.

A type with an `identifier:` is the same in every unit, and so is a member of it that has the same
name. Each unit repeats the STL's, so most of a C++ link's metadata never has to be looked at.

A node's *key* is `DW_TAG_class_type "_ZTS1A"` for such a type, with a `?` in front if the node only
declares it. Any other node's is "".
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from linkplan.ir.references import references
from linkplan.ir.scans import field

ONLY_DECLARED = "?"


class Member(NamedTuple):
    """What LLVM compares to tell whether two nodes are one member of a type."""

    scope: str
    name: str  # a field's, or a method's linkage name
    is_method: bool
    template_parameters: str


def key_finder(metadata: Mapping[str, str]) -> Callable[[str], str]:
    """Gives a node's key by its name. Bitcode's table can tell without decoding the node."""
    return getattr(metadata, "odr_key", None) or partial(_key_in_text, metadata)


def _key_in_text(metadata: Mapping[str, str], name: str) -> str:
    node = metadata[name]
    if "identifier:" not in node or (identifier := field(node, "identifier")) in ("", '""'):
        return ""
    mark = ONLY_DECLARED * ("DIFlagFwdDecl" in field(node, "flags"))
    return f"{mark}{field(node, 'tag')} {identifier}"


def as_member(node: str, key_of: Callable[[str], str]) -> Member | None:
    is_method = node.startswith("!DISubprogram")
    if not is_method and not (node.startswith("!DIDerivedType") and "DW_TAG_member" in node):
        return None
    scope = field(node, "scope")
    if not scope[1:].isdecimal() or not key_of(scope):
        return None
    name = field(node, "linkageName" if is_method else "name")
    return Member(scope, name, is_method, field(node, "templateParams")) if name else None


class MetadataWalk:
    """Visits one module's nodes, each once, but no type or member that is in `claimed` already."""

    def __init__(self, metadata: Mapping[str, str], claimed: set[str]) -> None:
        self._metadata, self._claimed = metadata, claimed
        self._key_of = key_finder(metadata)
        self.visited: dict[str, str] = {}
        self.keys: dict[str, str] = {}  # of all the types that were met, visited or not

    def texts_from(self, roots: Iterable[str]) -> Iterator[str]:
        """The nodes that these lead to, as one text for each level, which is quicker to search."""
        visited, keys = self.visited, self.keys
        while level := [n for n in dict.fromkeys(roots) if n not in visited and n not in keys]:
            text = " ".join(map(self._visit, level))
            yield text
            roots = references(text, "!")

    def _visit(self, name: str) -> str:
        """The part of the node that leads on."""
        if key := self._key_of(name):
            self.keys[name] = key
            if key.removeprefix(ONLY_DECLARED) in self._claimed or not self._claim(key):
                return ""
        node = self.visited[name] = self._metadata[name]
        member = as_member(node, self._key_of) if self._claimed else None
        if member:
            owner = self._key_of(member.scope).removeprefix(ONLY_DECLARED)
            if not self._claim(f"{owner} {member.name}"):
                return f"{member.scope} {member.template_parameters}"
        return node

    def _claim(self, key: str) -> bool:
        is_new = key not in self._claimed
        self._claimed.add(key)
        return is_new
