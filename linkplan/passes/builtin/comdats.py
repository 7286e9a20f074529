"""Takes comdats off, as Mach-O needs, or gives one to each weak definition, as COFF needs."""

from dataclasses import dataclass, replace

from linkplan.ir.edit import without_comdats
from linkplan.ir.module import LINKONCE_LINKAGES, WEAK_LINKAGES, Module, Symbol
from linkplan.ir.names import is_numbered
from linkplan.passes.base import ModuleContext
from linkplan.passes.symbol_pass import SymbolPass, check_choices


@dataclass(frozen=True)
class Comdats(SymbolPass):
    name = "comdats"

    to: str

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choices("to", [self.to], ("none", "any"))

    def run(self, module: Module, context: ModuleContext) -> Module:
        selected = self.select(module, context.log)
        if self.to == "none":
            return without_comdats(module, {symbol.comdat for symbol in selected})
        keyed = {s.name: s._replace(comdat=f"${s.name[1:]}") for s in selected if _needs_comdat(s)}
        comdats = {symbol.comdat: "any" for symbol in keyed.values()}
        return replace(
            module, symbols={**module.symbols, **keyed}, comdats={**comdats, **module.comdats}
        )


def _needs_comdat(symbol: Symbol) -> bool:
    """One that has a comdat keeps it, since the members of a comdat may depend on each other."""
    is_weak = symbol.linkage in WEAK_LINKAGES | LINKONCE_LINKAGES
    has_storage = symbol.kind in ("function", "variable")
    return is_weak and has_storage and not symbol.comdat and not is_numbered(symbol.name)
