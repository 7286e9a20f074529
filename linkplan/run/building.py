"""Building one module: its content, then its attributes, the edges into it, and its pipeline.

A run that the cache answers needs only the facts, so the linker is imported where it is used.
"""

import marshal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Module
from linkplan.ir.names import plain, quote
from linkplan.journal.events import Event, Log, SourceLinked
from linkplan.journal.record import SymbolRecord
from linkplan.link.options import LinkOptions
from linkplan.load.serialization import deserialize, serialize
from linkplan.plan.model import Edge, ModulePlan
from linkplan.run.inputs import Read
from linkplan.run.step import Codec, Outcome, Values
from linkplan.target.sections import assign_sections, has_section_markers
from linkplan.toolchain.tools import Toolchain

if TYPE_CHECKING:
    from linkplan.link.linker import Linker
    from linkplan.load.libraries import ModuleLibrary
    from linkplan.passes.schedule import Schedule
    from linkplan.run.libraries import LazyLibrary

# The part of a module's plan that a diagnostic belongs to: an edge's number, or one of "content",
# "attributes", "pipeline" and "module". The cache holds this and not a line's number, since an edit
# can move the line without changing the key.
Stage = int | str


class BuildFacts(NamedTuple):
    """What building a module found out, apart from the module itself."""

    events: list[Event]
    pass_seconds: list[float]
    symbols: list[SymbolRecord]
    findings: list[tuple[Stage, Diagnostic]]
    undefined: list[str]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Optimized(InputFile):
    """A module whose pipeline ended with `opt`."""

    opt_bitcode: bytes  # the module as `opt` wrote it

    @classmethod
    def from_file(cls, file: InputFile, opt_bitcode: bytes) -> "Optimized":
        parts = {each.name: getattr(file, each.name) for each in fields(InputFile)}
        return cls(**parts, opt_bitcode=opt_bitcode)


class ArchiveRange(NamedTuple):
    """The inputs that came from one archive. As in llvm-link, they are first linked together."""

    name: str
    start: int
    stop: int


class Build(NamedTuple):
    """Builds one module. The value is an `InputFile`, and the facts are `BuildFacts`.

    It takes the values of the module's own inputs, then those of its `source_modules`, and then
    those of the steps that read members of its libraries.
    """

    plan: ModulePlan  # without its `content`, which is in those values
    toolchain: Toolchain
    verify_each: bool
    is_brief: bool  # as in RunOptions
    is_one_input: bool  # one input is kept as it is; several are linked into an empty module
    archives: Sequence[ArchiveRange]
    edges: Sequence[Edge]
    libraries: Mapping[str, "LazyLibrary"]
    read: Read | None = None  # if the only value is clang's bitcode, this opens it
    stays_undecoded: bool = False  # it is bitcode, and the journal needs only its index

    @property
    def source_modules(self) -> list[str]:
        names = dict.fromkeys(name for edge in self.edges for name in edge.sources)
        return [name for name in names if name not in self.libraries]

    def run(self, values: Values, jobs: int) -> Outcome:
        builder = _Builder(self, values, jobs)
        try:
            module = builder.finished_module()
        except LinkplanError as failed:
            builder.record(failed.diagnostics)
            return Outcome(None, builder.facts)
        imported = (name for edge in self.edges if edge.kind == "import" for name in edge.sources)
        libraries = filter(None, map(self.libraries.get, imported))
        read = tuple(file for library in libraries for file in library.read_by_imports())
        return Outcome(module, builder.facts, read=read)


