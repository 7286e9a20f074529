"""The entry: a plan file in, one checked Plan for each combination of its matrix out.

It starts no program and reads no IR.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from linkplan.diagnostics import Diagnostic, LinkplanError, Place, error
from linkplan.plan.combination import build_plan
from linkplan.plan.conformance import Conformer
from linkplan.plan.document import parse_document, read_text
from linkplan.plan.inputs import Inputs, text_from
from linkplan.plan.matrix import combinations
from linkplan.plan.model import Plan, PlanFile
from linkplan.plan.nodes import Findings, Node, identity
from linkplan.plan.results import check_clashes
from linkplan.plan.schema import plan_shape
from linkplan.version import __version__

FORMAT_VERSION = 1


def load_plan(path: Path | str, overrides: Mapping[str, str] | None = None) -> PlanFile:
    """`overrides` are those of `--set`. Raises one LinkplanError, with every error in the plan."""
    findings = Findings(text_from(path))
    root = parse_document(read_text(Path(path), findings.file), findings)
    _check_is_plan(root, findings)
    root = Conformer(findings, awaits_variables=True).conform(root, plan_shape())
    real_path = Path(path).resolve()
    inputs = Inputs(real_path.parent, findings)
    runs = combinations(root, overrides or {}, findings)
    has_variables = bool(root.child("vars") or root.child("matrix")) or _has_variables(root)
    general = findings.take()

    plans, roots, particular = [], [], []
    for labels, variables in runs:
        roots.append(root)
        if has_variables:
            conformer = Conformer(findings, awaits_variables=False)
            roots[-1] = conformer.conform(variables.apply(root), plan_shape())
        plans.append(build_plan(roots[-1], labels, inputs, findings))
        roots[-1] = roots[-1].holding({k: roots[-1].child(k) for k in ("name", "description")})
        particular.append(findings.take())
    check_clashes(plans, findings)
    name = _name(roots, real_path, findings)

    found = _in_order([*general, *_merged(particular, plans), *findings.take()], findings.file)
    if any(one.severity == "error" for one in found):
        raise LinkplanError(*found)
    descriptions = dict.fromkeys(one.get("description", "").strip() for one in roots)
    return PlanFile(
        name,
        tuple(replace(plan, warnings=tuple(found)) for plan in plans),
        "\n".join(descriptions),
        (real_path, *inputs.lists_read),
        tuple(dict.fromkeys(path.parent for paths in inputs.globs.values() for path in paths)),
    )


def _check_is_plan(root: Node, findings: Findings) -> None:
    """Nothing else is worth saying about a file that is no plan, or is of a later format."""
    if not isinstance(root.value, dict):
        message = "this file is " + ("empty" if root.value is None else "not a plan")
        advice = (
            "a plan is a YAML mapping with `version: 1` and `modules`; `linkplan init` writes one"
        )
        findings.stop(error("invalid-value", message, help=advice), root)
    version = str(root.get("version", "")).partition(".")[0]
    if version.isascii() and version.isdigit() and float(version) > FORMAT_VERSION:
        findings.take()
        message = (
            f"this plan is of format {root.get('version')},"
            f" and linkplan {__version__} reads format {FORMAT_VERSION}"
        )
        diagnostic = error("unsupported-version", message, help="upgrade linkplan")
        findings.stop(diagnostic, root.value["version"])


def _has_variables(root: Node) -> bool:
    waiting = [root]
    while waiting:
        value = waiting.pop().value
        if isinstance(value, dict):
            if any("$(" in key for key in value):
                return True
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
        elif isinstance(value, str) and "$(" in value:
            return True
    return False


def _name(roots: Sequence[Node], path: Path, findings: Findings) -> str:
    node = roots[0].child("name") if roots else None
    if node is None or node.value is None:
        stem = text_from(path.stem).removesuffix(".plan")
        return stem if stem.strip(".") else "plan"
    name: str = node.value
    if any(root.get("name") != name for root in roots):
        message = "a plan has one `name`, so it cannot depend on the matrix"
        findings.add(error("invalid-value", message), node)
    elif not name.strip(".") or any(mark in name for mark in "/\\\0"):
        message = f"`name` names the default output folder, and `{name}` cannot"
        findings.add(error("invalid-value", message, help="leave out slashes"), node)
    return name


def _merged(particular: Sequence[list[Diagnostic]], plans: Sequence[Plan]) -> list[Diagnostic]:
    """What the combinations found; one that only some have says where it first occurs."""
    counts = Counter(key for found in particular for key in set(map(identity, found)))
    merged = []
    for found, plan in zip(particular, plans, strict=True):
        note = "with " + ", ".join(f"{axis}={value}" for axis, value in plan.combination.items())
        merged += [
            one._replace(notes=(*one.notes, note)) if counts[identity(one)] < len(plans) else one
            for one in found
        ]
    return merged


def _in_order(diagnostics: Sequence[Diagnostic], plan_file: str) -> list[Diagnostic]:
    """Each once, as they come in the file."""
    unique = {identity(found): found for found in reversed(diagnostics)}

    def position(found: Diagnostic) -> tuple[bool, Place, str]:
        place = found.place or Place(plan_file)
        return place.file != plan_file, place, found.message

    return sorted(unique.values(), key=position)
