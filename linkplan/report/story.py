"""A symbol's story: why it is in a module, or is not, or was not imported or inlined.

`linkplan why` prints one story. The HTML report holds that of every name, so nothing here searches
the journal: all is looked up in indexes. Names are between backticks, and still mangled.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Generic, NamedTuple, TypeVar, cast

from linkplan.demangling import demangled_prose
from linkplan.diagnostics import printable
from linkplan.journal.events import ImportVerdict, InlineVerdict, Linked, Lost, TargetSetting
from linkplan.journal.record import EdgeRecord, Journal, ModuleRecord, Run, Survey, combination_text
from linkplan.link.importing.search_path import c_function
from linkplan.report.histories import (
    SymbolHistories,
    SymbolHistory,
    decided_on,
    known_as,
    mentioned,
)
from linkplan.report.overview import Kind, ModuleOverview, RunOverview
from linkplan.report.phrases import counted, sentence, source_of, symbol_sizes, unknown_symbol

SHOWN_AT_EACH_END = 12  # of a chain
MOST_LINES = 30  # of one paragraph that `linkplan why` prints

Paragraph = tuple[str, list[str]]  # a heading and its lines
# Each library that defines the symbol, and the member that does.
DefiningMembers = Mapping[str, str]
_Member = TypeVar("_Member", bound=Hashable)


class Story(NamedTuple):
    summary: list[str]
    paragraphs: list[Paragraph]


class _Chains(Generic[_Member]):
    """The path from a root down to each symbol.

    The middle of a long chain is left out. Otherwise the stories of all its symbols would grow
    with the square of its length.
    """

    def __init__(self, before: Callable[[_Member], _Member | None]) -> None:
        """`before` gives the member that led to another, and None for a root."""
        self._before = before
        # By its last member, each chain's length and the members that are shown.
        self._known: dict[_Member | None, tuple[int, tuple[_Member, ...]]] = {}

    def lines(self, last: _Member, describe: Callable[[_Member], str]) -> list[str]:
        """`describe` gives the line for one member. It is called in the order of the lines."""
        unknown: dict[_Member, None] = {}
        member: _Member | None = last
        while member is not None and member not in self._known and member not in unknown:
            unknown[member] = None
            member = self._before(member)
        length, shown = self._known.get(member, (0, ()))
        for member in reversed(unknown):
            start, end = shown[:SHOWN_AT_EACH_END], shown[SHOWN_AT_EACH_END:]
            length, shown = length + 1, (*start, *end[1 - SHOWN_AT_EACH_END :], member)
            self._known[member] = length, shown
        lines = list(map(describe, shown))
        if left_out := length - len(shown):
            lines.insert(SHOWN_AT_EACH_END, f"... {left_out:,} more ...")
        return lines


class _ByName(Generic[Kind]):
    """Events, found by any of the names that they are about."""

    def __init__(self, events: list[Kind], names: Callable[[Kind], Iterable[str]]) -> None:
        self._events = events
        self.positions: dict[str, list[int]] = defaultdict(list)
        for position, event in enumerate(events):
            for name in names(event):
                self.positions[name].append(position)

    def about(self, names: Iterable[str]) -> list[Kind]:
        """In the order in which they happened."""
        positions = {position for name in names for position in self.positions.get(name, ())}
        return [self._events[position] for position in sorted(positions)]


class ModuleIndex(ModuleOverview):
    """A module whose events can also be looked up by a symbol's name."""

    def __init__(self, record: ModuleRecord, edges: list[EdgeRecord]) -> None:
        super().__init__(record, edges)
        verdicts = self.all_of(ImportVerdict)
        self.builtin_edges = [edge for edge in edges if edge.kind == "builtin"]
        self.origins = {symbol.name: symbol.origin for symbol in record.symbols}
        self.losses = _ByName(self.all_of(Lost), lambda loss: [loss.symbol])
        self.imports = _ByName(verdicts, lambda verdict: known_as(verdict.symbol))
        self.last_verdicts = {(verdict.edge, verdict.symbol): verdict for verdict in verdicts}
        self.calls = _ByName(self.all_of(InlineVerdict), lambda call: known_as(call.callee))
        self.settings = _ByName(self.all_of(TargetSetting), lambda setting: setting.symbols)
        surveyed = record.survey.symbols if record.survey else {}
        self.kept_alive_by: _Chains[str] = _Chains(lambda name: surveyed[name].kept_by or None)

    @cached_property
    def histories(self) -> SymbolHistories:
        return SymbolHistories(self.record)

    @cached_property
    def pulled_in_by(self) -> _Chains[SymbolHistory]:
        return _Chains(self.histories.needed_by)

    @cached_property
    def names(self) -> list[str]:
        """Every name that the module has or had, or that a decision was about."""
        return list(dict.fromkeys([*self.origins, *decided_on(self.record), *self.calls.positions]))


