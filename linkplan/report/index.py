"""A run's journal, looked up by a symbol's name. The HTML report asks about every name in it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from functools import cached_property
from typing import Generic, TypeVar

from linkplan.journal.events import ImportVerdict, InlineVerdict, Lost, TargetSetting
from linkplan.journal.record import EdgeRecord, Run
from linkplan.link.importing.search_path import c_function
from linkplan.report.histories import SymbolHistories, SymbolHistory, decided_on
from linkplan.report.overview import Kind, ModuleOverview, RunOverview

Link = TypeVar("Link", bound=Hashable)

SHOWN_AT_EACH_END = 12  # of a chain


class Chains(Generic[Link]):
    """The paths from a root down to each symbol.

    The middle of a long chain is left out. Otherwise the stories of all its symbols would grow
    with the square of its length.
    """

    def __init__(self, before: Callable[[Link], Link | None]) -> None:
        """`before` gives the link that led to another, and None for a root."""
        self._before = before
        self._known: dict[Link, tuple[int, tuple[Link, ...]]] = {}  # a chain's length and start

    def lines(self, last: Link, describe: Callable[[Link], str]) -> list[str]:
        """`describe` gives the line for one link. It is called in the order of the lines."""
        length, start = self._length_and_start(last)
        end: list[Link] = []
        link: Link | None = last
        while link is not None and len(end) < min(length - len(start), SHOWN_AT_EACH_END):
            end.append(link)
            link = self._before(link)
        left_out = length - len(start) - len(end)
        gap = [f"... {left_out:,} more ..."] if left_out else []
        return [*map(describe, start), *gap, *map(describe, reversed(end))]

    def _length_and_start(self, last: Link) -> tuple[int, tuple[Link, ...]]:
        unknown: dict[Link, None] = {}
        link: Link | None = last
        while link is not None and link not in self._known and link not in unknown:
            unknown[link] = None
            link = self._before(link)
        length, start = (0, ()) if link is None else self._known.get(link, (0, ()))
        for link in reversed(unknown):
            length, start = length + 1, (*start, link)[:SHOWN_AT_EACH_END]
            self._known[link] = length, start
        return length, start


class ModuleIndex:
    def __init__(self, overview: ModuleOverview) -> None:
        self.overview = overview
        self.record = overview.record
        self.name = overview.name
        self.builtin_edges = [edge for edge in overview.edges if edge.kind == "builtin"]
        all_of = overview.all_of
        self.losses = ByName(all_of(Lost), lambda loss: [loss.symbol])
        self.imports = ByName(all_of(ImportVerdict), lambda v: {v.symbol, c_function(v.symbol)})
        self.calls = ByName(all_of(InlineVerdict), lambda v: {v.callee, c_function(v.callee)})
        self.settings = ByName(all_of(TargetSetting), lambda setting: setting.symbols)

    @cached_property
    def histories(self) -> SymbolHistories:
        return SymbolHistories(self.record)

    @cached_property
    def link_chains(self) -> Chains[SymbolHistory]:
        """What pulled each definition in."""
        return Chains(self.histories.needed_by)

    @cached_property
    def use_chains(self) -> Chains[str]:
        """What keeps each symbol alive."""
        symbols = self.record.survey.symbols if self.record.survey else {}
        return Chains(lambda name: symbols[name].kept_by or None)

    @cached_property
    def origins(self) -> dict[str, str]:
        return {symbol.name: symbol.origin for symbol in self.record.symbols}

    @cached_property
    def latest_imports(self) -> dict[tuple[int | None, str], ImportVerdict]:
        """The last verdict of each edge on each candidate."""
        return {(each.edge, each.symbol): each for each in self.overview.all_of(ImportVerdict)}

    @cached_property
    def names(self) -> list[str]:
        """Every name that the module has or had, or that a decision was about."""
        return list(dict.fromkeys([*self.origins, *decided_on(self.record), *self.calls.names]))


class ByName(Generic[Kind]):
    """Events, found by any of the names that they are about."""

    def __init__(self, events: list[Kind], names: Callable[[Kind], Iterable[str]]) -> None:
        self._events = events
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, event in enumerate(events):
            for name in names(event):
                self._positions[name].append(position)
        self.names = self._positions.keys()

    def about(self, names: Collection[str]) -> list[Kind]:
        """In the order in which they happened."""
        if self.names.isdisjoint(names):
            return []
        positions = {position for name in names for position in self._positions.get(name, ())}
        return [self._events[position] for position in sorted(positions)]


class RunIndex:
    def __init__(self, run: Run) -> None:
        self.overview = RunOverview(run)
        self.modules = {each.name: ModuleIndex(each) for each in self.overview.modules}
        self.edges: dict[int | None, EdgeRecord] = {edge.number: edge for edge in run.edges}

    @cached_property
    def imported(self) -> set[str]:
        return {
            name
            for module in self.modules.values()
            for verdict in module.overview.all_of(ImportVerdict)
            if verdict.verdict == "imported"
            for name in (verdict.symbol, c_function(verdict.symbol))
        }

    @cached_property
    def definitions(self) -> dict[str, dict[str, str]]:
        """For each name, the finished modules that define it, with the definition's origin."""
        definitions: dict[str, dict[str, str]] = {}
        for module in self.modules.values():
            for symbol in module.record.symbols:
                if symbol.defined:
                    definitions.setdefault(symbol.name, {})[module.name] = symbol.origin
        return definitions

    @cached_property
    def mentions(self) -> dict[str, set[str]]:
        """For each name, the modules that know of it."""
        mentions: dict[str, set[str]] = {}
        for module in self.modules.values():
            for name in module.names:
                mentions.setdefault(name, set()).add(module.name)
        return mentions
