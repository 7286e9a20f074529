"""A plan's `expect`, judged against what a run built."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import NamedTuple

from linkplan.demangling import in_both_forms
from linkplan.diagnostics import Diagnostic, Place, failure
from linkplan.ir.module import LOCAL_LINKAGES
from linkplan.journal.events import ImportVerdict, InlineVerdict, PassRan
from linkplan.journal.record import ExpectationRecord, Journal, ModuleRecord, Run, Survey
from linkplan.link.importing.search_path import c_function
from linkplan.patterns import NamePatterns, matching
from linkplan.plan.document import read_text
from linkplan.plan.model import EXCERPT_WIDTH, INLINING_CLAIMS, Expectation, Origin, PlanFile
from linkplan.regexes import regex
from linkplan.report.histories import sentence_with_cure, why_not_defined, why_present
from linkplan.report.phrases import listed, nearest_symbols

_MAX_LISTED = 10
_MAX_EXPORTS = 50
_MAX_REASONS = 3  # for each name

Verdict = ImportVerdict | InlineVerdict

_NOT_EXPORTED = LOCAL_LINKAGES | {"available_externally"}  # an object file defines none of these
_SPECIAL_AT_START = "@!# \t"  # of a line in a list

_LINES_BEFORE, _LINES_AFTER, _LINE_WIDTH = 2, 4, 160  # of the IR that a failed `check` shows
# What the `filecheck` library prints.
_COLOUR = regex(r"\x1b\[\d+m")
_COMPLAINT = regex(r"^check:(\d+):(?:\d+ | error: )(.*)", re.MULTILINE)
_POINTED_AT = regex(r"^(Possible intended match at:\n|Matching at: )ir:.*\n(.*)", re.MULTILINE)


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
        detail = "\n".join(_inlining_contradictions(expectation.kind, expectation.names, module))
    else:
        detail = "\n".join(_JUDGES[expectation.kind](expectation.names, module))
    if detail:
        detail = "\n".join([detail, *expectation.origin.notes])
    return ExpectationRecord(
        expectation.module, _describe(expectation), not detail, detail, origin.place, origin.excerpt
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
    leaked, missing = _export_mismatch(patterns, module)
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


_JUDGES: dict[str, Callable[[Sequence[str], ModuleRecord], Iterable[str]]] = {
    "defines": partial(_unmatched, defined=True),
    "declares": partial(_unmatched, defined=False),
    "absent": _present,
    "exports": _other_exports,
    "schedule": _other_schedule,
}


def _missed_check(expectation: Expectation, ir: str) -> tuple[str, Origin]:
    """What is wrong, if anything, and the plan's line to show it at."""
    if not (miss := _first_miss(expectation.text, ir)):
        return "", expectation.origin
    number, message = miss
    place = expectation.origin.place
    place = place and place._replace(line=place.line + number - 1)
    line = "".join(expectation.text.split("\n")[number - 1 : number])
    return message.rstrip(), Origin(place, line[:EXCERPT_WIDTH])


def _first_miss(check_lines: str, ir: str) -> tuple[int, str] | None:
    """The number of the first check line that fails, from 1, and what is wrong."""
    from filecheck.finput import FInput
    from filecheck.matcher import Matcher
    from filecheck.options import Options
    from filecheck.parser import Parser, pattern_for_opts

    options = Options(match_filename="check", input_file="ir", allow_empty=True)
    parser = Parser(options, io.StringIO(check_lines), *pattern_for_opts(options))
    scanned = FInput("ir", ir)
    printed = io.StringIO()
    try:
        # The library tells what it found only by printing it.
        with redirect_stdout(io.StringIO()), redirect_stderr(printed):
            if Matcher(options, scanned, parser).run() == 0:
                return None
    except (re.error, RuntimeError, AssertionError) as refusal:
        return 1, f"these check lines cannot be used: {refusal}"
    told = _COLOUR.sub("", printed.getvalue())
    complaint = _COMPLAINT.search(told)
    if complaint is None:
        return 1, "there is no `CHECK:` line"
    position, remark = min(scanned.range.start, len(ir)), "the search began here"
    if pointed := _POINTED_AT.search(told):
        # It quotes the line, but its line number is not reliable.
        lead, line = pointed.groups()
        if lead.startswith("Matching"):
            position, remark = ir.rfind(line, 0, position + len(line)), "it matches here"
        else:
            position, remark = ir.find(line, ir.rfind("\n", 0, position) + 1), "the nearest match"
    return max(int(complaint[1]), 1), f"{complaint[2]}\n{_around(ir, max(position, 0), remark)}"


