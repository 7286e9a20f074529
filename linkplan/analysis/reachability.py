"""Which symbols a module needs. Only the names in their text are read: nothing is opened."""

from linkplan.analysis.assembly import named_in_asm
from linkplan.ir.constants import Aliases
from linkplan.ir.module import DISCARDABLE_LINKAGES, Module
from linkplan.ir.references import symbol_references


def live_symbols(module: Module) -> set[str]:
    """The definitions that must stay, and all that they mention. Metadata keeps nothing alive."""
    symbols, comdats = module.symbols, comdat_members(module)
    live = named_in_asm(module) | {
        name
        for name, symbol in symbols.items()
        if not symbol.is_declaration and symbol.linkage not in DISCARDABLE_LINKAGES
    }
    pending = list(live)
    while pending:
        symbol = symbols[pending.pop()]
        # The system's linker keeps or discards a comdat whole.
        for name in (*symbol_references(symbol, "@"), *comdats.pop(symbol.comdat, ())):
            if name not in live and name in symbols:
                live.add(name)
                pending.append(name)
    return live


def comdat_members(module: Module) -> dict[str, list[str]]:
    """An alias is in the comdat of what it stands for, through any chain of aliases."""
    members: dict[str, list[str]] = {}
    aliases = Aliases(module)
    for name, symbol in module.symbols.items():
        if comdat := (aliases.base(name) if symbol.kind == "alias" else symbol).comdat:
            members.setdefault(comdat, []).append(name)
    return members
