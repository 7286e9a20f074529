r"""Turns a plan into steps. Files are listed and hashed here, but no step runs.

    compile a.c --> read --\
                            +--> build app --> encode --> write app.bc
         b.bc ----> read --/              \-------------> write app.ll

All the combinations of a matrix go into one graph, and share the steps that they have in common.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, cached_property, partial
from graphlib import TopologicalSorter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.journal.record import combination_suffix
from linkplan.load.formats import ImageChoice, Target
from linkplan.plan.model import (
    Compile,
    CompileCommands,
    Edge,
    File,
    Files,
    InlineIR,
    LibraryPlan,
    ModulePlan,
    Origin,
    Output,
    Plan,
    linked_into,
    source_names,
)
from linkplan.run.building import FACTS, MODULE, ArchiveRange, Build
from linkplan.run.delivery import Delivery
from linkplan.run.inputs import TRANSLATORS, InputGroup, InputStore, RawInput, Read, inline_input
from linkplan.run.options import RunOptions
from linkplan.run.outputs import FORMATS, EncodeBitcode, KeepBitcode, PrintModule, WriteFile
from linkplan.run.step import Graph, NotInKey, Step, key_of

if TYPE_CHECKING:
    from linkplan.run.compiling import Compilations
    from linkplan.run.libraries import LibrarySteps

# For a byte of IR text.
_SECONDS_TO_LINK, _SECONDS_IN_PASSES = 2e-8, 2e-7
_SECONDS_TO_ENCODE, _SECONDS_TO_GENERATE = 2e-7, 1e-6
_SECONDS_A_TOOL = 0.1
_REPORTS_WITHOUT_SIZES = (".xml", ".dot")


class ModuleSteps(NamedTuple):
    """The steps that make one module of one combination."""

    inputs: list[RawInput]
    content_steps: list[Step]  # those that compile and read its inputs
    diagnostics: list[Diagnostic]  # from listing its inputs
    # Both are None if an error is already known, in this module or in one that it takes from.
    build: Step | None = None  # its facts are the module's
    value: Step | None = None  # `build`, or the reading of an input that stays as it is


class OutputSteps(NamedTuple):
    output: Output
    content: Step | None  # None if the file is written straight from the module
    write: Step
    # Their diagnostics are the output's. They run before the verdict, and `write` waits for it.
    preparation: tuple[Step, ...] = ()


class ToolUse(NamedTuple):
    program: str
    module: str
    purpose: str
    origin: Origin


class PlanSteps:
    """One combination of the matrix, with its steps."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.modules: dict[str, ModuleSteps] = {}  # each after its sources
        self.libraries: dict[str, LibrarySteps] = {}
        self.compiled: dict[str, ModuleSteps] = {}  # the members of each library of sources
        self.outputs: list[OutputSteps] = []
        self.texts: dict[str, Step] = {}  # by module, for those that have `check` lines
        self.surveys: dict[str, Step] = {}  # by module, for those that may need one
        self.tool_uses: list[ToolUse] = []
        self.whole, self.relocated = used_whole(plan), only_relocated(plan)
        # To store a link takes as long as to link it again, which is all that a file of IR needs.
        self.stored = {name for edge in plan.edges for name in edge.sources}
        self.stored |= {
            each.module
            for each in plan.outputs
            if FORMATS[each.format].made_from in ("code", "template")
        }

    def is_known_to_fail(self, name: str) -> bool:
        """Whether making the graph has found an error in a module, or in a library's sources."""
        if name in self.compiled:
            return any(each.severity == "error" for each in self.compiled[name].diagnostics)
        return name in self.modules and not self.modules[name].value


