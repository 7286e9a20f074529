"""One combination's part of the journal: what was built, what was reported, and what held."""

import linecache
from collections.abc import Iterable, Iterator
from dataclasses import fields

from linkplan.diagnostics import Diagnostic, Place
from linkplan.journal.record import EdgeRecord, ModuleRecord, Run
from linkplan.link.options import LinkOptions
from linkplan.passes.schedule import Step
from linkplan.plan.model import EXCERPT_WIDTH, Edge, ImportOptions, Origin, Plan
from linkplan.run.facts import Facts, Stage
from linkplan.run.graph import Member, source_names
from linkplan.run.shared_context import shared_context_faults


def outline(plan: Plan) -> Run:
    """What is known without building."""
    edges = [
        EdgeRecord(e.number, e.kind, e.sources, e.destination, _in_words(e), e.origin.place)
        for e in plan.edges
    ]
    return Run(dict(plan.combination), libraries=list(plan.libraries), edges=edges)


def recorded(plan: Plan, members: dict[str, Member]) -> Run:
    run = outline(plan)
    origins = {edge.number: edge.origin for edge in plan.edges}
    found = list(plan.warnings)
    for name in plan.modules:
        run.modules[name] = _module_record(name, members[name])
    for name, member in members.items():
        found += _diagnostics(plan, name, member, origins)
    if plan.context == "shared":
        faults = shared_context_faults(plan, run.modules)
        _fail(run, {fault.module for fault in faults if fault.severity == "error"}, plan, members)
        found += faults
    for diagnostic in dict.fromkeys(found):
        report(run, plan, diagnostic)
    return run


def report(run: Run, plan: Plan, diagnostic: Diagnostic) -> None:
    is_expected = any(expectation.foresees(diagnostic) for expectation in plan.expectations)
    (run.expected_diagnostics if is_expected else run.diagnostics).append(diagnostic)


def placed(diagnostic: Diagnostic, origin: Origin, module: str) -> Diagnostic:
    """`diagnostic` under the plan's line that caused it, with its place in the IR kept."""
    diagnostic = diagnostic._replace(module=module)
    own, place = diagnostic.place, origin.place
    if place is None:
        return diagnostic
    if own and diagnostic.excerpt:
        # A mistake in the text of a file is mended there, so that is where an editor should go.
        notes = () if own.file == place.file else (f"read for `{module}` at {place}",)
        return diagnostic._replace(notes=diagnostic.notes + notes)
    said = "\n".join([diagnostic.message, *diagnostic.notes])
    if own and str(own._replace(column=0)) not in said and own[:2] != place[:2]:
        diagnostic = diagnostic._replace(notes=(f"in {own}", *diagnostic.notes))
    return origin.locate(diagnostic)


def _module_record(name: str, member: Member) -> ModuleRecord:
    node = member.node
    facts = node.facts or Facts()
    record = ModuleRecord(
        name, "built", member.input_names, facts.symbols, facts.events, facts.pass_seconds
    )
    if node.has_failed or not node.facts:
        record.status = "failed" if node.has_failed else "skipped"
    return record


def _diagnostics(
    plan: Plan, name: str, member: Member, edge_origins: dict[int, Origin]
) -> Iterator[Diagnostic]:
    module = plan.modules[name]
    stages = {
        "content": module.content.origin if module.content else module.origin,
        "attributes": module.attributes_origin,
        "pipeline": module.pipeline_origin,
        "module": module.origin,
    }
    yield from module.errors
    findings: list[tuple[Stage, Diagnostic]] = [("content", one) for one in member.diagnostics]
    for stage, diagnostic in findings + (member.node.facts or Facts()).findings:
        origin = edge_origins[stage] if isinstance(stage, int) else stages[stage]
        place = diagnostic.place
        if (
            stage == "pipeline"
            and place
            and module.schedule
            and place in _places(module.schedule.steps)
        ):
            origin = _line_at(place)
        yield placed(diagnostic, origin, name)


def _places(steps: Iterable[Step]) -> Iterator[Place]:
    for step in steps:
        if step.place:
            yield step.place
        yield from _places(step.inner)


def _line_at(place: Place) -> Origin:
    linecache.checkcache(place.file)
    return Origin(place, linecache.getline(place.file, place.line).rstrip()[:EXCERPT_WIDTH])


def _fail(run: Run, names: set[str], plan: Plan, members: dict[str, Member]) -> None:
    """Makes modules that were built count as failed, and all that read them as skipped."""
    sources = source_names(plan)
    for name in members:
        if any(run.modules[source].status != "built" for source in sources[name]):
            run.modules[name] = ModuleRecord(name, "skipped", run.modules[name].inputs)
        elif name in names:
            run.modules[name] = ModuleRecord(name, "failed", run.modules[name].inputs)


def chosen_options(options: LinkOptions | ImportOptions) -> dict[str, object]:
    """Those that are not at their default, under the names that a plan gives them."""
    return {
        option.name.replace("_", "-"): value
        for option in fields(options)
        if (value := getattr(options, option.name)) != option.default
    }


def _in_words(edge: Edge) -> str:
    words = []
    for name, value in (chosen_options(edge.options) | chosen_options(edge.importing)).items():
        shown = f"[{', '.join(value)}]" if isinstance(value, tuple) else value
        words.append(name if value is True else f"{name}: {shown}")
    return ", ".join(words)
