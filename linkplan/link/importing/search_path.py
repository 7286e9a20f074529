"""Where definitions are looked for: an edge's sources in order, then an extension's folder."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from linkplan.ir.module import Module
from linkplan.ir.names import plain, spell
from linkplan.link.importing.member import StudiedMember
from linkplan.link.options import Library

_EXTERNAL_NAME = re.compile(r"pgextern\.(?:\$libdir/(?P<extension>.+)|.*)\.(?P<function>[^.]+)")


@runtime_checkable
class Remembers(Protocol):
    """A library that keeps what imports learn of its members, so that the next one is quick."""

    @property
    def studied(self) -> dict[str, StudiedMember]: ...


class Target(NamedTuple):
    function: str
    extension: str = ""


def target_of(name: str) -> Target:
    """`@"pgextern.$libdir/citext.citext_eq"` means `@citext_eq` of the extension `citext`."""
    found = "pgextern." in name and _EXTERNAL_NAME.fullmatch(plain(name))
    return (
        Target(spell("@", found["function"]), found["extension"] or "") if found else Target(name)
    )


class SearchPath:
    def __init__(self, sources: Sequence[Module | Library]) -> None:
        self._places = [_Place.of(source) for source in sources]
        self._libraries = [source for source in sources if not isinstance(source, Module)]
        self._extensions: dict[str, list[_Place]] = {}

    def definitions(self, function: str, extensions: Sequence[str]) -> Iterator[StudiedMember]:
        """The modules that define `function`. Each is loaded only when its turn comes."""
        for place in self._searched(extensions):
            yield from place.definitions(function)

    def describe(self, extensions: Sequence[str]) -> str:
        searched = " or ".join(f"`{place.source.name}`" for place in self._searched(extensions))
        missing = [name for name in extensions if not self._extension(name)]
        return searched + "".join(f", and the extension `{name}` has no folder" for name in missing)

    def _searched(self, extensions: Sequence[str]) -> "list[_Place]":
        return self._places + [place for name in extensions for place in self._extension(name)]

    def _extension(self, name: str) -> "list[_Place]":
        if name not in self._extensions:
            siblings = (library.sibling(name) for library in self._libraries)
            self._extensions[name] = [_Place.of(sibling) for sibling in siblings if sibling]
        return self._extensions[name]


class _Place(NamedTuple):
    source: Module | Library
    studied: dict[str, StudiedMember]

    @classmethod
    def of(cls, source: Module | Library) -> "_Place":
        return cls(source, source.studied if isinstance(source, Remembers) else {})

    def definitions(self, function: str) -> Iterator[StudiedMember]:
        source = self.source
        for member in [source.name] if isinstance(source, Module) else source.definers(function):
            module = source if isinstance(source, Module) else source.load(member)
            symbol = module.symbols.get(function)
            if symbol and not symbol.is_declaration and not symbol.is_local:
                if member not in self.studied:
                    self.studied[member] = StudiedMember(module)
                yield self.studied[member]
