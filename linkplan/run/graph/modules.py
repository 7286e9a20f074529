"""A plan's modules as steps.

Combinations of the matrix that arrive at one key share the step, so their common work is done once.
"""

from collections import defaultdict
from functools import partial
from graphlib import TopologicalSorter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from linkplan.journal.record import combination_suffix
from linkplan.plan.model import (
    GENERATED_FORMATS,
    Compile,
    CompileCommands,
    Edge,
    File,
    InlineIR,
    ModulePlan,
    Output,
    Plan,
)
from linkplan.run.graph.contents import Contents, Gatherer
from linkplan.run.graph.inputs import Inputs, shown, source_of
from linkplan.run.graph.libraries import Libraries
from linkplan.run.graph.shape import linked_into, only_relocated, source_names, used_whole
from linkplan.run.graph.tools import Tools, runs_opt
from linkplan.run.options import RunOptions
from linkplan.run.scheduling.cache import key_of
from linkplan.run.scheduling.step import Ingredients, Step
from linkplan.run.steps.building import BUILDING, LibraryHandle, Recipe, build

if TYPE_CHECKING:
    from linkplan.toolchain.backend import Request

_MAX_SIZE = 1 << 32  # sizes add up along every path, and there can be exponentially many
# From this size, storing a module takes about as long as linking it again from cached inputs.
_LARGE_MODULE = 20_000_000
_SECONDS_TO_LINK, _SECONDS_IN_PASSES = 2e-8, 2e-7  # for a byte of IR text
_SECONDS_A_TOOL = 0.1


class Member(NamedTuple):
    """The steps that make one module of one combination, and what is known before they run."""

    contents: Contents
    step: Step  # its facts are the module's
    value: Step  # its value is the module: `step`, or the reading of a file that stays as it is
    is_doomed: bool  # by an error that is already known, in it or in a source
    size: int  # of its text, roughly
    newest_input: tuple[int, str]  # of all the files that lead to it: LLVM's version, and its name


class Combination(NamedTuple):
    """One combination of the matrix, with its steps."""

    plan: Plan
    members: dict[str, Member]
    outputs: list[tuple[Output, Step]]  # but for those of doomed modules


