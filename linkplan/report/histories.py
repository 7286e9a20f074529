"""A module's events, gathered by the definition that they are about.

Names change and are reused: `helper` may be one file's local, then another's. So a definition is
known by its name together with its origin, and is followed through each rename.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from linkplan.journal.events import (
    Clashed,
    Dropped,
    ImportVerdict,
    InlineVerdict,
    LeftBehind,
    LinkageChanged,
    Linked,
    Lost,
    Renamed,
)
from linkplan.journal.record import ModuleRecord, Run, SymbolRecord
from linkplan.link.importing.search_path import c_function
from linkplan.report.phrases import sentence

SymbolEvent = Renamed | LinkageChanged | Dropped | Lost | LeftBehind | Clashed


@dataclass(eq=False, slots=True)
class SymbolHistory:
    """What happened to one definition or declaration in one module."""

    names: list[str]  # from the first to the last
    origin: str
    linked: Linked | None = None
    changes: list[SymbolEvent] = field(default_factory=list)
    symbol: SymbolRecord | None = None  # what the finished module has of it
    is_module_built: bool = True  # if not, it is not known which symbols it would have had

    @property
    def state(self) -> str:
        if self.symbol:
            return "defined" if self.symbol.defined else "declared"
        ending = self.ending
        if isinstance(ending, LeftBehind):
            return "left behind"
        if isinstance(ending, Lost):
            return "lost"
        if ending or self.is_module_built:
            return "dropped"
        return "clashed" if Clashed in map(type, self.changes) else "came in"

    @property
    def ending(self) -> Dropped | Lost | LeftBehind | None:
        """What kept its body out of the finished module."""
        if self.symbol and self.symbol.defined:
            return None
        endings = (
            each for each in self.changes[::-1] if isinstance(each, Dropped | Lost | LeftBehind)
        )
        return next(endings, None)


class SymbolHistories:
    def __init__(self, module: ModuleRecord) -> None:
        self.all: list[SymbolHistory] = []
        self._current: dict[tuple[str, str], SymbolHistory] = {}
        self._by_name: dict[str, list[SymbolHistory]] = defaultdict(list)
        # A change of linkage has a name but no origin, so it goes to the symbol that holds the
        # name. The module's own symbols have no `Linked` event to say that they hold theirs. So
        # their changes wait in `_unclaimed` until another event, or the end, gives the origin.
        self._holders: dict[str, SymbolHistory] = {}
        self._unclaimed: dict[str, list[LinkageChanged]] = {}
        self._is_built = module.status == "built"
        self._replay(module)

    def named(self, name: str) -> list[SymbolHistory]:
        """Every definition that had this name at some time."""
        return self._by_name.get(name, [])

    def needed_by(self, history: SymbolHistory) -> SymbolHistory | None:
        """The definition for which this one came in, if that came in too."""
        name = history.linked.needed_by if history.linked else ""
        users = reversed(self.named(name))
        return next((user for user in users if user.linked and user.linked.symbol == name), None)

    def _replay(self, module: ModuleRecord) -> None:
        linked = {(each.symbol, each.origin) for each in module.events if type(each) is Linked}
        for event in module.events:
            match event:
                case Linked():
                    history = self._holders[event.symbol] = self._of(event.symbol, event.origin)
                    history.linked = event
                case Renamed():
                    self._rename(event, while_linking=(event.symbol, event.origin) in linked)
                case Lost() | LeftBehind():
                    self._of(event.symbol, event.origin).changes.append(event)
                case Clashed():
                    self._of(event.symbol, event.first_origin).changes.append(event)
                    self._new(event.symbol, event.origin).changes.append(event)
                case Dropped():
                    self._held(event.symbol, event.origin).changes.append(event)
                case LinkageChanged() if event.symbol in self._holders:
                    self._holders[event.symbol].changes.append(event)
                case LinkageChanged():
                    self._unclaimed.setdefault(event.symbol, []).append(event)
        for symbol in module.symbols:
            self._held(symbol.name, symbol.origin).symbol = symbol

    def _held(self, name: str, origin: str) -> SymbolHistory:
        """As `_of`, for the symbol that is in the module now, and so gets its waiting changes."""
        history = self._of(name, origin)
        history.changes += self._unclaimed.pop(name, ())
        return history

    def _of(self, name: str, origin: str) -> SymbolHistory:
        if (name, origin) not in self._current:
            self._current[name, origin] = self._new(name, origin)
        return self._current[name, origin]

    def _new(self, name: str, origin: str) -> SymbolHistory:
        history = SymbolHistory([name], origin, is_module_built=self._is_built)
        self.all.append(history)
        self._by_name[name].append(history)
        return history

    def _rename(self, event: Renamed, while_linking: bool) -> None:
        if while_linking:  # its `Linked` event has the new name already
            history = self._of(event.symbol, event.origin)
            history.names.insert(0, event.old_name)
            self._by_name[event.old_name].append(history)
        else:
            history = self._holders[event.symbol] = self._held(event.old_name, event.origin)
            self._holders.pop(event.old_name, None)
            del self._current[event.old_name, event.origin]
            self._current[event.symbol, event.origin] = history
            history.names.append(event.symbol)
            self._by_name[event.symbol].append(history)
        history.changes.append(event)


def known_as(symbol: str) -> tuple[str, str]:
    """People know an extension's `pgextern.$libdir/EXTENSION.FUNCTION` as FUNCTION."""
    return symbol, c_function(symbol)