class _Routes(NamedTuple):
    """The ways by which a definition could have reached a module, followed backwards."""

    rank: dict[str, int]  # the modules that they pass, the nearest first
    starts: dict[str, list[tuple[EdgeRecord, str]]]  # by module, its edges from a definer
    connected: set[str]  # the definers that have a route


class Storyteller:
    """Tells the stories of one run."""

    def __init__(self, run: Run) -> None:
        self.overview = RunOverview(run)
        self.modules = {
            each.name: ModuleIndex(each.record, each.edges) for each in self.overview.modules
        }
        self._edges: dict[int | None, EdgeRecord] = {edge.number: edge for edge in run.edges}
        self._routes_to = lru_cache(self._find_routes)  # most names have the same few definers
        self._imported: set[str] = set()
        # For each name: the finished modules that define it, with the definition's origin.
        self._definitions: dict[str, dict[str, str]] = defaultdict(dict)
        self._mentions: dict[str, set[str]] = defaultdict(set)  # and the modules that know of it
        for module in self.modules.values():
            for verdict in module.all_of(ImportVerdict):
                if verdict.verdict == "imported":
                    self._imported.update(known_as(verdict.symbol))
            for symbol in module.record.symbols:
                if symbol.defined:
                    self._definitions[symbol.name][module.name] = symbol.origin
            for name in module.names:
                self._mentions[name].add(module.name)

    def story(self, module_name: str, name: str, in_libraries: DefiningMembers) -> Story:
        module = self.modules[module_name]
        candidates = module.histories.named(name)
        # What the finished module has under this name, or else under a later one.
        kept = [each for each in candidates if each.symbol]
        present = max(kept, key=lambda each: each.names[-1] == name, default=None)
        is_defined = bool(present and present.state == "defined")
        # The story follows one definition: the module's, or else one that it had for a time.
        gone = (each for each in candidates if each.state in ("dropped", "came in"))
        subject = present if is_defined else next(gone, present)
        names = {name, *(subject.names if subject else ())}

        summary = [_verdict(module, name, present), *self._import_outcome(module, name)]
        paragraphs = []
        if (survey := module.record.survey) and present and (symbol := present.symbol):
            if (measured := survey.symbols[symbol.name]).size:
                summary.append(f"It is {symbol_sizes(measured)}.")
            users = [f"`{user}`, from {_origin(module, user)}" for user in measured.users]
            heading = "Used by" if is_defined else "Needed by"
            paragraphs.append((heading, users or ["no other symbol"]))
            if is_defined:
                paragraphs.append(("Kept alive", _kept_alive(module, survey, symbol.name)))
        if subject:
            paragraphs += self._provenance(module, subject)
        others = [line for each in candidates if each is not subject for line in _changes(each)]
        if module.status == "failed":  # then a clash is recorded for both definitions
            others = list(dict.fromkeys(others))
        offered = f"Definitions offered to {module.name}"
        paragraphs += [
            ("Other definitions of this name" if is_defined else offered, others),
            ("Offered to clang", self._builtins(module, name)),
            ("Import", _imports(module, names)),
            ("Inlining", _inlining(module, names)),
            ("Target", _target(module, names)),
        ]
        if not subject or subject.state == "declared":
            paragraphs += self._upstream(module, name, in_libraries)
        return Story(summary, [(heading, lines) for heading, lines in paragraphs if lines])

    def _import_outcome(self, module: ModuleIndex, name: str) -> list[str]:
        """Whether an imported function was also inlined, if an inliner ran."""
        calls = module.calls.about([name])
        if not (calls and name in self._imported):
            return []
        if refusal := next((call for call in calls if not call.inlined), None):
            return [f"It was imported, but still called, because {refusal.reason}."]
        return ["It was imported and inlined."]

    def _builtins(self, module: ModuleIndex, name: str) -> list[str]:
        """The definitions that `builtin` edges gave to clang.

        clang links these itself, so in the journal they are part of the compiled source.
        """
        return [
            f"{source} defines it at {origin}, and {_edge(edge)} handed that to clang"
            for edge in module.builtin_edges
            for source, origin in self._definitions[name].items()
            if source in edge.sources
        ]

    def _provenance(self, asked: ModuleIndex, history: SymbolHistory) -> Iterator[Paragraph]:
        """The chain that pulled the definition in, in each module back to the one that read it."""
        module = asked
        while True:
            linked = history.linked
            lines = [*self._pulled_in(module, history), *_changes(history)]
            is_own = not linked and history.origin and history.state != "declared"
            if is_own and (lines or module is not asked):  # otherwise the summary has said it all
                lines.insert(0, f"`{history.names[0]}` is its own, from {history.origin}")
            if module is not asked:
                lines += map(sentence, module.losses.about(history.names))
            yield f"In {module.name}", lines
            if not linked or linked.edge is None or linked.source not in self.modules:
                return
            module = self.modules[linked.source]
            earlier = module.histories.named(history.names[0])
            same = [each for each in earlier if each.symbol and each.origin == history.origin]
            if not same:
                return
            history = same[0]

    def _pulled_in(self, module: ModuleIndex, history: SymbolHistory) -> list[str]:
        """Why each definition on the way to this one was linked. An edge is named only once."""
        previous_edge = None

        def describe(each: SymbolHistory) -> str:
            nonlocal previous_edge
            linked = cast(Linked, each.linked)
            is_new_edge = linked.edge not in (None, previous_edge)
            by = f" by {_edge(self._edges[linked.edge])}" if is_new_edge else ""
            previous_edge = linked.edge
            return f"`{linked.symbol}` came from {source_of(linked)}{by}, because {linked.reason}"

        return module.pulled_in_by.lines(history, describe) if history.linked else []

    def _upstream(
        self, asked: ModuleIndex, name: str, libraries: DefiningMembers
    ) -> Iterator[Paragraph]:
        """Where a definition was stopped on its way here: the nearest modules first."""
        origins = self._definitions[name]
        definers = (*origins, *libraries)
        routes = self._routes_to(asked.name, definers)
        concerned = (routes.rank.keys() & self._mentions[name]) | routes.starts.keys()
        for module_name in sorted(concerned, key=routes.rank.__getitem__):
            module = self.modules[module_name]
            known = module.histories.named(name)
            lines = []
            if module is not asked:
                lines += [line for history in known for line in _changes(history)]
                lines += _imports(module, {name})
            explained = {each.origin for each in known if each.state != "declared" or each.changes}
            for edge, source in routes.starts.get(module_name, ()):
                if source in libraries:
                    where = f"{source} defines it in {libraries[source]}"
                    lines.append(f"{where}, but nothing asked {_edge(edge)} for it")
                elif origins[source] not in explained and edge.kind != "builtin":
                    where = f"{source} defines it at {origins[source]}"
                    lines.append(f"{where}, but {_edge(edge)} did not select it")
            yield f"On the way into {module_name}", lines
        no_edge = f"defines it, but no edge leads from there to {asked.name}"
        apart = [each for each in definers if each not in routes.connected]
        yield "Elsewhere", [f"{each} {no_edge}" for each in apart]

    def _find_routes(self, module: str, definers: Collection[str]) -> _Routes:
        """`definers` are the modules and libraries that have the definition."""
        routes = _Routes({module: 0}, {}, {module})
        waiting = deque([module])
        while waiting:
            destination = waiting.popleft()
            for edge in self.modules[destination].edges:
                for source in edge.sources:
                    if source in definers:
                        routes.starts.setdefault(destination, []).append((edge, source))
                        routes.connected.add(source)
                    elif source in self.modules and source not in routes.rank:
                        routes.rank[source] = len(routes.rank)
                        waiting.append(source)
        return routes


