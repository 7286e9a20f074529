"""Turns `available_externally` definitions, once inlining has had them, back into declarations."""

from dataclasses import dataclass

from linkplan.ir.edit import remove_bodies
from linkplan.ir.module import Module
from linkplan.ir.names import plain
from linkplan.journal.events import Dropped
from linkplan.passes.base import ModuleContext, ModulePass
from linkplan.passes.properties import BODY_PROPERTIES, Contract
from linkplan.passes.selector import Selector


@dataclass(frozen=True)
class EliminateAvailableExternally(Selector, ModulePass):
    name = "elim-avail-extern"
    contract = Contract(preserves=BODY_PROPERTIES)
    needs_only_headers = True

    def run(self, module: Module, context: ModuleContext) -> Module:
        copies = [
            s for s in self.select(module, context.log) if s.linkage == "available_externally"
        ]
        for symbol in copies:
            reason = "it is available_externally, and `elim-avail-extern` keeps only a declaration"
            context.log.record(Dropped(plain(symbol.name), str(symbol.origin), reason))
        return remove_bodies(module, [symbol.name for symbol in copies])
