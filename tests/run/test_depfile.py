import json
import os
import shlex
import subprocess
import time

import pytest

from tests.llvm import assemble, need, tool
from tests.project import COMMAND, ENVIRONMENT, calling, returning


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


@pytest.mark.parametrize("hider", ["sub/v.h", "first/sub/v.h", "second/sub/v.h"])
def test_make_reruns_a_plan_when_a_new_header_hides_another(project, hider):
    need("clang-14")
    project.write("first/sub/other.h", "")
    project.write("last/sub/v.h", "int v = 1;")
    project.write("a.c", '#include "sub/v.h"')
    project.plan("""
        modules: {a: {compile: [a.c], flags: [-Ifirst, -Isecond, -Ilast]}}
        outputs: [{module: a, file: a.ll}]
    """)
    project.write("Makefile", "out/a.ll:\n\ttrue\ninclude a.d\n")
    rules = set()
    for _ in ("miss", "hit"):
        assert project.run("--depfile", "a.d").status == 0
        rules.add(project.read("a.d"))
    assert len(rules) == 1
    now = time.time()
    os.utime("out/a.ll", (now, now))
    assert subprocess.run([need("make"), "-q"], check=False).returncode == 0
    header = project.write(hider, "int v = 2;")
    for changed in (header, header.parent):
        os.utime(changed, (now + 1, now + 1))
    assert subprocess.run([need("make"), "-q"], capture_output=True, check=False).returncode == 1


@pytest.mark.parametrize("program", ["make", "ninja"])
@pytest.mark.parametrize(("sources", "new"), [("*.c", "b.c"), ("a.c", "v.h")])
def test_a_new_file_counts_in_a_folder_that_the_run_writes_to(project, program, sources, new):
    need("clang-14")
    project.write("last/v.h", "int old = 1;")
    project.write("a.c", '#include "v.h"')
    project.plan(f"""
        modules: {{a: {{compile: "{sources}", flags: [-Ilast]}}}}
        outputs: [{{module: a, file: a.ll}}]
    """)
    recipe = shlex.join([*COMMAND, "run", "p.plan.yaml", "--out-dir", ".", "--depfile", "a.d"])
    if program == "make":
        project.write("Makefile", f"a.ll:\n\t{recipe}\n-include a.d\n")
    else:
        rule = f"rule r\n command = {recipe}\n depfile = a.d\n restat = 1\n"
        project.write("build.ninja", f"builddir = logs\n{rule}build a.ll: r\n")

    def calls_linkplan():
        return b"succeeded" in subprocess.check_output(need(program), env=os.environ | ENVIRONMENT)

    assert calls_linkplan()
    assert not calls_linkplan()
    time.sleep(0.02)  # the file system's clock is coarse
    project.write(new, "int added = 2;")
    assert calls_linkplan()
    assert "@added" in project.read("a.ll")


@pytest.mark.parametrize(
    ("build_file", "flags", "is_listed"),
    [("Makefile", "", True), ("build.ninja", "", False), ("build.ninja", "-I/not-yet", True)],
)
def test_the_root_is_left_out_only_for_ninja_and_clangs_own_search(
    project, build_file, flags, is_listed
):
    need("clang-14")
    project.write(build_file, "")
    project.write("a.c", "#include <stddef.h>")
    project.plan(f"""
        modules: {{a: {{compile: [a.c], flags: [{flags}]}}}}
        outputs: [{{module: a, file: a.ll}}]
    """)
    assert project.run("--depfile", "a.d").status == 0
    assert ("/:" in project.read("a.d").splitlines()) == is_listed


def test_it_lists_headers(project):
    need("clang-14")
    header = project.write("value.h", "#define VALUE 1\n")
    project.write("a.c", '#include "value.h"\nint a = VALUE;\n')
    project.plan("modules: {a: {compile: [a.c]}}\noutputs: [{module: a, file: a.ll}]")
    for _ in ("miss", "hit"):
        assert project.run("--depfile", "a.d").status == 0
        assert project.read("a.d").startswith("out/a.ll:") and str(header) in project.read("a.d")


