"""Assembly that was right in its own input, and goes wrong once the inputs are one module."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from linkplan.analysis.assembly import named_in_asm
from linkplan.diagnostics import Diagnostic, Place, warning
from linkplan.ir.names import plain, spell_bytes
from linkplan.link.destination import Arrival, Destination, Entry
from linkplan.link.linkage import COPY
from linkplan.link.target import Assembly
from linkplan.target.mangling import global_prefix, other_spelling


def clashes_of_assembly(
    destination: Destination, pieces: Sequence[Assembly], triple: str
) -> Iterator[Diagnostic]:
    """The module assembly of all inputs is joined into one text, ahead of the generated code."""
    if not pieces:
        return
    from linkplan.analysis.assembly_outline import outline

    usual_mode = ".code64" if triple.startswith(("x86_64", "amd64")) else ".code32"
    definers: dict[tuple[str, str], Assembly] = {}
    left_on: dict[str, tuple[str, Assembly]] = {}  # by kind of state, the directive and its input
    sections: dict[str, tuple[str, Assembly]] = {}  # by name, the flags and their first input
    for piece in pieces:
        found, here = outline(piece.lines, usual_mode), _place(piece)
        for kind, (directive, earlier) in left_on.items():
            if kind in found.relies_on:
                yield _clash(
                    f"the assembly of `{piece.module.name}` will be assembled under `{directive}`",
                    here,
                    f"the assembly in {_place(earlier)} leaves that on, and {here} comes after it",
                    "restore what the first changes, as with `.pushsection` and `.popsection`",
                )
        for kind, directive in found.leaves.items():
            left_on.pop(kind, None)
            left_on |= {kind: (directive, piece)} if directive else {}
        for name, flags in found.section_flags.items():
            first_flags, first = sections.setdefault(name, (flags, piece))
            if flags != first_flags:
                yield _clash(
                    f"the assembly of two inputs gives the section `{name}` different flags",
                    here,
                    f'"{first_flags}" in {_place(first)}, "{flags}" in {here}',
                    "give both the same flags",
                )
        for kind, name in found.definitions:
            first = definers.setdefault((kind, name), piece)
            if first is not piece:
                yield _clash(
                    f"the assembly of two inputs defines the {kind} `{name}`",
                    here,
                    f"first in {_place(first)}, again in {here}",
                    "rename one, or guard both with `.ifndef`",
                )
            elif kind == "symbol" and (entry := _defined_in_ir(destination, name, triple)):
                yield _clash(
                    f"`{name}` is defined both in assembly and in the IR",
                    here,
                    f"the assembly is in {here}, the {entry.symbol.kind} in {entry.symbol.origin}",
                    "in one module neither gives way; rename or `drop` the one in the IR",
                )


def _defined_in_ir(destination: Destination, label: str, triple: str) -> Entry | None:
    verbatim = spell_bytes("@", f"\x01{label}")
    for name in filter(None, (verbatim, other_spelling(verbatim, global_prefix(triple)))):
        entry = destination.entries.get(name)
        if entry and not (entry.symbol.is_declaration or entry.symbol.linkage in (COPY, "private")):
            return entry
    return None


def _place(piece: Assembly) -> Place:
    """Assembly keeps no origin, but a module that was read from one file shows which."""
    module = piece.module
    places = [*module.origins.values(), *(symbol.origin for symbol in module.symbols.values())]
    files = {place.file for place in places}
    return Place(files.pop() if len(files) == 1 else module.name)


def _clash(message: str, place: Place, note: str, cure: str) -> Diagnostic:
    return warning("asm-clash", message, place, notes=[note], help=cure)


def renamed_in_assembly(destination: Destination) -> Iterator[Diagnostic]:
    """Assembly is only text to LLVM, so it does not follow a local to its new name."""
    renamed: dict[Arrival, list[Entry]] = defaultdict(list)
    for entry in dict.fromkeys(destination.renamed):
        renamed[entry.arrival].append(entry)
    for arrival, entries in renamed.items():
        suspects = [
            symbol
            for symbol in (entry.symbol for entry in arrival.held if entry.arrival is arrival)
            if symbol.kind == "function"
            and symbol.content is not None
            and arrival.scanned(symbol.content).may_have_assembly
        ]
        named = named_in_asm(arrival.module, suspects) if suspects or arrival.module.asm else ()
        for entry in (entry for entry in entries if entry.symbol.name in named):
            old = plain(entry.symbol.name)
            yield warning(
                "asm-renamed-symbol",
                f"assembly in `{arrival.module.name}` names `{old}`, a local that is now "
                f"`{plain(entry.name)}`, so it will mean the other `{old}`",
                entry.symbol.origin,
                help="pass the symbol to the assembly as an operand, or rename it",
            )
