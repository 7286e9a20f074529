"""Warnings about a finished link that is valid IR, but probably not what was meant."""

from collections import defaultdict

from linkplan.analysis.assembly import named_in_asm
from linkplan.diagnostics import warning
from linkplan.ir.names import plain
from linkplan.link.destination import Arrival, Destination, Entry
from linkplan.link.resolution import gives_way


def warn_of_dropped_linkonce(destination: Destination) -> None:
    """A linkonce definition that comes before its first use is left behind, as in llvm-link."""
    passed_over, entries = destination.passed_over, destination.entries
    missed = [n for n in passed_over if n in entries and entries[n].symbol.is_declaration]
    is_empty = all(entry.symbol.is_declaration for entry in entries.values())
    for name in missed or (list(passed_over)[:1] if is_empty else []):
        symbol = passed_over[name]
        outcome = "stays undefined" if missed else "was dropped, and the result defines nothing"
        destination.log.warn(
            warning(
                "linkonce-dropped",
                f"`{plain(name)}` {outcome}: nothing had used its {symbol.linkage} definition "
                "when that was linked",
                symbol.origin,
                help='link its module after those that use it, or ask for it with `symbols: ["*"]`',
            )
        )


def warn_of_strong_left_behind(destination: Destination) -> None:
    """As in llvm-link, `only-needed` is content with any definition that is already there."""
    for strong in destination.unneeded:
        entry = destination.entries.get(strong.name)
        # As it was written, since an edge's `linkage` may have changed it.
        kept = entry and entry.arrival.module.symbols.get(entry.symbol.name)
        if kept and gives_way(kept):
            destination.log.warn(
                warning(
                    "strong-left-behind",
                    f"`{plain(strong.name)}` keeps its {kept.linkage} definition: "
                    "`only-needed` leaves the strong one behind",
                    strong.origin,
                    notes=[f"{kept.linkage} in {kept.origin}, strong in {strong.origin}"],
                    help="list it in the edge's `symbols`, or link its module whole",
                )
            )


def warn_of_names_in_assembly(destination: Destination) -> None:
    """Assembly is only text to LLVM, so it does not follow a local to its new name."""
    renamed: dict[Arrival, list[Entry]] = defaultdict(list)
    for entry in dict.fromkeys(destination.renamed):
        renamed[entry.arrival].append(entry)
    for arrival, entries in renamed.items():
        named = named_in_asm(arrival.module, (entry.symbol for entry in arrival.held))
        for entry in (entry for entry in entries if entry.symbol.name in named):
            old = plain(entry.symbol.name)
            destination.log.warn(
                warning(
                    "asm-renamed-symbol",
                    f"assembly in `{arrival.module.name}` names `{old}`, a local that is now "
                    f"`{plain(entry.name)}`, so it will mean the other `{old}`",
                    entry.symbol.origin,
                    help="pass the symbol to the assembly as an operand, or rename it",
                )
            )
