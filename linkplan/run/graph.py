r"""Turns a plan's modules into steps. Files are listed and hashed here, but no step runs.

    compile a.c --> read --\
                            +--> build app --> encode --> write app.bc
         b.bc ----> read --/              \-------------> write app.ll

`outputs.py` adds the steps that follow a build. All the runs of a matrix go into one graph, and
share the steps that they have in common.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, NamedTuple, cast

from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.journal.record import combination_suffix
from linkplan.load.formats import ImageChoice, Target
from linkplan.plan.model import (
    Compile,
    CompileCommands,
    Edge,
    Files,
    InlineIR,
    ModulePlan,
    Origin,
    Output,
    Plan,
    edge_sources,
    edges_into,
    only_relocated,
    source_names,
    used_whole,
)
from linkplan.run.building import MODULE, ArchiveRange, Build
from linkplan.run.inputs import TRANSLATORS, InputGroup, InputStore, RawInput, Read, inline_input
from linkplan.run.step import SECONDS_A_TOOL, Graph, Step

if TYPE_CHECKING:
    from linkplan.run.libraries import LibrarySteps

# For a byte of IR text.
_SECONDS_TO_LINK, _SECONDS_IN_PASSES = 2e-8, 2e-7


class ModuleSteps(NamedTuple):
    """The steps that make one module, or the members of a library of sources."""

    inputs: list[RawInput]
    archives: list[ArchiveRange]  # among `inputs`
    content_steps: list[Step]  # those that compile and read its inputs
    diagnostics: list[Diagnostic]  # from listing its inputs
    # Both are None if an error is already known, in this module or in one that it takes from.
    build: Step | None = None  # its facts are what the journal says of the module
    value: Step | None = None  # gives the module: `build`, or the step that reads its only input

    @property
    def has_error(self) -> bool:
        return any(each.severity == "error" for each in self.diagnostics)


class OutputSteps(NamedTuple):
    output: Output
    content: Step | None  # None if the file is written straight from the module
    write: Step
    # The steps that make and check the content. They run before it is known whether the run
    # succeeds, and their diagnostics are the output's. `write` runs only if it does succeed.
    preparation: Sequence[Step]


class ToolUse(NamedTuple):
    program: str
    module: str
    purpose: str
    origin: Origin


class PlanSteps:
    """The steps of one run of the matrix. Making it adds those of its modules to the graph."""

    def __init__(self, plan: Plan, graph: Graph, inputs: InputStore) -> None:
        self.plan, self.graph, self.inputs = plan, graph, inputs
        self.modules: dict[str, ModuleSteps] = {}  # each after its sources
        self.libraries: dict[str, LibrarySteps] = {}  # those that an edge takes from
        self.compiled: dict[str, ModuleSteps] = {}  # the members of each library of sources
        self.outputs: list[OutputSteps] = []
        self.tool_uses: list[ToolUse] = []

        # A run of only some outputs makes its steps as a full run does. So it writes the same
        # bytes, and the two share the cache's entries.
        self._full_plan = full = plan.part_of or plan
        self._whole, self._relocated = used_whole(full), only_relocated(full)
        # The modules whose values are cached. To store a link takes as long as to link it again, so
        # that is not done for one that is only written as IR.
        self._stored = edge_sources(full)
        self._stored |= {each.module for each in full.outputs if each.template or each.is_code}

        into = edges_into(plan.edges)
        for name, library in plan.libraries.items():
            if library.content:
                sources = ModulePlan(name, library.content, depends=library.depends)
                self.compiled[name] = self._add_content(sources, ())
        for name in TopologicalSorter(source_names(plan)).static_order():
            self.modules[name] = self._add_module(plan.modules[name], into[name])

    def is_known_to_fail(self, name: str) -> bool:
        """Whether making the graph has found an error in a module, or in a library's sources."""
        if name in self.compiled:
            return self.compiled[name].has_error
        return name in self.modules and not self.modules[name].value

    def value_of(self, module: str) -> Step:
        """The step whose value is the finished module, which must not be known to fail."""
        value = self.modules[module].value
        assert value
        return value

    def work(self) -> Iterable[Step]:
        """The steps that run whether or not the run succeeds. None of them writes an output."""
        for module in (*self.compiled.values(), *self.modules.values()):
            yield from module.content_steps
            yield from [module.build] if module.build else ()
        for output in self.outputs:
            yield from output.preparation

    def _add_module(self, module: ModulePlan, edges: list[Edge]) -> ModuleSteps:
        name = module.name
        builtins = [source for edge in edges if edge.kind == "builtin" for source in edge.sources]
        if any(map(self.is_known_to_fail, builtins)):
            return ModuleSteps([], [], [], [])
        own = self._add_content(module, tuple(map(self._add_builtin, builtins)))
        if module.runs_opt:
            purpose = f"the pipeline of `{name}`"
            self.tool_uses.append(ToolUse("opt", name, purpose, module.pipeline_origin))
        # `files` links even a single file, as llvm-link does, which drops unused declarations.
        is_linked = own.archives or isinstance(module.content, Files)
        action = Build(
            module._replace(content=None, depends=()),
            self.inputs.toolchain(self.plan),
            self.inputs.options.verify_each,
            self.inputs.options.is_brief,
            is_one_input=len(own.inputs) == 1 and not is_linked,
            archives=own.archives,
            edges=[edge for edge in edges if edge.kind != "builtin"],
            libraries={},
        )
        is_changed = action.edges or module.attributes or module.schedule
        if action.is_one_input and not (is_changed or module.errors or own.has_error):
            return self._add_unchanged(module, own, action)
        return self._add_changed(module, own, action)

    def _add_changed(self, module: ModulePlan, own: ModuleSteps, action: Build) -> ModuleSteps:
        """For a module that is linked, or that has attributes or a pipeline."""
        reads = [self._add_read(each, module.name, is_whole=True) for each in own.inputs]
        # Even if the module is known to fail, its inputs are read, so one run shows every error.
        own.content_steps.extend(reads)
        sources = dict.fromkeys(name for edge in action.edges for name in edge.sources)
        if module.errors or own.has_error or any(map(self.is_known_to_fail, sources)):
            return own
        libraries = {n: self._add_library(n).library for n in sources if n in self.plan.libraries}
        action = action._replace(libraries=libraries)
        taken = [*reads, *map(self.value_of, action.source_modules)]
        build = self.graph.add(self._build_step(module, action, taken))
        return own._replace(build=build, value=build)

    def _add_unchanged(self, module: ModulePlan, own: ModuleSteps, action: Build) -> ModuleSteps:
        """For a module that is one input as it came. Its build only describes it to the journal."""
        [given], is_whole = own.inputs, module.name in self._whole
        read = self._add_read(given, module.name, is_whole=is_whole)
        if given.made_by:
            # The build opens clang's bitcode itself, so `read` runs only if a later step takes it.
            action = action._replace(
                read=cast(Read, read.action), stays_undecoded=not self._needs_symbol_details()
            )
            step = replace(self._build_step(module, action, [given.made_by]), caches="facts")
        else:
            own.content_steps.append(read)
            action = action._replace(stays_undecoded=given.is_bitcode and not is_whole)
            step = self._build_step(module, action, [read])
            step = replace(step, caches="facts", runs_in="this process")
        return own._replace(build=self.graph.add(step), value=read)

    def _needs_symbol_details(self) -> bool:
        """Whether anything will look at the origins and the settings of single symbols."""
        options, plan = self.inputs.options, self._full_plan
        has_code = any(each.is_code for each in plan.outputs)
        return has_code or options.examines(plan) or not options.only_summarized

    def _add_read(self, given: RawInput, module: str, *, is_whole: bool) -> Step:
        step = self.inputs.read_step(
            given, self.plan, module, is_whole=is_whole, as_sections=module in self._relocated
        )
        return self.graph.add(step)

    def _build_step(self, module: ModulePlan, action: Build, taken: list[Step]) -> Step:
        plan, libraries = self.plan, [self.libraries[name] for name in action.libraries]
        tools = (*TRANSLATORS, "opt") if module.runs_opt else TRANSLATORS
        digests = {what: found for each in libraries for what, found in each.digests.items()}
        digests |= self.inputs.depends_digest(module.depends)
        digests["an LLVM tool"] = self.inputs.tools_digest(tools, plan)
        return Step(
            f"build {module.name}{combination_suffix(plan.combination)}",
            "linking",
            action,
            (*taken, *(step for each in libraries for step in each.members)),
            f"`{module.name}`",
            digests,
            reads=(*(file for each in libraries for file in each.reads), *map(str, module.depends)),
            codec=MODULE,
            caches="facts and value" if module.schedule or module.name in self._stored else "facts",
            # Libraries are files on this machine, and the key has the digest of its `opt`.
            runs_in="this machine" if libraries or module.runs_opt else "any machine",
            seconds=SECONDS_A_TOOL * module.runs_opt,
            seconds_a_byte=_SECONDS_IN_PASSES if module.schedule else _SECONDS_TO_LINK,
        )

    def _add_content(self, module: ModulePlan, builtins: tuple[Step, ...]) -> ModuleSteps:
        """Lists the module's own inputs, and adds the steps that compile them."""
        own = ModuleSteps([], [], list(builtins), [])
        try:
            for inputs, archive, warnings in self._input_groups(module, builtins):
                start = len(own.inputs)
                if archive:
                    own.archives.append(ArchiveRange(archive, start, start + len(inputs)))
                own.inputs.extend(inputs)
                own.content_steps.extend(each.made_by for each in inputs if each.made_by)
                own.diagnostics.extend(warnings)
        except LinkplanError as failed:
            own.diagnostics.extend(failed.diagnostics)
        return own

    def _input_groups(self, module: ModulePlan, builtins: tuple[Step, ...]) -> list[InputGroup]:
        match module.content:
            case InlineIR():
                return [InputGroup([inline_input(module.content)])]
            case Compile(origin=origin) | CompileCommands(origin=origin):
                from linkplan.run.compiling import add_compiles

                purpose = f"the sources of `{module.name}`"
                self.tool_uses.append(ToolUse("clang", module.name, purpose, origin))
                return [add_compiles(module, self.plan, builtins, self.inputs, self.graph)]
        images = ImageChoice(module.image, cache(partial(self._link_target, module.name)))
        return [self.inputs.open(path, images) for path in module.files]

    def _link_target(self, name: str) -> Target | None:
        from linkplan.run.compiling import compile_target
        from linkplan.run.images import link_target

        plan, inputs = self.plan, self.inputs
        return link_target(name, plan, inputs.members, partial(compile_target, plan, inputs))

    def _add_library(self, name: str) -> "LibrarySteps":
        from linkplan.run.libraries import add_library

        if name not in self.libraries:
            library, compiled = self.plan.libraries[name], self.compiled.get(name)
            members = compiled.inputs if compiled else []
            add = partial(add_library, library, self.plan, members, self.inputs, self.graph)
            self.libraries[name] = self.inputs.once((library, self.plan.llvm), add)
            if compiled:
                compiled.content_steps.extend(self.libraries[name].members)
        return self.libraries[name]

    def _add_builtin(self, module: str) -> Step:
        """Adds the step that makes a module's bitcode, for clang to link into each source."""
        from linkplan.run.encoding import add_bitcode

        name = f"hand {module} to clang{combination_suffix(self.plan.combination)}"
        return add_bitcode(self, module, self.value_of(module), name, "its builtin bitcode")


def keep_lone_link_here(plans: Iterable[PlanSteps], graph: Graph) -> None:
    """If a run has only one link, it stays in this process, which loads its inputs as they come."""
    builds = {module.build for steps in plans for module in steps.modules.values() if module.build}
    if len(links := builds - graph.in_this_process) == 1:
        graph.in_this_process |= links
