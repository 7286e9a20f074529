"""Changes the linkage of definitions."""

from dataclasses import dataclass

from linkplan.diagnostics import did_you_mean
from linkplan.ir.module import LOCAL_LINKAGES, Module
from linkplan.ir.tables.keywords import LINKAGES
from linkplan.link.linkage import relink
from linkplan.passes.base import ModuleContext, ModulePass
from linkplan.passes.properties import BODY_PROPERTIES, Contract
from linkplan.passes.support.named import named_symbols

_OLD_LINKAGES = LINKAGES.words.keys() - {"appending", "extern_weak"}
_NEW_LINKAGES = _OLD_LINKAGES - {"common"}


@dataclass(frozen=True)
class Linkage(ModulePass):
    name = "linkage"
    contract = Contract(preserves=BODY_PROPERTIES)

    to: str
    from_: tuple[str, ...] = ()  # by default, every linkage that is not local
    keep: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for key, given, allowed in (
            ("to", [self.to], _NEW_LINKAGES),
            ("from", self.from_, _OLD_LINKAGES),
        ):
            for linkage in given:
                if linkage not in allowed:
                    hint = did_you_mean(linkage, allowed) or f"use {', '.join(sorted(allowed))}"
                    raise ValueError(f"`{key}` cannot be `{linkage}`; {hint}")

    def run(self, module: Module, context: ModuleContext) -> Module:
        kept = named_symbols(module, self.keep, "`keep` of `linkage`", context.log)
        old = set(self.from_ or _OLD_LINKAGES - LOCAL_LINKAGES) - {self.to}
        names = [
            name
            for name, symbol in module.symbols.items()
            if symbol.linkage in old and name not in kept
            if not symbol.is_declaration and not symbol.is_reserved
        ]
        return relink(module, names, self.to, context.log, "the `linkage` pass asks for it")