def _verdict(module: ModuleIndex, name: str, present: SymbolHistory | None) -> str:
    if module.status != "built":
        return f"{module.name} was not built, so `{name}` has no final state."
    if not (present and (symbol := present.symbol)):
        return f"`{name}` is not in {module.name}."
    subject = f"`{name}`" if symbol.name == name else f"`{name}`, renamed to `{symbol.name}`,"
    if not symbol.defined:
        return f"{subject} is only declared in {module.name}."
    origin = _origin(module, symbol.name)
    return f"{subject} is defined in {module.name}: {symbol.linkage} {symbol.kind}, from {origin}."


def _changes(history: SymbolHistory) -> list[str]:
    return [sentence(change) for change in history.changes]


def _imports(module: ModuleIndex, names: set[str]) -> list[str]:
    """Each verdict on the name, after the candidates that led to it being asked for."""
    lines: dict[str, None] = {}
    for verdict in module.imports.about(names):
        chain: dict[ImportVerdict, None] = {}
        asker: ImportVerdict | None = verdict
        while asker and asker not in chain:
            chain[asker] = None
            asker = module.last_verdicts.get((asker.edge, asker.asked_by))
        for each in reversed(chain):
            who = f"`{each.asked_by}` uses" if each.asked_by else f"{module.name} declares"
            lines[f"{who} `{each.symbol}`"] = None
            lines[f"  {sentence(each)}"] = None
            if each.cure:
                lines[f"  to have `{c_function(each.symbol)}` imported, {each.cure}"] = None
    return list(lines)


