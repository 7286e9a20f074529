"""A run sorted and counted for people: what came into each module, and what is worth a mention."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from linkplan.demangling import demangled, demangled_prose
from linkplan.diagnostics import each_mistake_once
from linkplan.journal import events
from linkplan.journal.record import EdgeRecord, ModuleRecord, Run, combination_text
from linkplan.report.phrases import counted, listed

Kind = TypeVar("Kind", bound=events.Event)


class EdgeSummary(NamedTuple):
    """The definitions that one edge brought in, and how many it left behind."""

    edge: EdgeRecord
    symbols: list[str]
    left_behind: int


class Topic(NamedTuple):
    """Decisions of one sort, under the heading that reports give them."""

    label: str
    decisions: Sequence[events.Event]


class ModuleOverview:
    def __init__(self, record: ModuleRecord, edges: list[EdgeRecord]) -> None:
        self.record = record
        self.name = record.name
        self.status = record.status
        self.edges = edges
        self.definitions = sum(symbol.defined for symbol in record.symbols)
        self.declarations = len(record.symbols) - self.definitions

    @cached_property
    def _by_kind(self) -> dict[type, list[Any]]:
        by_kind = defaultdict(list)
        for event in self.record.events:
            by_kind[type(event)].append(event)
        return by_kind

    def all_of(self, kind: type[Kind]) -> list[Kind]:
        return self._by_kind.get(kind, [])

    @property
    def contents(self) -> str:
        if self.status != "built":
            return self.status
        declared = f", {counted(self.declarations, 'declaration')}" if self.declarations else ""
        return counted(self.definitions, "definition") + declared

    @property
    def passes(self) -> list[events.PassRan]:
        return self.all_of(events.PassRan)

    @cached_property
    def edge_summaries(self) -> list[EdgeSummary]:
        brought: dict[int | None, dict[str, None]] = defaultdict(dict)
        for verdict in self.all_of(events.ImportVerdict):
            if verdict.verdict == "imported":
                brought[verdict.edge][verdict.symbol] = None
        for linked in self.all_of(events.Linked):
            brought[linked.edge][linked.symbol] = None
        left = Counter(event.edge for event in self.all_of(events.LeftBehind))
        return [
            EdgeSummary(edge, list(brought[edge.number]), left[edge.number]) for edge in self.edges
        ]

    @cached_property
    def topics(self) -> list[Topic]:
        """The decisions that one would not guess from the plan, the most surprising first."""
        imports = self.all_of(events.ImportVerdict)
        calls = self.all_of(events.InlineVerdict)
        types = self.all_of(events.TypeMapped)
        topics = [
            Topic("not imported", [each for each in imports if each.verdict != "imported"]),
            Topic("not inlined", [call for call in calls if not call.inlined]),
            Topic("inlined", [call for call in calls if call.inlined]),
            Topic("lost", self.all_of(events.Lost)),
            Topic("renamed", self.all_of(events.Renamed)),
            Topic("types", sorted(types, key=lambda mapped: mapped.action == "merged")),
            Topic("linkage", self.all_of(events.LinkageChanged)),
            Topic("dropped", self.all_of(events.Dropped)),
        ]
        return [topic for topic in topics if topic.decisions]

    @property
    def summary(self) -> list[tuple[str, list[str]]]:
        """The topics for a terminal: refusals each with its reason, the rest in one line."""
        return [(label, _summary_lines(decisions)) for label, decisions in self.topics]

    @property
    def routine_topics(self) -> list[Topic]:
        """All the other decisions, which only a full report lists."""
        imports = self.all_of(events.ImportVerdict)
        topics = [
            Topic("imported", [each for each in imports if each.verdict == "imported"]),
            Topic("clashed", self.all_of(events.Clashed)),
            Topic("came in", self.all_of(events.Linked)),
            Topic("left behind", self.all_of(events.LeftBehind)),
            Topic("target", self.all_of(events.TargetSetting)),
            Topic("schedule", self.passes),
        ]
        return [topic for topic in topics if topic.decisions]


class RunOverview:
    def __init__(self, record: Run) -> None:
        self.record = record
        self.title = combination_text(record.combination)
        self.succeeded = record.succeeded
        self.unmet = [expectation for expectation in record.expectations if not expectation.held]
        self.met = [expectation for expectation in record.expectations if expectation.held]
        edges_into = defaultdict(list)
        for edge in record.edges:
            edges_into[edge.destination].append(edge)
        self.modules = [
            ModuleOverview(each, edges_into[each.name]) for each in record.modules.values()
        ]

    def most_important(self, most: int | None) -> list[ModuleOverview]:
        """At most `most` modules, in their order: failures, then results, then destinations."""
        written = {output.module for output in self.record.outputs}
        ranked = sorted(
            self.modules,
            key=lambda each: (each.status != "failed", each.name not in written, not each.edges),
        )
        chosen = set(ranked[:most])
        return [module for module in self.modules if module in chosen]

    @property
    def tally(self) -> str:
        return tally([self.record])


def _summary_lines(decisions: Sequence[events.Event]) -> list[str]:
    """The decisions are of one topic, so only one of these three collections gets filled."""
    refusals: dict[str, None] = {}
    names: dict[str, None] = {}
    types = defaultdict(list)
    for event in decisions:
        match event:
            case events.ImportVerdict():
                refusals[f"{demangled(event.symbol)}: {event.reason}"] = None
            case events.InlineVerdict(inlined=False):
                call = f"{demangled(event.callee)} into {demangled(event.caller)}"
                refusals[f"{call}: {event.reason}"] = None
            case events.Lost():
                contest = f"{demangled(event.symbol)} at {event.origin}, to {event.winner}"
                refusals[f"{contest}: {event.reason}"] = None
            case events.InlineVerdict():
                names[demangled(event.callee)] = None
            case events.Renamed():
                names[f"{demangled(event.old_name)} -> {demangled(event.symbol)}"] = None
            case events.LinkageChanged():
                names[f"{demangled(event.symbol)} -> {event.new}"] = None
            case events.Dropped():
                names[demangled(event.symbol)] = None
            case events.TypeMapped():
                types[event.action].append(f"%{event.name}")
    mapped = [f"{action} {listed(each, 2)}" for action, each in types.items()]
    return list(map(demangled_prose, refusals)) or mapped or [listed(list(names))]


def tally(runs: Sequence[Run]) -> str:
    """`3 modules, 1 output, 2 of 2 expectations held, 1 warning`."""
    reported = each_mistake_once(found for run in runs for found in run.diagnostics)
    severities = Counter(found.severity for found in reported)
    held = [expectation.held for run in runs for expectation in run.expectations]
    built = sum(module.status == "built" for run in runs for module in run.modules.values())
    outputs = sum(len(run.outputs) for run in runs)
    parts = [
        (len(runs) > 1, counted(len(runs), "run")),
        (not outputs or any(run.modules for run in runs), f"{counted(built, 'module')} built"),
        (outputs, counted(outputs, "output")),
        (held, f"{sum(held):,} of {counted(len(held), 'expectation')} held"),
        (severities["error"], counted(severities["error"], "error")),
        (severities["warning"], counted(severities["warning"], "warning")),
    ]
    return ", ".join(words for worth_saying, words in parts if worth_saying)
