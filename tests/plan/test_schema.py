"""The schema as an editor reads it, through the jsonschema library, and as linkplan does."""

import copy
import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from linkplan.plan.conformance import Conformer
from linkplan.plan.document import parse_document
from linkplan.plan.nodes import Findings
from linkplan.plan.schema import plan_shape, schema_text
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
    Conformer(findings, awaits_variables=True).conform(root, plan_shape())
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
