"""Makes a Plan of one run's expanded nodes, and checks what the schema cannot.

A run leaves out the modules that only disabled entries use. An error that the plan expects is kept
with its module, which fails with it when it is built.
"""

import os
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

from linkplan.diagnostics import Diagnostic, code_pages
from linkplan.plan.document import check_not_folded
from linkplan.plan.edges import Names, check_acyclic, check_used_up, read_edge
from linkplan.plan.inputs import InputFinder, path_from
from linkplan.plan.model import INLINING_CLAIMS, Expectation, Plan
from linkplan.plan.modules import read_generated, read_library, read_module_plan
from linkplan.plan.nodes import Findings, YamlNode, identity, listing
from linkplan.plan.outputs import check_levels, read_output, read_report

_SYMBOL_CLAIMS = ("defines", "declares", "absent", "allow-undefined", *INLINING_CLAIMS)
_CLAIMS = (*_SYMBOL_CLAIMS, "exports", "schedule", "check", "diagnostic")
# A module or library that this run does not read may have these errors.
_MISSING_INPUTS = ("missing-file", "no-match", "undefined-variable")


def build_plan(root: YamlNode, axis_values: Mapping[str, str], inputs: InputFinder) -> Plan:
    names, findings = Names(root), root.findings
    generated = read_generated(root, inputs)
    numbered = enumerate(root.each("edges"), 1)
    edges = [edge for number, node in numbered if (edge := read_edge(number, node, names, inputs))]
    outputs = {
        node: output
        for node in root.each("outputs")
        if (output := read_output(node, names, inputs))
    }
    reports = [report for node in root.each("reports") if (report := read_report(node, inputs))]
    claims = [one for node in root.each("expect") for one in _expectations(node, names, inputs)]
    check_acyclic(edges, findings)
    check_used_up(edges, outputs.values(), names, findings)

    pipelines = None
    has_pipeline = any(node.child("pipeline") for node in names.modules.values())
    if has_pipeline or root.child("pipelines") or root.child("passes"):
        from linkplan.plan.pipelines import Pipelines

        pipelines = Pipelines(root, inputs)
    modules, libraries = {}, {}
    for name, node in names.modules.items():
        with findings.about(name):
            modules[name] = read_module_plan(name, node, inputs, pipelines)
    for name, node in names.libraries.items():
        with findings.about(name):
            libraries[name] = read_library(name, node, inputs)
    check_levels(outputs, modules, edges)

    unused = _unused(root)
    findings.diagnostics = [
        found
        for found in findings.diagnostics
        if not (found.module in unused and found.code in _MISSING_INPUTS)
    ]
    modules = {name: module for name, module in modules.items() if name not in unused}
    for name, errors in _take_expected(claims, modules, findings).items():
        modules[name] = modules[name]._replace(errors=tuple(errors))
    return Plan(
        modules,
        tuple(edge for edge in edges if edge.destination not in unused),
        tuple(outputs.values()),
        {name: library for name, library in libraries.items() if name not in unused},
        tuple(reports),
        tuple(claims),
        root.get("llvm"),
        root.get("context", "isolated"),
        dict(axis_values),
        inputs.folder,
        generated=generated,
    )


def _expectations(node: YamlNode, names: Names, inputs: InputFinder) -> Iterator[Expectation]:
    module = names.module(node.child("module"))
    claims: list[Any] = [key for key in node.as_mapping() if key in _CLAIMS]
    if not claims and not node.damaged:
        node.error("missing-key", f"an expectation needs {listing(_CLAIMS)}")
    elif claims != ["diagnostic"] and not node.child("module") and not node.damaged:
        node.error("missing-key", "this expectation needs `module`")
    for kind in claims if node.get("when", True) else ():
        claim = node.value[kind]
        origin = claim.label.origin
        if claim.value is None:
            continue
        if kind in _SYMBOL_CLAIMS:
            yield Expectation(kind, module, inputs.names(claim), origin=origin)
        elif kind == "exports":
            yield _exports(module, claim, inputs)
        elif kind == "schedule":
            yield Expectation(kind, module, node.texts(kind), origin=origin)
        elif kind == "check":
            check_not_folded(claim)
            yield Expectation(kind, module, text=claim.value, origin=claim.text_origin)
        else:
            _check_code(claim)
            yield Expectation(kind, module, text=claim.value, origin=origin)


def _exports(module: str, claim: YamlNode, inputs: InputFinder) -> Expectation:
    items, path = claim.as_list(), None
    if files := [item for item in items if item.value.startswith("@")]:
        path = inputs.folder / path_from(files[-1].value[1:])
        if inputs.updates_exports and not os.path.lexists(path):
            items.remove(files[-1])
            claim = claim.holding(items)
    names = inputs.names(claim)
    return Expectation("exports", module, names, origin=claim.label.origin, list_file=path)


def _check_code(claim: YamlNode) -> None:
    """Another package's pass may have its own codes, so only a likely typo is an error."""
    codes = code_pages()
    if claim.value in codes or claim.damaged:
        return
    message = f"linkplan has no diagnostic with the code `{claim.value}`"
    if advice := claim.findings.suggest(claim.value, codes):
        claim.error("unknown-code", message, help=advice)
    else:
        claim.warn("unknown-code", message, help="`linkplan explain` lists them")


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


def _unused(plan: YamlNode) -> set[str]:
    """The modules and libraries that have uses, all of which `when` has disabled."""
    live_uses = Counter[str]()
    sources_of: dict[str, list[str]] = {}
    for edge in plan.each("edges"):
        is_enabled = edge.get("when", True)
        for source in edge.texts("from"):
            live_uses[source] += bool(is_enabled)
        if is_enabled:
            sources_of.setdefault(edge.get("to"), []).extend(edge.texts("from"))
    users = [*plan.each("outputs"), *plan.each("expect")]
    # An expected diagnostic that names no module may come from any destination.
    keeps_destinations = any(
        one.get("when", True) and not one.get("module") for one in plan.each("expect")
    )
    for user in users:
        is_enabled = user.get("when", True)
        for name in user.texts("module") if is_enabled or not keeps_destinations else ():
            live_uses[name] += bool(is_enabled)

    unused = [name for name, count in live_uses.items() if not count]
    for name in unused:  # which grows: what only an unused module takes from is unused too
        for source in sources_of.get(name, ()):
            live_uses[source] -= 1
            if not live_uses[source]:
                unused.append(source)
    return set(unused) - {""}
