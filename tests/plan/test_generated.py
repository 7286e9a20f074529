"""`generated`: files that the plan's own programs make."""

import json
import os
import shlex
import sys

import pytest

from tests.llvm import need
from tests.project import COMMAND, ENVIRONMENT, calling, returning

PLAN = """
    vars: {value: 7}
    generated:
      helper.ll: {run: [sh, gen.sh, $(value)], depends: name.txt}
    modules: {app: main.ll, helper: $(generated)/helper.ll}
    edges: [{from: helper, to: app}]
    outputs: [{module: app, file: app.ll}]
"""


@pytest.fixture
def app(project):
    project.write("main.ll", calling("main", "helper"))
    project.write("name.txt", "helper")
    project.write("gen.sh", 'echo "define i32 @$(cat name.txt)() { ret i32 $1 }"\n')
    project.plan(PLAN)
    return project


def test_it_runs_again_only_when_its_words_or_its_files_change(app):
    assert "generate helper.ll" in app.ran()
    assert "ret i32 7" in app.read("out/app.ll")
    assert not app.ran()
    app.write("gen.sh", app.read("gen.sh") + "# it prints the same\n")
    assert app.ran() == {"generate helper.ll": "`gen.sh` changed"}
    app.ran(settings={"value": "8"})
    assert "ret i32 8" in app.read("out/app.ll")
    app.write("name.txt", "other")
    assert app.ran(settings={"value": "8"})["generate helper.ll"] == "`name.txt` changed"
    assert "define i32 @other" in app.read("out/app.ll")


@pytest.mark.parametrize("option", ["validate", "expand", "--dry-run", "--no-tools"])
def test_these_run_no_program(app, option):
    app.write("gen.sh", "touch ran")
    done = app.run(option) if option.startswith("-") else app.linkplan(option, "p.plan.yaml")
    assert not (app.folder / "ran").exists()
    assert done.status == (option == "--no-tools"), done.err
    assert ("p.plan.yaml:4:3: error[tools-refused]" in done.err) == (option == "--no-tools")
    assert ("generate helper.ll" in done.out and "build app" in done.out) == (option == "--dry-run")


def test_the_expanded_plan_makes_the_same(app):
    app.write("p.plan.yaml", expanded := app.linkplan("expand", "p.plan.yaml").out)
    assert "helper: $(generated)/helper.ll" in expanded
    assert app.run().status == 0 and "ret i32 7" in app.read("out/app.ll")


def test_the_depfile_has_what_it_reads_and_not_what_it_makes(app):
    assert app.run("--depfile", "d").status == 0
    assert "gen.sh" in app.read("d") and "name.txt" in app.read("d")
    assert "generated" not in app.read("d")


def test_why_and_reduce_see_the_file(app):
    assert "$(generated)/helper.ll:1" in app.linkplan("why", "p.plan.yaml", "app", "helper").out
    app.write("main.ll", returning("helper"))
    assert (
        app.linkplan("reduce", "p.plan.yaml", "--diagnostic", "duplicate-symbol", "-o", "r").status
        == 0
    )
    assert "duplicate-symbol" in app.linkplan("run", "r/reduced.plan.yaml", "--no-tools").err


@pytest.mark.parametrize(
    ("program", "complaint"),
    [("sh", "sh failed on $(generated)/helper.ll\n"), ("no-such-sh", "error[tool-missing]")],
)
def test_a_program_that_fails_or_is_missing_stops_the_run(app, program, complaint):
    app.ran()
    app.write("gen.sh", "echo half; echo no luck >&2; exit 3")
    app.plan(PLAN.replace("[sh,", f"[{program},"))
    status, _, err = app.run()
    assert status == 1 and err.startswith("p.plan.yaml:4:3") and complaint in err
    assert ("no luck" in err and "sh gen.sh 7" in err) == (program == "sh")
    assert "ret i32 7" in app.read("out/app.ll")


