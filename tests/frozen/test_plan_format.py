"""What plan format 1 means. If this has to change, plans that users have checked in break."""

import pickle
from pathlib import Path

import pytest

from linkplan.link.options import LinkOptions
from linkplan.plan import model
from linkplan.plan.loader import load_plan
from linkplan.target.attributes import Attributes
from tests.plan.example import write_example


@pytest.fixture
def loaded(tmp_path):
    return load_plan(write_example(tmp_path))


def test_the_file_and_its_matrix(loaded):
    assert (loaded.name, loaded.description) == ("every-key", "Uses every key of format 1.")
    combinations = [tuple(plan.combination.values()) for plan in loaded.plans]
    assert combinations == [("nehalem", "O1"), ("haswell", "O1"), ("haswell", "O2")]
    assert ["tuned" in plan.modules for plan in loaded.plans] == [False, True, True]
    assert {(plan.llvm, plan.context, plan.warnings) for plan in loaded.plans} == {
        (14, "shared", ())
    }
    assert pickle.loads(pickle.dumps(loaded)) == loaded


def test_modules_and_libraries(loaded, tmp_path):
    plan, member = loaded.plans[-1], tmp_path / "lib/c.ll"
    assert {name: module.content for name, module in plan.modules.items()} == {
        "short": model.File(tmp_path / "a.ll"),
        "tuned": model.File(tmp_path / "b.ll"),
        "several": model.Files((tmp_path / "a.ll", member)),
        "written": model.InlineIR("@x = global i32 0\n"),
        "compiled": model.Compile((tmp_path / "a.c",), ("-O2", "-Wall", "-Wextra")),
        "database": model.CompileCommands(tmp_path / "compile_commands.json"),
        "app": None,
    }
    assert plan.modules["several"].options == LinkOptions(
        duplicates="keep-first", target_mismatch="warn"
    )
    assert plan.modules["tuned"].attributes == Attributes(
        "x86_64-unknown-linux-gnu", "e-m:e", "haswell", "generic", ("+avx2", "+fma"), True, False
    )
    assert [(one.kind, one.paths) for one in plan.libraries.values()] == [
        ("dir", (tmp_path / "lib",)),
        ("files", (member,)),
        ("archive", (tmp_path / "libpacked.a",)),
    ]


def test_edges(loaded):
    chosen = LinkOptions(("fast", "vector_*"), True, "internal", "override", "retarget", "drop")
    assert loaded.plans[-1].edges == (
        model.Edge(1, ("short", "several"), "app", "clone-into"),
        model.Edge(2, ("tuned",), "app", "clone-into", chosen),
        model.Edge(3, ("written", "compiled", "database"), "app", "link"),
        model.Edge(4, ("listed", "packed"), "app", "clone-into"),
        model.Edge(
            5, ("folder",), "app", "import", importing=model.ImportOptions("postgres", 200, 0.25)
        ),
    )


def test_the_schedule(loaded):
    steps = {step.name: step.action for step in loaded.plans[-1].modules["app"].schedule.steps}
    assert " ".join(steps) == (
        "strip-debug globaldce internalize linkage attributes drop rename inline opt"
        " close-loops isel"
    )
    assert steps["internalize"].keep == ("main", "exported")
    assert steps["inline"].threshold == 100


def test_outputs_reports_and_expectations(loaded, tmp_path):
    plan = loaded.plans[-1]
    assert [(one.module, one.file.as_posix(), one.format) for one in plan.outputs] == [
        ("app", "haswell-O2/app.ll", "ll"),
        ("app", "haswell-O2/app.o", "o"),
        ("app", "app.h", "h"),
    ]
    assert plan.outputs[1].codegen.llc_arguments() == ["-O2", "-mcpu=haswell"]
    assert plan.reports == (
        model.Report(Path("report.html")),
        model.Report(Path("symbols.csv"), tmp_path / "symbols.j2"),
    )
    assert plan.expectations == (
        model.Expectation("defines", "app", ("main",)),
        model.Expectation("declares", "app", ("puts",)),
        model.Expectation("absent", "app", ("debug_*",)),
        model.Expectation("allow-undefined", "app", ("puts",)),
        model.Expectation("schedule", "app", ("strip-debug", "globaldce")),
        model.Expectation("check", "app", text="CHECK: @main\n"),
        model.Expectation("diagnostic", text="shared-type-leak"),
    )