def _inlining(module: ModuleIndex, names: set[str]) -> list[str]:
    """The verdict on each call of these names, with the refusals first."""
    calls = sorted(module.calls.about(names), key=lambda call: call.inlined)
    return [
        sentence(call) + (f" ({counted(count, 'call')})" if count > 1 else "")
        for call, count in Counter(calls).items()
    ]


def _target(module: ModuleIndex, names: set[str]) -> list[str]:
    own = module.settings.about(names)
    return [f"{each.setting} is `{each.value}`, from {each.came_from}" for each in own]


def _edge(edge: EdgeRecord) -> str:
    options = f" ({edge.options})" if edge.options else ""
    place = f" at {edge.place.file}:{edge.place.line}" if edge.place else ""
    return f"the {edge.kind} edge{options}{place}"


def _origin(module: ModuleIndex, name: str) -> str:
    """The origin, and the source's line if debug info has one that the origin does not give."""
    origin, survey = module.origins[name], module.record.survey
    source = survey.symbols[name].source if survey else ""
    adds_something = source and not origin.endswith(source.rpartition("/")[2])
    return f"{origin} ({source})" if adds_something else origin


def _kept_alive(module: ModuleIndex, survey: Survey, name: str) -> list[str]:
    def describe(kept: str) -> str:
        symbol = survey.symbols[kept]
        if symbol.kept_by:
            verb = "uses" if symbol.kept_by in symbol.users else "is in one comdat with"
            return f"`{symbol.kept_by}` {verb} `{kept}`"
        if symbol.root_reason:
            return f"`{kept}` is a root, because {symbol.root_reason}"
        return "by nothing: no root leads to it, so `globaldce` would remove it"

    return module.kept_alive_by.lines(name, describe)


# What `linkplan why` prints


def why(
    journal: Journal,
    module: str,
    symbol: str,
    in_libraries: Sequence[DefiningMembers] | None = None,
) -> str:
    """The answer for each run that built the module; runs that agree share one.

    A journal knows only the needed members of a library. `in_libraries` adds the rest, run by run.
    """
    every = zip(journal.runs, in_libraries or [{}] * len(journal.runs), strict=True)
    asked = [(run, definers) for run, definers in every if module in run.modules]
    runs = [run for run, _ in asked]
    built = all(run.modules[module].status == "built" for run in runs)
    if built and not any(in_libraries or ()) and symbol not in mentioned(runs):
        searched = in_libraries is not None and any(run.libraries for run in runs)
        message = f"no module of the plan mentions `{symbol}`"
        notes = ["no library exports it either"] if searched else []
        raise unknown_symbol(message, symbol, mentioned(runs), notes)
    answers: dict[str, list[str]] = {}
    for run, definers in asked:
        answer = _text(Storyteller(run).story(module, symbol, definers))
        answers.setdefault(answer, []).append(combination_text(run.combination))
    if len(answers) == 1:
        return next(iter(answers))
    headed = (
        printable(f"[{'] ['.join(titles)}]") + f"\n{text}" for text, titles in answers.items()
    )
    return "\n".join(headed)


def has_definition(journal: Journal, name: str) -> bool:
    """Whether any module has or had a definition of this name, or weighed one for import."""
    return any(
        any(symbol.defined and symbol.name == name for symbol in module.symbols)
        or name in decided_on(module)
        for run in journal.runs
        for module in run.modules.values()
    )


def _text(story: Story) -> str:
    lines = list(story.summary)
    for heading, body in story.paragraphs:
        lines += ["", f"{heading}:", *(f"  {line}" for line in _shortened(body))]
    return demangled_prose("".join(f"{printable(line)}\n" for line in lines), keep_mangled=True)


def _shortened(lines: list[str]) -> list[str]:
    if len(lines) <= MOST_LINES:
        return lines
    half = MOST_LINES // 2
    return [*lines[:half], f"... {len(lines) - 2 * half:,} more ...", *lines[-half:]]