def mentioned(runs: Iterable[Run]) -> Iterator[str]:
    """Every name that a module has, or that a decision was about, with repeats."""
    for module in (module for run in runs for module in run.modules.values()):
        yield from (symbol.name for symbol in module.symbols)
        yield from decided_on(module)


def decided_on(module: ModuleRecord) -> Iterator[str]:
    """The names that the module's decisions were about, with repeats."""
    for event in module.events:
        match event:
            case Renamed():
                yield event.old_name
            case ImportVerdict():
                yield from known_as(event.symbol)
            case Linked() | Lost() | Clashed() | LeftBehind() | Dropped():
                yield event.symbol


# Short answers about one name, for places that have no room for all of `why`


def why_not_defined(module: ModuleRecord, name: str) -> list[str]:
    """The decisions that kept a definition of the name out, or took it away."""
    endings = [
        sentence(change)
        for history in SymbolHistories(module).named(name)
        if (change := history.ending or next(reversed(history.changes), None))
    ]
    # That a call stayed explains nothing if there never was a body to inline.
    calls = _not_inlined(module, name) if endings else []
    return list(dict.fromkeys(_not_imported(module, name) + calls + endings))


def why_present(module: ModuleRecord, name: str) -> list[str]:
    """The decisions that brought a definition in, or left a call of it."""
    linked = [sentence(e) for e in module.events if isinstance(e, Linked) and e.symbol == name]
    lines = _not_imported(module, name) + (_not_inlined(module, name) or linked)
    return list(dict.fromkeys(lines))


def sentence_with_cure(verdict: ImportVerdict | InlineVerdict) -> str:
    cure = verdict.cure if isinstance(verdict, ImportVerdict) else ""
    return sentence(verdict) + (f"; to cure it, {cure}" if cure else "")


def _not_imported(module: ModuleRecord, name: str) -> list[str]:
    return [
        sentence_with_cure(each)
        for each in module.events
        if isinstance(each, ImportVerdict)
        and each.verdict != "imported"
        and name in known_as(each.symbol)
    ]


def _not_inlined(module: ModuleRecord, name: str) -> list[str]:
    return [
        sentence(each)
        for each in module.events
        if isinstance(each, InlineVerdict) and not each.inlined and name in known_as(each.callee)
    ]
