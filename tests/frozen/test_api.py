"""The Python API as programs use it. A change that breaks one breaks users: add, never edit."""

import pytest

import linkplan
from tests.llvm import assemble
from tests.project import calling, returning

COUNTER = """
@count = internal global i32 0
define i32 @next() {
  %n = load i32, ptr @count
  ret i32 %n
}
"""


def test_the_names():
    assert set(linkplan.__all__) >= {
        *("Diagnostic", "ImportVerdict", "Imported", "Journal", "Library", "LinkplanError"),
        *("Module", "import_into", "module_text", "open_library", "parse_module", "read_module"),
        "run_plan",
    }
    assert all(getattr(linkplan, name) for name in linkplan.__all__)


def test_one_library_serves_one_destination_after_another(project):
    member = project.write("server/small.bc", assemble(returning("small", 4) + COUNTER))
    library = linkplan.open_library("server")
    member.unlink()
    query = linkplan.read_module(project.write("query.ll", calling("query", "small")))
    for _ in range(2):
        imported = linkplan.import_into(query, library, budget=150, decay=0.5)
        text = linkplan.module_text(imported.module)
        assert "define available_externally i32 @small()" in text and assemble(text)
        assert imported.warnings == ()
    assert "declare i32 @small()" in linkplan.module_text(query)
    [verdict] = linkplan.import_into(linkplan.parse_module(calling("q", "next")), library).verdicts
    assert (verdict.symbol, verdict.verdict) == ("next", "refused") and "count" in verdict.reason


def test_run_plan_returns_the_journal(project):
    project.app("vars: {name: x}\nexpect: [{module: app, defines: [$(name)]}]")
    journal = linkplan.run_plan(
        "p.plan.yaml", out_dir="built", settings={"name": "helper"}, reports=["r.json"], jobs=2
    )
    [run] = journal.runs
    assert journal.succeeded and journal.problems() == []
    assert [(each.module, each.file) for each in run.outputs] == [("app", "app.ll")]
    assert [(each.name, each.defined) for each in run.modules["helper"].symbols] == [
        ("helper", True)
    ]
    assert not linkplan.run_plan("p.plan.yaml", out_dir="built").succeeded
    assert project.files("cache") == {}


def test_bad_input_raises_diagnostics():
    with pytest.raises(linkplan.LinkplanError) as raised:
        linkplan.parse_module(b"\n@x = globl i32 0", "x.ll")
    [found] = raised.value.diagnostics
    assert (found.severity, found.code, found.place[:2]) == ("error", "invalid-ir", ("x.ll", 2))
