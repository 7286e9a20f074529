"""Which side's copy of a comdat is kept."""

from typing import Literal, NamedTuple

from linkplan.diagnostics import LinkplanError, failure
from linkplan.ir.edit import as_declaration
from linkplan.ir.module import Symbol
from linkplan.ir.names import plain
from linkplan.ir.scanning.syntax import tokens
from linkplan.link.account import Account
from linkplan.link.destination import Arrival, Destination, Entry

_PRIVATE_MEMBERS_LOSE_SINCE = 17


class Choice(NamedTuple):
    side: Literal["source", "destination", "both"]
    reason: str = ""


def settle_comdat(destination: Destination, arrival: Arrival, name: str) -> Choice:
    """Where the source's copy wins, the destination's members become declarations."""
    existing = destination.comdats.get(name)
    if existing is None:
        return Choice("source")
    kinds = {existing.kind, arrival.module.comdats[name]}
    if kinds == {"any"}:
        return Choice("destination", f"the first copy of comdat `{plain(name)}` is kept")
    if kinds == {"nodeduplicate"}:
        return Choice("both")
    if len(kinds) > 1 and kinds != {"any", "largest"}:
        raise _conflict(destination, arrival, name, "its selection kinds cannot be combined")
    choice = _choose_by_content(destination, arrival, name, max(kinds))
    if choice.side == "source":
        _drop_members(destination, arrival, name, choice.reason)
        existing.kind, existing.origin = (
            arrival.module.comdats[name],
            arrival.module.origin_of(name),
        )
    return choice


def as_losing_member(arrival: Arrival, symbol: Symbol) -> Symbol:
    """Newer LLVM emits no private member of a losing copy, such as a function's profile record."""
    is_newer = (arrival.module.version or 0) >= _PRIVATE_MEMBERS_LOSE_SINCE
    if not is_newer or symbol.linkage != "private" or arrival.is_aliased(symbol):
        return symbol
    return symbol._replace(linkage="available_externally", dso_local=True, comdat="")


def keep_unnamed(destination: Destination, arrival: Arrival, loser: Symbol) -> Entry:
    """A `nodeduplicate` comdat keeps a losing variable's bytes, which neighbours may reach."""
    copy = arrival.module.definition(loser)._replace(
        name="@0", linkage="private", visibility="", dll_storage=""
    )
    return destination.add(copy, arrival)


def _choose_by_content(destination: Destination, arrival: Arrival, name: str, kind: str) -> Choice:
    key = f"@{name[1:]}"
    entry = destination.entries.get(key)
    first = entry and _key_variable(entry.arrival, entry.symbol.name)
    second = _key_variable(arrival, key)
    if not (entry and first and second):
        problem = f"`{kind}` compares the variable `{plain(key)}`, which one side lacks"
        raise _conflict(destination, arrival, name, problem)
    growth = arrival.layout.size(second.type) - entry.arrival.layout.size(first.type)
    if kind == "largest":
        side: Literal["source", "destination"] = "source" if growth > 0 else "destination"
        return Choice(side, f"the largest copy of comdat `{plain(name)}` is kept")
    if growth:
        raise _conflict(destination, arrival, name, f"it is `{kind}`, and the sizes differ")
    if kind == "exactmatch" and _content(entry.arrival, first) != _content(arrival, second):
        raise _conflict(destination, arrival, name, "it is `exactmatch`, and the contents differ")
    return Choice("destination", f"the first of the equal copies of comdat `{plain(name)}` is kept")


def _key_variable(arrival: Arrival, name: str) -> Symbol | None:
    symbol = arrival.aliases.base(name) if name in arrival.module.symbols else None
    return symbol if symbol and symbol.kind == "variable" else None


def _content(arrival: Arrival, variable: Symbol) -> list[str]:
    return tokens(
        arrival.structs.in_destination(f"{variable.type} {arrival.module.body(variable)}")
    )


def _drop_members(destination: Destination, arrival: Arrival, name: str, reason: str) -> None:
    members = list(destination.comdats[name].members)
    for holder in dict.fromkeys(entry.arrival for entry in members):
        aliases = filter(None, map(holder.entries.get, holder.aliases_by_comdat.get(name, ())))
        members += [e for e in aliases if e.arrival is holder and e.symbol.kind == "alias"]
    for entry in members:
        symbol, holder = entry.symbol, entry.arrival
        Account(destination, holder).lost(symbol, arrival.module.symbols.get(entry.name), reason)
        # Nothing else can supply a local, so it stays for whoever still uses it. An alias
        # cannot: it would point at the winner, which need not be laid out alike.
        stays = symbol.is_local and symbol.kind != "alias"
        remains = symbol._replace(comdat="") if stays else as_declaration(symbol)
        destination.replace(entry, remains, holder)
        entry.only_if_used = True


def _conflict(destination: Destination, arrival: Arrival, name: str, problem: str) -> LinkplanError:
    existing, place = destination.comdats[name], arrival.module.origin_of(name)
    return failure(
        "comdat-conflict",
        f"the two copies of comdat `{plain(name)}` cannot be linked: {problem}",
        place,
        notes=[
            f"`{existing.kind}` in {existing.origin}, `{arrival.module.comdats[name]}` in {place}"
        ],
        help="build both modules from the same source, with the same compiler and flags",
    )
