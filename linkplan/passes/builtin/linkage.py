"""Changes the linkage of definitions, and makes declarations weak or strong."""

from dataclasses import dataclass, replace

from linkplan.ir.module import LOCAL_LINKAGES, Module, Symbol
from linkplan.ir.names import plain
from linkplan.ir.tables.keywords import LINKAGES
from linkplan.journal.events import LinkageChanged
from linkplan.link.linkage import unsafe_if_local, with_linkage_changed
from linkplan.passes.base import ModuleContext
from linkplan.passes.symbol_pass import SymbolPass, check_choices, named_symbols

_OLD_LINKAGES = LINKAGES.words.keys() - {"appending"}
_NEW_LINKAGES = _OLD_LINKAGES - {"common"}
_WEAK_REFERENCE = "extern_weak"
_REASON = "the `linkage` pass asks for it"


@dataclass(frozen=True)
class Linkage(SymbolPass):
    name = "linkage"

    to: str
    from_: tuple[str, ...] = ()  # by default, every linkage that is not local
    keep: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choices("to", [self.to], _NEW_LINKAGES)
        check_choices("from", self.from_, _OLD_LINKAGES)
        if _WEAK_REFERENCE in self.from_ and self.to != "external":
            raise ValueError("`extern_weak` is a declaration's, which can only become `external`")
        if self.to == _WEAK_REFERENCE and set(self.from_) - {"external"}:
            raise ValueError("only an `external` declaration can become `extern_weak`")

    def run(self, module: Module, context: ModuleContext) -> Module:
        kept = named_symbols(module, self.keep, "`keep` of `linkage`", context.log)
        if self.to in LOCAL_LINKAGES:
            kept.update(unsafe_if_local(module))
        symbols = [
            symbol
            for symbol in self.select(module, context.log, self._is_selected_by_default)
            if symbol.name not in kept and self._can_change(symbol)
        ]
        declarations = {}
        for old in (symbol for symbol in symbols if symbol.is_declaration):
            # A weak reference may be null, which code for a `dso_local` symbol cannot express.
            dso_local = old.dso_local and self.to != _WEAK_REFERENCE
            declarations[old.name] = old._replace(linkage=self.to, dso_local=dso_local)
            context.log.record(LinkageChanged(plain(old.name), old.linkage, self.to, _REASON))
        module = replace(module, symbols={**module.symbols, **declarations})
        definitions = [symbol.name for symbol in symbols if not symbol.is_declaration]
        return with_linkage_changed(module, definitions, self.to, context.log, _REASON)

    def _is_selected_by_default(self, symbol: Symbol) -> bool:
        return bool(self.from_) or not (symbol.is_local or symbol.linkage == _WEAK_REFERENCE)

    def _can_change(self, symbol: Symbol) -> bool:
        if symbol.linkage == self.to or (self.from_ and symbol.linkage not in self.from_):
            return False
        if symbol.is_declaration:
            return self.to in ("external", _WEAK_REFERENCE)
        return self.to != _WEAK_REFERENCE
