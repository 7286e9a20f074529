"""A run that stops early leaves no report that says "succeeded"."""

import json
import signal

import pytest

from linkplan import LinkplanError

REPORTS = """\
name: demo
vars: {stem: own}
reports:
- {file: $(stem).html}
# a comment
- {file: own.md}
- {file: own.json}
- {file: verdict.csv, template: verdict.j2}
"""
RUN = ["run", "p.plan.yaml", "--no-cache", "--report", "asked.md"]


@pytest.fixture
def succeeded(project):
    project.write("verdict.j2", "{{ 'succeeded' if succeeded else 'failed' }}")
    project.app(REPORTS)
    assert project.linkplan(*RUN).status == 0
    return project


def assert_all_failed(project, code):
    folder = "linkplan-out/demo"
    for name in ("asked.md", f"{folder}/own.md", f"{folder}/own.html"):
        assert code in project.read(name) and "succeeded" not in project.read(name)[:2000]
    assert json.loads(project.read(f"{folder}/own.json"))["succeeded"] is False
    assert project.read(f"{folder}/verdict.csv") == "failed"
    assert "@helper" in project.read(f"{folder}/app.ll")


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("helper.ll}", "gone.ll}", "missing-file"),
        ("to: app}]", "to: app", "yaml-syntax"),
        ("file: app.ll}]", "file: app.ll}, {module: app, file: app.o}]", "tools-refused"),
    ],
)
def test_a_plan_that_is_refused(succeeded, old, new, code):
    succeeded.write("p.plan.yaml", succeeded.read("p.plan.yaml").replace(old, new))
    before = succeeded.files(".")
    assert succeeded.linkplan(*RUN, "--no-tools", "--dry-run").status == 1
    assert succeeded.files(".") == before
    assert succeeded.linkplan(*RUN, "--no-tools").status == 1
    assert_all_failed(succeeded, code)


def test_a_plan_that_a_program_wrote_as_json(project):
    plan = {"version": 1, "description": "see own.md", "modules": {"a": "a.ll"}}
    project.write("p.plan.yaml", json.dumps(plan | {"reports": [{"file": "own.md"}]}))
    module = project.write("a.ll", "@a = global i8 0")
    assert project.linkplan(*RUN).status == 0
    module.unlink()
    assert project.linkplan(*RUN).status == 1
    assert "missing-file" in project.read("linkplan-out/p/own.md")


def test_ctrl_c(succeeded):
    """The plan's own program presses it."""
    succeeded.write("press.sh", "kill -INT $PPID\nexec sleep 60\n")
    succeeded.app(REPORTS + "generated: {a.txt: {run: [sh, press.sh]}}\n")
    process = succeeded.start(*RUN, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert (process.communicate(timeout=30), process.returncode) == ((b"", b""), 130)
    assert_all_failed(succeeded, "run-stopped")


def test_a_program_that_runs_the_plan(succeeded):
    (succeeded.folder / "helper.ll").unlink()
    with pytest.raises(LinkplanError):
        succeeded.journal(out_dir=None, reports=["asked.md"])
    assert_all_failed(succeeded, "missing-file")


def test_an_input_is_not_taken_for_a_report(project):
    project.write("list.txt", "gone.ll\n")
    project.plan('modules: {app: {files: "@list.txt"}}')
    assert project.run("--report", "list.txt").status == 1
    assert project.read("list.txt") == "gone.ll\n"
