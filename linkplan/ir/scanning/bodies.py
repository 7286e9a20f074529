"""What a link needs to know of a body or of a debug node, found without parsing it."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from sys import intern

from linkplan.ir.module import Symbol
from linkplan.ir.names import STRING
from linkplan.ir.scanning.references import SEPARATOR, references, with_references_marked
from linkplan.regexes import regex

# To link text with one of these is more than to replace its names.
_NEEDS_CARE = ("blockaddress", "nocallback", "dso_local_equivalent", "no_cfi")
_FIELD_VALUE = regex(rf" ?({STRING}|[^,)]*)")


class _LateText:
    """A symbol's content that gives its text when called. It is equal to that text."""

    __slots__ = ()

    def __call__(self) -> str:
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return self() == (other() if callable(other) else other)

    def __hash__(self) -> int:
        return hash(self())


class Scanned(_LateText):
    """A body or an initializer, as a symbol's content. A link chooses symbols and their names on
    `mentions` alone, and does not look at the text until it is written."""

    __slots__ = ("is_plain", "marked", "mentions")

    def __init__(self, marked: bytes, mentions: tuple[str, ...], is_plain: bool) -> None:
        self.marked = marked  # from `with_references_marked`; bytes load quicker from a summary
        self.mentions = mentions  # once each
        self.is_plain = is_plain  # it has nothing that needs care

    def __call__(self) -> str:
        return self.marked.decode("latin-1").replace(SEPARATOR, "")

    @property
    def may_have_assembly(self) -> bool:
        return b'"' in self.marked and b"asm" in self.marked

    def under(self, names: Mapping[str, str]) -> str:
        parts = self.marked.decode("latin-1").split(SEPARATOR)
        parts[1::2] = map(names.__getitem__, parts[1::2])
        return "".join(parts)


class Rewritten(_LateText):
    """Plain text under other names, as a symbol's content. It is rewritten when it is read."""

    __slots__ = ("_content", "_names")

    def __init__(self, source: Scanned, names: Mapping[str, str]) -> None:
        self._content: Scanned | str = source
        self._names = names

    def __call__(self) -> str:
        self._content = self.unkept()
        return self._content

    def unkept(self) -> str:
        content = self._content
        return content if isinstance(content, str) else content.under(self._names)

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (self(),)


def body_to_write(symbol: Symbol) -> str:
    """For a last reader. If the symbol kept the text, a writer would hold all its output."""
    return symbol.content.unkept() if isinstance(symbol.content, Rewritten) else symbol.body


def is_known_to_be_plain(content: object) -> bool:
    return isinstance(content, Rewritten) or (isinstance(content, Scanned) and content.is_plain)


def scan(content: str | Callable[[], str]) -> Scanned:
    if isinstance(content, Scanned):
        return content
    text = content() if callable(content) else content
    is_plain = not any(map(text.__contains__, _NEEDS_CARE))
    marked, names = with_references_marked(text)
    return Scanned(marked.encode("latin-1"), tuple(map(intern, dict.fromkeys(names))), is_plain)


def header_mentions(symbol: Symbol) -> tuple[str, ...]:
    """The names that a symbol mentions outside its content."""
    return _mentions_in_header(
        f"{symbol.type} {symbol.parameters} {symbol.attributes} "
        f"{symbol.extras} {symbol.attachments}"
    )


@lru_cache(maxsize=4096)
def _mentions_in_header(text: str) -> tuple[str, ...]:
    """Many functions have the same header."""
    return tuple(references(text))


def field(node: str, name: str) -> str:
    """The text of a debug node's field, or "" if it has none."""
    label = f"{name}:"
    at = node.find(label)
    if at >= 0 and (node.count("!DI") > 1 or "!{" in node):  # the field may be an inner node's
        from linkplan.ir.grammar.metadata import parse_node

        parsed = parse_node(node)
        return (parsed and parsed.field(name)) or ""
    while at >= 0:
        is_in_string = node.count('"', 0, at) % 2
        if node[at - 1] in "(, " and not is_in_string:
            value = _FIELD_VALUE.match(node, at + len(label))
            return value[1].rstrip() if value else ""
        at = node.find(label, at + 1)
    return ""
