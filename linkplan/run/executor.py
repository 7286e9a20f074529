"""Runs a plan. `_Execution.run` lists the stages."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.ir.text.writer import module_text
from linkplan.journal.record import Journal, OutputRecord, Run, StepRecord
from linkplan.load.modules import load_module
from linkplan.plan.model import Plan, PlanFile
from linkplan.run.delivery import Delivery, Staging
from linkplan.run.graph import GraphBuilder, OutputSteps, PlanSteps, surveyed_modules
from linkplan.run.inputs import InputStore, generated_folder_of
from linkplan.run.options import Direct, RunOptions
from linkplan.run.records import (
    content_diagnostics,
    dry_run_record,
    fail_on_warnings,
    placed,
    report,
    run_record,
)
from linkplan.run.scheduler import Scheduler
from linkplan.run.step import Graph, Step

if TYPE_CHECKING:
    from linkplan.journal.record import Survey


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
        self._earlier_steps: list[StepRecord] = []
        read_earlier: list[Path] = []
        if any(plan.generated for plan in plan_file.plans):
            from linkplan.run.generated_files import generated_files

            generation = stack.enter_context(generated_files(plan_file, options))
            plan_file, self._earlier_steps, read_earlier = generation
        self._file, self._options = plan_file, options
        folder = plan_file.plans[0].folder
        graph, watcher, cluster, self._cache = Graph(folder), None, None, None
        if options.cache_dir:
            from linkplan.run.cache import Cache, StepCache
            from linkplan.run.watcher import Watcher

            # A command line is no plan that is run again, and nobody is told why its steps ran.
            identity = None if direct else (plan_file.name, plan_file.files_read[:1])
            watcher, store = Watcher(folder), Cache(options.cache_dir, read_only=options.dry_run)
            self._cache = StepCache(store, watcher, graph, identity)
        self._inputs = InputStore(options, direct, watcher)
        self._inputs.paths |= dict.fromkeys(read_earlier)
        self._delivery = Delivery(plan_file, options, direct, stack.enter_context(Staging()))
        builder = GraphBuilder(graph, self._inputs, self._delivery)
        self._combinations = builder.add_plans(plan_file.plans)
        if any(combination.tool_uses for combination in self._combinations):
            from linkplan.run.tools import require_tools

            require_tools(self._combinations, self._inputs)
        self._comparisons = None
        if plan_file.plans[1:]:
            from linkplan.run.comparing import Comparisons

            self._comparisons = Comparisons(self._combinations, graph, options)
        if options.scheduler and not options.dry_run:
            from linkplan.run.cluster import connected

            cluster = stack.enter_context(connected(options.scheduler))
        self._scheduler = Scheduler(graph, self._cache, options, cluster)

    def run(self) -> Journal:
        journal = Journal(self._file.name, self._file.description)
        self._delivery.check(self._files_read())
        self._scheduler.run(step for each in self._combinations for step in self._work(each))
        if self._options.dry_run:
            self._scheduler.run(one.write for each in self._combinations for one in each.outputs)
            journal.runs = list(map(dry_run_record, self._combinations))
            self._weigh_warnings(journal)
        else:
            self._judge(journal)
            if journal.succeeded:
                self._write_outputs(journal)
            journal.tools = self._scheduler.tools_used()
            read, folders = self._files_read(), self._not_generated(self._inputs.folders)
            self._delivery.finish(journal, read, folders, self._places_sought())
        journal.steps = self._earlier_steps + self._scheduler.records()
        if self._cache:
            self._cache.close()
        return journal

    def compiled_sources(self) -> dict[str, list[tuple[str, bytes]]]:
        modules = self._combinations[0].modules | self._combinations[0].compiled
        compiled = {
            name: [(each.source, each.made_by) for each in module.inputs if each.made_by]
            for name, module in modules.items()
        }
        self._scheduler.run(step for sources in compiled.values() for _, step in sources)
        for module in modules.values():
            found = content_diagnostics(module, self._scheduler.result)
            if any(each.severity == "error" for each in found):
                raise LinkplanError(*found)
        return {
            name: [
                (source, _as_text(self._scheduler.value(step)[0], source))
                for source, step in sources
                if self._scheduler.result(step)
            ]
            for name, sources in compiled.items()
        }

    def _work(self, combination: PlanSteps) -> Iterable[Step]:
        """Every step that runs whether or not the run succeeds. None of them writes a file."""
        for module in (*combination.compiled.values(), *combination.modules.values()):
            yield from module.content_steps
            yield from [module.build] if module.build else ()
        yield from (step for each in combination.outputs for step in each.preparation)
        yield from combination.texts.values()
        surveyed = surveyed_modules(combination.plan, self._options)
        yield from filter(None, map(combination.surveys.get, surveyed))

    def _judge(self, journal: Journal) -> None:
        """Fills the journal with what the steps found, and with the verdict on each expectation."""
        result_of = self._scheduler.result
        journal.runs = [run_record(each, result_of) for each in self._combinations]
        if self._comparisons:
            self._comparisons.record(journal.runs, self._scheduler)
        are_modules_sound = journal.succeeded
        for combination, run in zip(self._combinations, journal.runs, strict=True):
            plan, survey_of = combination.plan, partial(self._survey, combination)
            for steps in _built_outputs(combination, run) if are_modules_sound else ():
                for found in self._diagnostics_of(steps, combination, run):
                    report(run, plan, placed(found, steps.output.origin, steps.output.module))
            for name in surveyed_modules(plan, self._options):
                if run.modules[name].status == "built":
                    run.modules[name].survey = survey_of(name)
            if plan.expectations:
                from linkplan.run.expectations import judge

                text_of = partial(self._text, combination)
                run.expectations = [
                    judge(each, run, text_of, survey_of) for each in plan.expectations
                ]
        self._weigh_warnings(journal)

    def _diagnostics_of(
        self, steps: OutputSteps, combination: PlanSteps, run: Run
    ) -> Iterable[Diagnostic]:
        """Those of the steps that prepare an output. A plan can expect these too."""
        for result in filter(None, map(self._scheduler.result, steps.preparation)):
            yield from result.diagnostics
        if names := steps.content and self._facts(steps.content, may_fail=True):
            from linkplan.run.late_symbols import late_symbol_warnings

            def library(name: str) -> Any:
                found = combination.libraries[name]
                return found.library.open(map(self._scheduler.value, found.members))

            yield from late_symbol_warnings(names, steps.output, combination.plan, run, library)

    def _text(self, combination: PlanSteps, module: str) -> str:
        return str(self._facts(combination.texts[module]))

    def _survey(self, combination: PlanSteps, module: str) -> "Survey | None":
        """None if a body that the link did not need is damaged."""
        step = combination.surveys[module]
        self._scheduler.run([step])
        survey: Survey | None = self._facts(step, may_fail=module != self._options.surveyed)
        return survey

    def _facts(self, step: Step, *, may_fail: bool = False) -> Any:
        result = self._scheduler.result(step)
        if result and result.has_failed and not may_fail:
            raise LinkplanError(*result.diagnostics)
        return result and result.facts.value()

    def _weigh_warnings(self, journal: Journal) -> None:
        for run in journal.runs if self._options.fatal_warnings else ():
            fail_on_warnings(run)

    def _write_outputs(self, journal: Journal) -> None:
        """An output whose content failed is left out. The run succeeded, so the plan expects it."""
        runs = zip(self._combinations, journal.runs, strict=True)
        outputs = [
            (run, each) for combination, run in runs for each in _built_outputs(combination, run)
        ]
        self._scheduler.run(each.write for _, each in outputs)
        for run, (output, _, write, _) in outputs:
            if (size := self._facts(write)) is not None:
                run.outputs.append(OutputRecord(output.module, output.file.as_posix(), size))

    def _files_read(self) -> list[Path]:
        """The files that are known so far to be read. Running a step may find more."""
        for name in self._scheduler.files_read():
            if name.endswith("/"):
                self._inputs.members_of(Path(name))
            elif os.path.isfile(name):  # noqa: PTH113 (Path.is_file raises on a long name)
                self._inputs.paths[Path(name)] = None
        return [*self._file.files_read, *self._not_generated(self._inputs.paths)]

    def _places_sought(self) -> dict[Path, set[str]]:
        """For a depfile: each folder where a new file may change a step, with the files' names."""
        if not self._options.depfile:
            return {}
        from linkplan.run.depfile import names_by_folder

        places = names_by_folder(self._scheduler.searches())
        return {folder: places[folder] for folder in self._not_generated(places)}

    def _not_generated(self, paths: Iterable[Path]) -> list[Path]:
        """To a build system, generated files are no inputs. What their programs read is."""
        folder = self._file.plans[0].folder
        return [path for path in paths if not generated_folder_of(path, folder)]


def _as_text(ir: bytes, name: str) -> bytes:
    return module_text(load_module(ir, name, checked=False)).encode("latin-1")


def _built_outputs(combination: PlanSteps, run: Run) -> list[OutputSteps]:
    unbuilt = {name for name, module in run.modules.items() if module.status != "built"}
    return [each for each in combination.outputs if unbuilt.isdisjoint(each.output.sources)]
