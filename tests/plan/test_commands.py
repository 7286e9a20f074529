import json
import subprocess

import pytest

from tests.llvm import need, tool
from tests.project import calling, returning


def test_validate_goes_through_every_plan(project):
    project.app()
    project.plan("modules: {m: nothing.ll}", "bad.yaml")
    status, out, err = project.linkplan("validate", "bad.yaml", "absent.yaml", "p.plan.yaml")
    assert (status, out) == (1, "p.plan.yaml: valid\n")
    assert err.startswith("bad.yaml:2:14: error[missing-file]: there is no file `nothing.ll`\n")
    assert "absent.yaml: error[unreadable-input]" in err


def test_validate_starts_no_program_and_reads_no_ir(project, monkeypatch):
    monkeypatch.delattr(subprocess.Popen, "__init__")
    project.write("a.c", "not C")
    project.write("b.ll", "not IR")
    project.plan("""
        modules: {a: {compile: a.c, pipeline: [{opt: "default<O2>"}]}, b: b.ll}
        outputs: [{module: a, file: a.o}]
    """)
    assert project.linkplan("validate", "p.plan.yaml").status == 0


def test_validate_checks_a_template(project):
    project.app("reports: [{file: r.csv, template: r.j2}]")
    project.write("r.j2", "fine\n{% for %}")
    assert "r.j2:2: error[template-error]" in project.linkplan("validate", "p.plan.yaml").err


def test_schema_prints_the_schema(project):
    assert "edges" in json.loads(project.linkplan("schema").out)["properties"]


@pytest.mark.parametrize(
    ("files", "outputs"),
    [
        ({}, {"app.ll": "@answer"}),
        (
            {"main.ll": calling("main", "f"), "a: [b]/@$(é) #.ll": returning("f", 7), "x.bc": "?"},
            {"linked.ll": "ret i32 7"},
        ),
        (
            {"f.ll": returning("f", 7), "earlier.ll": returning("f") + returning("main")},
            {"linked.ll": "ret i32 7"},
        ),
        (
            {
                "one.ll": calling("main", "f"),
                "two.ll": returning("main", 2),
                "f.ll": returning("f", 7),
            },
            {"one.ll": "ret i32 7", "two.ll": "ret i32 2"},
        ),
    ],
)
def test_init_writes_a_plan_that_runs(project, files, outputs):
    (project.folder / "ir").mkdir()
    for name, text in files.items():
        project.write(f"ir/{name}", text)
    assert project.linkplan("init", "ir").status == 0
    done = project.linkplan("run", "ir/ir.plan.yaml", "--out-dir", "out")
    assert done.status == 0, done.err
    assert list(project.files()) == list(outputs)
    assert all(text in project.read(f"out/{name}") for name, text in outputs.items())


SOURCES = {
    "one.c": "#include <lib/f.h>\nint main(void) { return f(); }",
    "tools/two.c": "int\nmain(int argc, char **argv)\n{ return 2; }",
    "f.c": "int f(void) { return 7; }",
    "include/lib/f.h": "int f(void);",
}


@pytest.mark.parametrize("has_objects", [False, True])
def test_init_finds_sources_and_prefers_lto_objects_and_archives(project, has_objects):
    need("clang-14")
    for name, text in SOURCES.items():
        project.write(f"ir/{name}", text)
    if has_objects:
        tool("clang-14", "-flto", "-O1", "-Iinclude", "-c", "one.c", "f.c", "tools/two.c", cwd="ir")
        tool("llvm-ar-14", "rc", "libf.data", "f.o", cwd="ir")
        (project.folder / "ir/f.o").unlink()
    assert "example" not in project.linkplan("init", "ir").out
    assert ("archive: libf.data" in project.read("ir/ir.plan.yaml")) == has_objects
    assert project.linkplan("run", "ir/ir.plan.yaml", "--out-dir", "out").status == 0
    assert list(project.files()) == ["one.ll", "two.ll"]
    assert "ret i32 7" in project.read("out/one.ll")


def test_init_says_when_it_writes_only_an_example(project):
    project.write("ir/a.ll", "not IR")
    out = project.linkplan("init", "ir").out
    assert "left out a.ll: " in out
    assert "the plan is an example" in out


def test_init_never_overwrites(project):
    project.write("ir/ir.plan.yaml", "mine")
    done = project.linkplan("init", "ir")
    assert (done.status, project.read("ir/ir.plan.yaml")) == (1, "mine")
    assert "exists already" in done.err