def test_each_run_of_a_matrix_has_its_own_files_and_one_may_read_another(project):
    project.plan("""
        matrix: {n: [1, 2]}
        generated:
          f.ll: {run: [sed, s/N/$(n)/, $(generated)/parts/f.txt]}
          parts/f.txt: {run: [echo, "define i32 @f() { ret i32 N }"]}
        modules: {m: {files: "$(generated)/*.ll"}}
        outputs: [{module: m, file: $(n).ll}]
    """)
    assert project.run().status == 0
    assert "ret i32 1" in project.read("out/1.ll") and "ret i32 2" in project.read("out/2.ll")


def test_clang_finds_the_files_and_the_output_does_not_say_where(project):
    need("clang-14")
    project.write("a.c", '#include "n.h"\nint a(void) { return N; }')
    project.write("b.c", "int b(void) { return 0; }")
    project.plan(f"""
        vars: {{n: 5}}
        generated:
          n.h: {{run: [echo, "#define N $(n)"]}}
          f.c: {{run: [{json.dumps(sys.executable)}, -c, "print('char *f = __FILE__;')"]}}
        modules:
          ab: {{compile: [a.c, b.c], flags: -I$(generated)}}
          f: {{compile: $(generated)/f.c, flags: -g}}
        outputs: [{{module: f, file: f.ll}}, {{module: ab, file: ab.ll}}]
        reports: [{{file: r.json}}]
    """)
    project.ran()
    cached = project.files()
    assert b'c"generated/f.c\\00"' in cached["f.ll"] and b"ret i32 5" in cached["ab.ll"]
    assert project.run("--no-cache").status == 0 and project.files() == cached
    compiled = [step for step in project.ran(settings={"n": "6"}) if step.startswith("compile")]
    assert compiled == ["compile a.c for ab"]


def test_a_file_that_a_flag_names_is_followed(project):
    need("opt-14")
    project.write("m.ll", returning("a") + returning("b"))
    project.plan("""
        vars: {name: a}
        generated:
          name.txt: {run: [echo, $(name)]}
          keep.txt: {run: [sh, -c, "cat < $(generated)/name.txt"]}
        modules:
          m:
            file: m.ll
            pipeline:
              - opt:
                  pipeline: internalize
                  flags: -internalize-public-api-file=$(generated)/keep.txt
        expect: [{module: m, exports: $(name)}]
    """)
    assert project.run().status == project.run("--set", "name=b").status == 0


def test_runs_at_the_same_time_do_not_share_a_folder(app):
    """The generator starts another run of the plan, while this one has the folder in the cache."""
    inner = shlex.join([*COMMAND, "run", "p.plan.yaml", "--set", "value=8", "--out-dir", "inner"])
    last = "z: {run: [sh, z.sh, $(value), $(generated)/helper.ll]}"
    app.plan(PLAN.replace("generated:", f"generated:\n      {last}"))
    app.write("z.sh", f'[ "$1" = 8 ] || PYTHONPATH={ENVIRONMENT["PYTHONPATH"]} {inner}')
    assert app.run().status == 0
    assert "ret i32 7" in app.read("out/app.ll") and "ret i32 8" in app.read("inner/app.ll")


def test_a_program_on_the_path_runs_again_when_it_is_replaced(project, monkeypatch):
    monkeypatch.setenv("PATH", str(project.folder / "bin"), prepend=os.pathsep)
    project.plan("""
        generated: {g.ll: {run: tablegen}}
        modules: {a: $(generated)/g.ll}
        outputs: [{module: a, file: a.ll}]
    """)
    for value in (1, 22):
        project.write("bin/tablegen", f'#!/bin/sh\necho "@g = global i8 {value}"').chmod(0o755)
        reason = project.ran()["generate g.ll"]
        assert f"i8 {value}" in project.read("out/a.ll")
    assert reason == "`tablegen` changed" and not project.ran()


