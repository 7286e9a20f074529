"""Finds which of an edge's sources define a name."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from linkplan.diagnostics import LinkplanError, did_you_mean, error, warning
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import LOCAL_LINKAGES
from linkplan.ir.names import plain, spell
from linkplan.journal.events import Log
from linkplan.load.dialects.harmonize import LibraryInDialect

if TYPE_CHECKING:
    from linkplan.patterns import NamePatterns

Source = InputFile | LibraryInDialect
# The names that an edge's `symbols` select from each module.
Listed = list[tuple[InputFile, list[str]]]


class Definers:
    """Finds the first source that defines a non-local name."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        # The files between two libraries share one table, so that a search is one lookup.
        table: dict[str, InputFile] = {}
        self._searched: list[dict[str, InputFile] | LibraryInDialect] = [table]
        for source in sources:
            if isinstance(source, InputFile):
                for name in _exported(source):
                    table.setdefault(name, source)
            else:
                table = {}
                self._searched += source, table

    @cached_property
    def positions(self) -> dict[str, int]:
        """Numbers the defined names in the order of the sources, and of the symbols in each."""
        names = dict.fromkeys(name for source in self._sources for name in _exported(source))
        return {name: position for position, name in enumerate(names)}

    def first(self, name: str) -> InputFile | None:
        for place in self._searched:
            if isinstance(place, dict):
                if name in place:
                    return place[name]
            elif member := place.supplier(name):
                return place.load(member)
        return None


def listed_symbols(sources: Sequence[Source], wanted: Sequence[str], log: Log) -> Listed:
    """What an edge's `symbols` select from each module. A pattern selects no local."""
    from linkplan.patterns import NamePatterns

    patterns = NamePatterns(wanted)
    selected = _matching(sources, patterns)
    found = {plain(name) for _, names in selected for name in names}
    _check_all_found(sources, patterns.wanted, found, log)
    return selected


def first_definitions(
    sources: Sequence[Source], wanted: Sequence[str], is_defined: Callable[[str], bool]
) -> Listed:
    """What an edge's `undefined` selects: the first non-local definition of each name."""
    from linkplan.patterns import NamePatterns

    selected: Listed = []
    seen: set[str] = set()
    for module, names in _matching(sources, NamePatterns(wanted)):
        local = {name for name in names if name in module.index and module.symbols[name].is_local}
        if new := [n for n in names if not (n in seen or n in local or is_defined(n))]:
            selected.append((module, new))
            seen.update(new)
    return selected


def _matching(sources: Sequence[Source], patterns: "NamePatterns") -> Listed:
    from linkplan.patterns import is_literal

    wanted = patterns.wanted
    exact = [spell("@", name) for name in wanted if "*" not in name]
    wild = not all(map(is_literal, wanted))
    selected: Listed = []
    for source in sources:
        matched = [name for name in _exported(source) if plain(name) in patterns] if wild else []
        if isinstance(source, InputFile):
            defined = [
                n for n in exact if n in source.symbols and not source.symbols[n].is_declaration
            ]
            selected.append((source, defined + matched))
            continue
        by_member: dict[str, list[str]] = {}
        for name in exact + matched:
            if member := source.supplier(name):
                by_member.setdefault(member, []).append(name)
        selected += [(source.load(member), names) for member, names in by_member.items()]
    return selected


def _check_all_found(
    sources: Sequence[Source], wanted: Sequence[str], found: set[str], log: Log
) -> None:
    from linkplan.patterns import matching

    errors = []
    for name in wanted:
        if matching(name, found):
            continue
        where = ", ".join(f"`{source.name}`" for source in sources)
        if "*" in name:
            log.warn(warning("unknown-symbol", f"`{name}` matches no definition in {where}"))
        else:
            known = (plain(other) for source in sources for other in _exported(source))
            message = f"`{name}` is not defined in {where}"
            errors.append(error("unknown-symbol", message, help=did_you_mean(name, known)))
    if errors:
        raise LinkplanError(*errors)


def _exported(source: Source) -> Iterator[str]:
    if not isinstance(source, InputFile):
        return iter(source.defined_names())
    return (
        name
        for name, symbol in source.index.items()
        if symbol.linkage not in LOCAL_LINKAGES and not symbol.is_declaration
    )
