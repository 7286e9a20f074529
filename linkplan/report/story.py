"""Why a symbol is in a module, or is not, or was not imported or inlined.

`linkplan why` prints one story, and the HTML report holds them all. Names are between backticks,
and still mangled.
"""

from collections import Counter, deque
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache, partial
from typing import NamedTuple, cast

from linkplan.journal.events import Linked
from linkplan.journal.record import EdgeRecord, Survey
from linkplan.link.importing.search_path import c_function
from linkplan.report.histories import SymbolHistory
from linkplan.report.index import Chains, ModuleIndex, RunIndex
from linkplan.report.phrases import counted, sentence, source_of, symbol_sizes

Paragraph = tuple[str, list[str]]  # a heading and its lines
Definers = Mapping[str, str]  # each library that defines the symbol, and the member that does


class Story(NamedTuple):
    summary: list[str]
    paragraphs: list[Paragraph]


class Storyteller:
    def __init__(self, run: RunIndex) -> None:
        self._run = run
        self._routes_to = lru_cache(partial(_routes_to, run))

    def story(self, module_name: str, name: str, in_libraries: Definers) -> Story:
        module = self._run.modules[module_name]
        candidates = module.histories.named(name)
        # What the finished module has under this name, or else under a later one.
        kept = [each for each in candidates if each.symbol]
        present = max(kept, key=lambda each: each.names[-1] == name, default=None)
        is_defined = bool(present and present.state == "defined")
        gone = (each for each in candidates if each.state in ("dropped", "came in"))
        main = present if is_defined else next(gone, present)
        names = {name, *(main.names if main else ())}

        summary = [_verdict(module, name, present), *self._import_outcome(module, name)]
        paragraphs = []
        if (survey := module.record.survey) and present and (symbol := present.symbol):
            summary += _size_lines(survey, symbol.name)
            users = _user_lines(survey, symbol.name, module.origins)
            paragraphs.append(("Used by" if is_defined else "Needed by", users))
            if is_defined:
                paragraphs.append(
                    ("Kept alive", _chain_lines(survey, module.use_chains, symbol.name))
                )
        if main:
            paragraphs += self._provenance(module, main)
        others = [line for each in candidates if each is not main for line in _changes(each)]
        if module.record.status == "failed":  # then a clash is recorded for both definitions
            others = list(dict.fromkeys(others))
        offered = f"Definitions offered to {module.name}"
        paragraphs += [
            ("Other definitions of this name" if is_defined else offered, others),
            ("Offered to clang", self._builtins(module, name)),
            ("Import", _imports(module, names)),
            ("Inlining", _inlining(module, names)),
            ("Target", _target(module, names)),
        ]
        if not main or main.state == "declared":
            paragraphs += self._upstream(module, name, in_libraries)
        return Story(summary, [(heading, lines) for heading, lines in paragraphs if lines])

    def _import_outcome(self, module: ModuleIndex, name: str) -> list[str]:
        """Whether an imported function was also inlined, if an inliner ran."""
        calls = module.calls.about([name])
        if not (calls and name in self._run.imported):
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
            for source, origin in self._run.definitions.get(name, {}).items()
            if source in edge.sources
        ]

    def _provenance(self, asked: ModuleIndex, history: SymbolHistory) -> Iterator[Paragraph]:
        """The chain that pulled the definition in, in each module back to the one that read it."""
        module = asked
        while True:
            chain = self._link_chain(module, history)
            lines = [*chain, *_changes(history)]
            is_in_summary = module is asked and not lines
            if not chain and history.origin and history.state != "declared" and not is_in_summary:
                lines.insert(0, f"`{history.names[0]}` is its own, from {history.origin}")
            if module is not asked:
                lines += map(sentence, module.losses.about(history.names))
            yield f"In {module.name}", lines
            linked = history.linked
            if not linked or linked.edge is None or linked.source not in self._run.modules:
                return
            module = self._run.modules[linked.source]
            earlier = module.histories.named(history.names[0])
            same = [each for each in earlier if each.symbol and each.origin == history.origin]
            if not same:
                return
            history = same[0]

    def _link_chain(self, module: ModuleIndex, history: SymbolHistory) -> list[str]:
        """Why each definition on the way to this one was linked. An edge is named only once."""
        previous = None

        def describe(each: SymbolHistory) -> str:
            nonlocal previous
            link = cast(Linked, each.linked)
            is_new_edge = link.edge is not None and link.edge != previous
            by = f" by {_edge(self._run.edges[link.edge])}" if is_new_edge else ""
            previous = link.edge
            return f"`{link.symbol}` came from {source_of(link)}{by}, because {link.reason}"

        return module.link_chains.lines(history, describe) if history.linked else []

    def _upstream(self, asked: ModuleIndex, name: str, libraries: Definers) -> Iterator[Paragraph]:
        """Where a definition was stopped on its way here: the nearest modules first."""
        origins = self._run.definitions.get(name, {})
        definers = (*origins, *libraries)
        routes = self._routes_to(asked.name, definers)
        concerned = routes.rank.keys() & self._run.mentions.get(name, ()) | routes.starts.keys()
        for module_name in sorted(concerned, key=routes.rank.__getitem__):
            module = self._run.modules[module_name]
            known = module.histories.named(name)
            lines = []
            if module is not asked:
                lines += [line for history in known for line in _changes(history)]
                lines += _imports(module, {name})
            told = {each.origin for each in known if each.state != "declared" or each.changes}
            for edge, source in routes.starts.get(module_name, ()):
                if source in libraries:
                    where = f"{source} defines it in {libraries[source]}"
                    lines.append(f"{where}, but nothing asked {_edge(edge)} for it")
                elif origins[source] not in told and edge.kind != "builtin":
                    where = f"{source} defines it at {origins[source]}"
                    lines.append(f"{where}, but {_edge(edge)} did not select it")
            yield f"On the way into {module_name}", lines
        no_edge = f"defines it, but no edge leads from there to {asked.name}"
        apart = [each for each in definers if each not in routes.connected]
        yield "Elsewhere", [f"{each} {no_edge}" for each in apart]


