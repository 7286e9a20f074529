"""Metadata nodes: a module's table of them, and an input file's, which are read on demand.

A link sees each node as a template, with its references marked as a body's are (`ir/template.py`).
So it can follow or rename thousands of nodes with one `split`.

Under C++'s one-definition rule (ODR), a debug type with an `identifier:` is the same in every unit,
and so is a member of it that has the same name. Each unit repeats the STL's types, so most of a C++
link's metadata never has to be looked at. Such a type's *ODR key* is `DW_TAG_class_type "_ZTS1A"`,
with a `?` in front if the node only declares it. A member's key is its type's and its own name.

Such a type or member has two templates. That of `!7` holds only what identifies it. That of `!7=`
is this file's definition of it, which is needed only if no earlier file gave one.
"""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress, filterfalse, repeat
from typing import NamedTuple

from linkplan.ir.grammar.metadata import parse_node
from linkplan.ir.scanning.references import SEPARATOR, references, substitute
from linkplan.ir.scanning.syntax import field
from linkplan.memo import Memo
from linkplan.regexes import regex

_HEAD = regex(r"(?:distinct ?)?!(\w*) ?[({]")
_WIDEST = 1 << 16  # of an enumeration; a larger size is taken for damage

ONLY_DECLARED = "?"
_METHOD = "!DISubprogram"
MEMBER_KINDS = (_METHOD, "!DIDerivedType")  # only these can be a `TypeMember`

KeyFinder = Callable[[Sequence[str]], dict[str, str]]

DEFINITION = "="
BETWEEN_NODES = "\1"  # no module's text has it


def node_kind(text: str) -> str:
    """A node's kind, such as `DILocation`. It is "" for `!{...}` and for what is not a node."""
    head = _HEAD.match(text)
    return head[1] if head else ""


def node_text(metadata: Mapping[str, str], operand: str) -> str:
    """The text of the node that `!5` names. Any other operand is returned as it is."""
    return metadata[operand] if operand[:1] == "!" and operand[1:].isdigit() else operand


def operands_of(metadata: Mapping[str, str], operand: str) -> tuple[str, ...]:
    """The operands, as text, of the `!{...}` that `operand` is or names."""
    node = parse_node(node_text(metadata, operand))
    return tuple(map(str, node.operands)) if node else ()


class MetadataBuilder:
    """A module's metadata with nodes added. `nodes` is the new table."""

    def __init__(self, existing: Mapping[str, str]) -> None:
        self.nodes = dict(existing)
        self._next_number = max((int(name[1:]) for name in self.nodes), default=-1) + 1
        self._added: dict[str, str] = {}

    def reserve(self) -> str:
        """A name for a node that mentions itself. Put its text in `nodes`."""
        self._next_number += 1
        return f"!{self._next_number - 1}"

    def add(self, text: str) -> str:
        """Adds a node and returns its name. Equal texts get one name, unless they are distinct."""
        if text.startswith("distinct") or text not in self._added:
            self._added[text] = self.reserve()
            self.nodes[self._added[text]] = text
        return self._added[text]


def wide_enumerators(metadata: Mapping[str, str]) -> dict[tuple[str | None, str | None], int]:
    """The width of each enumerator whose type has over 64 bits, by its name and its value.

    Bitcode has the width, but text does not, so LLVM would take the fewest bits that will do.
    """
    widths = {}
    for text in metadata.values():
        node = parse_node(text) if "DW_TAG_enumeration_type" in text else None
        if node and (size := node.field("size") or "").isdecimal() and 64 < int(size) <= _WIDEST:
            for element in operands_of(metadata, node.field("elements") or "!{}"):
                if enumerator := parse_node(node_text(metadata, element)):
                    widths[enumerator.field("name"), enumerator.field("value")] = int(size)
    return widths


class TypeMember(NamedTuple):
    key: str
    identity: str  # what LLVM compares to tell whether two nodes are one member, with references


def type_key(node: str) -> str:
    """The key of a debug type with an identifier, and "" for any other node."""
    identifier = field(node, "identifier")
    if identifier in ("", '""'):
        return ""
    prefix = ONLY_DECLARED * ("DIFlagFwdDecl" in field(node, "flags"))
    return f"{prefix}{field(node, 'tag')} {identifier}"


def members_among(marked: Mapping[str, str], find_keys: KeyFinder) -> dict[str, TypeMember]:
    """Finds which of these marked nodes of `MEMBER_KINDS` are members of a type with a key."""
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


class Nodes(Mapping[str, str]):
    """Each node's text by its name. Looking one up is cheap, and iterating reads them all."""

    def __init__(self) -> None:
        self.templates: Memo[str, str] = Memo(self._read_one)
        self.odr_keys: dict[str, str] = {}  # of the debug types and members among `templates`

    @abstractmethod
    def type_keys(self, names: Sequence[str]) -> dict[str, str]:
        """The ODR key of each of these nodes that is a debug type with an identifier."""

    @property
    def is_self_contained(self) -> bool:
        """Whether the nodes are known to have no ODR key, and to mention no global or struct."""
        return False

    @property
    def may_have_unlisted_debug_info(self) -> bool:
        """Whether there may be debug info that `!llvm.dbg.cu` does not list, as only text can."""
        return False

    @cached_property
    def type_definitions(self) -> dict[str, str]:
        """The first node that defines each debug type, by key, even if nothing leads to it."""
        keys = {} if self.is_self_contained else self.type_keys(self.possible_types())
        last_first = sorted(keys, key=lambda name: -int(name[1:]))
        return {keys[name]: name for name in last_first if keys[name][0] != ONLY_DECLARED}

    def possible_types(self) -> Sequence[str]:
        """Names of nodes that include all the debug types, and perhaps others."""
        return list(self)

    def outside_sections(self) -> Iterable[str]:
        """The names of all nodes but the debug locations that a layout has only in its sections."""
        return self

    def table(self) -> Mapping[str, str]:
        """Every node's text, as plain data."""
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
        """The whole text of each of these nodes, with its references marked."""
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
        return "!DI" in "".join(self._table.values())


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
    """Visits each reachable node once.

    It skips the definition of a debug type or member whose ODR key is in `defined`. It adds the
    keys of the definitions that it does visit.
    """

    def __init__(self, nodes: Nodes, defined: set[str]) -> None:
        self._nodes, self._defined = nodes, defined
        self._visited: set[str] = set()

    def texts_from(self, roots: Iterable[str]) -> Iterator[str]:
        """Yields the nodes that `roots` lead to, one joined text for each depth, to search fast."""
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
