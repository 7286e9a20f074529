"""Which side's copy of a comdat is kept."""

from typing import Literal, NamedTuple

from linkplan.diagnostics import LinkplanError, failure
from linkplan.ir.edit import as_declaration
from linkplan.ir.module import Symbol
from linkplan.ir.names import plain
from linkplan.ir.scanning.syntax import tokens
from linkplan.link.destination import Destination, Entry, Input
from linkplan.link.recorder import Recorder

_PRIVATE_MEMBERS_LOSE_SINCE = 17


class ComdatChoice(NamedTuple):
    side: Literal["source", "destination", "both"]
    reason: str = ""


def resolve_comdat(destination: Destination, input: Input, name: str) -> ComdatChoice:
    """Chooses a copy. If the source's wins, the members of the destination's become
    declarations."""
    existing = destination.comdats.get(name)
    if existing is None:
        return ComdatChoice("source")
    if existing.members and all(entry.input is input for entry in existing.members):
        return ComdatChoice("source")  # an earlier edge took it from this input
    kinds = {existing.kind, input.file.comdats[name]}
    if kinds == {"any"}:
        return ComdatChoice("destination", f"the first copy of comdat `{plain(name)}` is kept")
    if kinds == {"nodeduplicate"}:
        return ComdatChoice("both")
    if len(kinds) > 1 and kinds != {"any", "largest"}:
        raise _conflict(destination, input, name, "its selection kinds cannot be combined")
    choice = _choose_by_content(destination, input, name, max(kinds))
    if choice.side == "source":
        _drop_members(destination, input, name, choice.reason)
        existing.kind, existing.origin = (
            input.file.comdats[name],
            input.file.origin_of(name),
        )
    return choice


def as_losing_member(input: Input, symbol: Symbol) -> Symbol:
    """The symbol as it is linked if its comdat lost.

    Newer LLVM emits no private member of a losing copy, such as a function's profile record.
    """
    is_newer = (input.file.version or 0) >= _PRIVATE_MEMBERS_LOSE_SINCE
    if not is_newer or symbol.linkage != "private" or input.is_aliased(symbol):
        return symbol
    return symbol._replace(linkage="available_externally", dso_local=True, comdat="")


def keep_unnamed(destination: Destination, input: Input, loser: Symbol) -> Entry:
    """Keeps a losing variable of a `nodeduplicate` comdat, since code may reach it by an offset."""
    copy = input.file.definition(loser)._replace(
        name="@0", linkage="private", visibility="", dll_storage=""
    )
    return destination.add(copy, input)


def _choose_by_content(
    destination: Destination, input: Input, name: str, kind: str
) -> ComdatChoice:
    key = f"@{name[1:]}"
    entry = destination.entries.get(key)
    first = entry and _key_variable(entry.input, entry.symbol.name)
    second = _key_variable(input, key)
    if not (entry and first and second):
        problem = f"`{kind}` compares the variable `{plain(key)}`, which one side lacks"
        raise _conflict(destination, input, name, problem)
    growth = input.data_layout.size(second.type) - entry.input.data_layout.size(first.type)
    if kind == "largest":
        side: Literal["source", "destination"] = "source" if growth > 0 else "destination"
        return ComdatChoice(side, f"the largest copy of comdat `{plain(name)}` is kept")
    if growth:
        raise _conflict(destination, input, name, f"it is `{kind}`, and the sizes differ")
    if kind == "exactmatch" and _content(entry.input, first) != _content(input, second):
        raise _conflict(destination, input, name, "it is `exactmatch`, and the contents differ")
    return ComdatChoice(
        "destination", f"the first of the equal copies of comdat `{plain(name)}` is kept"
    )


def _key_variable(input: Input, name: str) -> Symbol | None:
    symbol = input.aliases.base(name) if name in input.file.symbols else None
    return symbol if symbol and symbol.kind == "variable" else None


def _content(input: Input, variable: Symbol) -> list[str]:
    return tokens(input.structs.in_destination(f"{variable.type} {input.file.body(variable)}"))


def _drop_members(destination: Destination, input: Input, name: str, reason: str) -> None:
    members = list(destination.comdats[name].members)
    for holder in dict.fromkeys(entry.input for entry in members):
        aliases = filter(None, map(holder.entries.get, holder.aliases_by_comdat.get(name, ())))
        members += [e for e in aliases if e.input is holder and e.symbol.kind == "alias"]
    for entry in members:
        symbol, holder = entry.symbol, entry.input
        Recorder(destination, holder).lost(symbol, input.file.symbols.get(entry.name), reason)
        # Nothing else can supply a local, so it stays for whoever still uses it. An alias
        # cannot: it would point at the winner, which need not be laid out alike.
        stays = symbol.is_local and symbol.kind != "alias"
        remains = symbol._replace(comdat="") if stays else as_declaration(symbol)
        destination.replace(entry, remains, holder)
        entry.only_if_used = True


def _conflict(destination: Destination, input: Input, name: str, problem: str) -> LinkplanError:
    existing, place = destination.comdats[name], input.file.origin_of(name)
    return failure(
        "comdat-conflict",
        f"the two copies of comdat `{plain(name)}` cannot be linked: {problem}",
        place,
        notes=[f"`{existing.kind}` in {existing.origin}, `{input.file.comdats[name]}` in {place}"],
        help="build both modules from the same source, with the same compiler and flags",
    )
