"""The journal's short answers about one name, for places that have no room for all of `why`."""

from linkplan.journal.events import ImportVerdict, InlineVerdict, Linked
from linkplan.journal.record import ModuleRecord
from linkplan.report.histories import SymbolHistories, known_as
from linkplan.report.phrases import sentence


def why_not_defined(module: ModuleRecord, name: str) -> list[str]:
    """The decisions that kept a definition of the name out, or took it away."""
    endings = [
        sentence(change)
        for history in SymbolHistories(module).named(name)
        if (change := history.ending or next(reversed(history.changes), None))
    ]
    # That a call stayed explains nothing if there never was a body to inline.
    calls = _not_inlined(module, name) if endings else []
    return list(dict.fromkeys(_not_imported(module, name) + calls + endings))


def why_present(module: ModuleRecord, name: str) -> list[str]:
    """The decisions that brought a definition in, or left a call of it."""
    linked = [sentence(e) for e in module.events if isinstance(e, Linked) and e.symbol == name]
    lines = _not_imported(module, name) + (_not_inlined(module, name) or linked)
    return list(dict.fromkeys(lines))


def sentence_with_cure(verdict: ImportVerdict | InlineVerdict) -> str:
    cure = verdict.cure if isinstance(verdict, ImportVerdict) else ""
    return sentence(verdict) + (f"; to cure it, {cure}" if cure else "")


def _not_imported(module: ModuleRecord, name: str) -> list[str]:
    return [
        sentence_with_cure(each)
        for each in module.events
        if isinstance(each, ImportVerdict)
        and each.verdict != "imported"
        and name in known_as(each.symbol)
    ]


def _not_inlined(module: ModuleRecord, name: str) -> list[str]:
    return [
        sentence(each)
        for each in module.events
        if isinstance(each, InlineVerdict) and not each.inlined and name in known_as(each.callee)
    ]