@pytest.mark.parametrize("name", ["a=b", "a;b", "a|b", "a%b", "a:=b;c |d", "a[1]?", "a\\ b"])
def test_make_reads_any_path(project, name):
    input_file = project.write(f"{name}/{name}.ll", returning("a"))
    plan = f"modules: {{app: '{name}.ll'}}\noutputs: [{{module: app, file: app.ll}}]"
    project.plan(plan, f"{name}/p.plan.yaml")
    arguments = [f"{name}/p.plan.yaml", "--out-dir", "out", "--depfile", "app.d"]
    assert project.linkplan("run", *arguments).status == 0
    project.write("Makefile", "out/app.ll:\n\ttrue\ninclude app.d\n")
    for path in project.folder.rglob("*"):
        os.utime(path, (1000, 1000))

    def verdict():
        return subprocess.run([need("make"), "-q", "out/app.ll"], check=False).returncode

    assert verdict() == 0
    input_file.touch()
    assert verdict() == 1
    input_file.unlink()
    assert verdict() == 1


def test_ninja_gets_no_escape_that_only_make_knows(project):
    input_file = project.write("a=b%.ll", returning("a"))
    project.plan('modules: {app: "a=b%.ll"}\noutputs: [{module: app, file: app.ll}]')
    recipe = shlex.join([*COMMAND, "run", "p.plan.yaml", "--out-dir", "out", "--depfile", "app.d"])
    rule = f"rule link\n  command = {recipe}\n  depfile = app.d\nbuild out/app.ll: link\n"
    project.write("build.ninja", rule)

    def ninja(*flags):
        return subprocess.check_output([need("ninja"), *flags], env=os.environ | ENVIRONMENT)

    ninja()
    assert b"no work to do" in ninja("-n")
    input_file.touch()
    assert b"no work to do" not in ninja("-n")


def test_a_thin_archives_members_count_as_read(project):
    project.write("main.ll", calling("main", "f"))
    project.write("member.bc", assemble(returning("f"), 14))
    tool("llvm-ar-14", "--thin", "rc", "lib.a", "member.bc")
    project.plan("""
        libraries: {lib: {archive: lib.a}}
        modules: {app: main.ll}
        edges: [{from: lib, to: app}]
    """)
    assert project.run("--depfile", "app.d").status == 0
    assert "/member.bc:\n" in project.read("app.d")


@pytest.mark.parametrize("program", ["make", "ninja"])
@pytest.mark.parametrize(
    ("folder", "is_spelled"),
    [("lib (copy)", True), ("a((b))", True), ("a:", True), ("a ", True), ("a\nb", False)],
)
def test_a_folder_with_an_awkward_name_stops_no_build(project, program, folder, is_spelled):
    project.write(f"{folder}/f.ll", returning("f"))
    project.write("main (old.ll", calling("main", "f"))
    project.plan(f"""
        modules: {{app: main (old.ll}}
        libraries: {{lib: {{dir: {json.dumps(folder)}}}}}
        edges: [{{from: lib, to: app}}]
        outputs: [{{module: app, file: app.ll}}]
    """)
    if program == "make":
        project.write("Makefile", "out/app.ll:\n\techo stale\ninclude app.d\n")
    else:
        rule = "rule r\n command = stale\n depfile = app.d\n generator = 1\n"
        project.write("build.ninja", f"{rule}build out/app.ll: r\n")
    assert project.run("--depfile", "app.d").status == 0
    for path in project.folder.rglob("*"):
        os.utime(path, (1000, 1000))

    def is_stale():
        return b"stale" in subprocess.check_output([need(program), "-n"])

    assert is_stale() != is_spelled
    project.write(f"{folder}/g.ll", returning("g"))
    assert is_stale()
