"""A module's symbols, as the journal keeps them."""

from linkplan.ir.input_file import Index
from linkplan.ir.names import plain
from linkplan.journal.record import SymbolRecord


def symbol_records(symbols: Index) -> list[SymbolRecord]:
    return [
        SymbolRecord(
            plain(name), each.kind, each.linkage, not each.is_declaration, str(each.origin)
        )
        for name, each in symbols.items()
    ]
