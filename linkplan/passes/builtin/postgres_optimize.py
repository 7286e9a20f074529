"""Optimises as PostgreSQL's JIT does after its import, and records what LLVM inlined."""

from dataclasses import dataclass, replace

from linkplan.diagnostics import Diagnostic, warning
from linkplan.ir.module import Module
from linkplan.ir.writer import module_text
from linkplan.passes.base import ModuleContext, ModulePass
from linkplan.passes.inlining.remarks import verdicts
from linkplan.passes.support.opt_results import adopt
from linkplan.toolchain.generate import IrText
from linkplan.toolchain.postgres_opt import APPROXIMATE_VERSIONS, optimize_as_server
from linkplan.toolchain.tools import Toolchain


@dataclass(frozen=True)
class PostgresOptimize(ModulePass):
    name = "postgres-optimize"
    needs_tools = True

    def run(self, module: Module, context: ModuleContext) -> Module:
        toolchain = context.settings.toolchain or Toolchain.from_environment()
        text = IrText(module.name, module_text(module), module.version)
        produced, remarks = optimize_as_server(text, module.triple, toolchain)
        if doubt := _doubt(module, produced.version):
            context.log.warn(doubt)
        result = adopt(produced, module, f"`{self.name}`", context.log)
        context.log.events += verdicts(module, result, remarks)
        return replace(result, triple=module.triple, datalayout=module.datalayout)


def _doubt(module: Module, used: int) -> Diagnostic | None:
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
