"""Replaces calls of small functions, and of `alwaysinline` ones, by their bodies."""

from dataclasses import dataclass

from linkplan.ir.module import Module
from linkplan.passes.base import ModuleContext, ModulePass
from linkplan.passes.inlining.inliner import inline_calls


@dataclass(frozen=True)
class Inline(ModulePass):
    name = "inline"
    threshold: int = 150  # the most instructions that a callee may have

    def run(self, module: Module, context: ModuleContext) -> Module:
        return inline_calls(module, self.threshold, context.log)
