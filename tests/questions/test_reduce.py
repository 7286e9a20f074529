import shutil

import pytest

from tests.llvm import assemble, need, tool
from tests.project import calling, returning
from tests.questions.compiled import INPUTS, bitcode

PLAN = "small/reduced.plan.yaml"


def reduced(project, *arguments):
    """The files of the result, which is all that is left in the project's folder."""
    done = project.linkplan("reduce", "p.plan.yaml", "-o", "small", "-j", "1", *arguments)
    assert done.status == 0, done.err
    for path in project.folder.iterdir():
        if path.is_file():
            path.unlink()
    return {name: content.decode() for name, content in project.files("small").items()}


def test_no_single_input_can_go_from_the_result(project):
    for number in range(100):
        project.write(f"{number:02}.ll", "")
    project.plan("modules: {app: {files: '*.ll'}}")
    needed = ["03.ll", "40.ll", "41.ll", "99.ll"]
    command = f'cd "$(dirname "$1")" && cat {" ".join(needed)} > /dev/null'
    assert list(reduced(project, "--test", command)) == [*needed, "reduced.plan.yaml"]


def test_a_duplicate_among_archives_and_sources_comes_down_to_two_definitions(project):
    need("clang-22")
    for name in ("first.c", "counter.h"):
        shutil.copy(INPUTS / name, project.folder)
    members = [
        project.write("second.bc", bitcode("second.c", "-g")),
        project.write("x.bc", assemble(returning("x"))),
    ]
    tool("llvm-ar-22", "rcs", "rest.a", *members)
    project.write("shapes.bc", bitcode("shapes.cpp", "-g"))
    project.write("keep.txt", "main\n")
    project.plan("""
        llvm: 22
        matrix: {with: [plain, shapes]}
        vars: {level: -O1}
        libraries: {rest: {archive: rest.a}}
        modules:
          app:
            compile: [first.c]
            flags: [-g, $(level)]
            pipeline: [{internalize: {keep: "@keep.txt"}}]
          shapes: shapes.bc
        edges:
          - {from: rest, to: app}
          - {from: shapes, to: app, when: {with: shapes}}
        outputs: [{module: app, file: $(with).ll}]
    """)
    files = reduced(project, "--diagnostic", "duplicate-symbol")
    assert files.keys() == {"reduced.plan.yaml", "first.ll", "shapes.ll"}
    for name in ("first.ll", "shapes.ll"):
        assert assemble(files[name]) and files[name].count("@") == 1 and "!" not in files[name]
    assert "pipeline" not in files["reduced.plan.yaml"]
    assert "`main` is defined twice" in project.linkplan("run", PLAN).err


@pytest.mark.parametrize("name", ["x-ray", "when", "depends"])
def test_a_module_may_be_named_like_a_key(project, name):
    project.write("a.ll", returning("f"))
    project.plan(f"""
        modules: {{app: {{file: a.ll, depends: a.ll}}, {name}: a.ll}}
        edges: [{{from: {name}, to: app}}]
    """)
    plan = reduced(project, "--diagnostic", "duplicate-symbol")["reduced.plan.yaml"]
    assert "app: {file: a.ll}" in plan and f"{{from: {name}, to: app}}" in plan


def test_it_does_not_drift_to_a_failure_of_its_own_making(project):
    project.write(
        "a.ll",
        "declare i32 @lost()\n"
        + returning("idle")
        + """
        define i32 @main() { call i32 @idle() call i32 @lost() ret i32 0 }""",
    )
    project.plan("modules: {app: a.ll}\nexpect: [{module: app, allow-undefined: []}]")
    text = reduced(project, "--diagnostic", "expectation-failed")["a.ll"]
    assert "call i32 @lost()" in text and text.count("define") == 1


def test_the_passes_of_an_invalid_plan_are_reduced(project):
    project.write("a.ll", returning("f"))
    project.plan("modules: {app: {file: a.ll, pipeline: [dce, globaldc, simplifycfg]}}")
    files = reduced(project, "--diagnostic", "unknown-pass")
    assert files == {
        "reduced.plan.yaml": "version: 1\nmodules:\n  app:\n    pipeline: [globaldc]\n"
    }


def test_a_command_decides_and_a_folder_library_shrinks(project):
    project.write("main.ll", calling("main", "needle") + returning("hay"))
    for name in ("needle", "straw"):
        project.write(f"server/deep/{name}.ll", returning(name, 7) + returning(f"{name}2"))
    project.plan("""
        libraries: {server: {dir: server}}
        modules: {app: main.ll}
        edges: [{from: server, to: app}]
        expect:
          - module: app
            check: |
              CHECK-NOT: $(
              CHECK: define
    """)
    test = 'cd "$(dirname "$1")" && grep -q CHECK "$1" && grep -r "ret i32 7" server/deep/needle.ll'
    files = reduced(project, "--test", test)
    assert files.keys() == {"reduced.plan.yaml", "server/deep/needle.ll"}
    assert files["server/deep/needle.ll"].count("define") == 1
    assert project.linkplan("validate", PLAN).status == 0


