"""Where definitions are looked for: an edge's sources in order, then the extensions named.

A folder that has an index is searched through it, as the server does. Once the edge's library has
one, an extension needs one too. Without any index, the members' own symbols are searched.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from linkplan.bitcode.reading.thin_index import FunctionSummary, ThinIndex
from linkplan.ir.input_file import InputFile
from linkplan.ir.names import plain, spell
from linkplan.link.importing import obstacles
from linkplan.link.importing.member import MemberAnalysis
from linkplan.link.importing.obstacles import Obstacle
from linkplan.link.sources import Source
from linkplan.load.indexes import INDEX_SUFFIX, Indexes, Located
from linkplan.regexes import regex

LIBDIR = "$libdir/"

_EXTERNAL_NAME = regex(r"pgextern\.(?P<probin>.*)\.(?P<function>[^.]+)")


class CFunction(NamedTuple):
    function: str
    probin: str = ""  # the shared library, as `pg_proc` names it

    @property
    def extension(self) -> str:
        return self.probin.removeprefix(LIBDIR) if self.probin.startswith(LIBDIR) else ""


@lru_cache(maxsize=4096)
def callee_of(name: str) -> CFunction:
    """`@"pgextern.$libdir/citext.citext_eq"` means `@citext_eq` of the extension `citext`."""
    found = "pgextern." in name and _EXTERNAL_NAME.fullmatch(plain(name))
    return CFunction(spell("@", found["function"]), found["probin"]) if found else CFunction(name)


def c_function(name: str) -> str:
    """The plain name by which people know the function that a query calls as `name`."""
    return plain(callee_of(spell("@", name)).function)


def external_name(probin: str, function: str) -> str:
    return f"pgextern.{probin}.{function}"


class Definition(NamedTuple):
    source: str
    load: Callable[[], MemberAnalysis]
    summary: FunctionSummary | None = None  # what an index says, which spares loading it
    is_replacement: bool = False  # it replaces an indexed file, so the index says nothing of it


class SearchPath:
    def __init__(self, sources: Sequence[Source]) -> None:
        self._own = [_PlainSource(source) for source in sources]
        self._places = [_indexed(place) or place for place in self._own]
        self._extensions: dict[str, list[_PlainSource | _IndexedSource]] = {}

    def definitions(self, function: str, extensions: Sequence[str]) -> Iterator[Definition]:
        for place in self._searched(extensions):
            yield from place.definitions(function)

    def why_absent(self, target: CFunction, extensions: Sequence[str]) -> Obstacle:
        """Explains why `definitions` found none for this function."""
        if target.probin and not target.extension:
            library = target.probin.rpartition("/")[2].removesuffix(".so")
            return obstacles.OUTSIDE_LIBDIR.format(probin=target.probin, library=library)
        places = self._searched(extensions)
        searched = " or ".join(f"`{place.name}`" for place in places) or "any source"
        for name in extensions:
            if not self._extension(name):
                if any(place.sibling(name) for place in self._own):
                    return obstacles.NO_INDEX.format(extension=name)
                if name.endswith(".so"):
                    return obstacles.SUFFIXED.format(extension=name, library=name[:-3])
                return obstacles.NO_FOLDER.format(searched=searched, extension=name)
        for place in places:
            if isinstance(place, _IndexedSource) and (found := place.why_unlisted(target.function)):
                return found
        return Obstacle(f"is not defined in {searched}")

    def _searched(self, extensions: Sequence[str]) -> "list[_PlainSource | _IndexedSource]":
        return self._places + [place for name in extensions for place in self._extension(name)]

    def _extension(self, name: str) -> "list[_PlainSource | _IndexedSource]":
        if name not in self._extensions:
            found = self._extensions[name] = []
            for own, place in zip(self._own, self._places, strict=True):
                folder = own.sibling(name)
                if indexed := _indexed(own, name):
                    found.append(indexed)
                elif folder and not isinstance(place, _IndexedSource):
                    found.append(folder)
        return self._extensions[name]


class _PlainSource:
    """A module, or a library that is searched by its members' own symbols."""

    def __init__(self, source: Source) -> None:
        self.name, self._source = source.name, source
        self._library = None if isinstance(source, InputFile) else source
        self._analyses: dict[str, MemberAnalysis] = self._library.analyses if self._library else {}
        self.indexes = self._library.indexes if self._library else None

    def sibling(self, name: str) -> "_PlainSource | None":
        found = self._library and self._library.sibling(name)
        return _PlainSource(found) if found else None

    def definers(self, function: str) -> Sequence[str]:
        if not isinstance(self._source, InputFile):
            return self._source.definers(function)
        symbol = self._source.symbols.get(function)
        return [self.name] if symbol and not symbol.is_declaration and not symbol.is_local else []

    def definer_in(self, file: str, function: str) -> str:
        return self._library.definer_in(file, function) if self._library else ""

    def member(self, name: str) -> MemberAnalysis:
        source = self._source
        # Loaded each time, since that is when a library gives the member's warnings.
        module = source if isinstance(source, InputFile) else source.load(name)
        if name not in self._analyses:
            self._analyses[name] = MemberAnalysis(module)
        return self._analyses[name]

    def definitions(self, function: str) -> Iterator[Definition]:
        for name in self.definers(function):
            yield Definition(name, partial(self.member, name))