class GraphBuilder:
    def __init__(self, graph: Graph, inputs: InputStore, delivery: Delivery) -> None:
        self._graph, self._inputs, self._delivery = graph, inputs, delivery
        self._options = inputs.options
        self._libraries: dict[tuple[LibraryPlan, int | None], LibrarySteps] = {}

    def add_plans(self, plans: Iterable[Plan]) -> list[PlanSteps]:
        combinations = list(map(self._add_plan, plans))
        builds = {each.build for one in combinations for each in one.modules.values() if each.build}
        links = [step for step in builds if step.runs_in != "this process"]
        if len(links) == 1 and not self._options.scheduler:
            # No other link could overlap with it, and here its inputs are loaded as they arrive.
            links[0].runs_in = "this process"
        return combinations

    def _add_plan(self, plan: Plan) -> PlanSteps:
        combination = PlanSteps(plan)
        edges_into = defaultdict(list)
        for edge in plan.edges:
            edges_into[edge.destination].append(edge)
        for library in plan.libraries.values():
            if library.content:
                self._add_library_sources(combination, library)
        for name in TopologicalSorter(source_names(plan)).static_order():
            combination.modules[name] = self._add_module(
                combination, plan.modules[name], edges_into[name]
            )
        values = {name: each.value for name, each in combination.modules.items() if each.value}
        for output in plan.outputs:
            if not any(map(combination.is_known_to_fail, output.sources)):
                combination.outputs.append(self._add_output(combination, output, values))
        surveyed = surveyed_modules(plan, self._options)
        for claim in plan.expectations:
            if claim.kind == "allow-undefined":  # a survey explains why it failed
                surveyed.append(claim.module)
            elif claim.kind == "check" and claim.module in values:
                step = Step(
                    "",
                    "writing",
                    PrintModule(claim.module),
                    (values[claim.module],),
                    caches="facts",
                    runs_in="this process",
                )
                combination.texts[claim.module] = self._graph.add(step)
        for name in filter(values.__contains__, surveyed):
            from linkplan.run.surveying import survey_step

            combination.surveys[name] = self._graph.add(survey_step(values[name]))
        return combination

    def _add_module(
        self, combination: PlanSteps, module: ModulePlan, edges: list[Edge]
    ) -> ModuleSteps:
        plan, name = combination.plan, module.name
        builtins = [source for edge in edges if edge.kind == "builtin" for source in edge.sources]
        if any(map(combination.is_known_to_fail, builtins)):
            return ModuleSteps([], [], [])
        steps, archives = self._add_content(combination, module, builtins)
        if _runs_opt(module):
            purpose = f"the pipeline of `{name}`"
            combination.tool_uses.append(ToolUse("opt", name, purpose, module.pipeline_origin))
        edges = [edge for edge in edges if edge.kind != "builtin"]
        # `files` is llvm-link's result even for one file, which drops what that leaves unused.
        is_linked = archives or isinstance(module.content, Files)
        is_one_input = len(steps.inputs) == 1 and not is_linked
        is_unchanged = is_one_input and not (edges or module.attributes or module.schedule)
        is_whole = name in combination.whole or not is_unchanged
        as_sections = name in combination.relocated
        read_step = partial(self._inputs.read_step, is_whole=is_whole, as_sections=as_sections)
        reads = [self._graph.add(read_step(each, plan, name)) for each in steps.inputs]
        # Only a step that takes the module needs clang's bitcode decoded, and there may be none.
        compilation = steps.inputs[0].made_by if is_unchanged else None
        # Even if the module is known to fail, its inputs are read, so one run shows every error.
        steps.content_steps.extend(() if compilation else reads)
        names = dict.fromkeys(source for edge in edges for source in edge.sources)
        sources = [combination.modules[each].value for each in names if each in plan.modules]
        has_error = module.errors or any(each.severity == "error" for each in steps.diagnostics)
        if has_error or any(map(combination.is_known_to_fail, names)):
            return steps
        libraries = {
            each: self._add_library(combination, each) for each in names if each in plan.libraries
        }
        stays_undecoded = not is_whole and any(
            each.is_bitcode and not each.source for each in steps.inputs
        )
        read = cast(Read, reads[0].action) if compilation else None
        if read and not _needs_details(plan, self._options):
            # To find each symbol's line in the source takes longer than all the rest of this step.
            read, stays_undecoded = read._replace(source=""), True
        action = Build(
            module._replace(content=None, depends=()),
            read,
            is_one_input,
            archives,
            edges,
            {each: found.library for each, found in libraries.items()},
            self._inputs.toolchain(plan),
            self._options.verify_each,
            self._options.is_brief,
            stays_undecoded,
        )
        inputs = [compilation] if compilation else [*reads, *filter(None, sources)]
        step = self._build_step(module, plan, action, inputs, [*libraries.values()])
        if module.schedule or (name in combination.stored and not is_unchanged):
            step.caches = "facts and value"
        if is_unchanged and not compilation:
            step.runs_in = "this process"
        build = self._graph.add(step)
        return steps._replace(build=build, value=reads[0] if is_unchanged else build)

    def _build_step(
        self,
        module: ModulePlan,
        plan: Plan,
        action: Build,
        inputs: list[Step],
        libraries: "list[LibrarySteps]",
    ) -> Step:
        runs_opt = _runs_opt(module)
        digests = {what: found for each in libraries for what, found in each.digests.items()}
        digests["what it `depends` on"] = key_of(self._inputs.digests(module.depends, plan))
        digests["an LLVM tool"] = self._inputs.tools_digest(TRANSLATORS + ("opt",) * runs_opt, plan)
        return Step(
            f"build {module.name}{combination_suffix(plan.combination)}",
            "linking",
            action,
            (*inputs, *(step for each in libraries for step in each.members)),
            f"`{module.name}`",
            digests,
            reads=(*(file for each in libraries for file in each.reads), *map(str, module.depends)),
            value_codec=MODULE,
            facts_codec=FACTS,
            caches="facts",
            # Libraries are files here, and the key names this machine's `opt`.
            runs_in="this machine" if libraries or runs_opt else "any machine",
            seconds=_SECONDS_A_TOOL * runs_opt,
            seconds_a_byte=_SECONDS_IN_PASSES if module.schedule else _SECONDS_TO_LINK,
        )

    def _add_content(
        self, combination: PlanSteps, module: ModulePlan, builtin_modules: list[str]
    ) -> tuple[ModuleSteps, list[ArchiveRange]]:
        """Lists the module's own inputs, and adds the steps that compile them."""
        builtins = tuple(self._add_builtin(combination, name) for name in builtin_modules)
        steps, archives = ModuleSteps([], list(builtins), []), []
        try:
            for inputs, archive, warnings in self._input_groups(combination, module, builtins):
                start = len(steps.inputs)
                archives += [ArchiveRange(archive, start, start + len(inputs))] if archive else []
                steps.inputs.extend(inputs)
                steps.content_steps.extend(each.made_by for each in inputs if each.made_by)
                steps.diagnostics.extend(warnings)
        except LinkplanError as failed:
            steps.diagnostics.extend(failed.diagnostics)
        return steps, archives

    def _input_groups(
        self, combination: PlanSteps, module: ModulePlan, builtins: tuple[Step, ...]
    ) -> list[InputGroup]:
        plan = combination.plan
        match module.content:
            case InlineIR():
                return [InputGroup([inline_input(module.content)])]
            case Compile(origin=origin) | CompileCommands(origin=origin):
                purpose = f"the sources of `{module.name}`"
                combination.tool_uses.append(ToolUse("clang", module.name, purpose, origin))
                return [self._compilations.add(module, plan, builtins)]
        images = ImageChoice(module.image, cache(partial(self._link_target, module.name, plan)))
        return [self._inputs.open(path, plan, images) for path in module.files]

    def _link_target(self, name: str, plan: Plan) -> Target | None:
        from linkplan.run.images import link_target

        unpacked = partial(self._inputs.members, plan)
        return link_target(name, plan, unpacked, partial(self._compilations.target, plan))

    @cached_property
    def _compilations(self) -> "Compilations":
        from linkplan.run.compiling import Compilations

        return Compilations(self._inputs, self._graph)

    def _add_library_sources(self, combination: PlanSteps, library: LibraryPlan) -> None:
        steps = combination.compiled[library.name] = ModuleSteps([], [], [])
        sources = ModulePlan(library.name, library.content, depends=library.depends)
        try:
            [(members, _, warnings)] = self._input_groups(combination, sources, ())
        except LinkplanError as failed:
            members, warnings = [], failed.diagnostics
        steps.inputs.extend(members)
        steps.content_steps.extend(each.made_by for each in members if each.made_by)
        steps.diagnostics.extend(warnings)

    def _add_library(self, combination: PlanSteps, name: str) -> "LibrarySteps":
        from linkplan.run.libraries import add_library

        plan = combination.plan
        compiled = combination.compiled[name].inputs if name in combination.compiled else []
        if (key := (plan.libraries[name], plan.llvm)) not in self._libraries:
            self._libraries[key] = add_library(key[0], plan, compiled, self._inputs, self._graph)
        if compiled:
            combination.compiled[name].content_steps.extend(self._libraries[key].members)
        combination.libraries[name] = self._libraries[key]
        return self._libraries[key]

    def _add_builtin(self, combination: PlanSteps, module: str) -> Step:
        """The step that makes a module's bitcode, for clang to link into each source."""
        value = combination.modules[module].value
        assert value
        step = self._bitcode_step(combination, Output(module, Path(), "bc"), value)
        step.name = f"hand {module} to clang{combination_suffix(combination.plan.combination)}"
        step.subject = "its builtin bitcode"
        return self._graph.add(step)

    def _add_output(
        self, combination: PlanSteps, output: Output, modules: Mapping[str, Step]
    ) -> OutputSteps:
        name, content, module = f"write {output.file}", None, None
        unlimited = output._replace(max_size=None)  # so that a new limit makes nothing again
        preparation: list[Step] = []
        plan, bitcode_step = combination.plan, partial(self._bitcode_step, combination)
        if output.members:
            from linkplan.run.packaging import archive_step

            compiled = {name: steps.inputs for name, steps in combination.compiled.items()}
            content, preparation = archive_step(
                output, plan, modules, compiled, self._inputs, self._graph, bitcode_step
            )
        elif output.embedded:
            from linkplan.run.packaging import embedding_step

            content = self._graph.add(embedding_step(unlimited, plan, self._inputs))
        elif output.template:
            from linkplan.run.packaging import template_step

            module = modules[output.module]
            content, preparation = template_step(
                unlimited, plan, module, self._inputs, self._graph, bitcode_step
            )
        else:
            module = modules[output.module]
            makers = {"bitcode": self._bitcode_step, "code": self._code_step}
            if make := makers.get(FORMATS[output.format].made_from):
                content = self._graph.add(make(combination, unlimited, module))
        taken = [content or modules[output.module]]
        if output.max_size is not None:
            from linkplan.run.packaging import size_step

            taken.append(self._graph.add(size_step(output, content, module)))
        file = self._inputs.watcher and self._delivery.file_for(output)
        write = Step(
            "" if content else name,
            "writing",
            WriteFile(
                unlimited._replace(depends=()), str(file or ""), NotInKey(self._delivery.stage)
            ),
            tuple(taken),
            digests={} if content else self._output_digests(output, combination.plan),
            caches="facts" if file else "nothing",
            runs_in="this process",
        )
        preparation += filter(None, (content, *taken[1:]))
        return OutputSteps(output, content, self._graph.add(write), tuple(preparation))

    def _bitcode_step(self, combination: PlanSteps, output: Output, module: Step) -> Step:
        encode = EncodeBitcode(output.module, self._inputs.toolchain(combination.plan))
        step = Step(
            f"write {output.file}",
            "encoding",
            encode,
            (module,),
            digests=self._output_digests(output, combination.plan),
            runs_in="this machine",
            seconds_a_byte=_SECONDS_TO_ENCODE,
        )
        if isinstance(read := module.action, Read) and read.input.item.is_bitcode:
            step.action, step.inputs = KeepBitcode(read, encode), module.inputs
            step.size = module.size
            if read.source:  # the compile has stored the same bytes, and they need no check
                step.caches, step.runs_in = "facts", "this process"
        return step

    def _code_step(self, combination: PlanSteps, output: Output, module: Step) -> Step:
        from linkplan.run.generating import generate_code_action

        plan, modules = combination.plan, combination.modules | combination.compiled
        names = linked_into(output.module, plan)
        linked = {name: modules[name].inputs if name in modules else [] for name in names}
        action = generate_code_action(output, plan, linked, self._inputs.toolchain(plan))
        # clang generates the code of what it compiled, and llc is then only there to fall back on.
        if not action.request.sources:
            purpose = f"the .{output.format} output of `{output.module}`"
            combination.tool_uses.append(ToolUse("llc", output.module, purpose, output.origin))
        tools = ("llc", "clang") if action.request.sources else ("llc",)
        return Step(
            f"write {output.file}",
            "generating",
            action,
            (module,),
            digests=self._output_digests(output, plan, tools),
            reads=tuple(map(str, output.depends)),
            runs_in="this machine",
            seconds=_SECONDS_A_TOOL,
            seconds_a_byte=_SECONDS_TO_GENERATE,
        )

    def _output_digests(
        self, output: Output, plan: Plan, tools: tuple[str, ...] = ()
    ) -> dict[str, str]:
        tools += FORMATS[output.format].optional_tools
        return {
            "what it `depends` on": key_of(self._inputs.digests(output.depends, plan)),
            "the tool": self._inputs.tools_digest(tools, plan),
        }


