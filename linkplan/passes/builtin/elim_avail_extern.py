"""Turns `available_externally` definitions, once inlining has had them, back into declarations."""

from dataclasses import dataclass

from linkplan.ir.edit import remove_bodies
from linkplan.ir.module import Module
from linkplan.passes.base import ModuleContext
from linkplan.passes.symbol_pass import SymbolPass


@dataclass(frozen=True)
class EliminateAvailableExternally(SymbolPass):
    name = "elim-avail-extern"

    def run(self, module: Module, context: ModuleContext) -> Module:
        selected = self.select(module, context.log)
        copies = [symbol for symbol in selected if symbol.linkage == "available_externally"]
        for symbol in copies:
            reason = "it is available_externally, and `elim-avail-extern` keeps only a declaration"
            context.record_dropped(symbol, reason)
        return remove_bodies(module, [symbol.name for symbol in copies])
