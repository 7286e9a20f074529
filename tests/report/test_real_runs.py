"""Reports of a real run, written by the command line."""

import json
import re
from pathlib import Path

import jsonschema

ROOT = Path(__file__).parents[2]
RECIPE = "recipes/postgres-jit/postgres-jit.plan.yaml"
MANUAL = (ROOT / "docs/reports.md").read_text(encoding="utf-8")


def test_reports_fit_the_schema_and_are_the_same_from_the_cache(project, tmp_path):
    def reports(name, jobs):
        files = [tmp_path / f"{name}.{kind}" for kind in ("json", "txt", "md", "dot", "xml")]
        options = [f"--cache-dir={tmp_path}/cache", f"--out-dir={tmp_path}/{name}", f"-j{jobs}"]
        options += [f"--report={file}" for file in files]
        assert project.linkplan("run", ROOT / RECIPE, *options).status == 0
        return [file.read_bytes() for file in files]

    fresh = reports("fresh", 1)
    assert reports("cached", 2) == fresh
    schema = json.loads((ROOT / "schemas/report.schema.json").read_text())
    jsonschema.validate(json.loads(fresh[0]), schema)


def test_the_manuals_template_writes_a_version_script(project):
    Path("exports.map.j2").write_text(re.search(r"(?s)```jinja\n(.*?)```", MANUAL)[1])
    Path("p.plan.yaml").write_text("""
version: 1
modules:
  app: {ir: "@shown = global i8 0  @hidden = internal global i8 0"}
reports: [{file: exports.map, template: exports.map.j2}]
""")
    assert project.run().status == 0
    assert Path("out/exports.map").read_text() == "{\n  global:\n    shown;\n  local: *;\n};\n"
