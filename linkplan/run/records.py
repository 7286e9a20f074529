"""The journal's record of one run of the matrix: what was built, and what was reported."""

import linecache
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from linkplan.diagnostics import Diagnostic, Place
from linkplan.journal.record import EdgeRecord, ModuleRecord, Run
from linkplan.link.options import LinkOptions
from linkplan.plan.model import (
    EXCERPT_WIDTH,
    Edge,
    ImportOptions,
    ModulePlan,
    Origin,
    Plan,
    source_names,
)
from linkplan.run.building import BuildFacts, Stage
from linkplan.run.graph import ModuleSteps, PlanSteps
from linkplan.run.scheduler import Scheduler

if TYPE_CHECKING:
    from linkplan.passes import schedule


def _new_run(plan: Plan) -> Run:
    """A record with what is known before anything is built."""
    edges = [
        EdgeRecord(e.number, e.kind, e.sources, e.destination, _in_words(e), e.origin.place)
        for e in plan.edges
    ]
    archives = {each.file.as_posix(): each.members for each in plan.outputs if each.members}
    return Run(dict(plan.combination), {}, list(plan.libraries), edges, archives=archives)


def dry_run_record(steps: PlanSteps) -> Run:
    """No step has really run, so the record has only what making the graph has reported."""
    plan, run = steps.plan, _new_run(steps.plan)
    found = list(plan.warnings)
    for name, module in (steps.compiled | steps.modules).items():
        origin = (plan.libraries[name] if name in steps.compiled else plan.modules[name]).origin
        found += [under_plan_line(each, origin, name) for each in module.diagnostics]
    for diagnostic in found:
        add_diagnostic(run, plan, diagnostic)
    return run


def run_record(steps: PlanSteps, scheduler: Scheduler) -> Run:
    plan, run = steps.plan, _new_run(steps.plan)
    found = list(plan.warnings)
    for name, sources in steps.compiled.items():
        origin = plan.libraries[name].origin
        found += [under_plan_line(d, origin, name) for d in content_diagnostics(sources, scheduler)]
    records, edge_origins = {}, {edge.number: edge.origin for edge in plan.edges}
    for name, module in steps.modules.items():
        records[name], findings = _module_record(plan.modules[name], module, scheduler)
        found += _diagnostics(plan.modules[name], findings, edge_origins)
    run.modules = {name: records[name] for name in plan.modules}
    if plan.context == "shared":
        from linkplan.run.shared_context import shared_context_faults

        faults = shared_context_faults(plan, run.modules)
        _fail(run, {fault.module for fault in faults if fault.severity == "error"}, steps)
        found += faults
    for diagnostic in dict.fromkeys(found):
        add_diagnostic(run, plan, diagnostic)
    return run


def add_diagnostic(run: Run, plan: Plan, diagnostic: Diagnostic) -> None:
    is_expected = any(expectation.foresees(diagnostic) for expectation in plan.expectations)
    (run.expected_diagnostics if is_expected else run.diagnostics).append(diagnostic)


def fail_on_warnings(run: Run) -> None:
    """Makes an error of each warning that the plan does not expect."""
    note = "--fatal-warnings makes this warning an error"
    run.diagnostics = [
        found._replace(severity="error", notes=(*found.notes, note))
        if found.severity == "warning"
        else found
        for found in run.diagnostics
    ]


def under_plan_line(diagnostic: Diagnostic, origin: Origin, module: str) -> Diagnostic:
    """`diagnostic` under the plan's line that caused it, with its place in the IR kept."""
    diagnostic = diagnostic._replace(module=module)
    own, place = diagnostic.place, origin.place
    if place is None:
        return diagnostic
    if own and diagnostic.excerpt:
        # A mistake in the text of a file is mended there, so that is where an editor should go.
        notes = () if own.file == place.file else (f"read for `{module}` at {place}",)
        return diagnostic._replace(notes=diagnostic.notes + notes + origin.notes)
    said = "\n".join([diagnostic.message, *diagnostic.notes])
    if own and str(own._replace(column=0)) not in said and own[:2] != place[:2]:
        diagnostic = diagnostic._replace(notes=(f"in {own}", *diagnostic.notes))
    return origin.locate(diagnostic)