def _around(ir: str, position: int, remark: str) -> str:
    marked = ir.count("\n", 0, position)
    first = max(marked - _LINES_BEFORE, 0)
    lines = ir.split("\n", marked + _LINES_AFTER + 1)[first : marked + _LINES_AFTER + 1]
    return "\n".join(
        f"{number + 1:5} : {line[:_LINE_WIDTH]}{f'    <- {remark}' * (number == marked)}".rstrip()
        for number, line in enumerate(lines, first)
    )


def _inlining_contradictions(
    claim: str, patterns: Sequence[str], module: ModuleRecord
) -> Iterator[str]:
    """Why a claim such as `not-inlined` does not hold; nothing if it does.

    It fails for a name that no import or inliner considered, since that is likely a typo.
    """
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


class _ExportMismatch(NamedTuple):
    leaked: list[str]  # exported, and not in the list
    missing: list[str]  # the list's names and patterns that match no export


def _export_mismatch(patterns: Sequence[str], module: ModuleRecord) -> _ExportMismatch:
    exported = dict.fromkeys(
        symbol.name
        for symbol in module.symbols
        if symbol.defined and symbol.linkage not in _NOT_EXPORTED
        if not symbol.name.startswith("llvm.")
    )
    allowed = NamePatterns(patterns)
    return _ExportMismatch(
        sorted(name for name in exported if name not in allowed),
        [pattern for pattern in allowed.wanted if not matching(pattern, exported)],
    )


def updated_lists(plan_file: PlanFile, journal: Journal) -> Iterator[tuple[Path, str]]:
    """Each "@FILE" of `exports` that is out of date, with the text that makes its claims hold.

    A list that belongs to a module which was not built stays as it is.
    """
    mismatches: dict[Path, list[_ExportMismatch | None]] = {}
    for plan, run in zip(plan_file.plans, journal.runs, strict=True):
        for claim in plan.expectations:
            if claim.list_file:
                module = run.modules[claim.module]
                found = _export_mismatch(claim.names, module) if module.status == "built" else None
                mismatches.setdefault(claim.list_file, []).append(found)
    for path, (first, *others) in mismatches.items():
        if first is None or None in others:
            continue
        if any(other != first for other in others):
            message = "modules or runs with different exports share this list"
            advice = "give each a list of its own, with a variable in its name"
            raise failure("expectation-failed", message, Place(str(path)), help=advice)
        if not path.exists():
            yield path, _updated([], first)
        elif first.leaked or first.missing:
            lines = read_text(path, str(path)).splitlines(keepends=True)
            if (text := _updated([line.rstrip("\n") for line in lines], first)) != "".join(lines):
                yield path, text


def _updated(lines: list[str], change: _ExportMismatch) -> str:
    """Comments and the patterns that still match stay. A sorted list stays sorted."""
    missing = set(change.missing)
    lines = [line for line in lines if line.strip() not in missing]
    # A line cannot start as `@f@8` does, so a pattern stands for such a name.
    new = [f"*{name[1:]}" if name[0] in _SPECIAL_AT_START else name for name in change.leaked]
    start = next((i for i, line in enumerate(lines) if line and line[0] != "#"), len(lines))
    header, names = lines[:start], lines[start:]
    is_sorted = names == sorted(names) and not any(line.startswith("!") for line in names)
    names = sorted(names + new) if is_sorted else names + new
    return "".join(f"{line}\n" for line in header + names)
