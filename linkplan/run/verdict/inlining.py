"""The claims `imported`, `inlined` and their opposites, judged by the verdicts in the journal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from linkplan.journal.events import ImportVerdict, InlineVerdict, PassRan
from linkplan.journal.record import ModuleRecord
from linkplan.link.importing.search_path import c_function
from linkplan.patterns import NamePatterns, matching
from linkplan.report.lookup import nearest_symbols
from linkplan.report.reasons import sentence_with_cure

_MAX_REASONS = 3  # for each name

Verdict = ImportVerdict | InlineVerdict


def contradictions(claim: str, patterns: Sequence[str], module: ModuleRecord) -> Iterator[str]:
    """Why the claim does not hold; nothing if it does. A name must have been considered."""
    is_about_import, wanted = claim.endswith("imported"), not claim.startswith("not-")
    verdicts = _by_function(module, with_inlining=not is_about_import)
    # This pass gives a verdict for each call that is left, but none for one that it finds dead.
    is_complete = any(
        isinstance(event, PassRan) and event.name == "postgres-optimize" for event in module.events
    )
    selected = NamePatterns(patterns)
    for pattern in selected.wanted:
        if not (names := [name for name in matching(pattern, verdicts) if name in selected]):
            advice = nearest_symbols(pattern, verdicts)
            by = "no import" if is_about_import else "no import and no inliner"
            yield f"{by} considered `{pattern}`{advice and '; '}{advice}"
        for name in names:
            imports = [each for each in verdicts[name] if isinstance(each, ImportVerdict)]
            calls = [each for each in verdicts[name] if isinstance(each, InlineVerdict)]
            taken = [each for each in imports if each.verdict == "imported"]
            refused = [each for each in calls if not each.inlined]
            evidence: Sequence[Verdict] = refused or calls or taken or imports
            if taken and not (is_about_import or calls or is_complete):
                yield f"`{name}` was imported, but no inliner considered it"
            elif wanted != bool((calls or taken) and not refused):
                yield from map(sentence_with_cure, evidence[-_MAX_REASONS:])


def _by_function(module: ModuleRecord, *, with_inlining: bool) -> dict[str, list[Verdict]]:
    """An extension's `pgextern.$libdir/EXTENSION.FUNCTION` also goes by FUNCTION."""
    found: dict[str, list[Verdict]] = defaultdict(list)
    for event in module.events:
        if isinstance(event, ImportVerdict):
            found[event.symbol].append(event)
        elif isinstance(event, InlineVerdict) and with_inlining:
            found[event.callee].append(event)
    wrapped: dict[str, list[Verdict]] = defaultdict(list)
    for name, verdicts in found.items():
        if (function := c_function(name)) != name:
            wrapped[function] += verdicts
    return {**found, **wrapped}
