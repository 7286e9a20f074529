"""A plan as plain data that needs no other plan or list: for `linkplan expand` and `reduce`.

It has no include, loop, variable, `when`, glob or "@FILE". Its paths are still relative to the
plan's folder, but a file in the flags of opt or llc has its full path.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from linkplan.diagnostics import LinkplanError
from linkplan.journal.record import combination_text
from linkplan.plan.combination import build_plan
from linkplan.plan.document import read_text
from linkplan.plan.inputs import InputFinder, text_from
from linkplan.plan.loader import PlanReader
from linkplan.plan.model import Plan, PlanFile
from linkplan.plan.nodes import Findings, YamlNode
from linkplan.plan.writing import literal, literal_plan

Document = dict[str, Any]

_SETTINGS_OF_A_RUN = ("llvm", "context")


def standalone_plans(path: Path, overrides: Mapping[str, str]) -> list[tuple[Document, Plan]]:
    """One for each run. The plan must fit the schema, but it may have any other error."""
    shown = text_from(path)
    reader = PlanReader(read_text(path, shown), shown, path.resolve(), overrides)
    _raise_errors(reader.findings)
    plans = []
    for combination in reader.combinations:
        root = reader.expanded(combination)
        plan = build_plan(root, combination.values, reader.inputs)
        plans.append((_document(root, plan, reader.inputs), plan))
    reader.findings.take()
    reader.settings.check_all_used()
    _raise_errors(reader.findings)
    return plans


def joined_plan(plans: list[tuple[Document, Plan]], plan_file: PlanFile) -> Document:
    """One plan that makes all of these runs, ready to print.

    Several runs become a matrix with the one axis `run`, and a block for each of its values.
    """
    head: Document = {"version": 1, "name": literal(plan_file.name)}
    if plan_file.description:
        head["description"] = literal(plan_file.description)
    documents = [{k: v for k, v in literal_plan(one).items() if k not in head} for one, _ in plans]
    for document in documents:  # `when` may leave a run with nothing to build
        document.setdefault("modules", {"nothing": {}})
    if len(documents) == 1:
        return head | documents[0]
    runs = [{"run": label} for label in _labels([plan for _, plan in plans])]
    for run, document in zip(runs, documents, strict=True):
        for key in document.keys() & _SETTINGS_OF_A_RUN:
            head[key], run[key] = f"$({key})", document.pop(key)
    blocks = [{"when": {"run": run["run"]}} | one for run, one in zip(runs, documents, strict=True)]
    return dict(sorted(head.items(), reverse=True)) | {"matrix": {"run": runs}, "for-each": blocks}


def _labels(plans: list[Plan]) -> Iterator[str]:
    labels = [literal(combination_text(plan.combination)) for plan in plans]
    are_distinct = len(set(labels)) == len(labels)
    return (label if are_distinct else f"{n}: {label}" for n, label in enumerate(labels, 1))


def _raise_errors(findings: Findings) -> None:
    if errors := [found for found in findings.take() if found.severity == "error"]:
        raise LinkplanError(*errors)


def _document(root: YamlNode, plan: Plan, inputs: InputFinder) -> Document:
    document: Document = _plain(root, inputs)
    for section, used in (("modules", plan.modules), ("libraries", plan.libraries)):
        entries = (document.get(section) or {}).items()
        document[section] = {
            name: _without(one, "folders") for name, one in entries if name in used
        }
    for section in ("edges", "outputs", "expect"):
        enabled = (entry for entry in document.get(section) or () if entry.get("when", True))
        document[section] = [_without(entry, "when") for entry in enabled]
    unused = root.entries("modules").keys() - plan.modules.keys()
    document["edges"] = [edge for edge in document["edges"] if edge.get("to") not in unused]
    return {key: value for key, value in document.items() if value}


def _without(entry: Any, key: str) -> Any:
    return {k: v for k, v in entry.items() if k != key} if isinstance(entry, dict) else entry


def _plain(node: YamlNode, inputs: InputFinder) -> Any:
    if node in inputs.expansions:
        return inputs.expansions[node]
    if isinstance(node.value, dict):
        return {key: _plain(child, inputs) for key, child in node.value.items()}
    if isinstance(node.value, list):
        return [_plain(item, inputs) for item in node.as_list()]
    return node.value
