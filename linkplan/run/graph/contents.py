"""A module's own content, as the steps that compile and read it."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.journal.record import combination_suffix
from linkplan.load.formats import ImageChoice, Member, Target
from linkplan.plan.model import Compile, CompileCommands, InlineIR, ModulePlan, Plan
from linkplan.run.graph.inputs import Inputs, Opened, inline_piece, shown, source_of
from linkplan.run.graph.tools import Tools
from linkplan.run.options import RunOptions
from linkplan.run.scheduling.scheduler import Scheduler
from linkplan.run.scheduling.step import Step
from linkplan.run.steps.building import Archive
from linkplan.run.steps.reading import Fallback, Piece, read_step


class Contents(NamedTuple):
    pieces: list[Piece]
    reads: list[Step]  # one for each piece
    arranged: list[str | Archive]  # the keys of `reads`, grouped by archive
    diagnostics: list[Diagnostic]


class Gatherer:
    def __init__(
        self, inputs: Inputs, tools: Tools, scheduler: Scheduler, options: RunOptions
    ) -> None:
        self._inputs, self._tools, self._scheduler = inputs, tools, scheduler
        self._verifies, self._dry_run = options.verifies, options.dry_run

    def compile_ahead(self, plans: Iterable[Plan]) -> None:
        """Compiles, all at once, the sources that wait for no builtin bitcode."""
        steps: dict[str, Step] = {}
        for plan in plans:
            waiting = {edge.destination for edge in plan.edges if edge.kind == "builtin"}
            for module in (one for one in plan.modules.values() if one.name not in waiting):
                with suppress(LinkplanError):  # the module fails with it, once it is gathered
                    for _, step in self._compilations(module, plan):
                        steps.setdefault(step.key, step)
        self._compile(list(steps.values()))

    def _compile(self, steps: list[Step]) -> None:
        self._scheduler.want(steps)
        if not self._dry_run:
            self._scheduler.run(steps, keeps_values=True)

    def _compilations(
        self, module: ModulePlan, plan: Plan, builtins: tuple[Step, ...] = ()
    ) -> list[tuple[str, Step]]:
        """Each of the module's sources, and its step."""
        if not isinstance(module.content, Compile | CompileCommands):
            return []
        from linkplan.run.steps.compiling import compile_step
        from linkplan.toolchain.named_files import loads_plugin

        common = {"clang": self._tools.digest_of(("clang",), plan)}
        depends = self._inputs.digests(module.depends, plan)
        compilations = []
        for job in self._inputs.compile_jobs(module.content, plan).jobs:
            source = source_of(job)
            name = shown(source, plan)
            label = f"compile {name} for {module.name}{combination_suffix(plan.combination)}"
            files = {"its source": self._inputs.digest(source), **common}
            paths: tuple[str, ...] = ()
            if depends and loads_plugin(job.flags, Path(job.folder)):
                files, paths = files | dict(depends), tuple(map(str, module.depends))
            step = compile_step(label, job, self._tools.toolchain(plan), files, paths, builtins)
            compilations.append((name, step))
        return compilations

    def gather(
        self,
        module: ModulePlan,
        plan: Plan,
        builtins: tuple[Step, ...],
        *,
        whole: bool,
        as_sections: bool,
    ) -> Contents:
        """`builtins` make bitcode for clang. Without `whole`, only parts will be used."""
        contents, fallback = Contents([], [], [], []), self._tools.fallback(plan)
        try:
            if isinstance(module.content, Compile | CompileCommands):
                _, warnings = self._inputs.compile_jobs(module.content, plan)
                contents.diagnostics.extend(warnings)
                compilations = self._compilations(module, plan, builtins)
                self._add_compiled(contents, compilations, builtins, fallback)
            else:
                self._add_files(contents, self._files(module, plan), fallback, whole, as_sections)
        except LinkplanError as failed:
            contents.diagnostics.extend(failed.diagnostics)
        return contents

    def _files(self, module: ModulePlan, plan: Plan) -> list[Opened]:
        if isinstance(module.content, InlineIR):
            return [Opened([inline_piece(module.content)])]
        images = ImageChoice(module.image, cache(partial(self._link_target, module.name, plan)))
        return [self._inputs.open(path, plan, images) for path in module.files]

    def _link_target(self, name: str, plan: Plan) -> Target | None:
        from linkplan.run.graph.images import link_target

        unpacked, compiled = partial(self._inputs.members, plan), partial(self._compiled, plan)
        return link_target(name, plan, unpacked, compiled)

    def _compiled(self, plan: Plan, module: ModulePlan) -> list[Member]:
        """The module's first source as IR, which shows the target that its flags ask for."""
        first = self._compilations(module, plan)[:1]
        compiled = [(source, self._scheduler.value(step)) for source, step in first]
        return [Member(source, content) for source, content in compiled if content]

    def _add_files(
        self,
        contents: Contents,
        files: list[Opened],
        fallback: Fallback,
        whole: bool,
        as_sections: bool,
    ) -> None:
        for found, archive, warnings in files:
            pieces = [
                piece._replace(
                    is_checked=self._verifies(is_bitcode=piece.is_bitcode),
                    as_sections=as_sections and piece.is_bitcode,
                )
                for piece in found
            ]
            reads = [read_step(piece, None, fallback, whole=whole) for piece in pieces]
            keys = [step.key for step in reads]
            contents.pieces.extend(pieces)
            contents.reads.extend(reads)
            contents.arranged.extend([Archive(archive, keys)] if archive else keys)
            contents.diagnostics.extend(warnings)

    def _add_compiled(
        self,
        contents: Contents,
        compilations: list[tuple[str, Step]],
        builtins: tuple[Step, ...],
        fallback: Fallback,
    ) -> None:
        from linkplan.run.steps.compiling import compiled_piece

        if builtins:
            # Held for the rest of the run, or their modules would be built again.
            self._scheduler.want((each for step in builtins for each in step.inputs), values=True)
            self._compile([step for _, step in compilations])
            handed = filter(None, map(self._scheduler.result, builtins))
            contents.diagnostics.extend(found for each in handed for found in each.diagnostics)
        for source, compilation in compilations:
            result = self._scheduler.result(compilation)
            piece = compiled_piece(source, compilation, result)
            contents.pieces.append(piece)
            contents.reads.append(read_step(piece, compilation, fallback, whole=True))
            contents.arranged.append(contents.reads[-1].key)
            contents.diagnostics.extend(result.diagnostics if result else ())