class _Builder:
    def __init__(self, build: Build, values: Values, jobs: int) -> None:
        self._build, self._plan, self._jobs = build, build.plan, jobs
        if read := build.read:
            # To find each symbol's line in its source takes longer than all the rest of the step.
            read = read._replace(source="") if build.stays_undecoded else read
            values = [read.run(values, jobs).value]
        files = [value for value in values if isinstance(value, InputFile)]
        names = build.source_modules
        self._own = files[: len(files) - len(names)]
        sources = zip(names, files[len(self._own) :], strict=True)
        self._modules = {name: file.called(name) for name, file in sources}
        self._library_members = values[len(files) :]
        self._log = Log(keeps_events=not build.is_brief)
        self._stage: Stage = "content"
        self.facts = BuildFacts(self._log.events, self._log.pass_seconds, [], [], [])

    def finished_module(self) -> InputFile:
        build, plan = self._build, self._plan
        if build.is_one_input:
            module, inputs = self._own[0], []
        else:
            empty = Module(plan.name, source_filename=quote(plan.name)[1:-1])
            module, inputs = InputFile.of(empty), self._with_archives_linked()
        if plan.attributes:
            from linkplan.target.attributes import apply_attributes

            module, inputs = self._linked(module, inputs, ()), []
            self._enter("attributes")
            came_from = f"the `attributes` of `{plan.name}`"
            changed = apply_attributes(module.module(), plan.attributes, self._log, came_from)
            module = InputFile.of(changed)
        module = self._linked(module, inputs, build.edges).called(plan.name)
        if plan.schedule:
            module = self._after_pipeline(module, plan.schedule)
        self._enter("module")
        self._describe(module)
        self.record()
        return module

    def record(self, errors: Sequence[Diagnostic] = ()) -> None:
        """Records the warnings so far, and these errors, as belonging to the present stage."""
        self.facts.findings.extend((self._stage, found) for found in (*self._log.warnings, *errors))
        self._log.warnings.clear()

    def _enter(self, stage: Stage) -> None:
        self.record()
        self._stage = stage

    def _after_pipeline(self, module: InputFile, schedule: "Schedule") -> InputFile:
        from linkplan.passes.base import PassSettings
        from linkplan.passes.runner import run_pipeline

        self._enter("pipeline")
        actions = [action for step in schedule.steps for action in step.actions()]
        written: list[bytes] = []
        keep = written.append if actions and actions[-1].name == "opt" else None
        settings = PassSettings(self._jobs, self._build.verify_each, self._build.toolchain, keep)
        module = run_pipeline(module, schedule, self._log, settings)
        return Optimized.from_file(module, written[-1]) if written and written[-1] else module

    def _with_archives_linked(self) -> list[InputFile]:
        from linkplan.link.linker import merged

        own = self._plan.options
        options = LinkOptions(duplicates=own.duplicates, target_mismatch=own.target_mismatch)
        inputs, done = [], 0
        for name, start, stop in self._build.archives:
            log = Log(warnings=self._log.warnings, keeps_events=False)
            inputs += [*self._own[done:start], merged(name, self._own[start:stop], options, log)]
            done = stop
        return inputs + self._own[done:]

    def _linked(
        self, destination: InputFile, inputs: list[InputFile], edges: Sequence[Edge]
    ) -> InputFile:
        """One linker takes all the inputs and all the edges, so the cost grows with their sum."""
        if not inputs and not edges:
            from linkplan.load.dialects.upgrade import upgraded_alone

            return upgraded_alone(destination)
        from linkplan.link.linker import Linker

        sources = list(map(self._sources, edges))
        self._enter("module")
        everything = [*inputs, *chain.from_iterable(sources)]
        linker = Linker(destination.called(self._plan.name), everything, self._log)
        self._enter("content")
        for file in inputs:
            linker.link([file], self._plan.options, None)
        for edge, given in zip(edges, sources, strict=True):
            self._enter(edge.number)
            _follow(edge, given, linker)
        self._enter("module")
        return linker.finish()

    def _sources(self, edge: Edge) -> "list[InputFile | ModuleLibrary]":
        self._enter(edge.number)
        sources: list[InputFile | ModuleLibrary] = []
        for name in edge.sources:
            if name in self._modules:
                sources.append(self._modules[name])
            else:
                library = self._build.libraries[name].open(self._library_members)
                library.samples()  # a damaged library is this edge's error
                sources.append(library)
        return sources

    def _describe(self, module: InputFile) -> None:
        if self._build.is_brief:
            self._log.events[:] = [e for e in self._log.events if isinstance(e, SourceLinked)]
            return
        from linkplan.analysis.listing import symbol_records
        from linkplan.analysis.reachability import undefined_names
        from linkplan.target.settings import record_settings

        record_settings(module, self._log, of_symbols=not self._build.stays_undecoded)
        self.facts.symbols.extend(symbol_records(module.index))
        if self._build.stays_undecoded:
            self.facts.undefined.extend(s.name for s in self.facts.symbols if not s.defined)
        else:
            self.facts.undefined.extend(map(plain, undefined_names(module)))


def _follow(edge: Edge, sources: "list[InputFile | ModuleLibrary]", linker: "Linker") -> None:
    if edge.kind != "import":
        linker.link(sources, edge.options, edge.number)
        return
    from linkplan.link.importing.edge import import_definitions

    _, budget, decay, fixed = edge.importing
    mismatch = edge.options.target_mismatch
    import_definitions(linker, sources, budget, decay, edge.number, mismatch, fixed_wrapper=fixed)


def as_written(built: InputFile, name: str) -> InputFile:
    """A finished module under its name in the plan, with its sections assigned."""
    from linkplan.load.dialects.upgrade import upgraded_alone

    built = upgraded_alone(built.called(name))
    if not has_section_markers(built):
        return built
    return InputFile.of(assign_sections(built.module()).module)


def _serialize_module(file: InputFile) -> bytes:
    return marshal.dumps((serialize(file), isinstance(file, Optimized) and file.opt_bitcode))


def _deserialize_module(serialized: bytes) -> InputFile:
    file, opt_bitcode = marshal.loads(serialized)
    return Optimized.from_file(deserialize(file), opt_bitcode) if opt_bitcode else deserialize(file)


MODULE = Codec(_serialize_module, _deserialize_module)
