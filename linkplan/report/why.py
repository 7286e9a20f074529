"""Why a symbol is in a module, or is not, or was not imported or inlined."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from linkplan.demangling import demangled_prose
from linkplan.diagnostics import printable
from linkplan.journal.events import (
    ImportVerdict,
    InlineVerdict,
    Linked,
    Lost,
    TargetSetting,
)
from linkplan.journal.record import EdgeRecord, Journal, Run
from linkplan.journal.survey import Survey
from linkplan.link.importing.search_path import c_function
from linkplan.report.histories import Histories, History, decided_on, function_of, mentioned
from linkplan.report.lookup import unknown_symbol
from linkplan.report.needs import chain_lines, size_lines, user_lines, whence
from linkplan.report.overview import RunOverview
from linkplan.report.phrases import counted, sentence, settings, source_of
from linkplan.report.reasons import import_verdicts, inline_verdicts

MOST_LINES = 30  # of one paragraph

Paragraph = tuple[str, list[str]]
Definers = Mapping[str, str]  # each library that defines the symbol, and the member that does


def why(
    journal: Journal, module: str, symbol: str, in_libraries: Sequence[Definers] | None = None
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
        answer = _Inquiry(run, module, symbol, definers).answer()
        answers.setdefault(answer, []).append(settings(run.combination))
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


class _Inquiry:
    """One question, asked of one run."""

    def __init__(self, run: Run, module: str, name: str, in_libraries: Definers) -> None:
        self._run, self._module, self._name = run, module, name
        self._in_libraries = in_libraries
        self._modules = {each.name: each for each in RunOverview(run).modules}
        self._edges: dict[int | None, EdgeRecord] = {edge.number: edge for edge in run.edges}
        self._histories = cache(lambda module: Histories(run.modules[module]))
        self._candidates = self._histories(module).named(name)
        # What the finished module has under this name, or else under a later one.
        kept = [each for each in self._candidates if each.symbol]
        self._present = max(kept, key=lambda each: each.names[-1] == name, default=None)

    def answer(self) -> str:
        lines = [self._verdict(), *self._outcome()]
        if surveyed := self._surveyed():
            lines += size_lines(*surveyed)
        for heading, body in self._paragraphs():
            if body:
                lines += ["", f"{heading}:", *(f"  {line}" for line in _shortened(body))]
        return demangled_prose("".join(f"{printable(line)}\n" for line in lines), keep_mangled=True)

    def _surveyed(self) -> tuple[Survey, str] | None:
        """The module's survey, and the symbol's name in it."""
        survey = self._run.modules[self._module].survey
        symbol = self._present and self._present.symbol
        return (survey, symbol.name) if survey and symbol else None

    def _verdict(self) -> str:
        name, module = self._name, self._module
        if self._run.modules[module].status != "built":
            return f"{module} was not built, so `{name}` has no final state."
        if not (self._present and (symbol := self._present.symbol)):
            return f"`{name}` is not in {module}."
        subject = f"`{name}`" if symbol.name == name else f"`{name}`, renamed to `{symbol.name}`,"
        if not symbol.defined:
            return f"{subject} is only declared in {module}."
        what = f"{symbol.linkage} {symbol.kind}"
        origin = whence(self._run.modules[module].survey, symbol.name, symbol.origin)
        return f"{subject} is defined in {module}: {what}, from {origin}."

    def _outcome(self) -> list[str]:
        """What an import came to, once an inliner has had its turn."""
        calls = inline_verdicts(self._run.modules[self._module], self._name)
        is_imported = any(
            verdict.verdict == "imported"
            for module in self._run.modules.values()
            for verdict in import_verdicts(module, self._name)
        )
        if not (calls and is_imported):
            return []
        if refusal := next((call for call in calls if not call.inlined), None):
            return [f"It was imported, but still called, because {refusal.reason}."]
        return ["It was imported and inlined."]

    def _paragraphs(self) -> Iterator[Paragraph]:
        defined = self._present if self._present and self._present.fate == "defined" else None
        main = defined or next(
            (each for each in self._candidates if each.fate == "dropped"), self._present
        )
        if surveyed := self._surveyed():
            yield (
                "Used by" if defined else "Needed by",
                user_lines(*surveyed, self._run.modules[self._module].symbols),
            )
            yield "Kept alive", chain_lines(*surveyed) if defined else []
        if main:
            yield from self._provenance(main)
        others = [each for each in self._candidates if each is not main]
        heading = (
            "Other definitions of this name"
            if defined
            else f"Definitions offered to {self._module}"
        )
        yield heading, [line for other in others for line in self._changes(other)]
        names = {self._name, *(main.names if main else ())}
        yield "Import", self._imports(self._module, names)
        yield "Inlining", self._inlining(names)
        yield "Target", self._target(names)
        if not main or main.fate == "declared":
            yield from self._upstream()

    def _provenance(self, history: History) -> Iterator[Paragraph]:
        """The chain that pulled the definition in, in each module back to the one that read it."""
        module = self._module
        while True:
            chain = self._histories(module).chain(history)
            lines = [*self._arrivals(chain), *self._changes(history)]
            is_told = module == self._module and not lines  # by the verdict
            if not chain and history.origin and history.fate != "declared" and not is_told:
                lines.insert(0, f"`{history.names[0]}` is its own, from {history.origin}")
            if module != self._module:
                lines += self._beaten(module, history)
            yield f"In {module}", lines
            arrival = history.arrival
            if not arrival or arrival.edge is None or arrival.source not in self._modules:
                return
            module = arrival.source
            earlier = self._histories(module).named(history.names[0])
            same = [each for each in earlier if each.symbol and each.origin == history.origin]
            if not same:
                return
            history = same[0]

    def _arrivals(self, chain: list[Linked]) -> Iterator[str]:
        previous = None
        for link in chain:
            is_new_edge = link.edge is not None and link.edge != previous
            by = f" by {_edge(self._edges[link.edge])}" if is_new_edge else ""
            yield f"`{link.symbol}` came from {source_of(link)}{by}, because {link.reason}"
            previous = link.edge

    def _changes(self, history: History) -> list[str]:
        return [sentence(change) for change in history.changes]

    def _beaten(self, module: str, winner: History) -> list[str]:
        losses = self._modules[module].all_of(Lost)
        return [sentence(loss) for loss in losses if loss.symbol in winner.names]

    def _imports(self, module: str, names: set[str]) -> list[str]:
        """Each verdict on the name, after the candidates that led to it being asked for."""
        verdicts = self._modules[module].all_of(ImportVerdict)
        latest = {(verdict.edge, verdict.symbol): verdict for verdict in verdicts}
        lines: dict[str, None] = {}
        for verdict in verdicts:
            if verdict.symbol in names or function_of(verdict) in names:
                chain = {verdict: None}
                while (
                    asker := latest.get((verdict.edge, verdict.asked_by))
                ) and asker not in chain:
                    chain[verdict := asker] = None
                for link in reversed(chain):
                    asker_words = (
                        f"`{link.asked_by}` uses" if link.asked_by else f"{module} declares"
                    )
                    lines[f"{asker_words} `{link.symbol}`"] = None
                    lines[f"  {sentence(link)}"] = None
                    if link.cure:
                        lines[f"  to have `{function_of(link)}` imported, {link.cure}"] = None
        return list(lines)

    def _inlining(self, names: set[str]) -> list[str]:
        calls = self._modules[self._module].all_of(InlineVerdict)
        sites = Counter(call for call in calls if names & {call.callee, c_function(call.callee)})
        return [
            sentence(call) + (f" ({counted(count, 'call')})" if count > 1 else "")
            for call, count in sorted(sites.items(), key=lambda site: site[0].inlined)
        ]

    def _target(self, names: set[str]) -> list[str]:
        every = self._modules[self._module].all_of(TargetSetting)
        own = [each for each in every if not names.isdisjoint(each.symbols)]
        return [f"{each.setting} is `{each.value}`, from {each.came_from}" for each in own]

    def _upstream(self) -> Iterator[Paragraph]:
        """Where a definition was stopped on its way here: the nearest modules first."""
        name, seen, waiting = self._name, {self._module}, deque([self._module])
        while waiting:
            module = waiting.popleft()
            known = self._histories(module).named(name)
            lines = []
            if module != self._module:
                lines += [line for history in known for line in self._changes(history)]
                lines += self._imports(module, {name})
            accounted_for = {
                each.origin for each in known if each.fate != "declared" or each.changes
            }
            for edge in self._modules[module].edges:
                for source in filter(self._modules.__contains__, edge.sources):
                    origin = self._definition(source)
                    if origin is None and source not in seen:
                        waiting.append(source)
                    elif origin is not None and origin not in accounted_for:
                        lines.append(
                            f"{source} defines it at {origin}, but {_edge(edge)} did not select it"
                        )
                    seen.add(source)
                for library in filter(self._in_libraries.__contains__, edge.sources):
                    where = f"{library} defines it in {self._in_libraries[library]}"
                    lines.append(f"{where}, but nothing asked {_edge(edge)} for it")
                    seen.add(library)
            yield f"On the way into {module}", lines
        apart = [each for each in self._modules if each not in seen and self._definition(each)]
        apart += [library for library in self._in_libraries if library not in seen]
        no_edge = f"defines it, but no edge leads from there to {self._module}"
        yield "Elsewhere", [f"{each} {no_edge}" for each in apart]

    def _definition(self, module: str) -> str | None:
        """The origin of the finished module's definition of the name."""
        found = (each.symbol for each in self._histories(module).named(self._name))
        return next((s.origin for s in found if s and s.defined and s.name == self._name), None)


def _edge(edge: EdgeRecord) -> str:
    options = f" ({edge.options})" if edge.options else ""
    place = f" at {edge.place.file}:{edge.place.line}" if edge.place else ""
    return f"the {edge.kind} edge{options}{place}"


def _shortened(lines: list[str]) -> list[str]:
    if len(lines) <= MOST_LINES:
        return lines
    half = MOST_LINES // 2
    return [*lines[:half], f"... {len(lines) - 2 * half:,} more ...", *lines[-half:]]
