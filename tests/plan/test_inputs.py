import pytest

from linkplan.plan.loader import load_plan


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
