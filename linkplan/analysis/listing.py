"""A module's symbols, as the journal keeps them."""

from linkplan.ir.lazy import LazySymbols
from linkplan.ir.module import Module
from linkplan.ir.names import plain
from linkplan.journal.record import SymbolRecord


def symbol_records(module: Module) -> list[SymbolRecord]:
    if isinstance(module.symbols, LazySymbols) and module.symbols:  # of one file; none is decoded
        origin = str(next(iter(module.symbols.values())).origin)
        return [
            SymbolRecord(plain(name), kind, linkage, is_defined, origin)
            for name, (kind, linkage, _, is_defined) in module.symbols.outlines.items()
        ]
    return [
        SymbolRecord(plain(s.name), s.kind, s.linkage, s.content is not None, str(s.origin))
        for s in module.symbols.values()
    ]
