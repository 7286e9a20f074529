"""Which symbols `opt` kept, but left without a name, as its `strip` does to locals.

Nothing in its output says which `@0` was. But no pass reorders the symbols that it keeps, so
among those of one type, the first that lost its name is the first that has none.
"""

from collections.abc import Iterable

from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import is_numbered
from linkplan.ir.scanning.references import without_names


def unnamed_successors(before: Module, after: Module) -> dict[str, str | None]:
    """From a name in `before` to its number in `after`.

    None where some of several alike were removed and some kept, and nothing tells which.
    """
    gone = _by_looks(
        symbol
        for name, symbol in before.symbols.items()
        if symbol.is_local and (is_numbered(name) or name not in after.symbols)
    )
    unnamed = _by_looks(symbol for name, symbol in after.symbols.items() if is_numbered(name))
    successors: dict[str, str | None] = {}
    for looks in gone.keys() & unnamed.keys():
        if len(gone[looks]) == len(unnamed[looks]):
            successors.update(zip(gone[looks], unnamed[looks], strict=True))
        else:
            successors |= dict.fromkeys(gone[looks])
    return successors


def _by_looks(symbols: Iterable[Symbol]) -> dict[tuple[str, str], list[str]]:
    groups: dict[tuple[str, str], list[str]] = {}
    for symbol in symbols:
        text = symbol.value_type + (symbol.body if symbol.kind == "variable" else "")
        groups.setdefault((symbol.kind, without_names(text)), []).append(symbol.name)
    return groups
