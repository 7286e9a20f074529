"""Runs a plan. `Execution.run` is the whole story."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

from linkplan.diagnostics import LinkplanError
from linkplan.journal.record import Journal, OutputRecord, Run
from linkplan.plan.model import Output, Plan, PlanFile
from linkplan.run.delivery.destinations import Destinations
from linkplan.run.delivery.staging import Staging
from linkplan.run.graph.contents import Gatherer
from linkplan.run.graph.inputs import Inputs
from linkplan.run.graph.libraries import Libraries, folder_members
from linkplan.run.graph.modules import Combination, Graph, Member
from linkplan.run.graph.shape import narrowed
from linkplan.run.graph.tools import Tools, any_reads_ir
from linkplan.run.options import Direct, RunOptions
from linkplan.run.scheduling.cache import Cache
from linkplan.run.scheduling.history import History
from linkplan.run.scheduling.pool import Pool
from linkplan.run.scheduling.scheduler import Scheduler
from linkplan.run.scheduling.step import Step
from linkplan.run.scheduling.watcher import Watcher
from linkplan.run.steps.writing import text_step
from linkplan.run.verdict.comparing import Comparisons
from linkplan.run.verdict.inspection import Inspection
from linkplan.run.verdict.records import fail_on_warnings, foreseen, recorded


def execute(plan_file: PlanFile, options: RunOptions, direct: Direct | None = None) -> Journal:
    """A failed link or expectation is in the journal, and then only reports are written.

    Raises what stops the run as a whole, such as a missing tool or a full disk.
    """
    with ExitStack() as stack:
        pool = Pool(options.jobs, options.progress)
        if options.scheduler and not options.dry_run:
            from linkplan.run.scheduling.cluster import cluster_executor

            pool = pool._replace(cluster=stack.enter_context(cluster_executor(options.scheduler)))
        inputs, staging = _inputs_of(plan_file, options, direct), stack.enter_context(Staging())
        return Execution(plan_file, options, direct, inputs, pool, staging).run()


def examine(plan_file: PlanFile, options: RunOptions, module: str = "") -> Journal:
    """Builds `module` and what it needs, or else every module. It writes only to the cache."""
    plans = tuple(narrowed(plan, module) for plan in plan_file.plans)
    return execute(plan_file._replace(plans=plans), options._replace(reports=(), depfile=None))


def compiled_sources(plan: Plan, options: RunOptions) -> dict[str, list[tuple[str, bytes]]]:
    """For each module, the name and the IR of each of its sources. Nothing is linked."""
    plan_file, pool = PlanFile("", (plan,)), Pool(options.jobs, options.progress)
    inputs = _inputs_of(plan_file, options, None)
    return Execution(plan_file, options, None, inputs, pool, Staging()).compiled_sources()


def _inputs_of(plan_file: PlanFile, options: RunOptions, direct: Direct | None) -> Inputs:
    watcher = Watcher(plan_file.plans[0].folder, folder_members)
    return Inputs(watcher, options, direct, needs_versions=any_reads_ir(plan_file.plans))


class Execution:
    def __init__(
        self,
        plan_file: PlanFile,
        options: RunOptions,
        direct: Direct | None,
        inputs: Inputs,
        pool: Pool,
        staging: Staging,
    ) -> None:
        self._file, self._options = plan_file, options
        self._cache = cache = Cache(options.cache_dir, read_only=options.dry_run)
        # A command line is no plan that is run again, and nobody is told why its steps ran.
        identity = plan_file.name, plan_file.files_read[:1]
        self._history = History(Cache(None) if direct else cache, identity)
        self._inputs, watcher = inputs, inputs.watcher
        self._scheduler = Scheduler(cache, watcher, pool)
        self._tools = tools = Tools(allowed=options.tools, needs_digests=cache.enabled)
        self._libraries = Libraries(inputs, tools, Scheduler(cache, watcher, Pool()), options)
        self._gatherer = Gatherer(inputs, tools, self._scheduler, options)
        self._graph = Graph(self._gatherer, inputs, self._libraries, tools, options)
        self._destinations = Destinations(plan_file, options, direct, staging)

    def run(self) -> Journal:
        journal = Journal(self._file.name, self._file.description)
        scheduler, options = self._scheduler, self._options
        self._tools.require(self._file.plans)
        combinations = self._combinations()
        self._destinations.check(self._files_read())

        builds = _build_steps(combinations)
        scheduler.want(builds)
        inspections = [Inspection(c, scheduler, self._libraries, options) for c in combinations]
        for inspection in inspections:
            inspection.announce_needs()
        comparisons = Comparisons(combinations, scheduler, options)

        if options.dry_run:
            journal.runs = [foreseen(plan, members) for plan, members, _ in combinations]
            self._weigh_warnings(journal)
        else:
            scheduler.run(builds)
            journal.runs = [recorded(c.plan, c.members, scheduler.result) for c in combinations]
            comparisons.record(journal.runs)
            self._complete(journal, list(zip(inspections, journal.runs, strict=True)))
            self._destinations.finish(journal, self._files_read(), self._inputs.folders)
        journal.steps = scheduler.records(self._history, with_due=options.dry_run)
        self._history.save()
        self._cache.trim()
        return journal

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
        plans = self._file.plans
        self._gatherer.compile_ahead(plans)
        combinations = [self._combination(plan, self._graph.add(plan)) for plan in plans]
        newest = ({name: m.newest_input for name, m in c.members.items()} for c in combinations)
        self._tools.require_new_enough(plans, newest)
        return combinations

    def _combination(self, plan: Plan, members: dict[str, Member]) -> Combination:
        wanted = (output for output in plan.outputs if not members[output.module].is_doomed)
        steps = [(each, self._output_step(each, members[each.module], plan)) for each in wanted]
        return Combination(plan, members, steps)

    def _output_step(self, output: Output, member: Member, plan: Plan) -> Step:
        if output.format != "ll":
            return self._graph.generated(output, member, plan)
        ingredients = self._graph.output_ingredients(output, member, plan)
        watched = self._destinations.file_for(output) if self._cache.enabled else None
        deliver = partial(self._destinations.deliver, output)
        return text_step(output, member.value, ingredients, deliver, watched)

    def _complete(self, journal: Journal, runs: list[tuple[Inspection, Run]]) -> None:
        """Judges every combination, and stages the outputs if all have succeeded."""
        ready = [(run, *each) for inspection, run in runs for each in inspection.ready_outputs(run)]
        if journal.succeeded:
            self._scheduler.run(step for _, output, step in ready if output.format != "ll")
            for inspection, run in runs:
                inspection.report_generated(run)
        for inspection, run in runs:
            inspection.survey(run)
            inspection.judge(run)
        self._weigh_warnings(journal)
        if journal.succeeded:
            self._scheduler.run(step for *_, step in ready)
            for run, output, step in ready:
                self._deliver(run, output, step)

    def _weigh_warnings(self, journal: Journal) -> None:
        for run in journal.runs if self._options.fatal_warnings else ():
            fail_on_warnings(run)

    def _deliver(self, run: Run, output: Output, step: Step) -> None:
        """Stages and records an output. A text output's step has staged it already.

        The run has succeeded, so if a tool failed, the plan expects that.
        """
        result = self._scheduler.result(step)
        if result and not result.has_failed:
            if output.format != "ll":
                self._destinations.deliver(output, [self._scheduler.value(step)])
            size, _ = result.facts.open()
            run.outputs.append(OutputRecord(output.module, output.file.as_posix(), size))
        elif result and output.format == "ll":
            raise LinkplanError(*result.diagnostics)

    def _files_read(self) -> list[Path]:
        """The files that are known so far to be read. Running a step may find more."""
        for path in self._scheduler.files_read():
            if path.endswith("/"):
                self._inputs.members_of(Path(path))
            else:
                self._inputs.paths[Path(path)] = None
        return [*self._file.files_read, *self._inputs.paths]


def _build_steps(combinations: list[Combination]) -> list[Step]:
    """A doomed module's files are still read, so that one run shows every error."""
    members = (member for each in combinations for member in each.members.values())
    return [step for m in members for step in (m.contents.reads if m.is_doomed else [m.step])]
