"""JUnit XML: a suite for each plan; a case for each run, and for each of its expectations."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from linkplan.diagnostics import Diagnostic
from linkplan.journal.record import Journal, Run, combination_suffix
from linkplan.report.environment import render_builtin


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
