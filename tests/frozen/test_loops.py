"""What `include`, `for-each`, `folders` and `file-flags` mean."""

import shutil
from pathlib import Path

from linkplan.plan.loader import load_plan


def test_a_plan_with_an_include_a_loop_and_overlays(project):
    shutil.copy(Path(__file__).with_name("plan-1-loops.yaml"), "plan.yaml")
    project.write("common.yaml", "vars: {arch: x86}")
    sources = "generic/sin.c generic/native_cos.c generic/sin_test.c x86/sin.c"
    for name in f"{sources} knobs/fast.ll knobs/slow.ll".split():
        project.write(name, "")
    (plan,) = load_plan("plan.yaml").plans
    assert list(plan.modules) == ["knob-fast-32", "knob-fast-64", "knob-slow-64", "math", "trimmed"]
    assert plan.edges[0].sources == ("knob-fast-64", "knob-slow-64")
    assert list(plan.modules["math"].content.sources()) == [
        (project.folder / "generic/native_cos.c", ("-O2", "-fapprox-func")),
        (project.folder / "x86/sin.c", ("-O2",)),
    ]
    assert [step.name for step in plan.modules["math"].schedule.steps] == ["globaldce"]
    hide, _, _, remove = (step.action for step in plan.modules["trimmed"].schedule.steps)
    assert (hide.to, hide.only, hide.kind) == ("hidden", ("*", "!math_*"), ("function",))
    assert remove.only == ("debug_*",)
    assert plan.expectations[0][:3] == ("exports", "math", ("math_*",))
