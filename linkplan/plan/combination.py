"""Makes a Plan of one run's expanded nodes, and checks what the schema cannot."""

from collections.abc import Container, Mapping, Sequence

from linkplan.diagnostics import Diagnostic
from linkplan.plan.graph import Names, check_acyclic, check_used_up, read_edge, unused_here
from linkplan.plan.inputs import InputFinder
from linkplan.plan.model import Expectation, Plan
from linkplan.plan.modules import read_generated, read_library, read_module
from linkplan.plan.nodes import Findings, YamlNode, identity
from linkplan.plan.results import check_levels, read_expectations, read_output, read_report

# A module or library that this run does not read may have these errors.
_MISSING_INPUTS = ("missing-file", "no-match", "undefined-variable")


def build_plan(
    root: YamlNode, labels: Mapping[str, str], inputs: InputFinder, findings: Findings
) -> Plan:
    """Errors go to `findings`. One that the plan expects goes to its module instead."""
    names = Names(root, findings)
    generated = read_generated(root, inputs, findings)
    edges = tuple(
        edge
        for number, node in enumerate(root.each("edges"), 1)
        if (edge := read_edge(number, node, names, inputs, findings))
    )
    written = {
        node: output
        for node in root.each("outputs")
        if (output := read_output(node, names, inputs, findings))
    }
    outputs = tuple(written.values())
    reports = tuple(filter(None, (read_report(n, inputs, findings) for n in root.each("reports"))))
    expectations = tuple(
        expectation
        for node in root.each("expect")
        for expectation in read_expectations(node, names, inputs, findings)
    )
    check_acyclic(edges, findings)
    check_used_up(edges, outputs, names, findings)

    pipelines = None
    has_pipeline = any(node.child("pipeline") for node in names.modules.values())
    if has_pipeline or root.child("pipelines") or root.child("passes"):
        from linkplan.plan.pipelines import Pipelines

        pipelines = Pipelines(root, inputs, findings)
    modules, libraries = {}, {}
    for name, node in names.modules.items():
        with findings.about(name):
            modules[name] = read_module(name, node, inputs, pipelines, findings)
    for name, node in names.libraries.items():
        with findings.about(name):
            libraries[name] = read_library(name, node, inputs, findings)
    check_levels(written, modules, edges, findings)

    unused = unused_here(root)
    findings.diagnostics = [
        found
        for found in findings.diagnostics
        if not (found.module in unused and found.code in _MISSING_INPUTS)
    ]
    modules = {name: module for name, module in modules.items() if name not in unused}
    for name, errors in _take_expected(expectations, modules, findings).items():
        modules[name] = modules[name]._replace(errors=tuple(errors))
    return Plan(
        modules,
        tuple(edge for edge in edges if edge.destination not in unused),
        outputs,
        {name: library for name, library in libraries.items() if name not in unused},
        reports,
        expectations,
        root.get("llvm"),
        root.get("context", "isolated"),
        dict(labels),
        inputs.folder,
        generated=generated,
    )


def _take_expected(
    expectations: Sequence[Expectation], modules: Container[str], findings: Findings
) -> dict[str, list[Diagnostic]]:
    """Takes the errors that the plan expects out of `findings`, and gives them by module."""
    claims = {(one.text, one.module) for one in expectations if one.kind == "diagnostic"}
    expected: dict[str, list[Diagnostic]] = {}
    others = []
    for found in dict.fromkeys(findings.diagnostics):
        is_expected = (found.code, found.module) in claims or (found.code, "") in claims
        if is_expected and found.severity == "error" and found.module in modules:
            expected.setdefault(found.module, []).append(found)
        else:
            others.append(found)
    # A fault in a named pipeline is found once by itself, and again for each module that runs it.
    taken = {identity(found) for errors in expected.values() for found in errors}
    findings.diagnostics = [one for one in others if one.module or identity(one) not in taken]
    return expected
