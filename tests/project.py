"""A scratch folder with plans in it, and the command line run there."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

import linkplan
from linkplan.cli import main

COMMAND = [sys.executable, "-m", "linkplan"]
ENVIRONMENT = {"PYTHONPATH": str(Path(linkplan.__file__).parents[1])}


class Done(NamedTuple):
    status: int
    out: str
    err: str


def returning(name, value=0, linkage=""):
    return f"define {linkage} i32 @{name}() {{\n  ret i32 {value}\n}}\n"


def calling(name, callee):
    return (
        f"declare i32 @{callee}()\n"
        f"define i32 @{name}() {{\n  %r = call i32 @{callee}()\n  ret i32 %r\n}}\n"
    )


class Project:
    def __init__(self, folder, capsys, monkeypatch):
        self.folder, self._capsys = folder, capsys
        monkeypatch.chdir(folder)
        monkeypatch.setenv("LINKPLAN_CACHE_DIR", str(folder / "cache"))
        monkeypatch.delenv("GITHUB_ACTIONS", raising=False)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        return (self.folder / name).read_text()

    def plan(self, text, name="p.plan.yaml"):
        """`version: 1` is line 1, and `text` starts on line 2."""
        return self.write(name, "version: 1\n" + textwrap.dedent(text).lstrip("\n"))

    def app(self, more=""):
        """main.ll calls `helper` of helper.ll, and the plan links them into out/app.ll."""
        self.write("main.ll", calling("main", "helper"))
        self.write("helper.ll", returning("helper", 7))
        self.plan(
            "modules: {app: main.ll, helper: helper.ll}\n"
            "edges: [{from: helper, to: app}]\n"
            "outputs: [{module: app, file: app.ll}]\n" + textwrap.dedent(more)
        )

    def linkplan(self, *arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        return Done(status, *self._capsys.readouterr())

    def run(self, *arguments):
        return self.linkplan("run", "p.plan.yaml", "--out-dir", "out", *arguments)

    def journal(self, **options):
        return linkplan.run_plan(
            "p.plan.yaml", **{"out_dir": "out", "cache_dir": "cache"} | options
        )

    def ran(self, **options):
        """Runs the plan, which must succeed, and says why each step that ran did."""
        journal = self.journal(**options)
        assert journal.succeeded, journal.problems()
        return {step.name: step.reason for step in journal.steps if step.ran}

    def files(self, folder="out"):
        found = sorted(path for path in (self.folder / folder).rglob("*") if path.is_file())
        return {str(path.relative_to(self.folder / folder)): path.read_bytes() for path in found}

    def start(self, *arguments, environment=(), **options):
        """The command line in a process of its own."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        variables = os.environ | ENVIRONMENT | dict(environment)
        return subprocess.Popen([*COMMAND, *arguments], env=variables, **options)


@pytest.fixture
def project(tmp_path, capsys, monkeypatch):
    return Project(tmp_path, capsys, monkeypatch)
