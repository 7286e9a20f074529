"""`replace` and the claims about an import. A change that breaks one breaks users: never edit."""

from pathlib import Path

from tests.llvm import need
from tests.project import calling, returning


def test_a_plan_that_replaces_a_member_and_claims_the_verdicts(project):
    need("opt-14")
    project.write("postgres/a.ll", returning("old"))
    forced = returning("forced").replace("{", "alwaysinline {")
    project.write("new.ll", returning("new") + forced)
    project.write("query.ll", calling("a", "old") + calling("b", "new") + calling("c", "forced"))
    project.write("p.plan.yaml", Path(__file__).with_name("plan-1-imports.yaml").read_text())
    assert project.run().status == 0
