"""Loads a plan file, and gives one checked Plan for each run of its matrix.

    document.py      parses the YAML into nodes that know their positions
    conformance.py   checks the nodes against the schema
    matrix.py        works out the runs
    expansion.py     expands the includes, loops and variables of one run
    combination.py   makes a Plan of the result, and checks what the schema cannot

Loading starts no program and reads no IR.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

from linkplan.diagnostics import Diagnostic, LinkplanError, Place, error
from linkplan.globs import is_file
from linkplan.journal.record import combination_text
from linkplan.plan.axes import names_set_by
from linkplan.plan.combination import build_plan
from linkplan.plan.conformance import Conformer
from linkplan.plan.document import parse_document, read_text
from linkplan.plan.expansion import Expander
from linkplan.plan.inputs import InputFinder, text_from
from linkplan.plan.matrix import Combination, Settings, combinations, written_axes
from linkplan.plan.model import Plan, PlanFile
from linkplan.plan.nodes import Findings, YamlNode, each_once, identity
from linkplan.plan.results import written_once
from linkplan.plan.schema import Store, Validator
from linkplan.regexes import regex
from linkplan.version import __version__

FORMAT_VERSION = 1
UNSAVED_PLAN = "<plan>"

# A plan that has none of these is used as it is written, which halves the time for a large one.
_NEEDS_EXPANDING = regex(r"\$\(|\bwhen\b")
_EXPANDED_KEYS = {"vars", "matrix", "include", "for-each"}


def load_plan(
    path: Path | str,
    overrides: Mapping[str, str] | None = None,
    store: Store | None = None,
    *,
    updates_exports: bool = False,
) -> PlanFile:
    """Raises one LinkplanError, with every error in the plan.

    `overrides` are those of `--set`. `store` keeps jsonschema's answers for the next run.
    With `updates_exports`, the "@FILE" of an `exports` claim need not exist yet.
    """
    findings = Findings(text_from(path))
    text = read_text(Path(path), findings.file)
    real_path = Path(path).resolve()
    loaded = _from_text(
        text, real_path, findings, overrides, store, updates_exports=updates_exports
    )
    return loaded._replace(files_read=(real_path, *loaded.files_read))


def plan_from_mapping(
    plan: Mapping[str, object], overrides: Mapping[str, str] | None = None
) -> PlanFile:
    """As if it were `plan.yaml` in the current folder. Messages show its YAML as UNSAVED_PLAN."""
    from linkplan.plan.writing import plan_yaml

    path = Path.cwd() / "plan.yaml"
    return _from_text(plan_yaml(plan), path, Findings(UNSAVED_PLAN), overrides, None)


def salvage_reports(path: Path, overrides: Mapping[str, str]) -> tuple[PlanFile, str]:
    """Finds the reports of a plan that may be invalid, so that a failed run can replace them.

    Returns a plan with only the name and the reports, and the text of the other sections.
    """
    real_path, rest = path.resolve(), ""
    kept, includes, generated = "version: 1\nmodules: {unused: {}}\n", "", ""
    with suppress(LinkplanError):
        for section in _sections(read_text(path, "") if is_file(path) else ""):
            key = re.split(r" *:", section, maxsplit=1)[0]
            if key in ("name", "vars", "matrix", "reports"):
                kept += f"{section}\n"
            elif key != "description":
                includes += f"{section}\n" if key == "include" else ""
                generated += f"{section}\n" if key == "generated" else ""
                rest += re.sub(r"(?m)(^|\s)#.*", "", section)
    rest = _with_files_named(rest, real_path)
    # The reports may need the included or the generated files, but the mistake may be in those.
    attempts = dict.fromkeys((kept + includes, kept + includes + generated, kept))
    for text, settings in product(attempts, (overrides, {})):
        with suppress(LinkplanError):
            return _from_text(text, real_path, Findings(""), settings, None), rest
    return PlanFile(_name([], real_path, Findings("")), ()), rest


def _with_files_named(text: str, plan: Path) -> str:
    """`text`, and that of each YAML file that it may include, however broken the plan is."""
    texts, seen = [text], {plan}
    for one in texts:  # which grows
        for name in re.findall(r"(?<![\w./-])[\w./-]+\.ya?ml\b", one):
            path = (plan.parent / name).resolve()
            if path not in seen and is_file(path):
                seen.add(path)
                with suppress(LinkplanError):
                    texts.append(read_text(path, ""))
    return "\n".join(texts)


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


class PlanReader:
    """Reads a plan's text, and expands it for each run of its matrix.

    The constructor raises only for an error that ends all checking. Others go to `findings`.
    """

    def __init__(
        self,
        text: str,
        real_path: Path,
        findings: Findings,
        overrides: Mapping[str, str],
        store: Store | None = None,
    ) -> None:
        written = parse_document(text, findings)
        _check_is_plan(written, findings)
        self._is_expanded = not (
            _NEEDS_EXPANDING.search(text) or _EXPANDED_KEYS & written.value.keys()
        )
        self.validator = Validator(store, real_path)
        conformer = Conformer(self.validator, findings, awaits_variables=not self._is_expanded)
        self._written = conformer.conform(written)
        self.inputs = InputFinder(real_path.parent, findings)
        self.settings = Settings(overrides, findings)
        self.expander = Expander(self._written, real_path, conformer, self.settings, self.inputs)
        matrix = self._written.child("matrix") or written.holding({})
        declared = self.expander.declared_variables(names_set_by(written_axes(matrix)))
        self.combinations = combinations(matrix, declared, self.settings, self.inputs)

    def expanded(self, combination: Combination) -> YamlNode:
        if self._is_expanded:
            return self._written
        self.inputs.generated = []  # those of the run before
        conformer = Conformer(self.validator, self.inputs.findings, awaits_variables=False)
        return conformer.conform(self.expander.expand(combination.variables))


def _from_text(
    text: str,
    real_path: Path,
    findings: Findings,
    overrides: Mapping[str, str] | None,
    store: Store | None,
    *,
    updates_exports: bool = False,
) -> PlanFile:
    reader = PlanReader(text, real_path, findings, overrides or {}, store)
    general, inputs = findings.take(), reader.inputs
    inputs.updates_exports = updates_exports

    plans, by_run, names, descriptions = [], [], [], []
    for combination in reader.combinations:
        root = reader.expanded(combination)
        plans.append(build_plan(root, combination.labels, inputs, findings))
        by_run.append(findings.take())
        names += root.each("name")
        descriptions.append(root.get("description", "").strip())
    reader.settings.check_all_used()
    plans = written_once(plans, findings)
    name = _name(names, real_path, findings)

    found = _in_order([*general, *_merged(by_run, plans), *findings.take()], findings.file)
    if any(one.severity == "error" for one in found):
        raise LinkplanError(*found)
    reader.validator.save()
    return PlanFile(
        name,
        (plans[0]._replace(warnings=tuple(found)), *plans[1:]),
        "\n".join(dict.fromkeys(descriptions)),
        (*reader.expander.included, *inputs.lists_read),
        tuple(inputs.folders_searched),
    )


def _check_is_plan(root: YamlNode, findings: Findings) -> None:
    """Stops at a file that is not a plan or has a later format. Other errors would be noise."""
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


def _name(names: Sequence[YamlNode], path: Path, findings: Findings) -> str:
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


def _merged(by_run: Sequence[list[Diagnostic]], plans: Sequence[Plan]) -> list[Diagnostic]:
    """The diagnostics of all runs. One that only some runs have gets a note that names its run."""
    counts = Counter(key for found in by_run for key in set(map(identity, found)))
    merged = []
    for found, plan in zip(by_run, plans, strict=True):
        note = f"with {combination_text(plan.combination)}"
        merged += [
            one._replace(notes=(*one.notes, note)) if counts[identity(one)] < len(plans) else one
            for one in found
        ]
    return merged


def _in_order(diagnostics: Sequence[Diagnostic], plan_file: str) -> list[Diagnostic]:
    """Each diagnostic once, in the order of its place. Those in the plan itself come first."""

    def position(found: Diagnostic) -> tuple[bool, Place, str]:
        place = found.place or Place(plan_file)
        return place.file != plan_file, place, found.message

    return sorted(each_once(diagnostics), key=position)
