"""Loads a plan file, and gives one checked Plan for each run of its matrix.

    document.py      parses the YAML into nodes that know their positions
    schema.py        checks the nodes against the JSON Schema
    matrix.py        works out the runs
    expansion.py     expands the includes, loops and variables of one run
    combination.py   makes a Plan of the result, and checks what the schema cannot

Loading starts no program and reads no IR.
"""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

from linkplan.diagnostics import Diagnostic, LinkplanError, Place
from linkplan.globs import is_file
from linkplan.journal.record import combination_text
from linkplan.plan.combination import build_plan
from linkplan.plan.document import parse_document, read_text
from linkplan.plan.expansion import Expander
from linkplan.plan.inputs import InputFinder, text_from
from linkplan.plan.matrix import Combination, Settings, combinations, names_set_by
from linkplan.plan.model import Plan, PlanFile
from linkplan.plan.nodes import Findings, YamlNode, each_once, identity
from linkplan.plan.outputs import written_once
from linkplan.plan.schema import Store, Validator, conform
from linkplan.plan.writing import plan_yaml
from linkplan.regexes import regex
from linkplan.version import __version__

FORMAT_VERSION = 1
UNSAVED_PLAN = "<plan>"

# A plan that has none of these is used as it is written, which halves the time to load it.
# A backslash counts, since a YAML escape can spell any of the others.
_NEEDS_EXPANDING = regex(r"\$\(|\bwhen\b|\\")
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
    shown, real_path = text_from(path), Path(path).resolve()
    reader = PlanReader(read_text(Path(path), shown), shown, real_path, overrides, store)
    reader.inputs.updates_exports = updates_exports
    loaded = reader.plan_file()
    return loaded._replace(files_read=(real_path, *loaded.files_read))


def plan_from_mapping(
    plan: Mapping[str, object], overrides: Mapping[str, str] | None = None
) -> PlanFile:
    """As if it were `plan.yaml` in the current folder. Messages show its YAML as UNSAVED_PLAN."""
    path = Path.cwd() / "plan.yaml"
    return PlanReader(plan_yaml(plan), UNSAVED_PLAN, path, overrides).plan_file()


class PlanReader:
    """Reads a plan's text, and expands it for each run of its matrix.

    The constructor raises only for an error that ends all checking. Others go to `findings`.
    """

    def __init__(
        self,
        text: str,
        shown: str,  # what messages call the plan
        real_path: Path,
        overrides: Mapping[str, str] | None,
        store: Store | None = None,
    ) -> None:
        self.findings, self._path = Findings(shown), real_path
        written = parse_document(text, self.findings)
        _check_is_plan(written)
        self._is_expanded = not (
            _NEEDS_EXPANDING.search(text) or _EXPANDED_KEYS & written.value.keys()
        )
        self._validator = Validator(store, real_path)
        self._root = conform(written, self._validator, is_expanded=self._is_expanded)
        self.inputs = InputFinder(real_path.parent)
        self.settings = Settings(overrides or {}, self.findings)
        self._expander = Expander(
            self._root, real_path, self._validator, self.settings, self.inputs
        )
        matrix = self._root.child("matrix") or written.holding({})
        set_by_axes = names_set_by(matrix.without("exclude").as_mapping())
        declared = self._expander.declared_variables(set_by_axes)
        self.combinations = combinations(matrix, declared, self.settings, self.inputs)

    def expanded(self, combination: Combination) -> YamlNode:
        if self._is_expanded:
            return self._root
        self.inputs.generated = []  # those of the run before
        root = self._expander.expand(combination.variables)
        return conform(root, self._validator, is_expanded=True)

    def plan_file(self) -> PlanFile:
        findings = self.findings
        general = findings.take()
        plans, by_run, names, descriptions = [], [], [], []
        for combination in self.combinations:
            root = self.expanded(combination)
            plans.append(build_plan(root, combination.values, self.inputs))
            by_run.append(findings.take())
            names += root.each("name")
            descriptions.append(root.get("description", "").strip())
        self.settings.check_all_used()
        plans = written_once(plans, findings)
        name = _given_name(names) if names else _default_name(self._path)

        found = _in_order([*general, *_merged(by_run, plans), *findings.take()], findings.file)
        if any(one.severity == "error" for one in found):
            raise LinkplanError(*found)
        self._validator.save()
        return PlanFile(
            name,
            (plans[0]._replace(warnings=tuple(found)), *plans[1:]),
            "\n".join(dict.fromkeys(descriptions)),
            (*self._expander.included, *self.inputs.lists_read),
            tuple(self.inputs.folders_searched),
        )


def _check_is_plan(root: YamlNode) -> None:
    """Stops at a file that is not a plan or has a later format. Other errors would be noise."""
    if not isinstance(root.value, dict):
        message = "this file is " + ("empty" if root.value is None else "not a plan")
        advice = (
            "a plan is a YAML mapping with `version: 1` and `modules`; `linkplan init` writes one"
        )
        root.fatal("invalid-value", message, help=advice)
    version = str(root.get("version", "")).partition(".")[0]
    if version.isascii() and version.isdigit() and float(version) > FORMAT_VERSION:
        root.findings.take()
        message = (
            f"this plan is of format {root.get('version')},"
            f" and linkplan {__version__} reads format {FORMAT_VERSION}"
        )
        root.value["version"].fatal("unsupported-version", message, help="upgrade linkplan")


def _default_name(path: Path) -> str:
    stem = text_from(path.stem).removesuffix(".plan")
    return stem if stem.strip(".") else "plan"


def _given_name(names: Sequence[YamlNode]) -> str:
    """`names` has the plan's `name` as each combination reads it."""
    name: str = names[0].value
    if any(other.value != name for other in names):
        message = "a plan has one `name`, so it cannot depend on the matrix"
        names[0].error("invalid-value", message)
    elif not name.strip(".") or any(mark in name for mark in "/\\\0"):
        message = f"`name` names the default output folder, and `{name}` cannot"
        names[0].error("invalid-value", message, help="leave out slashes")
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
            return PlanReader(text, "", real_path, settings).plan_file(), rest
    return PlanFile(_default_name(real_path), ()), rest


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
    try:
        entries = parse_document(text, Findings("")).as_mapping()
    except LinkplanError:  # cut before each line that starts a key, to isolate the mistake
        return re.split(r"(?m)^(?=\w)", text)
    as_json = json.JSONEncoder(
        ensure_ascii=False, default=lambda node: "" if node.value is None else node.value
    ).encode
    return [f"{key}: {as_json(node)}\n" for key, node in entries.items()]
