"""Following a Recipe: a module's content, its attributes, the edges into it, and its pipeline."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, cast

from linkplan.analysis.reachability import undefined_names
from linkplan.diagnostics import Diagnostic
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Module
from linkplan.ir.names import plain, quote
from linkplan.journal.events import SourceLinked
from linkplan.journal.log import Log
from linkplan.link.linker import Linker, merged
from linkplan.link.options import LinkOptions
from linkplan.load.dialects.upgrade import upgraded_alone
from linkplan.plan.model import Edge
from linkplan.run.scheduling.step import Context
from linkplan.run.steps.building import Archive, LibraryHandle, Recipe
from linkplan.run.steps.facts import Facts, Stage

if TYPE_CHECKING:
    from linkplan.load.libraries import ModuleLibrary


class Build:
    def __init__(self, recipe: Recipe, context: Context) -> None:
        self._recipe, self._plan = recipe, recipe.plan
        self._modules, self._jobs = context.values, context.jobs
        self._log = Log(keeps_events=not recipe.is_brief)
        self._stage: Stage = "content"
        self.facts = Facts(self._log.events, self._log.pass_seconds, [], [], [])

    def note(self, errors: Sequence[Diagnostic] = ()) -> None:
        self.facts.findings.extend((self._stage, found) for found in (*self._log.warnings, *errors))
        self._log.warnings.clear()

    def _enter(self, stage: Stage) -> None:
        self.note()
        self._stage = stage

    def finished_module(self) -> InputFile:
        recipe, plan = self._recipe, self._plan
        module: InputFile = self._modules[recipe.whole] if recipe.whole else _empty(plan.name)
        inputs = [self._input(given) for given in recipe.inputs]
        if plan.attributes:
            from linkplan.target.attributes import apply_attributes

            module, inputs = self._linked(module, inputs, ()), []
            self._enter("attributes")
            came_from = f"the `attributes` of `{plan.name}`"
            changed = apply_attributes(module.module(), plan.attributes, self._log, came_from)
            module = InputFile.of(changed)
        module = self._linked(module, inputs, recipe.edges).called(plan.name)
        if plan.schedule:
            from linkplan.passes.base import PassSettings
            from linkplan.passes.running.runner import run_pipeline

            self._enter("pipeline")
            settings = PassSettings(self._jobs, recipe.verify_each, recipe.toolchain)
            module = InputFile.of(run_pipeline(module.module(), plan.schedule, self._log, settings))
        self._enter("module")
        self._describe(module)
        self.note()
        return module

    def _describe(self, module: InputFile) -> None:
        if self._recipe.is_brief:
            self._log.events[:] = [e for e in self._log.events if isinstance(e, SourceLinked)]
            return
        from linkplan.analysis.listing import symbol_records
        from linkplan.target.settings import record_settings

        record_settings(module, self._log, of_symbols=not self._recipe.stays_undecoded)
        self.facts.symbols.extend(symbol_records(module.index))
        if self._recipe.stays_undecoded:
            self.facts.undefined.extend(s.name for s in self.facts.symbols if not s.defined)
        else:
            self.facts.undefined.extend(map(plain, undefined_names(module)))

    def _linked(
        self,
        destination: InputFile,
        inputs: list[InputFile],
        edges: Sequence[tuple[Edge, Sequence[str | LibraryHandle]]],
    ) -> InputFile:
        """One linker takes all the inputs and all the edges, so N of them cost N."""
        if not inputs and not edges:
            return upgraded_alone(destination)
        sources = [self._sources(edge, given) for edge, given in edges]
        self._enter("module")
        everything = [*inputs, *chain.from_iterable(sources)]
        linker = Linker(destination.called(self._plan.name), everything, self._log)
        self._enter("content")
        for file in inputs:
            linker.link([file], self._plan.options, None)
        for (edge, _), given in zip(edges, sources, strict=True):
            self._enter(edge.number)
            _follow(edge, given, linker)
        self._enter("module")
        return linker.finish()

    def _input(self, given: str | Archive) -> InputFile:
        if isinstance(given, str):
            return cast(InputFile, self._modules[given])
        own = self._plan.options
        options = LinkOptions(duplicates=own.duplicates, target_mismatch=own.target_mismatch)
        members = [self._modules[member] for member in given.members]
        log = Log(warnings=self._log.warnings, keeps_events=False)
        return merged(given.name, members, options, log)

    def _sources(
        self, edge: Edge, given: Sequence[str | LibraryHandle]
    ) -> "list[InputFile | ModuleLibrary]":
        self._enter(edge.number)
        sources: list[InputFile | ModuleLibrary] = []
        for name, source in zip(edge.sources, given, strict=True):
            if isinstance(source, str):
                sources.append(replace(self._modules[source], name=name))
            else:
                source.opened.samples()  # a damaged library is this edge's error
                sources.append(source.opened)
        return sources


def _follow(edge: Edge, sources: "list[InputFile | ModuleLibrary]", linker: Linker) -> None:
    if edge.kind != "import":
        linker.link(sources, edge.options, edge.number)
        return
    from linkplan.link.importing.edge import import_definitions

    _, budget, decay, fixed = edge.importing
    mismatch = edge.options.target_mismatch
    import_definitions(linker, sources, budget, decay, edge.number, mismatch, fixed_wrapper=fixed)


def _empty(name: str) -> InputFile:
    return InputFile.of(Module(name, source_filename=quote(name)[1:-1]))
