"""Optimises as PostgreSQL's JIT does after its import, and records what LLVM inlined."""

from dataclasses import dataclass, replace

from linkplan.diagnostics import Diagnostic, warning
from linkplan.ir.module import Module
from linkplan.passes.base import ModuleContext, ModulePass
from linkplan.passes.inlining.remarks import remaining_calls, verdicts
from linkplan.passes.opt_results import read_opt_result
from linkplan.toolchain.opt_and_llc import IrText
from linkplan.toolchain.postgres_opt import (
    APPROXIMATE_VERSIONS,
    Pipeline,
    optimize_as_server,
    with_full_costs,
)
from linkplan.toolchain.tools import Toolchain


@dataclass(frozen=True)
class PostgresOptimize(ModulePass):
    name = "postgres-optimize"
    needs_tools = True

    level: int = 3
    inliner: bool = True

    def __post_init__(self) -> None:
        if self.level not in (0, 3):
            raise ValueError("`level` must be 0 or 3, since the server has no other")
        if self.level and not self.inliner:
            raise ValueError("only `level: 0` can be without the `inliner`")

    def run(self, module: Module, context: ModuleContext) -> Module:
        toolchain = context.settings.toolchain or Toolchain.from_environment()
        text = IrText.of(module)
        pipeline = Pipeline(self.level, self.inliner)
        produced, remarks = optimize_as_server(text, module.triple, pipeline, toolchain)
        if differs := _version_warning(module, produced.version):
            context.log.warn(differs)
        result = read_opt_result(produced, module, f"`{self.name}`", context.log)
        callees = {callee for _, callee in remaining_calls(result)}
        if any(each.threshold and not each.inlined and each.callee in callees for each in remarks):
            remarks = with_full_costs(remarks, text, module.triple, pipeline, toolchain)
        context.log.events += verdicts(module, result, remarks, has_inliner=self.inliner)
        return replace(result, triple=module.triple, datalayout=module.datalayout)


def _version_warning(module: Module, used: int) -> Diagnostic | None:
    if not any(each.linkage == "available_externally" for each in module.symbols.values()):
        return None  # nothing was imported, so no LLVM has anything to inline
    if module.version not in (None, used):
        cause = f"the module is of LLVM {module.version}, and `opt` of LLVM {used}"
    elif used in APPROXIMATE_VERSIONS:
        cause = f"`opt` {used} no longer has the legacy pipeline, which the server runs"
    else:
        return None
    return warning(
        "optimizer-differs",
        f"the server may inline other calls than these: {cause}",
        help="for the server's own answer, give `linkplan postgres` its dump with --optimized",
    )
