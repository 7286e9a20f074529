"""Debug types under C++'s one-definition rule, by which a link needs only one account of each.

A type with an `identifier:` is the same in every unit, and so is a member of it that has the same
name. Each unit repeats the STL's, so most of a C++ link's metadata never has to be looked at.

A node's *key* is `DW_TAG_class_type "_ZTS1A"` for such a type, with a `?` in front if the node only
declares it. Any other node's is "".
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from itertools import filterfalse, repeat
from typing import NamedTuple

from linkplan.ir.scanning.bodies import field
from linkplan.ir.scanning.references import references
from linkplan.memo import Memo

ONLY_DECLARED = "?"
MEMBER_KINDS = ("!DISubprogram", "!DIDerivedType")  # only these can be a `Member`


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


def _as_member(node: str, key_of: Callable[[str], str]) -> Member | None:
    is_method = node.startswith("!DISubprogram")
    if not is_method and "DW_TAG_member" not in node:
        return None
    scope = field(node, "scope")
    if not scope[1:].isdecimal() or not key_of(scope):
        return None
    name = field(node, "linkageName" if is_method else "name")
    return Member(scope, name, is_method, field(node, "templateParams")) if name else None


class Decoded(NamedTuple):
    """What has been worked out of some of a module's nodes, as plain values."""

    texts: dict[str, str]
    keys: dict[str, str]  # a node that is not here, but among `texts`, has none
    members: dict[str, tuple[str, str, bool, str] | None]


class PartlyDecoded(Mapping[str, str]):
    """The nodes that a summary has. `whole` gives the table that has the rest."""

    def __init__(self, decoded: Decoded, whole: Callable[[], Mapping[str, str]]) -> None:
        self.decoded, self._whole = decoded, whole

    def __getitem__(self, name: str) -> str:
        return self.decoded.texts.get(name) or self._whole()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole())

    def __len__(self) -> int:
        return len(self._whole())

    def odr_key(self, name: str) -> str:
        if name in self.decoded.texts or name in self.decoded.keys:
            return self.decoded.keys.get(name, "")
        return key_finder(self._whole())(name)


class Nodes:
    """One module's metadata, and what kind of node each is. Nothing is worked out twice."""

    def __init__(self, metadata: Mapping[str, str]) -> None:
        self._metadata = metadata
        self.texts = metadata if isinstance(metadata, dict) else Memo(metadata.__getitem__)
        self.keys = Memo(key_finder(metadata))
        self.members: Memo[str, Member | None] = Memo(
            lambda name: _as_member(self.texts[name], self.keys.__getitem__)
        )
        if isinstance(metadata, PartlyDecoded):
            self._learn(metadata.decoded)
        elif locations := getattr(metadata, "decoded_locations", None):
            self._learn(Decoded(locations(), {}, {}))

    def decoded(self) -> Decoded:
        keys = {name: key for name, key in self.keys.items() if key}
        members = {name: member and member[:] for name, member in self.members.items()}
        return Decoded(dict(self.texts), keys, members)

    def _learn(self, decoded: Decoded) -> None:
        self.texts.update(decoded.texts)
        self.keys.update(zip(decoded.texts, repeat("")))
        self.keys.update(decoded.keys)
        self.members.update({n: each and Member(*each) for n, each in decoded.members.items()})

    @cached_property
    def is_self_contained(self) -> bool:
        """Whether it is known to have no debug type, and to mention no global and no struct."""
        if not isinstance(self._metadata, dict):
            return False
        text = "".join(self._metadata.values())
        return "identifier:" not in text and "§" not in text and not references(text, "@")


class MetadataWalk:
    """Visits nodes, each once, but no type or member that is in `claimed` already."""

    def __init__(self, nodes: Nodes, claimed: set[str]) -> None:
        self._nodes, self._claimed = nodes, claimed
        self._met: set[str] = set()

    def texts_from(self, roots: Iterable[str]) -> Iterator[str]:
        """The nodes that these lead to, as one text for each level, which is quicker to search."""
        while level := list(filterfalse(self._met.__contains__, dict.fromkeys(roots))):
            self._met.update(level)
            text = " ".join(map(self._visit, level))
            yield text
            roots = references(text, "!")

    def _visit(self, name: str) -> str:
        """The part of the node that leads on."""
        nodes = self._nodes
        if key := nodes.keys[name]:
            is_defined = key.removeprefix(ONLY_DECLARED) in self._claimed
            return "" if is_defined or not self._claim(key) else nodes.texts[name]
        text = nodes.texts[name]
        if text.startswith(MEMBER_KINDS) and (member := nodes.members[name]):
            owner = nodes.keys[member.scope].removeprefix(ONLY_DECLARED)
            if not self._claim(f"{owner} {member.name}"):
                return f"{member.scope} {member.template_parameters}"
        return text

    def _claim(self, key: str) -> bool:
        is_new = key not in self._claimed
        self._claimed.add(key)
        return is_new
