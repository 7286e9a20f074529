from xml.etree import ElementTree

import pytest

from tests.project import returning


@pytest.fixture(autouse=True)
def plans(project, monkeypatch):
    project.write("plans/f.ll", returning("f"))
    modules = "modules: {a: f.ll}\noutputs: [{module: a, file: a.ll}]\n"
    project.plan(modules + "expect: [{module: a, defines: [f]}]", "plans/good.plan.yaml")
    project.plan(modules + "expect: [{module: a, absent: [f]}]", "plans/wrong.plan.yaml")
    project.plan(modules.replace("a.ll", "a.o"), "plans/tool.plan.yaml")
    project.plan("moduls: {}", "plans/deep/invalid.plan.yaml")
    monkeypatch.setenv("PATH", str(project.folder))


def test_one_line_for_each_plan_and_nothing_left_behind(project):
    before = project.files("plans")
    status, out, _ = project.linkplan("test", "plans")
    assert status == 1
    assert [line.partition(":")[0] for line in out.splitlines()] == [
        "FAIL plans/deep/invalid.plan.yaml",
        "PASS plans/good.plan.yaml",
        "SKIP plans/tool.plan.yaml",
        "FAIL plans/wrong.plan.yaml",
        "1 passed, 2 failed, 1 skipped",
    ]
    assert project.files("plans") == before and project.files("linkplan-out") == {}


def test_a_skip_says_why_and_can_be_made_a_failure(project):
    status, out, _ = project.linkplan("test", "plans/tool.plan.yaml")
    assert status == 0 and "`llc` is needed" in out
    assert project.linkplan("test", "plans/tool.plan.yaml", "--no-skip").status == 1


def test_junit(project):
    project.linkplan("test", "plans", "--junit", "results.xml")
    results = ElementTree.fromstring(project.read("results.xml"))
    counts = [len(results.findall(f".//{kind}")) for kind in ("testsuite", "failure", "skipped")]
    assert counts == [4, 1, 1]


def test_github_gets_an_annotation_at_the_line(project, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    out = project.linkplan("test", "plans/wrong.plan.yaml").out
    assert "\n::error file=plans/wrong.plan.yaml,line=4," in out
    assert "title=expectation-failed::expected: `a` does not have f%0Ait has f\n" in out


def test_a_folder_without_plans_is_an_error(project):
    (project.folder / "empty").mkdir()
    assert project.linkplan("test", "empty").status == 1
