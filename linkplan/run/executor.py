"""Runs a plan. `Execution.run` is the whole story."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.ir.writer import module_text
from linkplan.journal.record import Journal, OutputRecord, Run
from linkplan.journal.survey import Survey
from linkplan.load.libraries import ModuleLibrary, library_files
from linkplan.plan.model import Output, Plan, PlanFile
from linkplan.run.delivery.destinations import Destinations
from linkplan.run.delivery.staging import Staging
from linkplan.run.graph.contents import Gatherer
from linkplan.run.graph.inputs import Inputs
from linkplan.run.graph.modules import Graph, Member
from linkplan.run.graph.shape import narrowed
from linkplan.run.graph.surveys import surveyed_modules
from linkplan.run.graph.tools import Tools
from linkplan.run.options import Direct, RunOptions
from linkplan.run.scheduling.cache import Cache, key_of
from linkplan.run.scheduling.history import History
from linkplan.run.scheduling.pool import Pool
from linkplan.run.scheduling.scheduler import Scheduler
from linkplan.run.scheduling.step import Step
from linkplan.run.scheduling.watcher import Watcher
from linkplan.run.steps.surveying import survey_step
from linkplan.run.steps.writing import Written, generate_step, sectioned, text_step
from linkplan.run.verdict.records import fail_on_warnings, foreseen, placed, recorded, report


def execute(plan_file: PlanFile, options: RunOptions, direct: Direct | None = None) -> Journal:
    """A failed link or expectation is in the journal, and then only reports are written.

    Raises what stops the run as a whole, such as a missing tool or a full disk.
    """
    with ExitStack() as stack:
        pool = Pool(options.jobs, options.progress)
        if options.scheduler and not options.dry_run:
            from linkplan.run.scheduling.cluster import cluster_executor

            pool = pool._replace(cluster=stack.enter_context(cluster_executor(options.scheduler)))
        return Execution(plan_file, options, direct, pool, stack.enter_context(Staging())).run()


def examine(plan_file: PlanFile, options: RunOptions, module: str = "") -> Journal:
    """Builds `module` and what it needs, or else every module. It writes only to the cache."""
    plans = tuple(narrowed(plan, module) for plan in plan_file.plans)
    return execute(replace(plan_file, plans=plans), options._replace(reports=(), depfile=None))


def compiled_sources(plan: Plan, options: RunOptions) -> dict[str, list[tuple[str, bytes]]]:
    """For each module, the name and the IR of each of its sources. Nothing is linked."""
    pool = Pool(options.jobs, options.progress)
    return Execution(PlanFile("", (plan,)), options, None, pool, Staging()).compiled_sources()


class Combination(NamedTuple):
    plan: Plan
    members: dict[str, Member]
    outputs: list[tuple[Output, Step]]


class Execution:
    def __init__(
        self,
        plan_file: PlanFile,
        options: RunOptions,
        direct: Direct | None,
        pool: Pool,
        staging: Staging,
    ) -> None:
        self._file, self._options = plan_file, options
        self._cache = store = Cache(options.cache_dir, read_only=options.dry_run)
        self._history = History(store, (plan_file.name, plan_file.files_read[:1]))
        self._watcher = watcher = Watcher(plan_file.plans[0].folder, library_files)
        self._scheduler = Scheduler(store, watcher, self._history, pool)
        self._tools = Tools(allowed=options.tools, needs_digests=store.enabled)
        is_shipped = pool.cluster is not None
        self._inputs = Inputs(watcher, direct, is_cached=store.enabled, is_shipped=is_shipped)
        self._destinations = Destinations(plan_file, options, direct, staging)

    def run(self) -> Journal:
        journal = Journal(self._file.name, self._file.description)
        self._tools.require(self._file.plans)
        try:
            combinations = self._combinations()
            self._destinations.check(self._files_read())
            builds = self._look_up(combinations)
            if self._options.dry_run:
                journal.runs = [foreseen(plan, members) for plan, members, _ in combinations]
                journal.steps = self._scheduler.records(with_due=True)
                self._weigh_warnings(journal)
                return journal
            self._scheduler.run(builds)
            results = self._scheduler.result
            journal.runs = [recorded(plan, members, results) for plan, members, _ in combinations]
            runs = list(zip(combinations, journal.runs, strict=True))
            if journal.succeeded:
                self._generate(runs)
            self._survey(runs)
            self._judge(runs)
            self._weigh_warnings(journal)
            if journal.succeeded:
                self._write_outputs(runs)
            journal.steps = self._scheduler.records(with_due=False)
            self._destinations.finish(journal, self._files_read(), self._inputs.folders)
            self._history.save()
            return journal
        finally:
            self._cache.trim()

    def compiled_sources(self) -> dict[str, list[tuple[str, bytes]]]:
        [(_, members, _)] = self._combinations()
        sources: dict[str, list[tuple[str, bytes]]] = {name: [] for name in members}
        for name, member in members.items():
            pieces, reads, _, diagnostics = member.contents
            if any(found.severity == "error" for found in diagnostics):
                raise LinkplanError(*diagnostics)
            for piece, read in zip(pieces, reads, strict=True):
                sources[name] += [(piece.source, self._scheduler.value(s)) for s in read.inputs]
        return sources

    def _combinations(self) -> list[Combination]:
        """Compiles first, since a module's key covers what clang made, and not what it read."""
        plans, verify_each = self._file.plans, self._options.verify_each
        gatherer = Gatherer(self._inputs, self._tools, self._scheduler, self._options)
        gatherer.compile_ahead(plans)
        graph = Graph(gatherer, self._inputs, self._tools, verify_each=verify_each)
        combinations = [self._combination(plan, graph.add(plan)) for plan in plans]
        newest = ({name: m.newest_input for name, m in c.members.items()} for c in combinations)
        self._tools.require_new_enough(plans, newest)
        return combinations

    def _combination(self, plan: Plan, members: dict[str, Member]) -> Combination:
        wanted = (output for output in plan.outputs if not members[output.module].is_doomed)
        steps = [(each, self._output_step(each, members[each.module], plan)) for each in wanted]
        return Combination(plan, members, steps)

    def _output_step(self, output: Output, member: Member, plan: Plan) -> Step:
        ingredients = {
            f"`{output.module}`": member.step.key,
            "what it `depends` on": key_of(self._inputs.digests(output.depends, plan)),
            "the tool": self._tools.digest_for(output, plan),
        }
        if output.format != "ll":
            toolchain = self._tools.toolchain(plan)
            return generate_step(
                output, member.value, ingredients, member.size, plan.folder, toolchain
            )
        watched = self._destinations.file_for(output) if self._cache.enabled else None
        deliver = partial(self._destinations.deliver, output)
        return text_step(output, member.value, ingredients, deliver, watched)

    def _look_up(self, combinations: list[Combination]) -> list[Step]:
        """Asks the cache for all that the run needs, and gives the steps that build modules."""
        members = [m for each in combinations for m in each.members.values()]
        # A doomed module's files are still read, so that one run shows every error.
        builds = [s for m in members for s in (m.contents.reads if m.is_doomed else [m.step])]
        self._scheduler.want(builds)
        for plan, own, outputs in combinations:
            checked = (own[claim.module] for claim in plan.expectations if claim.kind == "check")
            self._scheduler.want((m.value for m in checked if not m.is_doomed), values=True)
            surveyed = (own[name] for name in surveyed_modules(plan, self._options))
            self._scheduler.want(survey_step(m.value) for m in surveyed if not m.is_doomed)
            for output, step in outputs:
                self._scheduler.want([step], values=output.format != "ll")
        return builds

    def _generate(self, runs: list[tuple[Combination, Run]]) -> None:
        """Runs LLVM's tools. What they report can be expected too."""
        self._scheduler.run(step for _, _, each, step in _ready(runs) if each.format != "ll")
        for plan, run, output, step in _ready(runs):
            if output.format != "ll" and (result := self._scheduler.result(step)):
                late = self._late_symbols(result.facts.open(), output, plan, run)
                for found in (*result.diagnostics, *late):
                    report(run, plan, placed(found, output.origin, output.module))

    def _late_symbols(
        self, written: Written | None, output: Output, plan: Plan, run: Run
    ) -> Iterable[Diagnostic]:
        _, names = written or (0, ())
        if not names:
            return ()
        from linkplan.run.verdict.late_symbols import late_symbol_warnings

        def library(name: str) -> ModuleLibrary:
            return self._inputs.library(plan.libraries[name], plan).handle.opened

        return late_symbol_warnings(names, output, plan, run, library)

    def _weigh_warnings(self, journal: Journal) -> None:
        for run in journal.runs if self._options.fatal_warnings else ():
            fail_on_warnings(run)

    def _survey(self, runs: list[tuple[Combination, Run]]) -> None:
        for (plan, members, _), run in runs:
            for name in surveyed_modules(plan, self._options):
                if run.modules[name].status == "built":
                    run.modules[name].survey = self._survey_of(members, name)

    def _survey_of(self, members: dict[str, Member], name: str) -> Survey | None:
        """None if a body that the link did not need is damaged."""
        step = survey_step(members[name].value)
        self._scheduler.want([step])
        self._scheduler.run([step])
        result = self._scheduler.result(step)
        if result and result.has_failed and name == self._options.surveyed:
            raise LinkplanError(*result.diagnostics)
        return result.facts.open() if result else None

    def _judge(self, runs: list[tuple[Combination, Run]]) -> None:
        for (plan, members, _), run in runs:
            if plan.expectations:
                from linkplan.run.verdict.expectations import judge

                text_of = cache(partial(self._text_of, members))
                survey_of = partial(self._survey_of, members)
                run.expectations = [
                    judge(claim, run, text_of, survey_of) for claim in plan.expectations
                ]

    def _text_of(self, members: dict[str, Member], name: str) -> str:
        return module_text(sectioned(self._scheduler.value(members[name].value), name).module)

    def _write_outputs(self, runs: list[tuple[Combination, Run]]) -> None:
        self._scheduler.run(step for *_, step in _ready(runs))
        for _, run, output, step in _ready(runs):
            result = self._scheduler.result(step)
            if result and result.has_failed and output.format == "ll":
                raise LinkplanError(*result.diagnostics)
            if result and not result.has_failed:
                if output.format != "ll":
                    self._destinations.deliver(output, [self._scheduler.value(step)])
                size, _ = result.facts.open()
                run.outputs.append(OutputRecord(output.module, output.file.as_posix(), size))

    def _files_read(self) -> list[Path]:
        """As far as is known: steps find more."""
        for path in self._scheduler.files_read():
            if path.endswith("/"):
                self._inputs.members_of(Path(path))
            else:
                self._inputs.paths[Path(path)] = None
        return [*self._file.files_read, *self._inputs.paths]


def _ready(runs: list[tuple[Combination, Run]]) -> Iterable[tuple[Plan, Run, Output, Step]]:
    """The outputs whose modules were built."""
    for (plan, _, outputs), run in runs:
        for output, step in outputs:
            if run.modules[output.module].status == "built":
                yield plan, run, output, step
