r"""Two names in the IR can be one symbol in the object file.

A *verbatim* name, which starts with `\01`, is written out as it is, and any other gets the target's
prefix. So on Mach-O, `f` and `"\01_f"`, which C's `asm("_f")` gives, are two *spellings* of `_f`. A
native linker resolves one against the other. If they stayed apart here, an optimizer would take
them for two objects, and two definitions would fail in the assembler.
"""

from linkplan.diagnostics import Diagnostic, error
from linkplan.ir.edit import as_declaration
from linkplan.ir.names import VERBATIM, other_spelling
from linkplan.link.destination import Destination, Entry
from linkplan.link.recorder import Recorder
from linkplan.link.resolution import Keep, Replace, reconcile, resolve


def merge_spellings(destination: Destination, prefix: str) -> None:
    """Resolves each verbatim name against its plain spelling, if that is from another input."""
    entries = destination.entries
    for name in [name for name in entries if name.startswith(VERBATIM)]:
        twin = entries.get(other_spelling(name, prefix) or "")
        if twin is None or twin.input is entries[name].input:
            continue
        first, second = sorted(
            (entries[name], twin), key=lambda e: destination.inputs.index(e.input)
        )
        local = next((each for each in (first, second) if each.symbol.is_local), None)
        if local is None:
            _resolve(destination, first, second)
        elif local.symbol.linkage != "private" and not _is_named_in_assembly(destination, local):
            destination.give_name(local.name, None)


def _is_named_in_assembly(destination: Destination, entry: Entry) -> bool:
    return any(use.name == entry.name for use in destination.names_in_assembly)


def _resolve(destination: Destination, first: Entry, second: Entry) -> None:
    def size(entry: Entry) -> int:
        return entry.input.data_layout.size(entry.symbol.type)

    if first.symbol.is_declaration and second.symbol.is_declaration:
        return  # the native linker will resolve both
    if first.symbol.is_declaration or second.symbol.is_declaration:
        _redirect(destination, *sorted((first, second), key=lambda e: not e.symbol.is_declaration))
        return
    match resolve(first.symbol, second.symbol, "error", lambda: size(second) > size(first)):
        case Replace(reason) if not first.input.is_aliased(first.symbol):
            Recorder(destination, first.input).lost(first.symbol, second.symbol, reason)
            _redirect(destination, first, second)
        case Keep(reason) if not second.input.is_aliased(second.symbol):
            Recorder(destination, second.input).lost(second.symbol, first.symbol, reason)
            _redirect(destination, second, first)
        case _:
            destination.errors.append(_defined_twice(first, second))


def _redirect(destination: Destination, loser: Entry, winner: Entry) -> None:
    """Makes the uses of `loser` refer to `winner`. Without uses, `loser` is not written."""
    winner.symbol, _ = reconcile(winner.symbol, loser.symbol)
    destination.replace(loser, as_declaration(loser.symbol), loser.input)
    loser.only_if_used = True
    for input in destination.inputs:
        # An input that has both names keeps both, as its compiler wrote them.
        if input.entries.get(loser.name) is loser and input is not winner.input:
            input.entries[loser.name] = winner


def _defined_twice(first: Entry, second: Entry) -> Diagnostic:
    return error(
        "symbol-spelled-twice",
        f"`{first.name[1:]}` and `{second.name[1:]}` are one symbol in an object file, "
        "and both are defined",
        second.symbol.origin,
        notes=[f"first in {first.symbol.origin}, again in {second.symbol.origin}"],
        help="remove one of the definitions, or give it another name or `asm` label",
    )
