"""Command lines that scripts rely on. A change that breaks one breaks users: add, never edit."""

import json

from tests.project import calling, returning


def test_run_and_its_options(project):
    project.app("vars: {unused: x}")
    line = (
        "run p.plan.yaml --out-dir built --set unused=y -j 2 --report a.json --report b.md "
        "--cache-dir kept --verify-each --depfile app.d --no-tools"
    )
    assert project.linkplan(*line.split(), "--dry-run").status == 0
    assert project.files("built") == {}
    assert project.linkplan(*line.split()).status == 0
    assert project.linkplan(*line.split(), "--no-cache").status == 0
    assert list(project.files("built")) == ["app.ll"] and project.files("kept")
    assert json.loads(project.read("a.json")) and project.read("b.md")
    assert project.read("app.d").startswith("built/app.ll:")


def test_the_other_commands(project):
    project.app()
    for line in ("validate p.plan.yaml", "test .", "why p.plan.yaml app helper", "schema"):
        assert project.linkplan(*line.split()).status == 0
    assert project.linkplan("explain", "duplicate-symbol").status == 0


def test_exit_statuses_and_the_shape_of_a_diagnostic(project):
    project.app()
    project.write("helper.ll", returning("main"))
    status, _, err = project.run()
    lines = err.splitlines()
    assert status == 1
    assert lines[0].startswith("p.plan.yaml:3:9: error[duplicate-symbol]: ")
    assert lines[1] == "    3 | edges: [{from: helper, to: app}]"
    assert lines[-1].startswith("  help: ")
    assert project.run("--no-such-option").status == 2


def test_llvm_links_options(project):
    project.write("a.ll", calling("a", "b"))
    project.write("b.ll", returning("b") + returning("spare"))
    project.write("new.ll", returning("a", 9))
    line = (
        "link a.ll b.ll -S -f -v -o linked.ll --only-needed --internalize --override new.ll "
        "--suppress-warnings --ignore-non-bitcode"
    )
    assert project.linkplan(*line.split()).status == 0
    linked = project.read("linked.ll")
    assert "define internal i32 @b()" in linked and "ret i32 9" in linked and "spare" not in linked


def test_several_destinations(project):
    for name in ("main1", "main2", "a", "b"):
        project.write(f"{name}.ll", returning(name))
    line = (
        "link -manual main1.ll main2.ll a.ll b.ll "
        "-clone-into main1:a -clone-into main1:b -clone-into main2:a -clone-into main2:b "
        "-output-file main1:main1-linked.ll -output-file main2:main2-linked.ll"
    )
    assert project.linkplan(*line.split()) == (0, "", "")
    for name, other in (("main1", "main2"), ("main2", "main1")):
        linked = project.read(f"{name}-linked.ll")
        assert all(f"@{each}()" in linked for each in (name, "a", "b")) and other not in linked