def _runs_opt(module: ModulePlan) -> bool:
    return bool(module.schedule and module.schedule.needs_tools)


def _is_one_file(module: ModulePlan) -> bool:
    content = module.content
    return isinstance(content, File) or (isinstance(content, Compile) and not content.paths[1:])


def used_whole(plan: Plan) -> set[str]:
    """The modules of which something takes every definition."""
    names = {name for output in plan.outputs for name in output.sources}
    names |= {claim.module for claim in plan.expectations if claim.kind == "check"}
    for edge in plan.edges:
        if edge.kind != "import" and not edge.options.only_needed and edge.options.symbols is None:
            names.update(edge.sources)
    return names


def only_relocated(plan: Plan) -> set[str]:
    """The modules whose inputs go straight into a link that is written only as bitcode.

    Nothing then needs the text of their functions, so bitcode inputs are best read as sections.
    """
    sources = {name for edge in plan.edges for name in edge.sources}
    as_bitcode = {output.module for output in plan.outputs if output.format in ("bc", "h")}
    as_text = {
        name
        for output in plan.outputs
        if output.format not in ("bc", "h") or output.max_size is not None
        for name in output.sources
    }
    as_text |= {claim.module for claim in plan.expectations if claim.kind == "check"}
    for name, module in plan.modules.items():
        if module.attributes or (module.schedule and not module.schedule.needs_only_headers):
            as_text.add(name)
    destinations = {edge.destination for edge in plan.edges}
    files = {name for name, each in plan.modules.items() if _is_one_file(each)}
    linked = as_bitcode - as_text - sources - (files - destinations)
    for edge in plan.edges:
        if edge.destination not in linked or edge.kind in ("import", "builtin"):
            as_text.update(edge.sources)
    unchanged = {name for name in files if not plan.modules[name].schedule}
    return linked | (sources & unchanged) - destinations - as_text


