"""Debug types under C++'s one-definition rule, by which a link needs only one definition of each.

A type with an `identifier:` is the same in every unit, and so is a member of it that has the same
name. Each unit repeats the STL's, so most of a C++ link's metadata never has to be looked at.

Such a type's *key* is `DW_TAG_class_type "_ZTS1A"`, with a `?` in front if the node only declares
it. A member's is its type's, and then its own name.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from linkplan.ir.scanning.references import SEPARATOR
from linkplan.ir.scanning.syntax import field

ONLY_DECLARED = "?"
_METHOD = "!DISubprogram"
MEMBER_KINDS = (_METHOD, "!DIDerivedType")  # only these can be a `TypeMember`

KeyFinder = Callable[[Sequence[str]], dict[str, str]]


class TypeMember(NamedTuple):
    key: str
    identity: str  # what LLVM compares to tell whether two nodes are one member, with references


def type_key(node: str) -> str:
    """The key of a debug type with an identifier, and "" for any other node."""
    identifier = field(node, "identifier")
    if identifier in ("", '""'):
        return ""
    mark = ONLY_DECLARED * ("DIFlagFwdDecl" in field(node, "flags"))
    return f"{mark}{field(node, 'tag')} {identifier}"


def members_among(marked: Mapping[str, str], find_keys: KeyFinder) -> dict[str, TypeMember]:
    """For nodes of `MEMBER_KINDS`, with their references marked."""
    nodes = {
        name: node.replace(SEPARATOR, "")
        for name, node in marked.items()
        if ("linkageName" if node.startswith(_METHOD) else "DW_TAG_member") in node
    }
    scopes = {name: field(node, "scope") for name, node in nodes.items()}
    owners = find_keys([scope for scope in dict.fromkeys(scopes.values()) if scope[1:].isdecimal()])
    members = {}
    for name, scope in scopes.items() if owners else ():
        is_method = (node := nodes[name]).startswith(_METHOD)
        if scope in owners and (called := field(node, "linkageName" if is_method else "name")):
            key = f"{owners[scope].removeprefix(ONLY_DECLARED)} {called}"
            parameters = field(node, "templateParams")
            members[name] = TypeMember(key, f"{scope} {called} {is_method} {parameters}")
    return members
