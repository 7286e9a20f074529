"""What LLVM's `opt` made of a module, taken back into a pipeline."""

from collections.abc import Mapping
from dataclasses import replace

from linkplan.diagnostics import Place
from linkplan.ir.module import Module
from linkplan.ir.names import is_numbered, plain
from linkplan.ir.text.reader import parse_module
from linkplan.journal.events import Dropped, LinkageChanged, Renamed
from linkplan.journal.log import Log
from linkplan.passes.support.lost_names import unnamed_successors
from linkplan.toolchain.process import Produced


def adopt(produced: Produced, original: Module, by: str, log: Log) -> Module:
    """The module that `opt` printed. `by` is what the journal calls the step."""
    log.warnings += produced.warnings
    result = parse_module(produced.content, original.name)
    unnamed = unnamed_successors(original, result)
    result = _with_origins(result, original, unnamed)
    _record_changes(original, result, unnamed, by, log)
    return replace(result, version=produced.version)


def _record_changes(
    before: Module, after: Module, unnamed: Mapping[str, str | None], by: str, log: Log
) -> None:
    for name, old in before.symbols.items():
        new = after.symbols.get(name)
        if old.is_declaration or is_numbered(name):
            continue
        if number := unnamed.get(name):
            reason = f"{by} took its name away"
            log.record(Renamed(plain(number), plain(name), str(old.origin), reason))
        elif new is None or new.is_declaration:
            what = "removed it or its name" if name in unnamed else "removed it"
            log.record(Dropped(plain(name), str(old.origin), f"{by} {what}"))
        elif new.linkage != old.linkage:
            log.record(LinkageChanged(plain(name), old.linkage, new.linkage, f"{by} changed it"))


def _with_origins(result: Module, original: Module, unnamed: Mapping[str, str | None]) -> Module:
    """Lines in `opt`'s output mean nothing to the user."""
    origins = {n: symbol.origin for n, symbol in original.symbols.items() if not is_numbered(n)}
    origins |= {new: original.symbols[old].origin for old, new in unnamed.items() if new}
    symbols = {
        name: symbol._replace(origin=origins.get(name, Place(original.name)))
        for name, symbol in result.symbols.items()
    }
    return replace(
        result, symbols=symbols, origins=original.origins, source_filename=original.source_filename
    )
