"""`entries`, and edges of the kind `builtin`."""

import json
from pathlib import Path

import pytest

from tests.llvm import need


@pytest.fixture
def build(project):
    need("clang-14")
    project.write("p.plan.yaml", Path(__file__).with_name("plan-1-builds.yaml").read_text())
    project.write("device.c", "int generic_answer(void) { return 42; }")
    project.write("main.c", "int answer(void); int main(void) { return answer(); }")
    entries = [
        {"directory": ".", "file": f"{name}.c", "command": f"cc -O2 -c {name}.c -o out/{name}.o"}
        for name in ("main", "other")
    ]
    project.write("compile_commands.json", json.dumps(entries))
    return project


def test_clang_inlines_the_finished_builtin_module_into_the_chosen_entries(build):
    assert build.run("--no-cache").status == 0
    assert "ret i32 42" in build.read("out/app.ll")
    assert "answer" not in build.read("out/app.ll")


def test_a_changed_builtin_module_compiles_its_users_again(build):
    assert build.run("--dry-run").status == 0
    assert build.ran()
    assert not build.ran()
    build.write("device.c", "int generic_answer(void) { return 43; }")
    build.ran()
    assert "ret i32 43" in build.read("out/app.ll")


def test_a_builtin_module_that_fails_is_the_one_error(build):
    build.write("device.c", "not C")
    assert [(one.code, one.module) for one in build.journal().problems()] == [
        ("tool-failed", "device")
    ]
