"""Each combination of a plan as plain data that stands for itself.

It has no variable, `when`, `depends` or "@FILE", and a file in the flags of opt or llc has its full
path. It serves to write a variant of the plan.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from linkplan.diagnostics import LinkplanError
from linkplan.plan.combination import build_plan
from linkplan.plan.conformance import Conformer
from linkplan.plan.document import parse_document, read_text
from linkplan.plan.inputs import Inputs, text_from
from linkplan.plan.loader import check_is_plan
from linkplan.plan.matrix import combinations
from linkplan.plan.model import Plan
from linkplan.plan.nodes import Findings, Node
from linkplan.plan.schema import Validator
from linkplan.plan.words import tool_flags

Document = dict[str, Any]

_SECTIONS = ("modules", "edges", "outputs", "expect")
_DROPPED = ("when", "depends")  # from the entries of those; elsewhere they may be someone's names
_VERBATIM = ("check", "description", "ir", "flags")  # no "@FILE" is read there


def settled_plans(path: Path, overrides: Mapping[str, str]) -> Iterator[tuple[Document, Plan]]:
    """Raises, at once, only if the file does not fit the schema. It may have any other error."""
    findings, real_path = Findings(text_from(path)), path.resolve()
    written = parse_document(read_text(path, findings.file), findings)
    check_is_plan(written, findings)
    validator, inputs = Validator(None, real_path), Inputs(real_path.parent, findings)
    written = Conformer(validator, findings, awaits_variables=True).conform(written)
    runs = combinations(written, overrides, findings)
    if errors := [found for found in findings.take() if found.severity == "error"]:
        raise LinkplanError(*errors)
    conformer = Conformer(validator, findings, awaits_variables=False)
    roots = ((labels, conformer.conform(variables.apply(written))) for labels, variables in runs)
    return (
        (_document(root, inputs, findings), build_plan(root, labels, inputs, findings))
        for labels, root in roots
    )


def _document(root: Node, inputs: Inputs, findings: Findings) -> Document:
    document: Document = _plain(root, inputs, findings)
    for section in filter(None, map(document.get, _SECTIONS)):
        for entry in section.values() if isinstance(section, dict) else section:
            for key in _DROPPED if isinstance(entry, dict) else ():
                entry.pop(key, None)
    return document


def _plain(node: Node, inputs: Inputs, findings: Findings) -> Any:
    if isinstance(node.value, dict):
        entries = {
            key: child.value
            if key in _VERBATIM and _is_text(child)
            else _plain(child, inputs, findings)
            for key, child in node.value.items()
        }
        if _has_tool_flags(node):
            entries["flags"] = list(tool_flags(node, inputs, findings))
        return entries
    items = node.as_list()
    if all(map(_is_text, items)) and any(item.value.startswith("@") for item in items):
        return list(inputs.names(node))
    if isinstance(node.value, list):
        return [_plain(item, inputs, findings) for item in items if item.get("when", True)]
    return node.value


def _has_tool_flags(node: Node) -> bool:
    """An output or an `opt` step, and not a module that is called `flags`."""
    owner = node.child("module") or node.child("pipeline")
    return bool(node.child("flags") and owner and _is_text(owner))


def _is_text(node: Node) -> bool:
    return isinstance(node.value, str)
