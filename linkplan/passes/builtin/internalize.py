"""Gives internal linkage to each definition that nothing outside the module needs."""

from dataclasses import dataclass

from linkplan.analysis.reachability import named_in_asm
from linkplan.ir.module import Module, Symbol
from linkplan.ir.references import references
from linkplan.link.linkage import relink
from linkplan.passes.base import ModuleContext, ModulePass
from linkplan.passes.named import named_symbols
from linkplan.passes.properties import BODY_PROPERTIES, Contract

# The code generator refers to these by name, after every pass has run.
_NEEDED_LATER = ("@__stack_chk_fail", "@__stack_chk_guard", "@__ssp_canary_word")


@dataclass(frozen=True)
class Internalize(ModulePass):
    name = "internalize"
    contract = Contract(preserves=BODY_PROPERTIES)

    keep: tuple[str, ...] = ()

    def run(self, module: Module, context: ModuleContext) -> Module:
        kept = named_symbols(module, self.keep, "`keep` of `internalize`", context.log)
        kept.update(_NEEDED_LATER, named_in_asm(module))
        if used := module.symbols.get("@llvm.used"):
            kept.update(references(used.body, "@"))
        exported = [s for s in module.symbols.values() if not s.is_declaration and not s.is_local]
        kept.update(symbol.name for symbol in exported if _must_stay(symbol))
        # Another object's copy of a comdat may replace this one, so it stays or goes as a whole.
        shared = {symbol.comdat for symbol in exported if symbol.name in kept} - {""}
        names = [s.name for s in exported if s.name not in kept and s.comdat not in shared]
        return relink(module, names, "internal", context.log, "`internalize` does not keep it")


def _must_stay(symbol: Symbol) -> bool:
    return (
        symbol.is_reserved
        or symbol.linkage in ("available_externally", "appending")
        or symbol.dll_storage == "dllexport"
        or symbol.externally_initialized
    )
