"""The schema on a whole plan, as an editor applies it, and on its structure, as linkplan does."""

import copy
import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from linkplan.plan.document import parse_document
from linkplan.plan.nodes import Findings
from linkplan.plan.schema import Validator, conform, schema_text
from tests.plan.example import EVERY_KEY

SCHEMA = json.loads(schema_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
FROZEN = sorted((Path(__file__).parents[1] / "frozen").glob("plan-*.yaml"))
RECIPES = sorted((Path(__file__).parents[2] / "recipes").rglob("*.plan.yaml"))


def walk(value, path=()):
    yield path, value
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(child, (*path, key))


PROPERTIES = [(path[-1], one) for path, one in walk(SCHEMA) if path[-2:-1] == ("properties",)]


def test_it_is_a_schema_that_describes_every_key():
    VALIDATOR.check_schema(SCHEMA)
    assert [key for key, schema in PROPERTIES if not schema.get("description")] == []


def test_it_has_no_rule_that_the_structure_would_hide():
    """The structure has no real text, no user's keys, and no more than two of anything."""
    keywords = {
        (path[-1], value if isinstance(value, int | str) else None)
        for path, value in walk(SCHEMA)
        if path and isinstance(path[-1], str) and path[-2:-1] not in [("properties",), ("$defs",)]
    }
    notes = "$schema $defs $comment title description default examples patternProperties ^x-"
    rules = "$ref anyOf type enum minimum maximum items properties additionalProperties required"
    rest = {one for one in keywords if one[0] not in f"{notes} {rules}".split()}
    counts = {("minItems", 1), ("minProperties", 1)}
    assert rest == {*counts, ("pattern", SCHEMA["$defs"]["variable"]["pattern"])}


def test_each_of_many_entries_that_look_alike_is_judged_by_itself(plans):
    budgets = ["1", "many", "3", "-4"]
    edges = "".join(f"- {{kind: import, from: a, to: b, budget: {n}}}\n" for n in budgets)
    found = plans.errors(f"modules: {{a: a.ll, b: b.ll, c: [], d: [], e: []}}\nedges:\n{edges}")
    assert [one.place.line for one in found] == [2, 2, 2, 5, 7]


def test_the_frozen_plans_have_every_key():
    plans = [yaml.safe_load(path.read_text()) for path in FROZEN]
    used = {path[-1] for path, _ in walk(plans) if path}
    assert {key for key, _ in PROPERTIES} <= used


@pytest.mark.parametrize(
    "text",
    [EVERY_KEY, *(path.read_text() for path in RECIPES)],
    ids=["every-key", *(path.name for path in RECIPES)],
)
def test_an_editor_accepts_our_plans(text):
    assert [found.message for found in VALIDATOR.iter_errors(yaml.safe_load(text))] == []


def conforms(plan):
    findings = Findings("plan")
    root = parse_document(json.dumps(plan), findings)
    conform(root, Validator(), is_expanded=False)
    return not findings.diagnostics


@pytest.mark.parametrize("replacement", ["word", [], ["word"], {}, {"key": "word"}], ids=str)
def test_both_readings_agree_on_a_changed_value(replacement):
    example = json.loads(json.dumps(yaml.safe_load(EVERY_KEY)))
    for (section, *steps), _ in list(walk(example))[1:]:
        plan = {"version": 1, "modules": {"m": {}}, section: copy.deepcopy(example[section])}
        parent, key = plan, section
        for step in steps:
            parent, key = parent[key], step
        parent[key] = replacement
        assert conforms(plan) == VALIDATOR.is_valid(plan), (section, *steps)
