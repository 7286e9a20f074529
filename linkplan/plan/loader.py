"""The entry: a plan file in, one checked Plan for each combination of its matrix out.

It starts no program and reads no IR.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from linkplan.diagnostics import Diagnostic, LinkplanError, Place, error
from linkplan.journal.record import combination_text
from linkplan.plan.combination import build_plan
from linkplan.plan.conformance import Conformer
from linkplan.plan.document import parse_document, read_text
from linkplan.plan.inputs import Inputs, is_file, text_from
from linkplan.plan.matrix import combinations
from linkplan.plan.model import Plan, PlanFile
from linkplan.plan.nodes import Findings, Node, identity
from linkplan.plan.results import check_clashes
from linkplan.plan.schema import Store, Validator
from linkplan.version import __version__

FORMAT_VERSION = 1
UNSAVED_PLAN = "<plan>"


def load_plan(
    path: Path | str, overrides: Mapping[str, str] | None = None, store: Store | None = None
) -> PlanFile:
    """Raises one LinkplanError, with every error in the plan.

    `overrides` are those of `--set`. `store` keeps jsonschema's answers for the next run.
    """
    findings = Findings(text_from(path))
    text = read_text(Path(path), findings.file)
    real_path = Path(path).resolve()
    loaded = _from_text(text, real_path, findings, overrides, store)
    return loaded._replace(files_read=(real_path, *loaded.files_read))


def plan_from_mapping(
    plan: Mapping[str, object], overrides: Mapping[str, str] | None = None
) -> PlanFile:
    """As if it were `plan.yaml` in the current folder. Messages show its YAML as UNSAVED_PLAN."""
    from linkplan.plan.writing import plan_yaml

    path = Path.cwd() / "plan.yaml"
    return _from_text(plan_yaml(plan), path, Findings(UNSAVED_PLAN), overrides, None)


def salvage_reports(path: Path, overrides: Mapping[str, str]) -> tuple[PlanFile, str]:
    """What can be had of a plan that may be invalid.

    That is a plan with only its name and its reports, and the text of its other sections.
    """
    real_path, kept, rest = path.resolve(), "version: 1\nmodules: {unused: {}}\n", ""
    with suppress(LinkplanError):
        for section in _sections(read_text(path, "") if is_file(path) else ""):
            if re.match(r"(name|vars|matrix|reports) *:", section):
                kept += f"{section}\n"
            elif not section.startswith("description"):
                rest += re.sub(r"(?m)(^|\s)#.*", "", section)
    for settings in (overrides, {}):
        with suppress(LinkplanError):
            return _from_text(kept, real_path, Findings(""), settings, None), rest
    return PlanFile(_name([], real_path, Findings("")), ()), rest


def _sections(text: str) -> list[str]:
    """Each top-level key with its value, as YAML that stands by itself."""
    import json

    try:
        entries = parse_document(text, Findings("")).as_mapping()
    except LinkplanError:  # such a key mostly starts a line, and a mistake spoils only its own
        return re.split(r"(?m)^(?=\w)", text)
    as_json = json.JSONEncoder(
        ensure_ascii=False, default=lambda node: "" if node.value is None else node.value
    ).encode
    return [f"{key}: {as_json(node)}\n" for key, node in entries.items()]


def _from_text(
    text: str,
    real_path: Path,
    findings: Findings,
    overrides: Mapping[str, str] | None,
    store: Store | None,
) -> PlanFile:
    written = parse_document(text, findings)
    check_is_plan(written, findings)
    has_variables = "$(" in text or "matrix" in written.value or "vars" in written.value
    validator = Validator(store, real_path)
    written = Conformer(validator, findings, awaits_variables=has_variables).conform(written)
    inputs = Inputs(real_path.parent, findings)
    runs = combinations(written, overrides or {}, findings)
    general = findings.take()

    plans, particular, names, descriptions = [], [], [], []
    for labels, variables in runs:
        root = written
        if has_variables:
            conformer = Conformer(validator, findings, awaits_variables=False)
            root = conformer.conform(variables.apply(written))
        plans.append(build_plan(root, labels, inputs, findings))
        particular.append(findings.take())
        names += root.each("name")
        descriptions.append(root.get("description", "").strip())
    check_clashes(plans, findings)
    name = _name(names, real_path, findings)

    found = _in_order([*general, *_merged(particular, plans), *findings.take()], findings.file)
    if any(one.severity == "error" for one in found):
        raise LinkplanError(*found)
    validator.save()
    return PlanFile(
        name,
        (plans[0]._replace(warnings=tuple(found)), *plans[1:]),
        "\n".join(dict.fromkeys(descriptions)),
        tuple(inputs.lists_read),
        tuple(dict.fromkeys(path.parent for paths in inputs.globs.values() for path in paths)),
    )


def check_is_plan(root: Node, findings: Findings) -> None:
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


def _name(names: Sequence[Node], path: Path, findings: Findings) -> str:
    """`names` has the plan's `name` as each combination reads it."""
    if not names:
        stem = text_from(path.stem).removesuffix(".plan")
        return stem if stem.strip(".") else "plan"
    name: str = names[0].value
    if any(other.value != name for other in names):
        message = "a plan has one `name`, so it cannot depend on the matrix"
        findings.add(error("invalid-value", message), names[0])
    elif not name.strip(".") or any(mark in name for mark in "/\\\0"):
        message = f"`name` names the default output folder, and `{name}` cannot"
        findings.add(error("invalid-value", message, help="leave out slashes"), names[0])
    return name


def _merged(particular: Sequence[list[Diagnostic]], plans: Sequence[Plan]) -> list[Diagnostic]:
    """What the combinations found; one that only some have says where it first occurs."""
    counts = Counter(key for found in particular for key in set(map(identity, found)))
    merged = []
    for found, plan in zip(particular, plans, strict=True):
        note = f"with {combination_text(plan.combination)}"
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
