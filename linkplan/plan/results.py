"""What a plan writes and expects: the entries of `outputs`, `reports` and `expect`."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from linkplan.diagnostics import LinkplanError, code_pages, error, warning
from linkplan.graphs import reached_from
from linkplan.plan.codegen import read_codegen
from linkplan.plan.graph import Names
from linkplan.plan.inputs import Inputs, is_file, path_from, text_from
from linkplan.plan.model import (
    GENERATED_FORMATS,
    INLINING_CLAIMS,
    OUTPUT_FORMATS,
    Expectation,
    Output,
    Plan,
    Report,
)
from linkplan.plan.modules import depends
from linkplan.plan.nodes import Findings, Node, listing, where
from linkplan.plan.yaml_traps import check_not_folded
from linkplan.report.formats import EXTENSIONS

_SYMBOL_CLAIMS = ("defines", "declares", "absent", "allow-undefined", *INLINING_CLAIMS)
_CLAIMS = (*_SYMBOL_CLAIMS, "exports", "schedule", "check", "diagnostic")


def read_output(node: Node, names: Names, inputs: Inputs, findings: Findings) -> Output | None:
    module = names.module(node.child("module"))
    file = _written_file(node, findings) if node.get("when", True) else None
    if file is None:
        return None
    extension = file.suffix[1:]
    if extension not in OUTPUT_FORMATS:
        message = f"the extension of `{text_from(file)}` names no output format"
        advice = f"use {listing([f'.{known}' for known in OUTPUT_FORMATS])}"
        findings.add(error("unknown-output-format", message, help=advice), node.value["file"])
    elif OUTPUT_FORMATS[extension] not in GENERATED_FORMATS:
        for key in filter(node.get, ("plugin-opts", "flags")):
            message = f"`{key}` are for generated code, and would do nothing to a .{extension}"
            advice = "to record a target in the IR, use the module's `attributes`"
            findings.add(error("conflicting-keys", message, help=advice), node.value[key].label)
    with findings.about(module):
        codegen = read_codegen(node, inputs, findings)
        files = depends(node, inputs, codegen.flags)
        kind = OUTPUT_FORMATS.get(extension, extension)
        return Output(module, file, kind, codegen, node.origin, files)


def read_report(node: Node, inputs: Inputs, findings: Findings) -> Report | None:
    file = _written_file(node, findings)
    template = None
    if node.get("template") is not None:
        template = inputs.file(node.value["template"])
        _check_template(template, node, findings)
    elif file and file.suffix.lower() not in EXTENSIONS and not node.damaged:
        message = f"the extension of `{text_from(file)}` names no built-in report"
        advice = f"use {listing(EXTENSIONS)}, or give a `template`"
        findings.add(error("unknown-report-format", message, help=advice), node.value["file"])
    return Report(file, template, node.origin) if file else None


def _check_template(template: Path, report: Node, findings: Findings) -> None:
    from linkplan.report.custom import check_template

    try:
        if is_file(template):
            check_template(template)
    except LinkplanError as failed:
        findings.include(failed.diagnostics, report.value["template"])


def _written_file(parent: Node, findings: Findings) -> Path | None:
    text = parent.get("file")
    if text is None:
        return None
    normal = posixpath.normpath(text)
    spelled = PureWindowsPath(normal)  # which takes both kinds of slash, and drives
    if spelled.anchor or ".." in spelled.parts:
        message = f"`{text}` is outside the output folder"
        advice = "give a path inside it, and choose the folder with --out-dir"
        findings.add(error("output-escapes", message, help=advice), parent.value["file"])
    elif normal == "." or text.endswith("/") or "\0" in text:
        findings.add(error("invalid-value", f"`{text}` cannot name a file"), parent.value["file"])
    elif "*" in text:
        message = f"`{text}` has a `*`, but it is the name of one file"
        advice = "for a file from each input, use `for-each` with `{files: GLOB}`"
        findings.add(error("invalid-value", message, help=advice), parent.value["file"])
    else:
        return path_from(normal)
    return None


def written_once(plans: Iterable[Plan], findings: Findings) -> list[Plan]:
    """Leaves an output that several runs make in the same way to the first of them.

    Any other file that is written twice, or is the folder of another, is an error.
    """
    writers: dict[Path, tuple[Output | Report, Plan]] = {}
    result = []
    for plan in plans:
        files: set[Path] = set()
        repeated: set[Path] = set()
        written: list[Output | Report] = [*plan.outputs, *plan.reports]
        for item in written:
            first, first_plan = writers.setdefault(item.file, (item, plan))
            if item.file in files:
                _report_clash(item, first, {}, findings)
            elif first_plan is not plan and _is_same(item, plan, first, first_plan):
                repeated.add(item.file)
            elif first_plan is not plan:
                _report_clash(item, first, plan.combination, findings)
            files.add(item.file)
        outputs = tuple(output for output in plan.outputs if output.file not in repeated)
        result.append(plan._replace(outputs=outputs))
    for file, (item, _) in writers.items():
        for folder in filter(writers.__contains__, file.parents):
            place = where(writers[folder][0].origin, item.origin)
            message = f"`{text_from(folder)}` is a file {place}, and a folder here"
            findings.add(error("output-clash", message), item.origin)
    return result


def _is_same(item: Output | Report, plan: Plan, other: Output | Report, other_plan: Plan) -> bool:
    if item != other or isinstance(item, Report):
        return item == other
    return _what_builds(item.module, plan) == _what_builds(item.module, other_plan)


def _what_builds(module: str, plan: Plan) -> object:
    """All that the content of `module` depends on, as a value to compare."""
    edges_into = defaultdict(list)
    for edge in plan.edges:
        edges_into[edge.destination].append(edge._replace(number=0))
    names = reached_from([module], lambda name: (s for e in edges_into[name] for s in e.sources))
    parts = {n: (plan.modules.get(n), plan.libraries.get(n), edges_into[n]) for n in names}
    return parts, plan.llvm


def _report_clash(
    item: Output | Report, first: Output | Report, axes: Mapping[str, str], findings: Findings
) -> None:
    message = f"`{text_from(item.file)}` is written twice"
    advice = f"it is also written {where(first.origin, item.origin)}"
    if first.origin.place == item.origin.place and axes:
        message += ", by different combinations of the matrix"
        variables = "-".join(f"$({axis})" for axis in axes)
        advice = f"put `{variables}` in its name, or limit it with `when`"
    findings.add(error("output-clash", message, help=advice), item.origin)


def read_expectations(
    node: Node, names: Names, inputs: Inputs, findings: Findings
) -> Iterator[Expectation]:
    module = names.module(node.child("module"))
    claims: list[Any] = [key for key in node.as_mapping() if key in _CLAIMS]
    if not claims and not node.damaged:
        findings.add(error("missing-key", f"an expectation needs {listing(_CLAIMS)}"), node)
    elif claims != ["diagnostic"] and not node.child("module") and not node.damaged:
        findings.add(error("missing-key", "this expectation needs `module`"), node)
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
            check_not_folded(claim, findings)
            yield Expectation(kind, module, text=claim.value, origin=claim.text_origin)
        else:
            _check_code(claim, findings)
            yield Expectation(kind, module, text=claim.value, origin=origin)


def _exports(module: str, claim: Node, inputs: Inputs) -> Expectation:
    items, path = claim.as_list(), None
    if files := [item for item in items if item.value.startswith("@")]:
        path = inputs.folder / path_from(files[-1].value[1:])
        if inputs.updates_exports and not os.path.lexists(path):
            items.remove(files[-1])
            claim = claim.holding(items)
    names = inputs.names(claim)
    return Expectation("exports", module, names, origin=claim.label.origin, list_file=path)


def _check_code(claim: Node, findings: Findings) -> None:
    """Another package's pass may have its own codes, so only a likely typo is an error."""
    codes = code_pages()
    if claim.value in codes or claim.damaged:
        return
    message = f"linkplan has no diagnostic with the code `{claim.value}`"
    if advice := findings.suggest(claim.value, codes):
        findings.add(error("unknown-code", message, help=advice), claim)
    else:
        findings.add(warning("unknown-code", message, help="`linkplan explain` lists them"), claim)
