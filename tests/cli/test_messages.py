"""How much `linkplan run` says: tools' commands, repeated mistakes, and the summary's length."""

import json
import subprocess

import pytest

from tests.llvm import need
from tests.project import returning


def pasted(command):
    return subprocess.run(command, shell=True, capture_output=True, text=True, cwd="/", check=False)


def test_quiet_prints_only_warnings_and_errors(project):
    project.app()
    assert project.run("-q") == (0, "", "")
    project.write("helper.ll", "not IR")
    status, out, err = project.run("-q")
    assert (status, out) == (1, "") and "error[" in err


def test_verbose_prints_commands_that_can_be_pasted(project, monkeypatch):
    need("clang-14")
    monkeypatch.setattr("tempfile.tempdir", str(project.folder))
    project.write("my file.c", "int f(void) { return sizeof GREETING; }")
    project.plan("""
        modules:
          a: {compile: my file.c, flags: ['-DGREETING="it''s $HOME"'], pipeline: [{opt: dce}]}
    """)
    status, _, err = project.run("-v", "-j1")
    results = {command: pasted(command) for command in err.splitlines()}
    assert status == 0 and "/opt" in err and "/clang" in err
    assert all(done.returncode == 0 and "ret i32 11" in done.stdout for done in results.values())


def test_a_failed_tool_shows_its_command_here_and_in_the_report(project):
    need("clang-14")
    project.write("a.c", "int f(void) { return missing; }")
    project.plan("modules: {a: {compile: a.c, flags: -O1}}")
    command = project.run("--report", "r.json").err.partition("\n  command: ")[2].strip()
    [found] = json.loads(project.read("r.json"))["runs"][0]["diagnostics"]
    assert found["notes"][-1] == f"command: {command}"
    assert "undeclared identifier 'missing'" in pasted(command).stderr


@pytest.mark.parametrize(("header", "kind"), [("int x = ;", "error"), ("#warning old", "warning")])
def test_a_mistake_in_a_header_is_shown_once_with_a_count(project, header, kind):
    need("clang-14")
    project.write("h.h", header)
    project.write("a.c", '#include "h.h"')
    project.write("sub/b.c", '#include "../h.h"')
    project.write("c.c", '#include "h.h"')
    project.write("own.c", f'#include "h.h"\n#{kind} its own')
    project.plan("modules: {one: {compile: [a.c, sub/b.c]}, two: {compile: [c.c, own.c]}}")
    _, out, err = project.run("-j1")
    assert err.count(f"{kind}[") == 2 and f"2 {kind}s" in out
    assert "the same in 2 more compilations" in err and "its own" in err


@pytest.mark.parametrize("runs", [1, 70])
def test_the_summary_stays_within_a_screen(project, runs):
    project.write("f.ll", returning("f", linkage="weak"))
    project.plan(f"""
        matrix: {{run: {list(range(runs))}}}
        modules: {{f: f.ll}}
        for-each:
          - in: {{m: {list(range(12 if runs == 1 else 1))}}}
            modules: {{m$(m): {{pipeline: [internalize, globaldce]}}}}
            edges: {[{"from": "f", "to": "m$(m)"}] * 5}
            outputs: [{{module: m$(m), file: $(run)-$(m).ll}}]
    """)
    status, out, _ = project.run("-j1")
    assert status == 0 and len(out.splitlines()) <= 62
    assert ("and 62 more runs" in out) == (runs == 70)
