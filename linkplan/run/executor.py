"""Runs a plan. `_Execution.run` lists the stages."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.ir.text.writer import module_text
from linkplan.journal.record import Journal, OutputRecord, Run, StepRecord
from linkplan.load.modules import load_module
from linkplan.plan.model import Plan, PlanFile
from linkplan.run.delivery import Delivery, Staging
from linkplan.run.graph import OutputSteps, PlanSteps, keep_lone_link_here
from linkplan.run.inputs import InputStore, generated_folder_of
from linkplan.run.options import Direct, RunOptions
from linkplan.run.outputs import add_outputs
from linkplan.run.records import (
    add_diagnostic,
    content_diagnostics,
    dry_run_record,
    fail_on_warnings,
    run_record,
    under_plan_line,
)
from linkplan.run.scheduler import Scheduler
from linkplan.run.step import Graph, Outcome


def execute(plan_file: PlanFile, options: RunOptions, direct: Direct | None = None) -> Journal:
    """A failed link or expectation is in the journal, and then only reports are written.

    Raises what stops the run as a whole, such as a missing tool or a full disk.
    """
    with ExitStack() as stack:
        return _Execution(plan_file, options, direct, stack).run()


def examine(plan_file: PlanFile, options: RunOptions, module: str = "") -> Journal:
    """Builds `module` and what it needs, or else every module. It writes only to the cache."""
    from linkplan.plan.selection import needed_by

    bare = (plan._replace(outputs=(), reports=(), expectations=()) for plan in plan_file.plans)
    plans = tuple(needed_by([module], plan) if module in plan.modules else plan for plan in bare)
    return execute(plan_file._replace(plans=plans), options._replace(reports=(), depfile=None))


@contextmanager
def with_generated_files(plan: Plan, options: RunOptions) -> Iterator[Plan]:
    """The plan with the real paths of its generated files, which exist inside the `with`."""
    if not plan.generated:
        yield plan
        return
    from linkplan.run.generated_files import generated_files

    with generated_files(PlanFile("", (plan,)), options) as generation:
        yield generation.plan_file.plans[0]


def compiled_sources(plan: Plan, options: RunOptions) -> dict[str, list[tuple[str, bytes]]]:
    """For each module and library, the name and the IR of each source. Nothing else is built."""
    with ExitStack() as stack:
        return _Execution(PlanFile("", (plan,)), options, None, stack).compiled_sources()


class _Execution:
    def __init__(
        self, plan_file: PlanFile, options: RunOptions, direct: Direct | None, stack: ExitStack
    ) -> None:
        """Generates files, makes the graph, and checks that the tools which it needs are there."""
        self._generating_steps: list[StepRecord] = []
        read_by_generators: list[Path] = []
        if any(plan.generated for plan in plan_file.plans):
            from linkplan.run.generated_files import generated_files

            generation = stack.enter_context(generated_files(plan_file, options))
            plan_file, self._generating_steps, read_by_generators = generation
        self._file, self._options = plan_file, options
        self._graph = graph = Graph(plan_file.plans[0].folder)
        self._cache = None
        if options.cache_dir:
            from linkplan.run.cache import StepCache

            # `linkplan link` never says why its steps ran, so the cache keeps no history for it.
            identity = None if direct else (plan_file.name, plan_file.files_read[:1])
            self._cache = StepCache(graph, options, identity)
        watcher = self._cache.watcher if self._cache else None
        self._inputs = InputStore(graph.folder, options, direct, watcher)
        self._inputs.paths |= dict.fromkeys(read_by_generators)
        self._delivery = Delivery(plan_file, options, direct, stack.enter_context(Staging()))

        self._plans: list[PlanSteps] = []
        for plan in plan_file.plans:
            self._plans.append(PlanSteps(plan, graph, self._inputs))
            add_outputs(self._plans[-1], self._delivery)
        self._examinations = None
        if any(map(options.examines, plan_file.plans)):
            from linkplan.run.examining import Examinations

            self._examinations = Examinations(self._plans, graph, options)
        if any(steps.tool_uses for steps in self._plans):
            from linkplan.run.required_tools import require_tools

            require_tools(self._plans)

        cluster = None
        if not options.scheduler:
            keep_lone_link_here(self._plans, graph)
        elif not options.dry_run:
            from linkplan.run.cluster import connected

            cluster = stack.enter_context(connected(options.scheduler))
        self._scheduler = Scheduler(graph, self._cache, options, cluster)

    def run(self) -> Journal:
        journal = Journal(self._file.name, self._file.description)
        self._delivery.check(self._files_read())
        work = [step for steps in self._plans for step in steps.work()]
        self._scheduler.run(work + (self._examinations.work if self._examinations else []))
        if self._options.dry_run:
            self._scheduler.run(each.write for steps in self._plans for each in steps.outputs)
            journal.runs = list(map(dry_run_record, self._plans))
            self._apply_fatal_warnings(journal)
        else:
            self._record_runs(journal)
            if journal.succeeded:
                self._write_outputs(journal)
            journal.tools = sorted({tool for each in self._outcomes() for tool in each.tools})
            read = self._files_read()
            if self._options.depfile and journal.succeeded:
                self._stage_depfile(self._options.depfile, journal, read)
            self._delivery.finish(journal, read)
        journal.steps = self._generating_steps + self._scheduler.records()
        if self._cache:
            self._cache.close()
        return journal

    def compiled_sources(self) -> dict[str, list[tuple[str, bytes]]]:
        modules = self._plans[0].modules | self._plans[0].compiled
        compiled = {
            name: [(each.source, each.made_by) for each in module.inputs if each.made_by]
            for name, module in modules.items()
        }
        self._scheduler.run(step for sources in compiled.values() for _, step in sources)
        for module in modules.values():
            found = content_diagnostics(module, self._scheduler)
            if any(each.severity == "error" for each in found):
                raise LinkplanError(*found)
        return {
            name: [
                (source, _as_text(self._scheduler.value(step)[0], source))
                for source, step in sources
                if self._scheduler.outcome(step)
            ]
            for name, sources in compiled.items()
        }

    def _record_runs(self, journal: Journal) -> None:
        """Fills the journal with what the steps found, and with the verdict on each expectation."""
        journal.runs = [run_record(steps, self._scheduler) for steps in self._plans]
        outputs = self._built_outputs(journal) if journal.succeeded else ()
        for steps, run, each in outputs:
            for found in self._diagnostics_of(each, steps, run):
                located = under_plan_line(found, each.output.origin, each.output.module)
                add_diagnostic(run, steps.plan, located)
        if self._examinations:
            self._examinations.record(journal.runs, self._scheduler)
        self._apply_fatal_warnings(journal)

    def _built_outputs(self, journal: Journal) -> Iterator[tuple[PlanSteps, Run, OutputSteps]]:
        """The outputs whose modules were all built."""
        for steps, run in zip(self._plans, journal.runs, strict=True):
            unbuilt = {name for name, module in run.modules.items() if module.status != "built"}
            for each in steps.outputs:
                if unbuilt.isdisjoint(each.output.sources):
                    yield steps, run, each

    def _diagnostics_of(
        self, output: OutputSteps, steps: PlanSteps, run: Run
    ) -> Iterator[Diagnostic]:
        """What making and checking an output's content reported. A plan can expect these too."""
        yield from self._scheduler.diagnostics(output.preparation)
        # Only the step that generates an object has facts: the late symbols that it needs.
        if names := output.content and self._scheduler.facts(output.content, may_fail=True):
            from linkplan.run.late_symbols import late_symbol_warnings

            def library(name: str) -> Any:
                found = steps.libraries[name]
                return found.library.open(map(self._scheduler.value, found.members))

            yield from late_symbol_warnings(names, output.output, steps.plan, run, library)

    def _apply_fatal_warnings(self, journal: Journal) -> None:
        if self._options.fatal_warnings:
            for run in journal.runs:
                fail_on_warnings(run)

    def _write_outputs(self, journal: Journal) -> None:
        """Called if the run succeeded. So if an output's content failed, the plan expected that."""
        outputs = [
            (steps, run, each)
            for steps, run, each in self._built_outputs(journal)
            if all(map(self._scheduler.has_succeeded, each.preparation))
        ]
        self._scheduler.run(each.write for _, _, each in outputs)
        for steps, run, each in outputs:
            if (size := self._scheduler.facts(each.write)) is None:
                raise LinkplanError(*self._late_errors(each, steps, run))
            run.outputs.append(OutputRecord(each.output.module, each.output.file.as_posix(), size))

    def _late_errors(self, output: OutputSteps, steps: PlanSteps, run: Run) -> list[Diagnostic]:
        """Why a write failed. It reran the steps whose values were not cached, and one failed."""
        now = run_record(steps, self._scheduler)
        found = [*now.diagnostics, *now.expected_diagnostics]
        found += self._scheduler.diagnostics(output.preparation)
        errors = (each for each in found if each.severity == "error")
        return [each for each in errors if each not in run.expected_diagnostics]

    def _outcomes(self) -> list[Outcome]:
        return self._scheduler.outcomes(self._graph.steps)

    def _files_read(self) -> list[Path]:
        """The files that are known so far to be read. Running a step may find more."""
        read = (name for outcome in self._outcomes() for name in outcome.read)
        for name in dict.fromkeys(read):
            if name.endswith("/"):
                self._inputs.members_of(Path(name))
            elif os.path.isfile(name):  # noqa: PTH113 (Path.is_file raises on a long name)
                self._inputs.paths[Path(name)] = None
        reports = (report for plan in self._file.plans for report in plan.reports)
        templates = (report.template for report in reports if report.template)
        return [*self._file.files_read, *self._not_generated([*self._inputs.paths, *templates])]

    def _stage_depfile(self, depfile: Path, journal: Journal, read: list[Path]) -> None:
        from linkplan.run.depfile import Prerequisites, names_by_folder

        folders = [*self._file.folders_searched, *self._not_generated(self._inputs.folders)]
        names = names_by_folder(search for each in self._outcomes() for search in each.searched)
        sought = {folder: names[folder] for folder in self._not_generated(names)}
        needs = Prerequisites(read, folders, sought, self._options.cache_dir)
        self._delivery.stage_depfile(depfile, journal, needs)

    def _not_generated(self, paths: Iterable[Path]) -> list[Path]:
        """A depfile lists the files that generators read, and not those that they write."""
        folder = self._graph.folder
        return [path for path in paths if not generated_folder_of(path, folder)]


def _as_text(ir: bytes, name: str) -> bytes:
    return module_text(load_module(ir, name, checked=False)).encode("latin-1")
