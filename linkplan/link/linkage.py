"""Changes the linkage of definitions, and whatever else must change for the IR to stay valid."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from linkplan.analysis.reachability import all_used_by_name
from linkplan.diagnostics import warning
from linkplan.ir.constants import Aliases, pointee
from linkplan.ir.edit import as_declaration
from linkplan.ir.module import AVAILABLE_EXTERNALLY, LOCAL_LINKAGES, Module, Symbol
from linkplan.ir.names import plain
from linkplan.journal.events import Dropped, LinkageChanged, Log
from linkplan.target.triple import object_format

_USED_BY_CODE_GENERATION = ("@__stack_chk_fail", "@__stack_chk_guard", "@__ssp_canary_word")


class LinkageChanges(NamedTuple):
    symbols: dict[str, Symbol]  # only the symbols that changed
    unshared_comdats: list[str]  # now wholly local, so no other object's copy may replace them


def with_linkage_changed(
    module: Module, names: Collection[str], linkage: str, log: Log, reason: str
) -> Module:
    aliases = Aliases(module)
    changes = change_linkage(
        module.symbols, names, linkage, lambda alias: aliases.target(alias).name, log, reason
    )
    if linkage == AVAILABLE_EXTERNALLY:
        warn_of_copied_state(module.symbols.values(), log)
    comdats = dict(module.comdats)
    if object_format(module.triple) != "Wasm":  # which has no such comdats
        comdats.update(dict.fromkeys(changes.unshared_comdats, "nodeduplicate"))
    return replace(module, symbols={**module.symbols, **changes.symbols}, comdats=comdats)


def change_linkage(
    symbols: Mapping[str, Symbol],
    names: Collection[str],
    linkage: str,
    target_of: Callable[[Symbol], str],
    log: Log,
    reason: str,
) -> LinkageChanges:
    """Gives `names` the linkage. `symbols` must also have their comdats' members and aliases."""
    if linkage == AVAILABLE_EXTERNALLY:
        changed = _as_copies(symbols, names, target_of)
    else:
        changed = {name: _with_linkage(symbols[name], linkage) for name in names}
    for name, symbol in changed.items():
        old = symbols[name]
        if symbol.is_declaration:
            why = f"an {old.kind} cannot point at an available_externally definition"
            log.record(Dropped(plain(name), str(old.origin), why))
        elif symbol.linkage != old.linkage:
            log.record(LinkageChanged(plain(name), old.linkage, symbol.linkage, reason))
    if linkage not in LOCAL_LINKAGES:
        return LinkageChanges(changed, [])
    after = {**symbols, **changed}
    shared = {symbol.comdat for symbol in after.values() if not symbol.is_local}
    members = Counter(symbol.comdat for symbol in after.values() if symbol.comdat not in shared)
    members.update(
        comdat
        for symbol in after.values()
        if symbol.kind == "alias" and (target := after.get(target_of(symbol)))
        if (comdat := target.comdat) in members
    )
    for name, symbol in after.items():
        if symbol.comdat and members[symbol.comdat] == 1:
            changed[name] = symbol._replace(comdat="")
    return LinkageChanges(changed, [name for name, count in members.items() if name and count > 1])


def must_stay_visible(symbol: Symbol) -> bool:
    """Whether something outside the IR depends on this definition not being local."""
    return (
        symbol.is_reserved
        or symbol.linkage in (AVAILABLE_EXTERNALLY, "appending")
        or symbol.dll_storage == "dllexport"
        or symbol.externally_initialized
        or symbol.name in _USED_BY_CODE_GENERATION
    )


def unsafe_if_local(module: Module) -> set[str]:
    """The symbols that LLVM would get wrong if they were local.

    It deletes one that only text names, and calls the resolver in place of an alias of an ifunc.
    """
    base = Aliases(module).base
    aliases = (name for name, symbol in module.symbols.items() if symbol.kind == "alias")
    return all_used_by_name(module).union(name for name in aliases if base(name).kind == "ifunc")


def warn_of_copied_state(symbols: Iterable[Symbol], log: Log) -> None:
    for symbol in symbols:
        if symbol.kind == "variable" and symbol.is_local and not symbol.constant:
            log.warn(
                warning(
                    "duplicated-state",
                    f"the mutable variable `{plain(symbol.name)}` is local, so functions that "
                    "are available_externally get a copy that the original never sees",
                    symbol.origin,
                    help="use an `import` edge, which leaves such functions alone",
                )
            )


def _as_copies(
    symbols: Mapping[str, Symbol], names: Collection[str], target_of: Callable[[Symbol], str]
) -> dict[str, Symbol]:
    """Makes `names` available_externally.

    Such a definition cannot be an alias, an alias's target or in a comdat.
    """
    indirect = [symbol for symbol in symbols.values() if symbol.kind in ("alias", "ifunc")]
    asked = set(names)
    # A local alias cannot become a declaration, so its target stays a real definition.
    staying = [symbol for symbol in indirect if symbol.is_local]
    pinned = {name for symbol in staying for name in (target_of(symbol), pointee(symbol.body))}
    copies = asked - pinned
    changed = {
        name: _with_linkage(symbols[name], AVAILABLE_EXTERNALLY)
        for name in names
        if name in copies and symbols[name].kind in ("function", "variable")
    }
    for symbol in indirect:
        if not symbol.is_local and (symbol.name in copies or target_of(symbol) in copies):
            changed[symbol.name] = as_declaration(symbol)
    return changed


def _with_linkage(symbol: Symbol, linkage: str) -> Symbol:
    if linkage in LOCAL_LINKAGES:
        return symbol._replace(linkage=linkage, visibility="", dll_storage="")
    return symbol._replace(
        linkage=linkage,
        dso_local=symbol.dso_local or symbol.is_local,
        comdat="" if linkage == AVAILABLE_EXTERNALLY else symbol.comdat,
    )
