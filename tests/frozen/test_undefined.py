"""An edge's `undefined`. If this has to change, plans that users have checked in break."""

from pathlib import Path

from tests.project import calling, returning


def test_undefined_pulls_a_member_and_keeps_the_symbol_visible(project):
    project.write("p.plan.yaml", Path(__file__).with_name("plan-1-undefined.yaml").read_text())
    project.write("app.ll", returning("main"))
    project.write("start.ll", calling("start", "main") + returning("helper"))
    project.write("spare.ll", returning("spare"))
    journal = project.journal()
    assert journal.succeeded and not journal.problems()