class Graph:
    def __init__(
        self,
        gatherer: Gatherer,
        inputs: Inputs,
        libraries: Libraries,
        tools: Tools,
        options: RunOptions,
    ) -> None:
        self._gatherer, self._inputs, self._libraries = gatherer, inputs, libraries
        self._tools, self._options = tools, options
        self._steps: dict[str, Step] = {}

    def add(self, plan: Plan) -> dict[str, Member]:
        """The plan's modules, each after its sources."""
        edges_into = defaultdict(list)
        for edge in plan.edges:
            edges_into[edge.destination].append(edge)
        whole, relocated = used_whole(plan), only_relocated(plan)
        sources = {name for edge in plan.edges for name in edge.sources}
        members: dict[str, Member] = {}
        for name in TopologicalSorter(source_names(plan)).static_order():
            module, edges = plan.modules[name], edges_into[name]
            is_plain = _names_one_input(module) and not (
                edges or module.attributes or module.schedule
            )
            builtins = tuple(
                self._as_bitcode(source, members[source], plan)
                for edge in edges
                if edge.kind == "builtin"
                for source in edge.sources
            )
            is_whole = name in whole or not is_plain
            contents = self._gatherer.gather(
                module, plan, builtins, whole=is_whole, as_sections=name in relocated
            )
            member = self._member(module, contents, edges, plan, members, is_whole=is_whole)
            step = member.step
            is_plain = is_plain and _is_one_piece(module, contents)
            if is_plain:
                step = step._replace(runs_in="this process", caches="facts")
            elif member.size >= _LARGE_MODULE and not module.schedule and name not in sources:
                step = step._replace(caches="facts")
            step = self._steps.setdefault(step.key, step)
            value = contents.reads[0] if is_plain else step
            members[name] = member._replace(step=step, value=value)
        return members

    def output_ingredients(self, output: Output, member: Member, plan: Plan) -> Ingredients:
        return {
            f"`{output.module}`": member.step.key,
            "what it `depends` on": key_of(self._inputs.digests(output.depends, plan)),
            "the tool": self._tools.digest_for(output, plan),
        }

    def generated(self, output: Output, member: Member, plan: Plan) -> Step:
        """The step that makes an output of any format but `.ll`."""
        ingredients = self.output_ingredients(output, member, plan)
        toolchain = self._tools.toolchain(plan)
        if output.format not in GENERATED_FORMATS:
            from linkplan.run.steps.encoding import bitcode_step

            return bitcode_step(output, member.value, ingredients, member.size, toolchain)
        from linkplan.run.steps.generating import generate_step

        request = self._code_request(output, plan)
        return generate_step(output, member.value, ingredients, member.size, request, toolchain)

    def _code_request(self, output: Output, plan: Plan) -> "Request":
        from linkplan.toolchain.backend import Request, Source

        sources, has_other_code = [], False
        for name in linked_into(output.module, plan):
            module = plan.modules.get(name)
            if module and isinstance(module.content, Compile | CompileCommands):
                for job in self._inputs.compile_jobs(module.content, plan).jobs:
                    sources.append(Source(f"{shown(source_of(job), plan)} of `{name}`", job))
            elif not module or module.content:
                has_other_code = True
            has_other_code |= bool(module and runs_opt(module))
        return Request(output.format == "o", output.codegen, sources, has_other_code, plan.folder)

    def _as_bitcode(self, name: str, member: Member, plan: Plan) -> Step:
        step = self.generated(Output(name, Path("builtin.bc"), "bc"), member, plan)
        return step._replace(label=f"hand {name} to clang{combination_suffix(plan.combination)}")

    def _member(
        self,
        module: ModulePlan,
        contents: Contents,
        edges: list[Edge],
        plan: Plan,
        earlier: dict[str, Member],
        *,
        is_whole: bool,
    ) -> Member:
        names = dict.fromkeys(name for edge in edges for name in edge.sources)
        sources = {name: earlier[name] for name in names if name not in plan.libraries}
        libraries = {
            name: self._libraries.hashed(plan.libraries[name], plan)
            for name in names
            if name in plan.libraries
        }
        read = zip(contents.pieces, contents.reads, strict=True)
        ingredients = {f"`{piece.name}`": step.key for piece, step in read}
        ingredients |= {f"`{name}`": source.step.key for name, source in sources.items()}
        for library in libraries.values():
            ingredients |= library.ingredients
        ingredients |= {
            "what it `depends` on": key_of(self._inputs.digests(module.depends, plan)),
            "its description in the plan": key_of(_names_one_input(module), module.options),
            "its `attributes`": key_of(module.attributes),
            "an edge into it": key_of(edges),
            "its pipeline": key_of(module.schedule),
            "`--verify-each`": key_of(self._options.verify_each),
            "an LLVM tool": self._tools.digest_for(module, plan),
        }
        given: dict[str, str | LibraryHandle] = {n: each.value.key for n, each in sources.items()}
        given |= {name: library.handle for name, library in libraries.items()}
        is_one_piece = _is_one_piece(module, contents)
        recipe = Recipe(
            module,
            whole=contents.reads[0].key if is_one_piece else "",
            inputs=() if is_one_piece else contents.arranged,
            edges=[
                (edge, [given[name] for name in edge.sources])
                for edge in edges
                if edge.kind != "builtin"
            ],
            folder=plan.folder,
            toolchain=self._tools.toolchain(plan),
            verify_each=self._options.verify_each,
            is_brief=self._options.is_brief,
            stays_undecoded=not is_whole and any(piece.is_bitcode for piece in contents.pieces),
        )
        sizes = [piece.size_as_text for piece in contents.pieces]
        size = min(sum(sizes) + sum(source.size for source in sources.values()), _MAX_SIZE)
        rate = _SECONDS_IN_PASSES if module.schedule else _SECONDS_TO_LINK
        rereads = [path for library in libraries.values() for path in library.paths]
        step = Step(
            BUILDING,
            f"build {module.name}{combination_suffix(plan.combination)}",
            # An ingredient can hide another of its name, such as a file's and a module's.
            key_of("build", module.name, contents.arranged, recipe.is_brief, ingredients),
            ingredients,
            partial(build, recipe),
            inputs=(*contents.reads, *(source.value for source in sources.values())),
            seconds=rate * size + _SECONDS_A_TOOL * runs_opt(module),
            # Libraries are files here, and the key names this machine's `opt`.
            runs_in="this machine" if libraries or runs_opt(module) else "any machine",
            rereads=(*rereads, *map(str, module.depends)),
        )
        has_error = module.errors or any(one.severity == "error" for one in contents.diagnostics)
        is_doomed = bool(has_error) or any(source.is_doomed for source in sources.values())
        versions = [(piece.version, piece.name) for piece in contents.pieces]
        newest = max([(0, ""), *versions, *(source.newest_input for source in sources.values())])
        return Member(contents, step, step, is_doomed, size, newest)


def _names_one_input(module: ModulePlan) -> bool:
    return isinstance(module.content, File | InlineIR)


def _is_one_piece(module: ModulePlan, contents: Contents) -> bool:
    """Such content is kept as it is, while any other is linked into an empty module."""
    return _names_one_input(module) and any(isinstance(one, str) for one in contents.arranged)
