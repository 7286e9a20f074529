import json
import re

import pytest

from linkplan.plan.loader import load_plan
from tests.llvm import need


def inputs(plans, files):
    content = plans.one(f"modules: {{m: {{files: {files}}}}}").modules["m"].content
    return [path.relative_to(plans.folder).as_posix() for path in content.paths]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("[c.ll, 'src/*.ll']", ["c.ll", "src/Z.ll", "src/y.ll"]),
        ("'src/**/*.ll'", ["src/Z.ll", "src/deep/x.ll", "src/y.ll"]),
        ("'src/**'", ["src/Z.ll", "src/deep/x.ll", "src/y.ll"]),
        ("'[ab].ll'", ["a.ll", "b.ll"]),
        ("'odd [1]/*.ll'", ["odd [1]/w.ll"]),
    ],
)
def test_globs_are_sorted_and_pass_over_hidden_files_and_outputs(plans, files, expected):
    plans.write("src/y.ll", "src/Z.ll", "src/deep/x.ll", "src/._y.ll", "src/linkplan-out/old.ll")
    plans.write("odd [1]/w.ll")
    (plans.folder / "src/deep/loop").symlink_to("..")
    assert inputs(plans, files) == expected


def test_a_list_file_gives_paths_and_names(plans):
    plans.write("files.txt", content="\ufeffb.ll\r\n\r\n# not this\r\n  a.* \r\n")
    assert inputs(plans, "['@files.txt', c.ll]") == ["b.ll", "a.ll", "c.ll"]
    loaded = plans.load("modules: {m: {pipeline: [{internalize: {keep: '@files.txt'}}]}}")
    assert loaded.plans[0].modules["m"].schedule.steps[0].action.keep == ("b.ll", "a.*")
    assert [path.name for path in loaded.files_read] == ["p.plan.yaml", "files.txt"]


def test_inputs_are_beside_the_real_plan(plans, monkeypatch):
    direct = plans.load("modules: {m: a.ll}")
    (plans.folder / "elsewhere").mkdir()
    monkeypatch.chdir(plans.folder / "elsewhere")
    (plans.folder / "elsewhere/link.yaml").symlink_to("../p.plan.yaml")
    assert load_plan("link.yaml") == load_plan("../p.plan.yaml") == direct
    assert direct.name == "p"


def test_paths_that_are_not_ascii_work_in_an_ascii_locale(project):
    project.write("größe 1/é.ll", "")
    project.plan("vars: {f: x}\nmodules: {a: größe 1/é.ll, b: {files: 'größe 1/*'}, c: $(f)}")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    arguments = "validate", "p.plan.yaml", "--set", "f=größe 1/é.ll"
    output = project.start(*arguments, environment=ascii_only).communicate()
    assert output == (b"p.plan.yaml: valid\n", b"")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("['**/*.ll', '!**/[ax]*.ll']", ["b.ll", "c.ll", "src/y.ll"]),
        ("['*.ll', '!*.ll', b.ll]", ["b.ll"]),
        ("['src/**', '!./src/deep/**', '!**/*_test.ll']", ["src/y.ll"]),
        ("['*.ll', '!@skip.txt']", ["c.ll"]),
        ("['src/../*.ll', '![ab].ll']", ["src/../c.ll"]),
    ],
)
def test_an_exclusion_takes_out_what_is_listed_before_it(plans, files, expected):
    plans.write("src/y.ll", "src/deep/x.ll")
    plans.write("skip.txt", content="a.ll\nb.*\n")
    assert inputs(plans, files) == expected


def test_a_misspelled_exclusion_warns_and_an_empty_list_is_an_error(plans):
    plan = plans.one("modules: {m: {files: ['*.ll', '!d.ll']}}")
    assert [found.code for found in plan.warnings] == ["no-effect"]
    assert plans.error("modules: {m: {files: ['*.ll', '!*']}}").code == "no-match"


def test_a_later_folder_replaces_files_of_the_same_relative_path(plans):
    plans.write("generic/m/sin.ll", "generic/m/tan.ll", "generic/t_test.ll", "generic/z.ll")
    plans.write("x86/m/sin.ll", "x86/m/cos.ll", "x86/t_test.ll", "x86/z.ll")
    listed = "[z.ll, '**/[c-t]*.ll', '!*_test.ll'], folders: [generic, x86, absent]"
    assert inputs(plans, listed) == ["x86/z.ll", "x86/m/cos.ll", "x86/m/sin.ll", "generic/m/tan.ll"]
    found = plans.error("modules: {m: {files: '*.ll', folders: [absent, x86]}}")
    assert found.message == "there is no folder `absent`"


def test_file_flags_are_added_for_the_sources_that_match(plans):
    plans.write("src/a.c", "src/m/native_b.c", "src/m/c.c")
    text = """
        modules:
          m:
            compile: "**/*.c"
            folders: src
            flags: -O2
            file-flags: {"**/native_*.c": [-ffast-math], "m/*": -g -w}
    """
    sources = plans.one(text).modules["m"].content.sources()
    assert {path.name: " ".join(flags) for path, flags in sources} == {
        "a.c": "-O2",
        "c.c": "-O2 -g -w",
        "native_b.c": "-O2 -ffast-math -g -w",
    }
    assert plans.error(text.replace("**/native", "native")).code == "no-match"


def test_the_folders_where_a_new_file_would_match_are_watched(plans):
    plans.write("src/a.ll", "src/empty/notes.txt", "src/build/CMakeCache.txt", "arch/notes.txt")
    loaded = plans.load("modules: {m: {files: '**/*.ll', folders: [src, arch/x86]}}")
    watched = {path.relative_to(plans.folder).as_posix() for path in loaded.folders_searched}
    assert watched == {"src", "src/empty", "arch"}


@pytest.mark.parametrize("content", ["compile: '*.c'", "compile-commands: db.json"])
def test_file_flags_and_a_list_from_set_reach_clang(project, content):
    need("clang-14")
    for name in "ab":
        project.write(f"{name}.c", f"int {name} = BASE + MORE;")
    entries = [{"directory": ".", "file": f"{n}.c", "command": f"clang -c {n}.c"} for n in "ab"]
    project.write("db.json", json.dumps(entries))
    project.plan(f"""
        vars: {{defs: [], more: 2}}
        modules: {{m: {{{content}, flags: [$(defs)], file-flags: {{"b.*": -DMORE=$(more)}}}}}}
        outputs: [{{module: m, file: m.ll}}]
    """)
    for more in (3, 4):
        assert project.run("--set", "defs=-DBASE=10 -DMORE=1", "--set", f"more={more}").status == 0
        assert re.findall(r"global i32 (\d+)", project.read("out/m.ll")) == ["11", f"1{more}"]
