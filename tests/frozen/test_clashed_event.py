"""The JSON report's `clashed` event."""

import json

from linkplan.cli import main


def test_a_duplicate_symbol_is_an_event(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        (tmp_path / f"{name}.ll").write_text("@x = global i8 0\n")
    (tmp_path / "p.plan.yaml").write_text("""
version: 1
modules: {a: {file: a.ll}, b: {file: b.ll}}
edges: [{from: b, to: a}]
""")
    assert main(["run", "p.plan.yaml", "--no-cache", "--report", "r.json"]) == 1
    [run] = json.loads((tmp_path / "r.json").read_text())["runs"]
    [clash] = [e for module in run["modules"] for e in module["events"] if e["event"] == "clashed"]
    assert clash["edge"] == run["edges"][0]["number"]
    keys = ("symbol", "source", "origin", "first_origin")
    assert [clash[key] for key in keys] == ["x", "b", "b.ll:1", "a.ll:1"]
    assert clash["reason"]