def test_a_header_that_is_no_longer_generated_is_gone(project):
    need("clang-14")
    project.write("a.c", '#include "old.h"')
    project.plan("""
        vars: {name: old}
        generated: {$(name).h: {run: echo}}
        modules: {a: {compile: a.c, flags: -I$(generated)}}
    """)
    assert project.run().status == 0
    assert "'old.h' file not found" in project.run("--set", "name=new").err


def test_the_folder_can_be_an_overlay_and_a_library(project):
    project.write("src/f.ll", returning("f", 1))
    project.write("src/main.ll", calling("main", "g"))
    project.plan("""
        generated:
          f.ll: {run: [echo, "define i32 @f() { ret i32 2 }"]}
          lib/g.ll: {run: [echo, "define i32 @g() { ret i32 3 }"]}
        libraries: {lib: {dir: $(generated)/lib}}
        modules: {m: {files: "*.ll", folders: [src, $(generated)]}}
        edges: [{from: lib, to: m}]
        outputs: [{module: m, file: m.ll}]
    """)
    assert project.run("m.ll").status == 0
    assert "ret i32 2" in project.read("out/m.ll") and "ret i32 3" in project.read("out/m.ll")


def test_a_variable_of_that_name_keeps_its_meaning(plans):
    plan = plans.one("vars: {generated: .}\nmodules: {m: $(generated)/a.ll}")
    assert plan.modules["m"].content.path == plans.folder / "a.ll"
    assert plans.error("modules: {m: $(generated)/a.ll}").code == "undefined-variable"


@pytest.mark.parametrize(
    ("generated", "code"),
    [
        ("{b.ll: {run: cat}}", "missing-file"),
        ("{a.ll: {run: cat}, ../b.ll: {run: cat}}", "output-escapes"),
        ("{a.ll: {run: cat}, ./a.ll: {run: cat}}", "output-clash"),
        ("{a.ll: {run: []}}", "invalid-value"),
        ("{a.ll: {depends: b.ll}}", "missing-key"),
        ("{a.ll: {text: a, run: cat}}", "conflicting-keys"),
        ("{a.ll: {run: cat $(generated)/b}, b: {run: cat, depends: $(generated)/a.ll}}", "cycle"),
    ],
)
def test_mistakes_are_found_without_running(plans, generated, code):
    assert plans.error(f"generated: {generated}\nmodules: {{m: $(generated)/a.ll}}").code == code


def test_a_text_needs_no_program(project):
    project.plan("""
        vars: {value: 7}
        generated:
          f.ll: {text: "define i32 @f() { ret i32 $(value) } ; $$(é)"}
          empty.txt: {text: ""}
        modules: {app: $(generated)/f.ll}
        outputs:
          - {module: app, file: app.ll}
          - {embed: $(generated)/f.ll, file: copy, template: t.j2}
          - {embed: $(generated)/empty.txt, file: empty.h}
    """)
    project.write("t.j2", "{{ text }}")
    assert project.run("--no-tools").status == 0 and "ret i32 7" in project.read("out/app.ll")
    assert not project.ran(tools=False)
    project.write("p.plan.yaml", project.linkplan("expand", "p.plan.yaml", "--set", "value=8").out)
    assert "generate f.ll" in project.ran()
    assert project.read("out/copy") == "define i32 @f() { ret i32 8 } ; $(é)"


def test_templates_can_be_generated(project):
    project.write("a.ll", returning("f"))
    project.plan("""
        generated: {output.j2: {text: "{{ text }}"}, report.j2: {text: "{{ succeeded }}"}}
        modules: {a: a.ll}
        outputs: [{module: a, file: a.txt, template: $(generated)/output.j2}]
        reports: [{file: r.txt, template: $(generated)/report.j2}]
    """)
    for arguments in (["--no-cache", "a.txt"], ["--depfile", "a.d"]):
        assert project.run(*arguments)[::2] == (0, "")
        assert "@f()" in project.read("out/a.txt") and project.read("out/r.txt") == "True"
    assert ".j2" not in project.read("a.d")
    (project.folder / "a.ll").unlink()
    assert project.run().status == 1
    assert list(project.files()) == ["a.txt"]
