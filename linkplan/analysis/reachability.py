"""Which symbols a module needs. Only the names in their text are read: nothing is opened."""

from collections.abc import Iterable

from linkplan.analysis.assembly import named_in_asm
from linkplan.graphs import reached_from
from linkplan.ir.contents.constants import Aliases
from linkplan.ir.module import DISCARDABLE_LINKAGES, Module
from linkplan.ir.scanning.references import symbol_references


def roots(module: Module) -> dict[str, str]:
    """The symbols that must stay even if nothing here uses them, each with the reason."""
    in_assembly = named_in_asm(module)
    reasons = {}
    for name, symbol in module.symbols.items():
        if not symbol.is_declaration and symbol.linkage not in DISCARDABLE_LINKAGES:
            user = "the code generator reads it" if symbol.is_reserved else "other code may use it"
            reasons[name] = f"it is {symbol.linkage}, so {user}"
        elif name in in_assembly:
            reasons[name] = "the module's assembly names it"
    return reasons


def live_symbols(module: Module) -> set[str]:
    """The roots, and all that they mention. Metadata keeps nothing alive."""
    return with_all_they_use(module, roots(module))


def with_all_they_use(module: Module, names: Iterable[str]) -> set[str]:
    symbols, comdats = module.symbols, comdat_members(module)

    def needs(name: str) -> list[str]:
        symbol = symbols[name]
        # The system's linker keeps or discards a comdat whole.
        mentioned = (*symbol_references(symbol, "@"), *comdats.pop(symbol.comdat, ()))
        return [each for each in mentioned if each in symbols]

    return reached_from(names, needs)


def comdat_members(module: Module) -> dict[str, list[str]]:
    """An alias is in the comdat of what it stands for, through any chain of aliases."""
    members: dict[str, list[str]] = {}
    aliases = Aliases(module)
    for name, symbol in module.symbols.items():
        if comdat := (aliases.base(name) if symbol.kind == "alias" else symbol).comdat:
            members.setdefault(comdat, []).append(name)
    return members