def _verdict(module: ModuleIndex, name: str, present: SymbolHistory | None) -> str:
    if module.record.status != "built":
        return f"{module.name} was not built, so `{name}` has no final state."
    if not (present and (symbol := present.symbol)):
        return f"`{name}` is not in {module.name}."
    subject = f"`{name}`" if symbol.name == name else f"`{name}`, renamed to `{symbol.name}`,"
    if not symbol.defined:
        return f"{subject} is only declared in {module.name}."
    origin = _origin_and_source(module.record.survey, symbol.name, symbol.origin)
    return f"{subject} is defined in {module.name}: {symbol.linkage} {symbol.kind}, from {origin}."


def _changes(history: SymbolHistory) -> list[str]:
    return [sentence(change) for change in history.changes]


def _imports(module: ModuleIndex, names: set[str]) -> list[str]:
    """Each verdict on the name, after the candidates that led to it being asked for."""
    lines: dict[str, None] = {}
    for verdict in module.imports.about(names):
        chain, latest = {verdict: None}, module.latest_imports
        while (asker := latest.get((verdict.edge, verdict.asked_by))) and asker not in chain:
            chain[verdict := asker] = None
        for link in reversed(chain):
            asker_words = f"`{link.asked_by}` uses" if link.asked_by else f"{module.name} declares"
            lines[f"{asker_words} `{link.symbol}`"] = None
            lines[f"  {sentence(link)}"] = None
            if link.cure:
                lines[f"  to have `{c_function(link.symbol)}` imported, {link.cure}"] = None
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


def _size_lines(survey: Survey, name: str) -> list[str]:
    symbol = survey.symbols[name]
    return [f"It is {symbol_sizes(symbol)}."] if symbol.size else []


def _user_lines(survey: Survey, name: str, origins: Mapping[str, str]) -> list[str]:
    return [
        f"`{user}`, from {_origin_and_source(survey, user, origins[user])}"
        for user in survey.symbols[name].users
    ] or ["no other symbol"]


def _origin_and_source(survey: Survey | None, name: str, origin: str) -> str:
    """The origin, and the source's line if debug info has one that the origin does not give."""
    source = survey.symbols[name].source if survey else ""
    adds_something = source and not origin.endswith(source.rpartition("/")[2])
    return f"{origin} ({source})" if adds_something else origin


def _chain_lines(survey: Survey, chains: Chains[str], name: str) -> list[str]:
    def describe(kept: str) -> str:
        symbol = survey.symbols[kept]
        if symbol.kept_by:
            verb = "uses" if symbol.kept_by in symbol.users else "is in one comdat with"
            return f"`{symbol.kept_by}` {verb} `{kept}`"
        if symbol.root_reason:
            return f"`{kept}` is a root, because {symbol.root_reason}"
        return "by nothing: no root leads to it, so `globaldce` would remove it"

    return chains.lines(name, describe)


class _Routes(NamedTuple):
    """The ways by which a definition could have reached a module, followed backwards."""

    rank: dict[str, int]  # the modules that they pass, the nearest first
    starts: dict[str, list[tuple[EdgeRecord, str]]]  # by module, its edges from a definer
    connected: set[str]  # the definers that have a route


def _routes_to(run: RunIndex, module: str, definers: Collection[str]) -> _Routes:
    """`definers` are the modules and libraries that have the definition."""
    routes = _Routes({module: 0}, {}, {module})
    waiting = deque([module])
    while waiting:
        destination = waiting.popleft()
        for edge in run.modules[destination].overview.edges:
            for source in edge.sources:
                if source in definers:
                    routes.starts.setdefault(destination, []).append((edge, source))
                    routes.connected.add(source)
                elif source in run.modules and source not in routes.rank:
                    routes.rank[source] = len(routes.rank)
                    waiting.append(source)
    return routes
