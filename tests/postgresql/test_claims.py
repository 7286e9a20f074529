"""What a plan can say of an import: a replaced member, and claims about the verdicts."""

import pytest

from tests.llvm import need
from tests.project import calling, returning

COUNTING = """
@calls = internal global i32 0
define i32 @counting() {
  %r = load volatile i32, i32* @calls
  ret i32 %r
}
"""
CUSTOM = """
define i32 @custom() {
  %r = load volatile i32, i32* inttoptr (i64 64 to i32*)
  ret i32 %r
}
"""
QUERY = """
declare i32 @small()
declare i32 @counting()
declare i32 @"pgextern.$libdir/ext.custom"()
define i32 @evalexpr_0_0() "target-cpu"="x86-64" {
  %a = call i32 @small()
  %b = call i32 @counting()
  %c = call i32 @"pgextern.$libdir/ext.custom"()
  %d = add i32 %a, %b
  %e = add i32 %c, %d
  ret i32 %e
}
"""


def for_x86(function):
    return function.replace("() {", '() "target-cpu"="x86-64" {')


@pytest.fixture
def plan(project):
    need("opt-14")
    project.write("postgres/small.ll", for_x86(returning("small")) + calling("other", "small_too"))
    project.write("postgres/counting.ll", for_x86(COUNTING))
    project.write("ext/a.ll", for_x86(CUSTOM))
    project.write("query.ll", QUERY)

    def write(claims, library="", edge="", pipeline="postgres-optimize"):
        project.plan(f"""
            libraries: {{server: {{dir: postgres, {library}}}}}
            modules: {{query: {{file: query.ll, pipeline: [{pipeline}]}}}}
            edges: [{{kind: import, from: server, to: query, {edge}}}]
            expect: [{{module: query, {claims}}}]
        """)
        return project.run()

    return write


def test_true_claims_hold(plan):
    claims = "imported: [small, custom], not-imported: counting, inlined: 'sm*'"
    assert plan(f"{claims}, not-inlined: [custom, counting]").status == 0
    assert plan("inlined: custom", edge="fixed-wrapper: true").status == 0
    assert plan("inlined: small, not-inlined: counting", pipeline="inline").status == 0


@pytest.mark.parametrize(
    ("claim", "pipeline", "reason"),
    [
        ("imported: counting", "", "to cure it, make `calls` `const`"),
        ("not-imported: small", "", "`small` was imported from postgres/small.ll"),
        ("not-imported: smal", "", "no import considered `smal`; did you mean `small`?"),
        ("inlined: custom", "postgres-optimize", "the server's wrapper"),
        ("not-inlined: small", "postgres-optimize", "`small` was inlined into `evalexpr_0_0`"),
        ("inlined: small", "", "no inliner considered it"),
        ("not-inlined: small", "", "no inliner considered it"),
    ],
)
def test_a_false_claim_gives_the_reason(plan, claim, pipeline, reason):
    status, _, err = plan(claim, pipeline=pipeline)
    assert status == 1 and reason in err


def test_a_replacement_is_an_input_like_any_other(plan, project):
    project.write("new.ll", returning("counting"))
    assert plan("imported: counting", "replace: {counting.ll: new.ll}").status == 0
    assert project.run("--depfile", "d").status == 0 and "new.ll" in project.read("d")
    project.write("new.ll", COUNTING)
    assert "`counting` was not imported from new.ll" in project.run().err
    project.write("new.ll", returning("custom", linkage="weak"))
    assert plan("not-imported: custom", "replace: {../ext/a.ll: new.ll}").status == 0
    assert "did you mean `counting.ll`" in plan("imported: f", "replace: {countng.ll: new.ll}").err


def test_reduce_keeps_the_reason_of_a_failed_claim(plan, project):
    project.write("new.ll", COUNTING.replace("counting", "small") + returning("spare"))
    plan("imported: small", "replace: {small.ll: new.ll}", pipeline="")
    project.linkplan("reduce", "p.plan.yaml", "--diagnostic", "expectation-failed", "-o", "less")
    left = b"".join(project.files("less").values())
    assert b"spare" not in left and b"custom" not in left
    assert "the mutable variable `calls`" in project.linkplan("test", "less").err
