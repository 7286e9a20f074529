"""Which symbols a module needs. Only the names in their text are read: nothing is opened."""

import re

from linkplan.ir.module import DISCARDABLE_LINKAGES, Module
from linkplan.ir.names import unescape
from linkplan.ir.references import symbol_references

_ASM_WORD = re.compile(r"[\w.]+")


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
    members: dict[str, list[str]] = {}
    for name, symbol in module.symbols.items():
        if symbol.comdat:
            members.setdefault(symbol.comdat, []).append(name)
    return members


def named_in_asm(module: Module) -> set[str]:
    """The symbols that the module's own assembly may refer to, also with Mach-O's underscore."""
    words = _ASM_WORD.findall(unescape("\n".join(module.asm)))
    spellings = {f"@{name}" for word in words for name in (word, word.removeprefix("_"))}
    return spellings & module.symbols.keys()
