"""Replaces the calls that are marked `alwaysinline`, or whose callees are, by their bodies."""

from dataclasses import dataclass

from linkplan.ir.module import Module
from linkplan.passes.base import ModuleContext, ModulePass
from linkplan.passes.inlining.inliner import inline_calls


@dataclass(frozen=True)
class AlwaysInline(ModulePass):
    name = "always-inline"

    def run(self, module: Module, context: ModuleContext) -> Module:
        return inline_calls(module, None, context.log)
