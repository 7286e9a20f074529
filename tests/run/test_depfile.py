import os
import shlex
import subprocess

from tests.llvm import need
from tests.project import COMMAND, ENVIRONMENT, returning


def test_make_reruns_a_plan_when_an_input_changes_appears_or_goes(project):
    project.write("my ir/a$#.ll", returning("a"))
    project.plan('modules: {app: {files: ["my ir/*.ll"]}}\noutputs: [{module: app, file: app.ll}]')
    recipe = shlex.join([*COMMAND, "run", "p.plan.yaml", "--out-dir", "out", "--depfile", "app.d"])
    project.write("Makefile", f"out/app.ll:\n\t{recipe}\n-include app.d\n")

    def make(*flags):
        command = [need("make"), "-s", *flags]
        return subprocess.run(command, env=os.environ | ENVIRONMENT, check=False).returncode

    def is_stale_after(change):
        assert project.run("--depfile", "app.d").status == 0
        for path in project.folder.rglob("*"):
            os.utime(path, (1000, 1000))
        assert make("-q") == 0
        change()
        return make("-q") == 1

    assert is_stale_after(lambda: project.write("my ir/a$#.ll", returning("a", 1)))
    assert is_stale_after(lambda: project.write("my ir/b.ll", returning("b")))
    assert is_stale_after((project.folder / "my ir/a$#.ll").unlink)
    assert make() == 0
    assert "@a(" not in project.read("out/app.ll")


def test_it_lists_headers(project):
    need("clang-14")
    header = project.write("value.h", "#define VALUE 1\n")
    project.write("a.c", '#include "value.h"\nint a = VALUE;\n')
    project.plan("modules: {a: {compile: [a.c]}}\noutputs: [{module: a, file: a.ll}]")
    for _ in ("miss", "hit"):
        assert project.run("--depfile", "a.d").status == 0
        assert project.read("a.d").startswith("out/a.ll:") and str(header) in project.read("a.d")
