"""Changes the visibility of symbols."""

from dataclasses import dataclass, replace

from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain
from linkplan.journal.events import LinkageChanged
from linkplan.passes.base import ModuleContext
from linkplan.passes.symbol_pass import SymbolPass, check_choices


@dataclass(frozen=True)
class Visibility(SymbolPass):
    name = "visibility"

    to: str

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choices("to", [self.to], ("default", "hidden", "protected"))

    def run(self, module: Module, context: ModuleContext) -> Module:
        changed = {}
        # A hidden reference to what a shared library defines, such as `puts`, would not link.
        for symbol in self.select(module, context.log, lambda each: each.is_emitted):
            old = symbol.visibility or "default"
            if symbol.is_local or old == self.to:  # a local symbol has no visibility
                continue
            changed[symbol.name] = self._changed(symbol)
            change = f"{old} visibility", f"{self.to} visibility"
            reason = "the `visibility` pass asks for it"
            context.log.record(LinkageChanged(plain(symbol.name), *change, reason))
        return replace(module, symbols={**module.symbols, **changed})

    def _changed(self, symbol: Symbol) -> Symbol:
        if self.to == "default":
            # The old visibility implied `dso_local`. Now another library may interpose it.
            return symbol._replace(visibility="", dso_local=False)
        # LLVM refuses `dllimport` with either visibility, and `dllexport` with hidden.
        is_exported = symbol.dll_storage == "dllexport" and self.to == "protected"
        return symbol._replace(visibility=self.to, dll_storage="dllexport" if is_exported else "")
