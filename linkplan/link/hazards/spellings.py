r"""Two names in the IR that are one symbol in the object file.

A name that starts with `\01` is written out as it is, and any other gets the target's prefix. So on
Mach-O, `"\01_f"`, which C's `asm("_f")` gives, and `f` both become `_f`.
"""

from collections.abc import Iterator, Sequence

from linkplan.diagnostics import Diagnostic, Place, warning
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Symbol
from linkplan.ir.names import VERBATIM, other_spelling
from linkplan.link.destination import Destination
from linkplan.link.sources import Source
from linkplan.target.mangling import global_prefix


def symbols_spelled_twice(
    destination: Destination, sources: Sequence[Source], triple: str
) -> Iterator[Diagnostic]:
    entries, prefix = destination.entries, global_prefix(triple)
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
            yield _warning(symbol._replace(name=entry.name), name, place)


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


def _warning(symbol: Symbol, twin: str, place: Place) -> Diagnostic:
    return warning(
        "symbol-spelled-twice",
        f"`{symbol.name[1:]}` and `{twin[1:]}` are one symbol in an object file, but two in the IR",
        symbol.origin,
        notes=[f"`{symbol.name[1:]}` is in {symbol.origin}, `{twin[1:]}` in {place}"],
        help="give both the same `asm` label or neither, or make them one with the `rename` pass",
    )
