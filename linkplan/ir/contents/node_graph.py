"""A module's metadata as a link sees it. Each node's references are marked, as a body's are, so
thousands of nodes can be followed or renamed with one `split`.

A debug type or a member (`debug_types.py`) is two nodes here. `!7` holds only what identifies it,
and `!7=` is this module's *account* of it, which matters only if no other module gave one first.
"""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress, filterfalse, repeat

from linkplan.ir.contents.debug_types import (
    MEMBER_KINDS,
    ONLY_DECLARED,
    key_finder,
    members_among,
)
from linkplan.ir.scanning.references import SEPARATOR, references, substitute
from linkplan.memo import Memo

ACCOUNT = "="
BETWEEN_NODES = "\1"  # no module's text has it

Marked = tuple[dict[str, str], dict[str, str]]  # a graph's `texts` and `keys`


class EncodedNodes(Mapping[str, str]):
    """Bitcode's table, which marks the references of a node as it decodes it."""

    locations: Mapping[str, str]  # those of the bodies that are decoded so far, marked

    @abstractmethod
    def names_at_hand(self) -> list[str]:
        """Of the module's nodes and those of the bodies decoded so far, but for `locations`."""

    @abstractmethod
    def marked_texts(self, names: Sequence[str]) -> list[str]:
        """With a separator on each side of each reference."""


class MarkedNodes(Mapping[str, str]):
    """The nodes that a summary has. If there are others, `whole` gives the table with them."""

    def __init__(self, marked: Marked, whole: Callable[[], Mapping[str, str]] | None) -> None:
        (self.texts, self.keyed), self.whole = marked, whole

    def __getitem__(self, name: str) -> str:
        own = name + ACCOUNT if name in self.keyed else name
        if own in self.texts or not self.whole:
            return self.texts[own].replace(SEPARATOR, "")
        return self.whole()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.whole() if self.whole else self.texts)

    def __len__(self) -> int:
        return len(self.whole() if self.whole else self.texts)

    def odr_keys(self, names: Sequence[str] | None) -> dict[str, str]:
        texts, keys = self.texts, self.keyed
        if names is None:  # a summary has the key of every type
            names = list(keys)
        found = {name: keys[name] for name in names if name in keys and keys[name] == texts[name]}
        if self.whole and (others := list(filterfalse(texts.__contains__, names))):
            found |= key_finder(self.whole())(others)
        return found


class NodeGraph:
    """A node is read when it is first looked up in `texts`, or sooner, with others, by `read`."""

    def __init__(self, metadata: Mapping[str, str]) -> None:
        self._metadata, self._find_keys = metadata, key_finder(metadata)
        self.texts: Memo[str, str] = Memo(self._read_one)
        self.keys: dict[str, str] = {}  # of the types and members among those
        self._is_complete = False
        if isinstance(metadata, MarkedNodes):
            self.texts.update(metadata.texts)
            self.keys.update(metadata.keyed)
            self._is_complete = not metadata.whole
        elif self.is_self_contained:
            self.texts.update(zip(metadata, _marked(metadata.values()), strict=True))
            self._is_complete = True
        elif isinstance(metadata, EncodedNodes):
            self.texts.update(metadata.locations)  # most nodes of a body, and never a debug type

    @cached_property
    def is_self_contained(self) -> bool:
        """Whether it is known to have no debug type, and to mention no global and no struct."""
        metadata = self._metadata
        if isinstance(metadata, MarkedNodes) and not metadata.whole:
            metadata = metadata.texts
        if not isinstance(metadata, dict):
            return False
        text = "".join(metadata.values())
        return "identifier:" not in text and "§" not in text and not references(text, "@")

    @cached_property
    def type_definitions(self) -> dict[str, str]:
        """The first node that defines each debug type, by key, even if nothing leads to it."""
        keys = {} if self.is_self_contained else self._find_keys(None)
        last_first = sorted(keys, key=lambda name: -int(name[1:]))
        return {keys[name]: name for name in last_first if keys[name][0] != ONLY_DECLARED}

    def read(self, names: Iterable[str]) -> None:
        if self._is_complete or not (new := list(filterfalse(self.texts.__contains__, names))):
            return
        if ACCOUNT in "".join(new):
            accounts = [name for name in new if name[-1] == ACCOUNT]
            texts = self._marked_texts([account[:-1] for account in accounts])
            self.texts.update(zip(accounts, texts, strict=True))
            new = [name for name in new if name[-1] != ACCOUNT]
        if types := self._find_keys(new):
            self.texts.update(types)
            self.keys.update(types)
            new = list(filterfalse(types.__contains__, new))
        texts = self._marked_texts(new)
        self.texts.update(zip(new, texts, strict=True))
        may_be_member = map(str.startswith, texts, repeat(MEMBER_KINDS))
        if candidates := dict(compress(zip(new, texts, strict=True), may_be_member)):
            self._set_members_apart(candidates)

    def read_all(self, names: Iterable[str]) -> None:
        """With the accounts of those that have one."""
        self.read(names)
        self.read([name + ACCOUNT for name in self.keys])

    def _read_one(self, name: str) -> str:
        if self._is_complete:
            raise KeyError(name)
        self.read([name])
        return self.texts[name]

    def _marked_texts(self, names: list[str]) -> list[str]:
        if isinstance(self._metadata, EncodedNodes):
            return self._metadata.marked_texts(names)
        return _marked(list(map(self._metadata.__getitem__, names)))

    def _set_members_apart(self, candidates: dict[str, str]) -> None:
        members = members_among(candidates, self._find_keys)
        identities = _marked([member.identity for member in members.values()])
        for (name, member), identity in zip(members.items(), identities, strict=True):
            self.keys[name], self.texts[name] = member.key, identity
            self.texts[name + ACCOUNT] = candidates[name]


def _marked(nodes: Collection[str]) -> list[str]:
    return substitute(BETWEEN_NODES.join(nodes), _mark, "!").split(BETWEEN_NODES) if nodes else []


def _mark(name: str) -> str:
    return name if name[0] == '"' else f"{SEPARATOR}{name}{SEPARATOR}"


class MetadataWalk:
    """Visits nodes, each once, but no account of a type or member that is in `claimed` already."""

    def __init__(self, nodes: NodeGraph, claimed: set[str]) -> None:
        self._nodes, self._claimed = nodes, claimed
        self._met: set[str] = set()

    def texts_from(self, roots: Iterable[str]) -> Iterator[str]:
        """The nodes that these lead to, as one text for each level, which is quicker to search."""
        nodes, keys, claimed, met = self._nodes, self._nodes.keys, self._claimed, self._met
        while level := dict.fromkeys(filterfalse(met.__contains__, roots)):
            met.update(level)
            nodes.read(level)
            text = " ".join(map(nodes.texts.__getitem__, level))
            yield text
            roots = text.split(SEPARATOR)[1::2]
            for name in filter(keys.__contains__, level) if keys else ():
                key = keys[name]
                if key not in claimed and key.removeprefix(ONLY_DECLARED) not in claimed:
                    claimed.add(key)
                    roots.append(name + ACCOUNT)
