"""Building one module: its content, then its attributes, the edges into it, and its pipeline.

A job holds all that it needs, so it gives the same result in any process.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, cast

from linkplan.diagnostics import Diagnostic, LinkplanError, error
from linkplan.ir.module import Module
from linkplan.ir.names import plain, quote
from linkplan.journal.log import Log
from linkplan.journal.record import SymbolRecord
from linkplan.link.linker import Linker
from linkplan.link.options import Library, LinkOptions
from linkplan.load.dialects.harmonize import harmonize
from linkplan.load.libraries import ModuleLibrary, files_library, folder_library
from linkplan.passes.base import PassSettings
from linkplan.plan.model import Edge, ModulePlan
from linkplan.run.facts import Facts, Stage
from linkplan.run.value import Value
from linkplan.target.attributes import apply_attributes
from linkplan.target.settings import record_settings
from linkplan.toolchain.tools import Toolchain


class Archive(NamedTuple):
    """As in llvm-link, its members are first linked into a module of their own."""

    name: str
    members: list[Value]


@dataclass(eq=False)
class LibraryHandle:
    """A library that each process opens for itself, once."""

    name: str
    paths: dict[str, Path]  # by what messages call them
    is_folder: bool

    @cached_property
    def opened(self) -> ModuleLibrary:
        if not self.is_folder:
            return files_library(self.name, self.paths)
        [(shown, folder)] = self.paths.items()
        return folder_library(self.name, folder, shown)

    def __reduce__(self) -> tuple[type["LibraryHandle"], tuple[object, ...]]:
        return LibraryHandle, (self.name, self.paths, self.is_folder)


class Job(NamedTuple):
    plan: ModulePlan
    whole: Value | None  # content that is kept as it is
    inputs: list[Value | Archive]  # content that is linked, in order
    edges: list[tuple[Edge, list[Value | LibraryHandle]]]
    toolchain: Toolchain
    verify_each: bool = False
    processes: int = 1  # for function passes


def build(job: Job) -> tuple[Value | None, Facts]:
    """The module's value, or None if it failed. The job is used up: it lets go of its inputs."""
    progress = _Build(job)
    try:
        module = progress.finished_module()
    except LinkplanError as failed:
        progress.note(failed.diagnostics)
        return None, progress.facts
    except MemoryError:
        advice = "allow more memory, or try a smaller `-j`"
        progress.note([error("out-of-memory", "there is not enough memory", help=advice)])
        return None, progress.facts
    return Value(module), progress.facts


class _Build:
    def __init__(self, job: Job) -> None:
        self._job, self._plan = job, job.plan
        self._log = Log()
        self._stage: Stage = "content"
        self.facts = Facts(self._log.events, self._log.pass_seconds)

    def note(self, errors: Sequence[Diagnostic] = ()) -> None:
        self.facts.findings += [(self._stage, found) for found in (*self._log.warnings, *errors)]
        self._log.warnings.clear()

    def _enter(self, stage: Stage) -> None:
        self.note()
        self._stage = stage

    def finished_module(self) -> Module:
        job, plan = self._job, self._plan
        module = job.whole.module() if job.whole else _empty(plan.name)
        if plan.attributes:
            module = self._linked(module, with_edges=False)
            self._enter("attributes")
            came_from = f"the `attributes` of `{plan.name}`"
            module = apply_attributes(module, plan.attributes, self._log, came_from)
        module = self._linked(module, with_edges=True).called(plan.name)
        if plan.schedule:
            from linkplan.passes.runner import run_pipeline

            self._enter("pipeline")
            settings = PassSettings(job.processes, job.verify_each, job.toolchain)
            module = run_pipeline(module, plan.schedule, self._log, settings)
        self._enter("module")
        record_settings(module, self._log)
        self.note()
        self.facts.symbols = [
            SymbolRecord(plain(s.name), s.kind, s.linkage, s.content is not None, str(s.origin))
            for s in module.symbols.values()
        ]
        return module

    def _linked(self, destination: Module, *, with_edges: bool) -> Module:
        """One linker takes all the inputs that are left and all the edges, so N of them cost N."""
        inputs = self._inputs()
        edges = self._job.edges if with_edges else []
        if not inputs and not edges:
            return destination
        sources = [source for edge, values in edges for source in self._sources(edge, values)]
        self._enter("module")
        everything = [replace(destination, name=self._plan.name), *inputs, *sources]
        harmonized = iter(harmonize(everything, self._job.toolchain, self._log))
        linker = Linker(cast(Module, next(harmonized)), self._log)
        self._enter("content")
        for _ in inputs:
            linker.link([next(harmonized)], self._plan.options, None)
        for edge, values in edges:
            self._enter(edge.number)
            _follow(edge, [next(harmonized) for _ in values], linker)
        libraries = (each for each in sources if isinstance(each, ModuleLibrary))
        asked = {str(folder) for library in libraries for folder in library.sibling_folders()}
        self.facts.siblings += sorted(asked)
        edges.clear()
        self._enter("module")
        return linker.finish()

    def _inputs(self) -> list[Module]:
        """Reads them all, so that one run shows every file that is wrong."""
        modules, errors = [], list[Diagnostic]()
        for given in self._job.inputs:
            try:
                modules.append(self._input(given))
            except LinkplanError as failed:
                errors += failed.diagnostics
        self._job.inputs.clear()
        if errors:
            raise LinkplanError(*errors)
        return modules

    def _input(self, given: Value | Archive) -> Module:
        if isinstance(given, Value):
            return given.module()
        own = self._plan.options
        options = LinkOptions(duplicates=own.duplicates, target_mismatch=own.target_mismatch)
        members = [member.module() for member in given.members]
        log = Log(warnings=self._log.warnings)
        linker = Linker(_empty(given.name), log)
        for member in harmonize(members, self._job.toolchain, log):
            linker.link([member], options, None)
        return linker.finish()

    def _sources(
        self, edge: Edge, values: list[Value | LibraryHandle]
    ) -> list[Module | ModuleLibrary]:
        self._enter(edge.number)
        sources: list[Module | ModuleLibrary] = []
        for name, value in zip(edge.sources, values, strict=True):
            if isinstance(value, Value):
                sources.append(replace(value.module(), name=name))
            else:
                value.opened.samples()  # a damaged library is this edge's error
                sources.append(value.opened)
        return sources


def _follow(edge: Edge, sources: list[Module | Library], linker: Linker) -> None:
    if edge.kind != "import":
        linker.link(sources, edge.options, edge.number)
        return
    from linkplan.link.importing.edge import import_definitions

    budget, decay = edge.importing.budget, edge.importing.decay
    import_definitions(linker, sources, budget, decay, edge.number, edge.options.target_mismatch)


def _empty(name: str) -> Module:
    return Module(name, source_filename=quote(name)[1:-1])
