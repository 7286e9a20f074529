"""The key `image`. If this has to change, plans that users have checked in break."""

from pathlib import Path

from tests.project import returning


def bundled(cpu, number):
    mark = f"\n; __CLANG_OFFLOAD_BUNDLE____%s__ hip-amdgcn-amd-amdhsa--{cpu}\n"
    text = 'target triple = "amdgcn-amd-amdhsa"\n' + returning("number", number)
    return mark % "START" + text + mark % "END"


def test_image_chooses_a_target_for_a_module_and_for_a_library(project):
    project.write("p.plan.yaml", Path(__file__).with_name("plan-1-images.yaml").read_text())
    project.write("kernels.ll", bundled("gfx90a", 1) + bundled("gfx1030", 2))
    assert project.run().status == 0
    assert "ret i32 1" in project.read("out/app.ll")
    assert "ret i32 2" in project.read("out/picked.ll")