def report_files(plan: Plan, options: RunOptions) -> list[Path]:
    return [*options.reports, *(report.file for report in plan.reports)]


def _needs_details(plan: Plan, options: RunOptions) -> bool:
    """Whether anything will look at the origins and the settings of single symbols."""
    has_code = any(FORMATS[output.format].made_from == "code" for output in plan.outputs)
    is_examined = plan.expectations or plan.reports or options.reports
    return bool(not options.only_summarized or is_examined or has_code)


def surveyed_modules(plan: Plan, options: RunOptions) -> list[str]:
    """The modules whose sizes the reports show. A survey reads every body, so none is made idly."""
    if options.surveyed:
        return [options.surveyed] if options.surveyed in plan.modules else []
    files = report_files(plan, options)
    has_template = any(report.template for report in plan.reports)
    if not has_template and all(file.suffix.lower() in _REPORTS_WITHOUT_SIZES for file in files):
        return []
    # A file that edges only pick from may be a vast library, of which a link decodes a few bodies.
    picked_from = {name for edge in plan.edges for name in edge.sources} - used_whole(plan)
    picked_from -= {edge.destination for edge in plan.edges}
    return [
        name
        for name, module in plan.modules.items()
        if name not in picked_from or module.schedule or not isinstance(module.content, File)
    ]
