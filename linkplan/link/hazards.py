"""Warnings about a finished link that is valid IR, but probably not what was meant."""

from collections.abc import Iterator

from linkplan.diagnostics import Diagnostic, warning
from linkplan.ir.names import plain
from linkplan.link.destination import Destination
from linkplan.link.prototypes import mismatched_calls
from linkplan.link.resolution import gives_way


def hazards(destination: Destination) -> Iterator[Diagnostic]:
    yield from _dropped_linkonce(destination)
    yield from _strong_left_behind(destination)
    yield from mismatched_calls(destination)


def _dropped_linkonce(destination: Destination) -> Iterator[Diagnostic]:
    """A linkonce definition that comes before its first use is left behind, as in llvm-link."""
    passed_over, entries = destination.passed_over, destination.entries
    missed = [n for n in passed_over if n in entries and entries[n].symbol.is_declaration]
    is_empty = all(entry.symbol.is_declaration for entry in entries.values())
    for name in missed or (list(passed_over)[:1] if is_empty else []):
        symbol = passed_over[name]
        outcome = "stays undefined" if missed else "was dropped, and the result defines nothing"
        yield warning(
            "linkonce-dropped",
            f"`{plain(name)}` {outcome}: nothing had used its {symbol.linkage} definition "
            "when that was linked",
            symbol.origin,
            help='link its module after those that use it, or ask for it with `symbols: ["*"]`',
        )


def _strong_left_behind(destination: Destination) -> Iterator[Diagnostic]:
    """As in llvm-link, `only-needed` is content with any definition that is already there."""
    entries = destination.entries
    wanted = (m.symbols[n] for m, names in destination.unneeded for n in names if n in entries)
    for strong in wanted:
        entry = entries[strong.name]
        # As it was written, since an edge's `linkage` may have changed it.
        kept = entry.input.file.symbols.get(entry.symbol.name)
        if kept and gives_way(kept):
            yield warning(
                "strong-left-behind",
                f"`{plain(strong.name)}` keeps its {kept.linkage} definition: "
                "`only-needed` leaves the strong one behind",
                strong.origin,
                notes=[f"{kept.linkage} in {kept.origin}, strong in {strong.origin}"],
                help="list it in the edge's `symbols`, or link its module whole",
            )
