"""Linking in memory, and `linkplan postgres`. A change that breaks one breaks users: never edit."""

import pytest

import linkplan
from tests.llvm import need
from tests.project import calling, returning

KERNEL = calling("kernel", "used")
RUNTIME = returning("used", 4) + returning("spare", 5)


def modules(*texts):
    return [linkplan.parse_module(text) for text in texts]


def test_the_names():
    assert set(linkplan.__all__) >= {"Result", "link_into", "run_passes"}


def test_link_into_takes_an_edges_options():
    kernel, runtime, rival = modules(KERNEL, RUNTIME, returning("kernel", 9))
    whole = linkplan.link_into(kernel, runtime)
    assert sorted(whole.module.symbol_names()) == ["kernel", "spare", "used"]
    assert whole.warnings == () and isinstance(whole, linkplan.Result)
    needed = linkplan.link_into(kernel, runtime, only_needed=True, linkage="internal", ctors="drop")
    assert "define internal i32 @used()" in linkplan.module_text(needed.module)
    assert sorted(needed.module.symbol_names(defined=True)) == ["kernel", "used"]
    assert any(getattr(each, "symbol", "") == "used" and each.reason for each in needed.decisions)
    listed = linkplan.link_into(kernel, runtime, symbols=["sp*"], take="symbols")
    assert listed.module.symbol_names(defined=False) == ["used"]
    overridden = linkplan.link_into(kernel, rival, duplicates="override")
    assert "ret i32 9" in linkplan.module_text(overridden.module)
    assert kernel.symbol_names(defined=True) == ["kernel"]


@pytest.mark.parametrize("edge", [linkplan.link_into, linkplan.import_into])
def test_target_mismatch(edge):
    triples = ['target triple = "x86_64-pc-linux-gnu"\n', 'target triple = "aarch64-linux-gnu"\n']
    kernel, runtime = modules(triples[0] + KERNEL, triples[1] + RUNTIME)
    with pytest.raises(linkplan.LinkplanError):
        edge(kernel, runtime)
    assert edge(kernel, runtime, target_mismatch="warn").warnings


def test_run_passes_takes_a_plans_pipeline():
    linked = linkplan.link_into(*modules(KERNEL, RUNTIME)).module
    pipeline = ["inline", {"internalize": {"keep": ["kernel"]}}, "globaldce"]
    result = linkplan.run_passes(linked, pipeline)
    assert (result.module.symbol_names(), result.warnings) == (["kernel"], ())
    assert any(getattr(each, "inlined", False) for each in result.decisions)


def test_run_plan_takes_a_mapping(project):
    project.write("kernel.ll", KERNEL)
    plan = {
        "version": 1,
        "modules": {"kernel": project.folder / "kernel.ll", "runtime": {"ir": RUNTIME}},
        "edges": [{"from": "runtime", "to": "kernel", "only-needed": True}],
        "outputs": [{"module": "kernel", "file": "linked.ll"}],
    }
    assert linkplan.run_plan(plan, out_dir="out").succeeded
    assert "define i32 @used()" in project.read("out/linked.ll")


def test_a_wrong_kind_of_argument_is_a_type_error():
    with pytest.raises(TypeError, match="Module"):
        linkplan.link_into(KERNEL, *modules(RUNTIME))


def test_the_postgres_command_and_its_pass(project):
    need("opt-14")
    project.write("bitcode/postgres/a.ll", RUNTIME)
    project.write("bitcode/ext/a.ll", returning("custom") + returning("weakly", linkage="weak"))
    project.write("dump.ll", KERNEL)
    postgres = ["postgres", "--bitcode", "bitcode"]
    status, out, _ = project.linkplan(*postgres, "dump.ll", "--report", "r.json")
    assert status == 0 and ["used", "yes", "yes"] in [line.split() for line in out.splitlines()]
    assert '"import-verdict"' in project.read("r.json")
    plan = project.linkplan(*postgres, "dump.ll", "--emit-plan").out
    project.write("p.plan.yaml", plan)
    assert "postgres-optimize" in plan and project.run().status == 0
    audit = [*postgres, "--extension", "ext", "--require", "custom"]
    assert (project.linkplan(*audit).status, project.linkplan(*audit, "weakly").status) == (0, 1)


@pytest.mark.parametrize("words", [["--sql", "select 1"], ["d.bc", "--optimized", "o.bc"]])
def test_the_postgres_commands_other_flags(project, monkeypatch, words):
    monkeypatch.setattr("linkplan.cli.postgres.execute", lambda _: 0)
    assert project.linkplan("postgres", *words).status == 0
