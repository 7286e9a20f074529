"""A module's symbols, as the journal keeps them."""

from linkplan.ir.module import Module
from linkplan.ir.names import plain
from linkplan.journal.record import SymbolRecord


def symbol_records(module: Module) -> list[SymbolRecord]:
    return [
        SymbolRecord(plain(s.name), s.kind, s.linkage, s.content is not None, str(s.origin))
        for s in module.symbols.values()
    ]
