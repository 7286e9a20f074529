"""An input file's metadata nodes, which are read only when they are asked for.

A link sees each node as a template, with its references marked as a body's are. So it can follow
or rename thousands of nodes with one `split`.

A debug type with an identifier, or a member of one (`debug_types.py`), has two templates. That of
`!7` holds only what identifies it. That of `!7=` is this file's definition of it, which is needed
only if no earlier file gave one.
"""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress, filterfalse, repeat

from linkplan.ir.metadata.debug_types import MEMBER_KINDS, ONLY_DECLARED, members_among, type_key
from linkplan.ir.scanning.references import SEPARATOR, references, substitute
from linkplan.memo import Memo

DEFINITION = "="
BETWEEN_NODES = "\1"  # no module's text has it


class Nodes(Mapping[str, str]):
    """Each node's text by its name. Looking one up is cheap, and iterating reads them all."""

    def __init__(self) -> None:
        self.templates: Memo[str, str] = Memo(self._read_one)
        self.odr_keys: dict[str, str] = {}  # of the debug types and members among `templates`

    @abstractmethod
    def type_keys(self, names: Sequence[str]) -> dict[str, str]:
        """The keys of those of these nodes that are debug types with an identifier."""

    @property
    def is_self_contained(self) -> bool:
        """Whether it is known to have no debug type, and to mention no global and no struct."""
        return False

    @property
    def may_have_unlisted_debug_info(self) -> bool:
        """Text may. LLVM writes no debug info to bitcode that `!llvm.dbg.cu` does not list."""
        return False

    @cached_property
    def type_definitions(self) -> dict[str, str]:
        """The first node that defines each debug type, by key, even if nothing leads to it."""
        keys = {} if self.is_self_contained else self.type_keys(self.possible_types())
        last_first = sorted(keys, key=lambda name: -int(name[1:]))
        return {keys[name]: name for name in last_first if keys[name][0] != ONLY_DECLARED}

    def possible_types(self) -> Sequence[str]:
        """Nodes among which are all the debug types."""
        return list(self)

    def outside_sections(self) -> Iterable[str]:
        """All but the debug locations that a layout has only in its sections."""
        return self

    def table(self) -> Mapping[str, str]:
        """All of them, as plain data."""
        return dict(self)

    def read(self, names: Iterable[str]) -> None:
        """Makes the templates of these nodes together, which is quicker than one by one."""
        if not (new := list(filterfalse(self.templates.__contains__, names))):
            return
        if DEFINITION in "".join(new):
            definitions = [name for name in new if name[-1] == DEFINITION]
            texts = self.marked([name[:-1] for name in definitions])
            self.templates.update(zip(definitions, texts, strict=True))
            new = [name for name in new if name[-1] != DEFINITION]
        if types := self.type_keys(new):
            self.templates.update(types)
            self.odr_keys.update(types)
            new = list(filterfalse(types.__contains__, new))
        texts = self.marked(new)
        self.templates.update(zip(new, texts, strict=True))
        may_be_member = map(str.startswith, texts, repeat(MEMBER_KINDS))
        if candidates := dict(compress(zip(new, texts, strict=True), may_be_member)):
            self._split_members(candidates)

    def read_all(self) -> None:
        """Makes every template that the bodies which have been read so far can lead to."""
        self.read(self._names_so_far())
        self.read([name + DEFINITION for name in self.odr_keys])

    def marked(self, names: Sequence[str]) -> list[str]:
        """The whole text of each, with its references marked."""
        return _marked(list(map(self.__getitem__, names)))

    def _names_so_far(self) -> Iterable[str]:
        return self

    def _read_one(self, name: str) -> str:
        self.read([name])
        return self.templates[name]

    def _split_members(self, candidates: dict[str, str]) -> None:
        members = members_among(candidates, self.type_keys)
        identities = _marked([member.identity for member in members.values()])
        for (name, member), identity in zip(members.items(), identities, strict=True):
            self.odr_keys[name], self.templates[name] = member.key, identity
            self.templates[name + DEFINITION] = candidates[name]

    def __len__(self) -> int:
        return sum(1 for _ in self)


class TextNodes(Nodes):
    """The nodes of a Module."""

    def __init__(self, table: Mapping[str, str]) -> None:
        super().__init__()
        self._table = table

    def __getitem__(self, name: str) -> str:
        return self._table[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def table(self) -> Mapping[str, str]:
        return self._table

    def type_keys(self, names: Sequence[str]) -> dict[str, str]:
        nodes = zip(names, map(self.__getitem__, names), strict=True)
        return {
            name: key for name, node in nodes if "identifier:" in node and (key := type_key(node))
        }

    @cached_property
    def is_self_contained(self) -> bool:
        return are_self_contained(self._table.values())

    @property
    def may_have_unlisted_debug_info(self) -> bool:
        return any("!DI" in node for node in self._table.values())


class ChangedNodes(Nodes):
    """Another file's nodes, each changed when it is read."""

    def __init__(self, nodes: Nodes, change: Callable[[str, str], str]) -> None:
        super().__init__()
        self._nodes = nodes
        self._texts: Memo[str, str] = Memo(lambda name: change(name, nodes[name]))

    def __getitem__(self, name: str) -> str:
        return self._texts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def type_keys(self, names: Sequence[str]) -> dict[str, str]:
        return self._nodes.type_keys(names)

    def outside_sections(self) -> Iterable[str]:
        return self._nodes.outside_sections()

    def possible_types(self) -> Sequence[str]:
        return self._nodes.possible_types()

    @property
    def may_have_unlisted_debug_info(self) -> bool:
        return self._nodes.may_have_unlisted_debug_info


def are_self_contained(nodes: Iterable[str]) -> bool:
    text = "".join(nodes)
    return "identifier:" not in text and "§" not in text and not references(text, "@")


def _marked(nodes: Collection[str]) -> list[str]:
    return substitute(BETWEEN_NODES.join(nodes), _mark, "!").split(BETWEEN_NODES) if nodes else []


def _mark(name: str) -> str:
    return name if name[0] == '"' else f"{SEPARATOR}{name}{SEPARATOR}"


class MetadataWalk:
    """Visits each node once. It skips the definition of a debug type or member whose key is in
    `defined`, and adds the keys of the others."""

    def __init__(self, nodes: Nodes, defined: set[str]) -> None:
        self._nodes, self._defined = nodes, defined
        self._visited: set[str] = set()

    def texts_from(self, roots: Iterable[str]) -> Iterator[str]:
        """The nodes that these lead to, as one text for each level, which is quicker to search."""
        nodes, keys, defined = self._nodes, self._nodes.odr_keys, self._defined
        while level := dict.fromkeys(filterfalse(self._visited.__contains__, roots)):
            self._visited.update(level)
            nodes.read(level)
            text = " ".join(map(nodes.templates.__getitem__, level))
            yield text
            roots = text.split(SEPARATOR)[1::2]
            for name in filter(keys.__contains__, level) if keys else ():
                key = keys[name]
                if key not in defined and key.removeprefix(ONLY_DECLARED) not in defined:
                    defined.add(key)
                    roots.append(name + DEFINITION)
