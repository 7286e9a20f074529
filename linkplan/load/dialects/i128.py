"""LLVM 18 aligns `i128` to 16 bytes on targets where it was 8, which can change a struct's size."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import attrgetter

from linkplan.diagnostics import Diagnostic, LinkplanError, Place, error
from linkplan.ir.data_layout import DataLayout
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Symbol
from linkplan.ir.names import STRING, plain, shown
from linkplan.ir.scanning.references import references
from linkplan.ir.scanning.syntax import has_keyword, type_end
from linkplan.journal.events import Log

_ACCESS_TO_AGGREGATE = re.compile(rf"{STRING}|(?:getelementptr|load|store) [a-z (]*(?=[{{[<])")


def check_i128(realigned: Sequence[InputFile], linked: InputFile, log: Log) -> None:
    """Refuses code from these modules that relies on a struct's old size. Other uses only warn."""
    by_file: dict[str, list[Symbol]] = defaultdict(list)
    for symbol in linked.symbols.values():
        by_file[symbol.origin.file].append(symbol)
    for module in realigned:
        files = dict.fromkeys(map(attrgetter("origin.file"), module.index.values()))
        taken = [linked.definition(symbol) for file in files for symbol in by_file[file]]
        users = [(symbol.name, symbol.origin, " ".join(symbol.texts())) for symbol in taken]
        old, new = (DataLayout(each.datalayout, linked.types) for each in (module, linked))
        for symbol, (name, place, text) in zip(taken, users, strict=True):
            for struct in dict.fromkeys(_aggregates_laid_out(symbol, text)):
                if _size(struct, old) != _size(struct, new):
                    sizes = f"{_size(struct, old)} to {_size(struct, new)} bytes"
                    note = f"`{shown(struct)}`, which it uses, would grow from {sizes}"
                    raise LinkplanError(_realigned(name, module, place, note))
        structs = [(name, Place(module.name), body) for name, body in module.types.items()]
        for name, place, text in structs + users:
            if "i128" in text and has_keyword(text, r"i128\b"):
                note = "no struct whose layout it relies on changes its size"
                log.warn(_realigned(name, module, place, note)._replace(severity="warning"))
                break


def _aggregates_laid_out(symbol: Symbol, text: str) -> Iterator[str]:
    """The named structs in a symbol's text, and the unnamed aggregates that it has in memory.

    One that is only a value, such as the result of `llvm.sadd.with.overflow`, has no layout.
    """
    yield from references(text, "§")
    if symbol.kind == "variable" and symbol.body.startswith(("{", "[", "<")):
        yield symbol.type
    for found in _ACCESS_TO_AGGREGATE.finditer(text):
        is_opcode = found[0][0] != '"' and text[found.start() - 1].isspace()
        if is_opcode and (end := type_end(text, found.end())) > 0:
            yield text[found.end() : end]


def _size(struct: str, layout: DataLayout) -> int | None:
    with suppress(LinkplanError):  # it is opaque
        return layout.size(struct)
    return None


def _realigned(name: str, module: InputFile, place: Place, note: str) -> Diagnostic:
    return error(
        "i128-alignment",
        f"`{plain(name)}` uses i128, which was aligned to 8 bytes in {module.name} "
        "and is aligned to 16 in the newer inputs",
        place,
        notes=[note],
        help=f"compile {module.name} with LLVM 18 or later",
    )
