"""A plan's `expect`, judged against what a run built."""

from collections.abc import Callable, Iterable, Sequence

from linkplan.demangling import in_both_forms
from linkplan.diagnostics import Diagnostic
from linkplan.journal.events import PassRan
from linkplan.journal.record import ExpectationRecord, ModuleRecord, Run
from linkplan.journal.survey import Survey
from linkplan.patterns import NamePatterns, matching
from linkplan.plan.model import EXCERPT_WIDTH, INLINING_CLAIMS, Expectation, Origin
from linkplan.report.lookup import nearest_symbols
from linkplan.report.phrases import listed
from linkplan.report.reasons import why_not_defined, why_present
from linkplan.run.verdict.exports import difference
from linkplan.run.verdict.inlining import contradictions

_MAX_LISTED = 10
_MAX_EXPORTS = 50
_MAX_REASONS = 3  # for each name


def judge(
    expectation: Expectation,
    run: Run,
    text_of: Callable[[str], str],
    survey_of: Callable[[str], Survey | None],
) -> ExpectationRecord:
    """`text_of` gives a built module's IR, which only `check` needs.

    `survey_of` is called only to explain a failure.
    """
    origin = expectation.origin
    if expectation.kind == "diagnostic":
        detail = _missing_diagnostic(expectation, run.expected_diagnostics + run.diagnostics)
    elif (module := run.modules[expectation.module]).status != "built":
        detail = f"`{module.name}` was not built"
    elif expectation.kind == "check":
        detail, origin = _missed_check(expectation, text_of(module.name))
    elif expectation.kind == "allow-undefined":
        detail = "\n".join(_undefined(expectation.names, module, survey_of))
    elif expectation.kind in INLINING_CLAIMS:
        detail = "\n".join(contradictions(expectation.kind, expectation.names, module))
    else:
        detail = "\n".join(_JUDGES[expectation.kind](expectation.names, module))
    is_met, detail = not detail, detail and "\n".join([detail, *expectation.origin.notes])
    return ExpectationRecord(
        expectation.module, _describe(expectation), is_met, detail, origin.place, origin.excerpt
    )


def _describe(expectation: Expectation) -> str:
    names = _listed(expectation.names) or "nothing"
    return {
        "defines": f"defines {names}",
        "declares": f"declares {names}",
        "absent": f"does not have {names}",
        "exports": f"exports exactly {names}" if expectation.names else "exports nothing",
        "allow-undefined": f"leaves {'only ' * bool(expectation.names)}{names} undefined",
        "imported": f"imports {names}",
        "not-imported": f"does not import {names}",
        "inlined": f"inlines {names}",
        "not-inlined": f"does not inline {names}",
        "schedule": f"runs {names}",
        "check": "matches its check lines",
        "diagnostic": f"reports {expectation.text}",
    }[expectation.kind]


def _missing_diagnostic(expectation: Expectation, reported: list[Diagnostic]) -> str:
    if any(map(expectation.foresees, reported)):
        return ""
    others = dict.fromkeys(
        f"{found.code} in `{found.module}`" if found.module else found.code for found in reported
    )
    return f"what was reported: {_listed(others) or 'nothing'}"


def _missed_check(expectation: Expectation, ir: str) -> tuple[str, Origin]:
    from linkplan.run.verdict.check import first_miss

    miss = first_miss(expectation.text, ir)
    if miss is None:
        return "", expectation.origin
    place = expectation.origin.place
    place = place and place._replace(line=place.line + miss.line - 1)
    line = "".join(expectation.text.split("\n")[miss.line - 1 : miss.line])
    return f"{miss.message}\n{miss.nearby}".rstrip(), Origin(place, line[:EXCERPT_WIDTH])


def _not_defined(patterns: Sequence[str], module: ModuleRecord) -> Iterable[str]:
    return _unmatched(patterns, module, defined=True)


def _not_declared(patterns: Sequence[str], module: ModuleRecord) -> Iterable[str]:
    return _unmatched(patterns, module, defined=False)


def _unmatched(patterns: Sequence[str], module: ModuleRecord, *, defined: bool) -> Iterable[str]:
    present = {symbol.name: symbol.defined for symbol in module.symbols}
    selected, explained = NamePatterns(patterns), 0
    for pattern in selected.wanted:
        names = [name for name in matching(pattern, present) if name in selected]
        if any(present[name] == defined for name in names):
            continue
        if "*" in pattern:
            yield f"no {'definition' if defined else 'declaration'} matches `{pattern}`"
        elif names:
            yield f"`{pattern}` is {'only declared' if defined else 'defined'}"
        else:
            advice = nearest_symbols(pattern, present) if explained < _MAX_LISTED else ""
            yield f"there is no `{pattern}`{advice and '; '}{advice}"
            names = [pattern]
        if explained < _MAX_LISTED:
            explained += 1
            is_unwanted = not defined and any(map(present.get, names))
            yield from _reasons(why_present if is_unwanted else why_not_defined, module, names)


def _reasons(
    explain: Callable[[ModuleRecord, str], list[str]], module: ModuleRecord, names: Sequence[str]
) -> Iterable[str]:
    return (line for name in names[:_MAX_LISTED] for line in explain(module, name)[:_MAX_REASONS])


def _present(patterns: Sequence[str], module: ModuleRecord) -> Iterable[str]:
    unwanted = NamePatterns(patterns)
    if found := [symbol.name for symbol in module.symbols if symbol.name in unwanted]:
        yield f"it has {_listed(map(in_both_forms, found))}"
        yield from _reasons(why_present, module, found)


def _undefined(
    patterns: Sequence[str], module: ModuleRecord, survey_of: Callable[[str], Survey | None]
) -> Iterable[str]:
    allowed = NamePatterns([*patterns, "llvm.*"])
    if found := [name for name in module.undefined if name not in allowed]:
        yield f"still undefined: {_listed(map(in_both_forms, found))}"
        yield from _reasons(why_not_defined, module, found)
        survey = survey_of(module.name)
        for name in found[:_MAX_LISTED]:
            if survey and name in survey.symbols and (users := survey.symbols[name].users):
                yield f"`{name}` is needed by {listed([f'`{user}`' for user in users])}"


def _other_exports(patterns: Sequence[str], module: ModuleRecord) -> Iterable[str]:
    leaked, missing = difference(patterns, module)
    if leaked:
        yield f"leaked: {listed(list(map(in_both_forms, leaked)), _MAX_EXPORTS)}"
    if missing:
        yield f"missing: {listed(missing, _MAX_EXPORTS)}"


def _other_schedule(passes: Sequence[str], module: ModuleRecord) -> Iterable[str]:
    ran = [event.name for event in module.events if isinstance(event, PassRan)]
    if ran != list(passes):
        yield f"it ran {', '.join(ran) or 'no pass'}"


def _listed(names: Iterable[str]) -> str:
    return listed(list(names), _MAX_LISTED)


_JUDGES = {
    "defines": _not_defined,
    "declares": _not_declared,
    "absent": _present,
    "exports": _other_exports,
    "schedule": _other_schedule,
}
