"""What LLVM's `opt` made of a module, taken back into a pipeline."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache

from linkplan.diagnostics import Place
from linkplan.graphs import predecessors_in
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import is_numbered, plain
from linkplan.ir.scanning.references import symbol_references, without_names
from linkplan.ir.text.reader import parse_module
from linkplan.journal.events import Dropped, LinkageChanged, Log, Renamed
from linkplan.toolchain.process import Produced

_MOST_USERS = 10


def read_opt_result(produced: Produced, original: Module, by: str, log: Log) -> Module:
    """The module that `opt` printed. `by` is what the journal calls the step."""
    log.warnings += produced.warnings
    result = parse_module(produced.content, original.name)
    unnamed = _numbers_given(original, result)
    result = _with_origins(result, original, unnamed)
    _record_changes(original, result, unnamed, by, log)
    return replace(result, version=produced.version)


def _record_changes(
    before: Module, after: Module, unnamed: Mapping[str, str | None], by: str, log: Log
) -> None:
    users = cache(
        lambda: predecessors_in(
            {n: [*symbol_references(s, "@")] for n, s in before.symbols.items()}
        )
    )
    for name, old in before.symbols.items():
        new = after.symbols.get(name)
        if old.is_declaration or is_numbered(name):
            continue
        if number := unnamed.get(name):
            reason = f"{by} took its name away"
            log.record(Renamed(plain(number), plain(name), str(old.origin), reason))
        elif new is None or new.is_declaration:
            what = "removed it or its name" if name in unnamed else "removed it"
            reason = f"{by} {what}{_former_users([one for one in users()[name] if one != name])}"
            log.record(Dropped(plain(name), str(old.origin), reason))
        elif new.linkage != old.linkage:
            log.record(LinkageChanged(plain(name), old.linkage, new.linkage, f"{by} changed it"))


def _former_users(names: list[str]) -> str:
    """`opt` does not say what it inlined, but these are where the code may have gone."""
    shown = ", ".join(f"`{plain(name)}`" for name in names[:_MOST_USERS])
    rest = f" and {len(names) - _MOST_USERS:,} more" if len(names) > _MOST_USERS else ""
    return f"; before that it was used by {shown}{rest}" if names else ""


def _with_origins(result: Module, original: Module, unnamed: Mapping[str, str | None]) -> Module:
    """Puts back where each symbol came from, since lines of `opt`'s output would mean nothing."""
    origins = {n: symbol.origin for n, symbol in original.symbols.items() if not is_numbered(n)}
    origins |= {new: original.symbols[old].origin for old, new in unnamed.items() if new}
    symbols = {
        name: symbol._replace(origin=origins.get(name, Place(original.name)))
        for name, symbol in result.symbols.items()
    }
    return replace(
        result, symbols=symbols, origins=original.origins, source_filename=original.source_filename
    )


def _numbers_given(before: Module, after: Module) -> dict[str, str | None]:
    """For each symbol that `opt` left without a name, its old name and its new number.

    Nothing in its output says which `@0` was. But no pass reorders the symbols that it keeps, so
    among those of one type, the first that lost its name is the first that has none. The number is
    None where some of several alike were removed and some kept, and nothing tells which.
    """
    gone = _by_type_and_value(
        symbol
        for name, symbol in before.symbols.items()
        if symbol.is_local and (is_numbered(name) or name not in after.symbols)
    )
    unnamed = _by_type_and_value(
        symbol for name, symbol in after.symbols.items() if is_numbered(name)
    )
    numbers: dict[str, str | None] = {}
    for key in gone.keys() & unnamed.keys():
        if len(gone[key]) == len(unnamed[key]):
            numbers.update(zip(gone[key], unnamed[key], strict=True))
        else:
            numbers |= dict.fromkeys(gone[key])
    return numbers


def _by_type_and_value(symbols: Iterable[Symbol]) -> dict[tuple[str, str], list[str]]:
    groups: dict[tuple[str, str], list[str]] = {}
    for symbol in symbols:
        text = symbol.value_type + (symbol.body if symbol.kind == "variable" else "")
        groups.setdefault((symbol.kind, without_names(text)), []).append(symbol.name)
    return groups