def test_an_import_keeps_the_extension_beside_its_library(project):
    project.write("main.ll", calling("main", '"pgextern.$libdir/tiny.seven"'))
    project.write("bitcode/postgres/core.ll", returning("core"))
    project.write("bitcode/tiny/tiny.ll", returning("seven", 7) + returning("eight", 8))
    project.write("bitcode/other/other.ll", returning("other"))
    project.plan("""
        libraries: {server: {dir: bitcode/postgres}}
        modules: {app: main.ll}
        edges: [{from: server, to: app, kind: import}]
        expect: [{module: app, absent: [seven]}]
    """)
    files = reduced(project, "--diagnostic", "expectation-failed")
    assert files["server/tiny/tiny.ll"].count("define") == 1
    assert "it has seven" in project.linkplan("run", PLAN).err


def test_builtin_bitcode_is_compiled_in(project):
    need("clang-22")
    project.write("kernel.c", "int device(void); int main(void) { return device(); }")
    project.write("device.ll", calling("device", "lost"))
    project.plan("""
        llvm: 22
        modules: {app: {compile: kernel.c}, device: device.ll}
        edges: [{from: device, to: app, kind: builtin}]
        expect: [{module: app, allow-undefined: []}]
    """)
    files = reduced(project, "--diagnostic", "expectation-failed")
    assert files.keys() == {"reduced.plan.yaml", "kernel.ll"}
    assert "`lost` is needed by `device`" in project.linkplan("run", PLAN).err


def test_a_file_in_a_tools_flags_is_still_found(project):
    project.write("a.ll", returning("f"))
    project.write("sections.txt", "")
    project.plan("""
        modules: {app: a.ll}
        outputs: [{module: app, file: a.s, flags: [-basic-block-sections=sections.txt]}]
    """)
    plan = reduced(project, "--test", "grep -q =/.*sections.txt")["reduced.plan.yaml"]
    assert f"={project.folder.resolve()}/sections.txt" in plan


@pytest.fixture
def clashing(project):
    for name in "abc":
        project.write(f"{name}.ll", returning(name) + returning("twice") * (name != "b"))
    project.plan("modules: {app: {files: [a.ll, b.ll, c.ll]}}")
    return project


def test_the_inputs_that_a_diagnostic_names_are_tried_first(clashing):
    arguments = "--diagnostic", "duplicate-symbol", "-o", "small"
    done = clashing.linkplan("reduce", "p.plan.yaml", *arguments)
    assert "trial 2: 1 module, 0 edges, 2 inputs" in done.err


def test_an_interruption_keeps_the_best_so_far(clashing):
    """The third trial signals linkplan, which takes SIGTERM as it does Ctrl-C."""
    command = "echo >> n; [ $(wc -l < n) -lt 3 ] || { kill $PPID; sleep 60; }; echo a.ll c.ll"
    process = clashing.start("reduce", "p.plan.yaml", "--test", command, "-o", "small")
    _, err = process.communicate()
    assert process.returncode == 130 and b"trial 2: 1 module, 0 edges, 2 inputs" in err
    assert clashing.files("small").keys() == {"reduced.plan.yaml", "a.ll", "c.ll"}
    assert "duplicate-symbol" in clashing.linkplan("run", PLAN).err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["p.plan.yaml", "--diagnostic", "cycle", "-o", "small"], "it reports nothing"),
        (["p.plan.yaml", "--diagnostic", "cykle", "-o", "small"], "did you mean `cycle`?"),
        (["p.plan.yaml", "--test", "false", "-o", "small"], "the command's status is 1"),
        (["p.plan.yaml", "--test", "true", "-o", "."], "not an empty folder"),
        (["p.plan.yaml", "--test", "true", "-o", "main.ll"], "not an empty folder"),
        (["main.ll", "--test", "true", "-o", "small"], "main.ll:"),
        (["empty.yaml", "--test", "true", "-o", "small"], "empty.yaml:"),
    ],
)
def test_a_refusal_writes_nothing(project, arguments, said):
    project.app()
    project.write("empty.yaml", "")
    before = project.files(".")
    done = project.linkplan("reduce", *arguments)
    assert done.status == 1 and said in done.err and project.files(".") == before


def test_a_command_that_hangs_is_stopped_and_does_not_count(project, monkeypatch):
    monkeypatch.setattr("linkplan.reduction.trials._TIME_FACTOR", 0)
    monkeypatch.setattr("linkplan.reduction.trials._SPARE_SECONDS", 0.1)
    project.write("a.ll", returning("f"))
    project.plan("modules: {a: a.ll}")
    files = reduced(project, "--test", "test -e again && sleep 60; touch again; :")
    assert files["a.ll"] == returning("f")
