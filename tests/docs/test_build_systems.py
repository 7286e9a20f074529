"""The manual's rules for Make, Ninja and CMake, run by those programs."""

import os
import shlex
import subprocess

import pytest

from tests.docs.manual import blocks
from tests.llvm import need, tool
from tests.project import COMMAND, ENVIRONMENT


@pytest.fixture
def build(project):
    """Runs a command that finds `linkplan` and LLVM 14's tools by their plain names."""
    script = project.write("bin/linkplan", f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    script.chmod(0o755)
    for program in ("clang", "llvm-link", "opt"):
        (script.parent / program).symlink_to(need(f"{program}-14"))
    variables = os.environ | ENVIRONMENT | {"PATH": f"{script.parent}:{os.environ['PATH']}"}

    def run(program, *arguments):
        return subprocess.check_output([need(program), *arguments], env=variables, text=True)

    return run


def test_the_makefile_and_the_plan_give_the_same_ir(project, build):
    page = "docs/cmake-and-make.md"
    project.write("Makefile", blocks(page, "make")[0])
    project.plan(blocks(page, "yaml")[0] + "llvm: 14\n")
    project.write("table.py", 'print("#define FACTOR 3")')
    project.write("src/scale.c", '#include "table.h"\nfloat scale(float x) { return x / FACTOR; }')
    project.write("src/fast.c", "float third(float x, long n) { return x / 3 + n; }")
    project.write("src/fast_test.c", "#error")
    build("make")
    assert project.run("-j1").status == 0
    for name in ("runtime32.bc", "runtime64.bc"):
        assert project.linkplan("diff", f"build/{name}", f"out/{name}") == (0, "", "")
    assert project.linkplan("diff", "out/runtime32.bc", "out/runtime64.bc").status == 1


@pytest.mark.parametrize(
    ("language", "file", "generator"),
    [
        ("make", "Makefile", None),
        ("ninja", "build.ninja", None),
        ("cmake", "CMakeLists.txt", "Ninja"),
        ("cmake", "CMakeLists.txt", "Unix Makefiles"),
    ],
)
def test_a_rule_calls_linkplan_only_after_a_change(project, build, language, file, generator):
    start = "cmake_minimum_required(VERSION 3.20)\nproject(app NONE)\n" if generator else ""
    project.write(file, start + blocks("docs/ci.md", language)[0])
    project.write("src/a.c", "#include <stddef.h>\nsize_t a(void) { return 0; }")
    plan = """
        llvm: 14
        modules: {app: {compile: "src/*.c"}}
        outputs: [{module: app, file: app.bc}, {module: app, file: app.h}]
    """
    project.plan(plan, "app.plan.yaml")
    command, output = [language], "ir/app.bc"
    if generator:
        need("ninja" if generator == "Ninja" else "make")
        build("cmake", "-B", "build", "-G", generator)
        command, output = ["cmake", "--build", "build"], f"build/{output}"

    assert "app succeeded" in build(*command)
    assert "app succeeded" not in build(*command)
    project.write("src/b.c", "int b(void) { return 0; }")
    assert "app succeeded" in build(*command)
    assert b"@b()" in tool("llvm-dis-14", output, "-o", "-")
