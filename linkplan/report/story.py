"""Why a symbol is in a module, or is not, or was not imported or inlined.

`linkplan why` prints one story, and the HTML report holds them all. Names are between backticks,
and still mangled.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from typing import NamedTuple, cast

from linkplan.journal.events import Linked
from linkplan.journal.record import EdgeRecord
from linkplan.link.importing.search_path import c_function
from linkplan.report.histories import History
from linkplan.report.index import ModuleIndex, RunIndex
from linkplan.report.needs import chain_lines, size_lines, user_lines, whence
from linkplan.report.phrases import counted, sentence, source_of
from linkplan.report.routes import routes_to

Paragraph = tuple[str, list[str]]  # a heading and its lines
Definers = Mapping[str, str]  # each library that defines the symbol, and the member that does


class Story(NamedTuple):
    summary: list[str]
    paragraphs: list[Paragraph]


class Storyteller:
    def __init__(self, run: RunIndex) -> None:
        self._run = run
        self._routes_to = lru_cache(partial(routes_to, run))

    def story(self, module_name: str, name: str, in_libraries: Definers) -> Story:
        module = self._run.modules[module_name]
        candidates = module.histories.named(name)
        # What the finished module has under this name, or else under a later one.
        kept = [each for each in candidates if each.symbol]
        present = max(kept, key=lambda each: each.names[-1] == name, default=None)
        is_defined = bool(present and present.fate == "defined")
        gone = (each for each in candidates if each.fate in ("dropped", "came in"))
        main = present if is_defined else next(gone, present)
        names = {name, *(main.names if main else ())}

        summary = [_verdict(module, name, present), *self._import_outcome(module, name)]
        paragraphs = []
        if (survey := module.record.survey) and present and (symbol := present.symbol):
            summary += size_lines(survey, symbol.name)
            users = user_lines(survey, symbol.name, module.origins)
            paragraphs.append(("Used by" if is_defined else "Needed by", users))
            if is_defined:
                paragraphs.append(("Kept alive", chain_lines(survey, module.keepers, symbol.name)))
        if main:
            paragraphs += self._provenance(module, main)
        others = [line for each in candidates if each is not main for line in _changes(each)]
        if module.record.status == "failed":  # both sides of a clash tell of it
            others = list(dict.fromkeys(others))
        offered = f"Definitions offered to {module.name}"
        paragraphs += [
            ("Other definitions of this name" if is_defined else offered, others),
            ("Offered to clang", self._builtins(module, name)),
            ("Import", _imports(module, names)),
            ("Inlining", _inlining(module, names)),
            ("Target", _target(module, names)),
        ]
        if not main or main.fate == "declared":
            paragraphs += self._upstream(module, name, in_libraries)
        return Story(summary, [(heading, lines) for heading, lines in paragraphs if lines])

    def _import_outcome(self, module: ModuleIndex, name: str) -> list[str]:
        """What an import came to, once an inliner has had its turn."""
        calls = module.calls.about([name])
        if not (calls and name in self._run.imported):
            return []
        if refusal := next((call for call in calls if not call.inlined), None):
            return [f"It was imported, but still called, because {refusal.reason}."]
        return ["It was imported and inlined."]

    def _builtins(self, module: ModuleIndex, name: str) -> list[str]:
        """clang links these itself, so to the journal they are part of the compiled source."""
        return [
            f"{source} defines it at {origin}, and {_edge(edge)} handed that to clang"
            for edge in module.builtin_edges
            for source, origin in self._run.definitions.get(name, {}).items()
            if source in edge.sources
        ]

    def _provenance(self, asked: ModuleIndex, history: History) -> Iterator[Paragraph]:
        """The chain that pulled the definition in, in each module back to the one that read it."""
        module = asked
        while True:
            chain = self._arrivals(module, history)
            lines = [*chain, *_changes(history)]
            is_told = module is asked and not lines  # by the verdict
            if not chain and history.origin and history.fate != "declared" and not is_told:
                lines.insert(0, f"`{history.names[0]}` is its own, from {history.origin}")
            if module is not asked:
                lines += map(sentence, module.losses.about(history.names))
            yield f"In {module.name}", lines
            arrival = history.arrival
            if not arrival or arrival.edge is None or arrival.source not in self._run.modules:
                return
            module = self._run.modules[arrival.source]
            earlier = module.histories.named(history.names[0])
            same = [each for each in earlier if each.symbol and each.origin == history.origin]
            if not same:
                return
            history = same[0]

    def _arrivals(self, module: ModuleIndex, history: History) -> list[str]:
        """An edge is named where the chain first takes it."""
        previous = None

        def tell(each: History) -> str:
            nonlocal previous
            link = cast(Linked, each.arrival)
            is_new_edge = link.edge is not None and link.edge != previous
            by = f" by {_edge(self._run.edges[link.edge])}" if is_new_edge else ""
            previous = link.edge
            return f"`{link.symbol}` came from {source_of(link)}{by}, because {link.reason}"

        return module.arrivals.lines(history, tell) if history.arrival else []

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
            told = {each.origin for each in known if each.fate != "declared" or each.changes}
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


def _verdict(module: ModuleIndex, name: str, present: History | None) -> str:
    if module.record.status != "built":
        return f"{module.name} was not built, so `{name}` has no final state."
    if not (present and (symbol := present.symbol)):
        return f"`{name}` is not in {module.name}."
    subject = f"`{name}`" if symbol.name == name else f"`{name}`, renamed to `{symbol.name}`,"
    if not symbol.defined:
        return f"{subject} is only declared in {module.name}."
    origin = whence(module.record.survey, symbol.name, symbol.origin)
    return f"{subject} is defined in {module.name}: {symbol.linkage} {symbol.kind}, from {origin}."


def _changes(history: History) -> list[str]:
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
    """The refusals first."""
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
