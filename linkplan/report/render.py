"""A journal as a report file, or as the summary that `linkplan run` prints."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from markupsafe import Markup

from linkplan.diagnostics import Diagnostic, did_you_mean, failure
from linkplan.journal.record import Journal, Run, combination_suffix
from linkplan.report.environment import render_builtin
from linkplan.report.formats import EXTENSIONS
from linkplan.report.overview import RunOverview, tally

# GitHub refuses a comment of more than 65,536 characters.
MARKDOWN_LIMIT = 60_000
SUMMARY_LINES = 60
_RUNS_IN_SUMMARY = 8  # if there is no room for all


class Limits(NamedTuple):
    """How many items of each run a report shows. None means all of them."""

    modules: int | None
    lines: int | None  # of edges, outputs, expectations and diagnostics
    decisions: int | None  # of one topic


_TERMINAL_STYLES = {"good": 32, "bad": 31, "strong": 1, "faint": 2, "plain": 0}


def render_report(journal: Journal, extension: str) -> str:
    """The built-in report for a file with this extension."""
    match extension.lower():
        case ".txt":
            everything = Limits(None, None, None)
            return render_builtin(
                "report.txt", **_context(journal), limits=everything, style=_style(False)
            )
        case ".md":
            return _markdown(journal)
        case ".json":
            from linkplan.report.document import document, json_text

            return json_text(document(journal))
        case ".dot":
            return render_builtin("report.dot", **_context(journal))
        case ".xml":
            return render_junit([PlanResult(journal.name, journal)])
        case ".html":
            from linkplan.report.page.html import html_report

            return html_report(journal)
    raise failure(
        "unknown-report-format",
        f"no built-in report has the extension `{extension}`",
        help=did_you_mean(extension, EXTENSIONS) or f"use one of {', '.join(EXTENSIONS)}",
    )


def render_summary(journal: Journal, color: bool = False) -> str:
    """The most detail that fits a screen. What went wrong is left to standard error."""
    ran = defaultdict(list)
    for step in journal.steps:
        if step.ran:
            ran[step.reason].append(step.name)
    reused = sum(not step.ran for step in journal.steps)
    context = _context(journal)
    runs: list[RunOverview] = context.pop("runs")
    context.update(style=_style(color), ran=ran, reused=reused)
    failures_first = sorted(runs, key=lambda run: run.succeeded)[:_RUNS_IN_SUMMARY]
    detailed = [Limits(12, 8, 3), Limits(6, 4, 1), Limits(2, 3, 1)] if len(runs) <= 2 else []
    choices = [(limits, runs) for limits in (*detailed, Limits(0, 3, 0))]
    choices.append((Limits(0, 1, 0), [run for run in runs if run in failures_first]))
    for limits, shown in choices:
        text = render_builtin("summary.txt", **context, limits=limits, runs=shown)
        if text.count("\n") <= SUMMARY_LINES:
            break
    return text


def _markdown(journal: Journal) -> str:
    """The most detail that fits in a comment on a pull request."""
    context = _context(journal)
    for limits in (Limits(40, 20, 10), Limits(10, 8, 3), Limits(0, 3, 0), Limits(0, 0, 0)):
        text = render_builtin("report.md", **context, limits=limits)
        if len(text) <= MARKDOWN_LIMIT:
            return text
    return text[:MARKDOWN_LIMIT].rpartition("\n")[0] + "\n\nThe rest is cut for length.\n"


def _context(journal: Journal) -> dict[str, Any]:
    runs = [RunOverview(run) for run in journal.runs]
    return {"journal": journal, "runs": runs, "tally": tally(journal.runs)}


def _style(color: bool) -> dict[str, Markup]:
    return {
        name: Markup(f"\x1b[{code}m" if color else "") for name, code in _TERMINAL_STYLES.items()
    }


# JUnit XML: a suite for each plan; a case for each run, and for each of its expectations


class PlanResult(NamedTuple):
    """A plan that ran has a `journal`, an invalid one `diagnostics`, a skipped one a reason."""

    path: str
    journal: Journal | None = None
    diagnostics: Sequence[Diagnostic] = ()
    skipped: str = ""


class _TestCase(NamedTuple):
    name: str
    outcome: Literal["passed", "failure", "error", "skipped"]
    message: str = ""
    detail: str = ""


def render_junit(results: Iterable[PlanResult]) -> str:
    suites = [(result.path, list(_cases(result))) for result in results]
    every_case = [case for _, cases in suites for case in cases]
    return render_builtin("report.xml", suites=suites, every_case=every_case)


def _cases(result: PlanResult) -> Iterator[_TestCase]:
    if result.skipped:
        yield _TestCase("run", "skipped", result.skipped)
    elif result.journal is None:
        yield _case_of_diagnostics("validate", "error", result.diagnostics)
    else:
        for run in result.journal.runs:
            yield from _run_cases(run)


def _run_cases(run: Run) -> Iterator[_TestCase]:
    suffix = combination_suffix(run.combination)
    yield _case_of_diagnostics(f"run{suffix}", "failure", run.diagnostics)
    for module, description, held, detail, place, _ in run.expectations:
        name = f"{module}: {description}{suffix}" if module else description + suffix
        if held:
            yield _TestCase(name, "passed")
        else:
            message = detail.partition("\n")[0] or "it did not hold"
            yield _TestCase(name, "failure", message, f"{place}: {detail}" if place else detail)


def _case_of_diagnostics(
    name: str, on_error: Literal["failure", "error"], diagnostics: Sequence[Diagnostic]
) -> _TestCase:
    detail = "\n".join(map(str, diagnostics))
    for found in diagnostics:
        if found.severity == "error":
            return _TestCase(name, on_error, f"{found.code}: {found.message}", detail)
    return _TestCase(name, "passed", detail=detail)
