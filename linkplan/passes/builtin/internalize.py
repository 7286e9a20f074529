"""Gives internal linkage to each definition that nothing outside the module needs."""

from dataclasses import dataclass

from linkplan.analysis.reachability import comdat_members
from linkplan.ir.module import Module
from linkplan.ir.scanning.references import references
from linkplan.link.linkage import must_stay_visible, unsafe_if_local, with_linkage_changed
from linkplan.passes.base import ModuleContext
from linkplan.passes.symbol_pass import SymbolPass, named_symbols


@dataclass(frozen=True)
class Internalize(SymbolPass):
    name = "internalize"

    keep: tuple[str, ...] = ()

    def run(self, module: Module, context: ModuleContext) -> Module:
        kept = named_symbols(module, self.keep, "`keep` of `internalize`", context.log)
        kept.update(unsafe_if_local(module))
        if used := module.symbols.get("@llvm.used"):
            kept.update(references(used.body, "@"))
        exported = [s for s in module.symbols.values() if not s.is_local and not s.is_declaration]
        selected = {symbol.name for symbol in self.select(module, context.log)}
        kept.update(s.name for s in exported if s.name not in selected or must_stay_visible(s))
        kept.update(s.name for s in exported if s.kind == "ifunc")  # as LLVM's pass does
        # Another object's copy of a comdat may replace this one, so it stays or goes as a whole.
        for members in comdat_members(module).values():
            if any(name in kept and not module.symbols[name].is_local for name in members):
                kept.update(members)
        names = [symbol.name for symbol in exported if symbol.name not in kept]
        return with_linkage_changed(
            module, names, "internal", context.log, "`internalize` does not keep it"
        )
