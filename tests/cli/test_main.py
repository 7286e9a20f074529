import os
import pty
import sys
from unittest.mock import Mock

import pytest

from linkplan.cli import COMMANDS
from linkplan.version import __version__
from tests.project import returning


def test_version(project):
    assert project.linkplan("--version") == (0, f"linkplan {__version__}\n", "")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_examples(project, command):
    status, out, _ = project.linkplan(command, "--help")
    assert status == 0 and f"examples:\n  linkplan {command}" in out


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "usage: linkplan COMMAND"),
        (["rnu"], "did you mean `run`?"),
        (["a.plan.yaml"], "did you mean `linkplan run a.plan.yaml`?"),
        (["a.ll", "b.ll"], "did you mean `linkplan link a.ll`?"),
        (["link", "a.ll", "-only-neded"], "did you mean `-only-needed`?"),
        (["why", "a.ll", "app", "main"], "name only the symbol"),
        (["why", "a.ll", "main", "--set", "a=b"], "--set goes with a plan"),
        (["run"], "PLAN"),
        (["run", "p", "-j", "0"], "not a number from 1"),
        (["run", "p", "--set", "x"], "not NAME=VALUE"),
        (["run", "p", "--report", "r.pdf"], "must end in"),
    ],
)
def test_wrong_usage_is_status_2(project, arguments, complaint):
    status, out, err = project.linkplan(*arguments)
    assert (status, out) == (2, "") and complaint in err


@pytest.mark.parametrize("command", [[], ["run"]])
def test_help_is_a_command_too(project, command):
    assert project.linkplan("help", *command) == project.linkplan(*command, "--help")


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        (".", "did you mean `p.plan.yaml`?"),
        ("ir", "linkplan init ir"),
        ("main.ll", "linkplan link"),
    ],
)
@pytest.mark.parametrize("command", ["run", "reduce -o small --test true"])
def test_what_is_no_plan_gets_advice(project, command, path, advice):
    project.app()
    project.write("ir/f.ll", returning("f"))
    status, _, err = project.linkplan(*command.split(), path)
    assert status == 1 and advice in err


def test_validate_searches_a_folder(project):
    project.app()
    assert project.linkplan("validate", ".") == (0, "p.plan.yaml: valid\n", "")


def test_a_failed_run_says_what_it_wrote_and_what_not(project):
    project.app("reports: [{file: r.md}]\nexpect: [{module: app, absent: [main]}]")
    lines = project.run("--report", "r.txt").out.splitlines()
    assert lines[-2:] == ["no output was written", "reports are in out/r.md, r.txt"]


def test_a_reports_extension_may_be_in_capitals_in_a_plan_too(project):
    project.app("reports: [{file: R.MD}]")
    assert project.run("--report", "S.MD").status == 0
    assert project.read("out/R.MD") == project.read("S.MD")


def test_an_invalid_plan_replaces_an_earlier_junit_report(project):
    project.app()
    assert project.run("--report", "r.xml").status == 0
    project.app("edgs: []")
    assert project.run("--report", "r.xml").status == 1
    assert '<error message="unknown-key' in project.read("r.xml")


@pytest.mark.parametrize(
    ("exhaustion", "code"), [(MemoryError, "out-of-memory"), (RecursionError, "limit-exceeded")]
)
def test_running_out_is_an_error_not_a_traceback(project, monkeypatch, exhaustion, code):
    monkeypatch.setattr("yaml.parse", Mock(side_effect=exhaustion))
    status, _, err = project.run()
    assert status == 1 and err.startswith(f"error[{code}]")


def test_outputs_go_to_a_folder_named_after_the_plan(project):
    project.app("name: demo")
    assert project.linkplan("run", "p.plan.yaml").status == 0
    assert list(project.files("linkplan-out")) == ["demo/app.ll"]


def test_names_outside_ascii_work_in_an_ascii_locale(project):
    project.write("größe.ll", returning('"größe"'))
    project.plan("""
        modules: {a: größe.ll}
        outputs: [{module: a, file: maß.ll}]
        expect: [{module: a, defines: [größe]}]
    """)
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    process = project.start("run", "p.plan.yaml", "--out-dir", "out", environment=ascii_only)
    out, err = process.communicate()
    assert (process.returncode, err) == (0, b"") and "maß.ll" in out.decode()
    assert list(project.files()) == ["maß.ll"]


def test_progress_is_drawn_only_on_a_terminal(project, monkeypatch):
    project.app("generated: {slow: {run: sleep 0.6}}")  # quicker work shows no bar
    monkeypatch.setenv("TERM", "xterm")
    assert project.run("--no-cache").err == ""
    screen, device = pty.openpty()
    with os.fdopen(device, "w") as terminal, os.fdopen(screen, "rb") as shown:
        with monkeypatch.context() as patched:
            patched.setattr(sys, "stderr", terminal)
            assert project.run("--no-cache").status == 0
        print(file=terminal, flush=True)
        assert b"reading" in shown.readline()
