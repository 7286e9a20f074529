"""Which of LLVM's programs a plan needs. A missing one is reported before any work is done."""

from collections.abc import Iterable, Iterator

from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.plan.model import Compile, CompileCommands, ModulePlan, Origin, Output, Plan
from linkplan.run.cache import key_of
from linkplan.toolchain.generate import PROGRAMS
from linkplan.toolchain.tools import Toolchain

# Inputs of very different ages go through these. Only reading the inputs tells whether any does.
_TRANSLATORS = ("llvm-as", "llvm-dis")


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
        asked, refusals = set(), list[Diagnostic]()
        for plan in plans:
            for program, purpose, origin in _uses(plan):
                if (plan.llvm, program) not in asked:
                    asked.add((plan.llvm, program))
                    try:
                        self.toolchain(plan).find(program, purpose)
                    except LinkplanError as lacking:
                        refusals += map(origin.locate, lacking.diagnostics)
        if refusals:
            raise LinkplanError(*refusals)

    def digest_for(self, user: ModulePlan | Output, plan: Plan) -> str:
        """It changes whenever a program that `user` may run does."""
        if isinstance(user, Output):
            programs = _programs_for(user)
        else:
            programs = (*_TRANSLATORS, "opt") if runs_opt(user) else _TRANSLATORS
        if (plan.llvm, programs) not in self._digests:
            toolchain = self.toolchain(plan)
            builds = map(toolchain.fingerprint, programs if self._needs_digests else ())
            self._digests[plan.llvm, programs] = key_of(programs and plan.llvm, *builds)
        return self._digests[plan.llvm, programs]


def runs_opt(module: ModulePlan) -> bool:
    return bool(module.schedule and module.schedule.needs_tools)


def _programs_for(output: Output) -> tuple[str, ...]:
    return () if output.format == "ll" else (PROGRAMS[f".{output.format}"],)


def _uses(plan: Plan) -> Iterator[tuple[str, str, Origin]]:
    for module in plan.modules.values():
        if isinstance(module.content, Compile | CompileCommands):
            yield "clang", f"the sources of `{module.name}`", module.content.origin
        if runs_opt(module):
            yield "opt", f"the pipeline of `{module.name}`", module.pipeline_origin
    for output in plan.outputs:
        for program in _programs_for(output):
            yield program, f"the .{output.format} output of `{output.module}`", output.origin
