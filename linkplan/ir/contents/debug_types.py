"""Debug types under C++'s one-definition rule, by which a link needs only one account of each.

A type with an `identifier:` is the same in every unit, and so is a member of it that has the same
name. Each unit repeats the STL's, so most of a C++ link's metadata never has to be looked at.

Such a type's *key* is `DW_TAG_class_type "_ZTS1A"`, with a `?` in front if the node only declares
it. A member's is its type's, and then its own name.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from linkplan.ir.scanning.bodies import field
from linkplan.ir.scanning.references import SEPARATOR

ONLY_DECLARED = "?"
MEMBER_KINDS = ("!DISubprogram", "!DIDerivedType")  # only these can be a `Member`

KeyFinder = Callable[[Sequence[str]], dict[str, str]]


class Member(NamedTuple):
    """What LLVM compares to tell whether two nodes are one member of a type."""

    scope: str
    name: str  # a field's, or a method's linkage name
    is_method: bool
    template_parameters: str


def key_finder(metadata: Mapping[str, str]) -> KeyFinder:
    """Gives the keys of the types among some nodes. Bitcode's table can without decoding them."""
    return getattr(metadata, "odr_keys", None) or partial(_keys_in_text, metadata)


def _keys_in_text(metadata: Mapping[str, str], names: Sequence[str]) -> dict[str, str]:
    keys = {}
    for name in names:
        node = metadata[name]
        if "identifier:" in node and (identifier := field(node, "identifier")) not in ("", '""'):
            mark = ONLY_DECLARED * ("DIFlagFwdDecl" in field(node, "flags"))
            keys[name] = f"{mark}{field(node, 'tag')} {identifier}"
    return keys


def as_member(marked: str) -> Member | None:
    """For a node of `MEMBER_KINDS`. It is a member only if its scope turns out to have a key."""
    is_method = marked.startswith("!DISubprogram")
    if ("linkageName" if is_method else "DW_TAG_member") not in marked:
        return None
    node = marked.replace(SEPARATOR, "")
    scope, name = field(node, "scope"), field(node, "linkageName" if is_method else "name")
    is_named = name and scope[1:].isdecimal()
    return Member(scope, name, is_method, field(node, "templateParams")) if is_named else None
