"""The journal's short answers about one name, for places that have no room for all of `why`."""

from linkplan.journal.events import ImportVerdict, InlineVerdict, Linked
from linkplan.journal.record import ModuleRecord
from linkplan.link.importing.search_path import c_function
from linkplan.report.histories import Histories
from linkplan.report.phrases import sentence


def is_named(symbol: str, name: str) -> bool:
    """People know an extension's `pgextern.$libdir/EXTENSION.FUNCTION` as FUNCTION."""
    return symbol == name or (symbol.startswith("pgextern.") and c_function(symbol) == name)


def import_verdicts(module: ModuleRecord, name: str) -> list[ImportVerdict]:
    return [e for e in module.events if isinstance(e, ImportVerdict) and is_named(e.symbol, name)]


def inline_verdicts(module: ModuleRecord, name: str) -> list[InlineVerdict]:
    return [e for e in module.events if isinstance(e, InlineVerdict) and is_named(e.callee, name)]


def why_not_defined(module: ModuleRecord, name: str) -> list[str]:
    """The decisions that kept a definition of the name out, or took it away."""
    lines = [
        _with_cure(each) for each in import_verdicts(module, name) if each.verdict != "imported"
    ]
    lines += [sentence(call) for call in inline_verdicts(module, name) if not call.inlined]
    for history in Histories(module).named(name):
        if change := history.ending or next(reversed(history.changes), None):
            lines.append(sentence(change))
    return list(dict.fromkeys(lines))


def why_present(module: ModuleRecord, name: str) -> list[str]:
    """The decisions that brought a definition in, or left a call of it."""
    refused = [each for each in import_verdicts(module, name) if each.verdict != "imported"]
    calls = [call for call in inline_verdicts(module, name) if not call.inlined]
    arrivals = [e for e in module.events if isinstance(e, Linked) and e.symbol == name]
    return list(dict.fromkeys([*map(_with_cure, refused), *map(sentence, calls or arrivals)]))


def _with_cure(verdict: ImportVerdict) -> str:
    return sentence(verdict) + (f"; to cure it, {verdict.cure}" if verdict.cure else "")