def content_diagnostics(steps: ModuleSteps, scheduler: Scheduler) -> list[Diagnostic]:
    """What listing, compiling and reading the inputs has reported."""
    return steps.diagnostics + scheduler.diagnostics(steps.content_steps)


def _module_record(
    module: ModulePlan, steps: ModuleSteps, scheduler: Scheduler
) -> tuple[ModuleRecord, list[tuple[Stage, Diagnostic]]]:
    record = ModuleRecord(module.name, "skipped", [each.name for each in steps.inputs])
    own = content_diagnostics(steps, scheduler)
    if steps.value and steps.value is not steps.build and not scheduler.has_succeeded(steps.value):
        # clang's bitcode is decoded only if a later step takes it, which can still fail.
        own += scheduler.diagnostics([steps.value])
    findings: list[tuple[Stage, Diagnostic]] = [("content", found) for found in own]
    if module.errors or any(found.severity == "error" for found in own):
        record.status = "failed"
    elif steps.build and (outcome := scheduler.outcome(steps.build)):
        facts: BuildFacts = outcome.facts or BuildFacts([], [], [], [], [])
        record.status = "failed" if outcome.has_failed else "built"
        record.symbols, record.events = facts.symbols, facts.events
        record.pass_seconds, record.undefined = facts.pass_seconds, facts.undefined
        findings += [*facts.findings, *(("module", found) for found in outcome.diagnostics)]
    return record, findings


def _diagnostics(
    module: ModulePlan, findings: list[tuple[Stage, Diagnostic]], edge_origins: dict[int, Origin]
) -> Iterator[Diagnostic]:
    stages = {
        "content": module.content.origin if module.content else module.origin,
        "attributes": module.attributes_origin,
        "pipeline": module.pipeline_origin,
        "module": module.origin,
    }
    yield from module.errors
    for stage, diagnostic in findings:
        origin = edge_origins[stage] if isinstance(stage, int) else stages[stage]
        place = diagnostic.place
        passes = module.schedule.steps if module.schedule and stage == "pipeline" else ()
        if place and place in _places(passes):  # then it goes under the line of that one pass
            notes = origin.notes if origin.place and origin.place.file == place.file else ()
            origin = _line_at(place)._replace(notes=notes)
        yield under_plan_line(diagnostic, origin, module.name)


def _places(steps: "Iterable[schedule.ScheduledPass]") -> Iterator[Place]:
    for step in steps:
        if step.place:
            yield step.place
        yield from _places(step.inner)


def _line_at(place: Place) -> Origin:
    linecache.checkcache(place.file)
    return Origin(place, linecache.getline(place.file, place.line).rstrip()[:EXCERPT_WIDTH])


def _fail(run: Run, names: set[str], steps: PlanSteps) -> None:
    """Marks these modules as failed after all, and every module that takes from one as skipped."""
    sources = source_names(steps.plan)
    for name in steps.modules:
        if any(run.modules[source].status != "built" for source in sources[name]):
            run.modules[name] = ModuleRecord(name, "skipped", run.modules[name].inputs)
        elif name in names:
            run.modules[name] = ModuleRecord(name, "failed", run.modules[name].inputs)


def chosen_options(options: LinkOptions | ImportOptions) -> dict[str, object]:
    """Those that are not at their default, under the names that a plan gives them."""
    return {
        name.replace("_", "-"): value
        for name, value in options._asdict().items()
        if value != options._field_defaults[name]
    }


def _in_words(edge: Edge) -> str:
    words = []
    for name, value in (chosen_options(edge.options) | chosen_options(edge.importing)).items():
        shown = f"[{', '.join(value)}]" if isinstance(value, tuple) else value
        words.append(name if value is True else f"{name}: {shown}")
    return ", ".join(words)
