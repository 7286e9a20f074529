"""An edge's `take`. If this has to change, plans that users have checked in break."""

from pathlib import Path

from tests.project import calling, returning


def test_take_chooses_between_symbols_and_whole_members(project):
    project.write("p.plan.yaml", Path(__file__).with_name("plan-1-take.yaml").read_text())
    project.write("app.ll", calling("main", "needed"))
    project.write("runtime.ll", returning("needed") + returning("spare"))
    assert project.run().status == 0
    assert "define i32 @needed" in project.read("out/by-symbol.ll")
    assert "@spare" not in project.read("out/by-symbol.ll")
    assert "define i32 @spare" in project.read("out/by-member.ll")
