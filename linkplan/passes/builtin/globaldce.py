"""Removes the declarations and the discardable definitions that nothing needs."""

from dataclasses import dataclass

from linkplan.analysis.reachability import roots, with_all_they_use
from linkplan.ir.edit import remove_symbols
from linkplan.ir.module import Module
from linkplan.passes.base import ModuleContext, ModulePass
from linkplan.passes.properties import BODY_PROPERTIES, Contract


@dataclass(frozen=True)
class GlobalDce(ModulePass):
    name = "globaldce"
    contract = Contract(preserves=BODY_PROPERTIES)
    needs_only_headers = True

    def run(self, module: Module, context: ModuleContext) -> Module:
        live = with_all_they_use(module, roots(module))
        dead = [symbol for name, symbol in module.symbols.items() if name not in live]
        for symbol in dead:
            what = "only declared" if symbol.is_declaration else symbol.linkage
            reason = f"it is {what}, and `globaldce` found nothing live that uses it"
            context.record_dropped(symbol, reason)
        return remove_symbols(module, [symbol.name for symbol in dead])