class _IndexedSource:
    """A folder that is searched by its index. The index's paths start in the parent of `server`."""

    def __init__(
        self, server: _PlainSource, indexes: Indexes, folder: str, index: ThinIndex
    ) -> None:
        self.name = server.name if folder == indexes.own_name else folder
        self._server, self._indexes, self._folder, self._index = server, indexes, folder, index

    def definitions(self, function: str) -> Iterator[Definition]:
        listed = self._indexes.located.get((self._folder, function))
        if listed is None:
            listed = self._indexes.located[self._folder, function] = list(self._locate(function))
        for summary, folder, member in listed:
            holder = self._place(folder)
            if holder and member:
                yield Definition(member, partial(holder.member, member), summary, not summary)
            elif summary:
                missing = partial(self._refuse_missing, summary.module, function)
                yield Definition(self._indexes.shown(summary.module), missing, summary)

    def _locate(self, function: str) -> Iterator[Located]:
        replaced = self._indexes.replaced
        paths: list[tuple[str, FunctionSummary | None]] = [
            (path, summary)
            for summary in self._index.summaries(plain(function))
            if (path := summary.module.removeprefix("./")) not in replaced
        ]
        paths += [(path, None) for path in replaced if path.startswith(f"{self._folder}/")]
        for path, summary in paths:
            folder, _, below = path.partition("/")
            holder = self._place(folder)
            if not (holder and self._indexes.has_file(path)):
                yield Located(summary, folder, "")
            elif member := holder.definer_in(below, function):  # unless it has changed since
                yield Located(summary, folder, member)

    def why_unlisted(self, function: str) -> Obstacle | None:
        if self._folder == self._indexes.own_name and self._indexes.lists_every_own_file:
            return None  # not worth reading all of the server for each function of libc
        folder = self._place(self._folder)
        for definition in folder.definitions(function) if folder else ():
            symbol = definition.load().module.symbols[function]
            if symbol.kind != "function":
                return obstacles.NOT_A_FUNCTION[symbol.kind]
            index = self._indexes.shown(self._folder + INDEX_SUFFIX)
            return obstacles.NOT_LISTED.format(index=index, member=definition.source)
        return None

    def _place(self, folder: str) -> _PlainSource | None:
        return self._server if folder == self._indexes.own_name else self._server.sibling(folder)

    def _refuse_missing(self, path: str, function: str) -> MemberAnalysis:
        raise self._indexes.missing_member(self._folder, path, plain(function))


def _indexed(server: _PlainSource, extension: str = "") -> _IndexedSource | None:
    if not (indexes := server.indexes):
        return None
    folder = extension or indexes.own_name
    index = indexes.of(folder)
    return _IndexedSource(server, indexes, folder, index) if index else None
