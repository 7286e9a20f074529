"""Removes the declarations and the discardable definitions that nothing needs."""

from dataclasses import dataclass

from linkplan.analysis.reachability import live_symbols
from linkplan.ir.edit import remove_symbols
from linkplan.ir.module import Module
from linkplan.ir.names import plain
from linkplan.journal.events import Dropped
from linkplan.passes.base import ModuleContext, ModulePass
from linkplan.passes.properties import BODY_PROPERTIES, Contract


@dataclass(frozen=True)
class GlobalDce(ModulePass):
    name = "globaldce"
    contract = Contract(preserves=BODY_PROPERTIES)
    needs_only_headers = True

    def run(self, module: Module, context: ModuleContext) -> Module:
        live = live_symbols(module)
        dead = [symbol for name, symbol in module.symbols.items() if name not in live]
        for symbol in dead:
            what = "only declared" if symbol.is_declaration else symbol.linkage
            reason = f"it is {what}, and `globaldce` found nothing live that uses it"
            context.log.record(Dropped(plain(symbol.name), str(symbol.origin), reason))
        return remove_symbols(module, [symbol.name for symbol in dead])
