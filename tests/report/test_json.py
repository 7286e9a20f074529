import json
from pathlib import Path
from typing import get_args

import jsonschema
import pytest

from linkplan.journal.events import Event
from linkplan.report.render import render_report
from tests.report.journals import HOSTILE, failed_run, sample

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "schemas/report.schema.json").read_text())
FROZEN = json.loads((ROOT / "tests/frozen/report-1.json").read_text())


def report(journal):
    return json.loads(render_report(journal, ".json"))


def cut_to(shape, value):
    """`value` without the keys that were added since `shape` was written."""
    if isinstance(shape, dict):
        return {key: cut_to(shape[key], value[key]) for key in shape}
    if isinstance(shape, list):
        return [cut_to(*pair) for pair in zip(shape, value, strict=True)]
    return value


def test_the_frozen_report_is_still_written_and_still_valid():
    journal = sample()
    journal.runs = [failed_run(cpu="haswell")]
    assert cut_to(FROZEN, report(journal)) == FROZEN
    jsonschema.validate(FROZEN, SCHEMA)


def test_a_report_fits_the_schema_and_keeps_names_exactly():
    name = HOSTILE + "é\udcff"
    found = report(sample(name))
    jsonschema.validate(found, SCHEMA)
    assert found["runs"][0]["modules"][0]["symbols"][0]["name"] == name


def test_the_schema_refuses_an_event_that_lacks_a_field():
    found = report(sample())
    del found["runs"][0]["modules"][1]["events"][3]["needed_by"]
    with pytest.raises(jsonschema.ValidationError, match="needed_by"):
        jsonschema.validate(found, SCHEMA)


@pytest.mark.parametrize("kind", get_args(Event))
def test_the_schema_and_the_manual_have_every_field_of_every_event(kind):
    journal, keys = sample(), kind._fields
    journal.runs[0].modules["shapes"].events = [kind._make("" for _ in keys)]
    [event] = report(journal)["runs"][0]["modules"][0]["events"]
    name = event.pop("event")
    assert tuple(event) == keys
    assert tuple(SCHEMA["$defs"][name]["properties"]) == keys
    fields = ", ".join(f"`{field}`" for field in keys)
    assert f"| `{name}` | {fields} |" in (ROOT / "docs/reports.md").read_text(encoding="utf-8")
