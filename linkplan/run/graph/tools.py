"""Which of LLVM's programs a plan needs. A missing one is reported before any work is done."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.plan.model import (
    GENERATED_FORMATS,
    Compile,
    CompileCommands,
    ModulePlan,
    Origin,
    Output,
    Plan,
)
from linkplan.run.graph.shape import linked_into
from linkplan.run.scheduling.cache import key_of
from linkplan.run.steps.reading import Fallback
from linkplan.toolchain.tools import Toolchain

# Inputs of very different ages go through these. Only reading the inputs tells whether any does.
_TRANSLATORS = ("llvm-as", "llvm-dis")
# What an output uses if it is there. Bitcode needs `llvm-as` only for a later LLVM's syntax.
_OPTIONAL = {"o": ("llvm-nm",), "bc": ("llvm-as",), "h": ("llvm-as",)}


class _Use(NamedTuple):
    program: str
    module: str
    purpose: str
    origin: Origin


class Tools:
    def __init__(self, *, allowed: bool, needs_digests: bool) -> None:
        self._allowed, self._needs_digests = allowed, needs_digests
        self._toolchains: dict[int | None, Toolchain] = {}
        self._digests: dict[tuple[int | None, tuple[str, ...]], str] = {}

    def toolchain(self, plan: Plan) -> Toolchain:
        if plan.llvm not in self._toolchains:
            found = Toolchain.from_environment(plan.llvm, allowed=self._allowed)
            self._toolchains[plan.llvm] = found
        return self._toolchains[plan.llvm]

    def require(self, plans: Iterable[Plan]) -> None:
        """Raises one error for each program that is lacking, at its first use."""
        needs = ((plan, use, use.purpose, 0) for plan in plans for use in _uses(plan))
        if refusals := [found for _, found in self._refusals(needs)]:
            raise LinkplanError(*refusals)

    def require_new_enough(
        self, plans: Iterable[Plan], newest_inputs: Iterable[Mapping[str, tuple[int, str]]]
    ) -> None:
        """Raises for a program that is older than an input which will reach it."""
        needs = (
            (plan, use, file, version)
            for plan, newest in zip(plans, newest_inputs, strict=True)
            for use in _uses(plan)
            for version, file in [newest[use.module]]
            if version and use.program != "clang"
        )
        refusals = [
            found
            for plan, found in self._refusals(needs)
            if not any(expectation.foresees(found) for expectation in plan.expectations)
        ]
        if refusals:
            raise LinkplanError(*refusals)

    def _refusals(
        self, needs: Iterable[tuple[Plan, _Use, str, int]]
    ) -> Iterator[tuple[Plan, Diagnostic]]:
        asked = set()
        for plan, use, subject, version in needs:
            if (plan.llvm, use.program, version) not in asked:
                asked.add((plan.llvm, use.program, version))
                try:
                    self.toolchain(plan).find(use.program, subject, version)
                except LinkplanError as lacking:
                    yield (
                        plan,
                        use.origin.locate(lacking.diagnostics[0])._replace(module=use.module),
                    )

    def digest_for(self, user: ModulePlan | Output, plan: Plan) -> str:
        """A digest that changes whenever a program that `user` may run does."""
        if isinstance(user, Output):
            optional = _OPTIONAL.get(user.format, ())
            generators = ("llc",) if user.format in GENERATED_FORMATS else ()
            compilers = ("clang",) if generators and _has_sources(user, plan) else ()
            return self.digest_of((*generators, *compilers, *optional), plan)
        return self.digest_of((*_TRANSLATORS, "opt") if runs_opt(user) else _TRANSLATORS, plan)

    def fallback(self, plan: Plan) -> Fallback:
        return Fallback(self.toolchain(plan), self.digest_of(_TRANSLATORS, plan))

    def digest_of(self, programs: tuple[str, ...], plan: Plan) -> str:
        if (plan.llvm, programs) not in self._digests:
            toolchain = self.toolchain(plan)
            builds = map(toolchain.fingerprint, programs if self._needs_digests else ())
            self._digests[plan.llvm, programs] = key_of(programs and plan.llvm, *builds)
        return self._digests[plan.llvm, programs]


def any_reads_ir(plans: Iterable[Plan]) -> bool:
    """Whether some tool must be as new as the inputs."""
    return any(use.program != "clang" for plan in plans for use in _uses(plan))


def runs_opt(module: ModulePlan) -> bool:
    return bool(module.schedule and module.schedule.needs_tools)


def _has_sources(output: Output, plan: Plan) -> bool:
    """clang then generates the output's code, and llc is only there to fall back on."""
    modules = filter(None, map(plan.modules.get, linked_into(output.module, plan)))
    return any(isinstance(module.content, Compile | CompileCommands) for module in modules)


def _uses(plan: Plan) -> Iterator[_Use]:
    for name, module in plan.modules.items():
        if isinstance(module.content, Compile | CompileCommands):
            yield _Use("clang", name, f"the sources of `{name}`", module.content.origin)
        if runs_opt(module):
            yield _Use("opt", name, f"the pipeline of `{name}`", module.pipeline_origin)
    for output in plan.outputs:
        purpose = f"the .{output.format} output of `{output.module}`"
        if output.format in GENERATED_FORMATS and not _has_sources(output, plan):
            yield _Use("llc", output.module, purpose, output.origin)
