"""Warnings about a finished link that is valid IR, but probably not what was meant."""

from collections.abc import Iterator, Sequence

from linkplan.diagnostics import Diagnostic, Place, warning
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Symbol
from linkplan.ir.names import VERBATIM, label_prefix, other_spelling, plain
from linkplan.link.destination import Destination
from linkplan.link.prototypes import mismatched_calls
from linkplan.link.resolution import gives_way
from linkplan.link.sources import Source
from linkplan.link.target import TargetMerger


def hazards(
    destination: Destination, target: TargetMerger, sources: Sequence[Source]
) -> Iterator[Diagnostic]:
    """`sources` are those of all edges."""
    yield from _dropped_linkonce(destination)
    yield from _strong_left_behind(destination)
    yield from mismatched_calls(destination)
    yield from _symbols_spelled_twice(destination, sources, target)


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


def _symbols_spelled_twice(
    destination: Destination, sources: Sequence[Source], target: TargetMerger
) -> Iterator[Diagnostic]:
    r"""Two names in the IR that are one symbol in the object file.

    A name that starts with `\01` is written out as it is, and any other gets the target's prefix.
    So on Mach-O, `"\01_f"`, which C's `asm("_f")` gives, and `f` both become `_f`.
    """
    entries, prefix = destination.entries, label_prefix(target.datalayout, target.triple)
    suspects = [entries[name] for name in entries if name.startswith(VERBATIM)]
    if prefix:  # a source may define the verbatim form of any name
        suspects += [entry for entry in destination.declared if entry.symbol.is_declaration]
    reported: set[str] = set()
    for entry in dict.fromkeys(suspects):
        symbol, name = entry.symbol, other_spelling(entry.name, prefix)
        if name is None or name in reported or symbol.linkage == "private":
            continue
        twin = entries[name].symbol if name in entries else None
        place = None
        if twin and not (twin.is_declaration and symbol.is_declaration):
            place = None if twin.linkage == "private" else twin.origin
        elif symbol.is_declaration:
            place = _definition(name, sources)
        if place:
            reported.add(entry.name)
            yield _spelled_twice(symbol._replace(name=entry.name), name, place)


def _definition(name: str, sources: Sequence[Source]) -> Place | None:
    for source in sources:
        if not isinstance(source, InputFile):
            if members := source.definers(name):
                return Place(members[0])
        elif (symbol := source.symbols.get(name)) and not (
            symbol.is_declaration or symbol.is_local
        ):
            return symbol.origin
    return None


def _spelled_twice(symbol: Symbol, twin: str, place: Place) -> Diagnostic:
    return warning(
        "symbol-spelled-twice",
        f"`{symbol.name[1:]}` and `{twin[1:]}` are one symbol in an object file, but two in the IR",
        symbol.origin,
        notes=[f"`{symbol.name[1:]}` is in {symbol.origin}, `{twin[1:]}` in {place}"],
        help="give both the same `asm` label or neither, or make them one with the `rename` pass",
    )
