import pytest


@pytest.mark.parametrize(
    "claim",
    [
        "module: app, defines: [main, 'hel*']",
        "module: helper, absent: [main, 'x*']",
        "module: app, allow-undefined: []",
        "module: app, schedule: []",
        'module: app, check: "CHECK: @main\\nCHECK-NEXT: call"',
    ],
)
def test_a_true_claim_holds(project, claim):
    project.app(f"expect: [{{{claim}}}]")
    assert project.run()[::2] == (0, "")


@pytest.mark.parametrize(
    ("claim", "complaint"),
    [
        ("module: app, defines: [helpr]", "did you mean `helper`?"),
        ("module: app, defines: ['x*']", "no definition matches `x*`"),
        ("module: app, declares: [helper]", "`helper` is defined"),
        ("module: app, absent: ['h*']", "it has helper"),
        ("module: app, schedule: [globaldce]", "it ran no pass"),
        ("module: app, check: 'nothing to check'", "CHECK"),
        ("module: app, check: 'CHECK: {{(}}'", "Malformed regex"),
        ("diagnostic: duplicate-symbol", "what was reported: nothing"),
    ],
)
def test_a_false_claim_fails_at_its_line_and_nothing_is_written(project, claim, complaint):
    project.app(f"expect: [{{{claim}}}]")
    status, _, err = project.run()
    assert status == 1
    assert err.startswith("p.plan.yaml:5:") and complaint in err
    assert project.files() == {}


def test_only_listed_names_and_intrinsics_may_stay_undefined(project):
    project.write("a.ll", "declare void @llvm.trap()\ndeclare void @puts()\ndeclare void @lost()\n")
    project.plan("""
        modules: {a: a.ll}
        expect: [{module: a, allow-undefined: [puts]}]
    """)
    [claim] = project.journal().runs[0].expectations
    assert (claim.held, claim.detail) == (False, "still undefined: lost")


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("CHECK: ret i32 8", "@main() {    <- the search began here"),
        ("CHECK-NOT: ret i32 7", "ret i32 7    <- it matches here"),
    ],
)
def test_a_missed_check_is_at_its_own_line_and_shows_the_ir(project, line, shown):
    project.app(f"""\
        expect:
          - module: app
            check: |
              CHECK: @main
              {line}
    """)
    status, _, err = project.run()
    assert status == 1
    assert err.startswith("p.plan.yaml:9:") and shown in err


def test_a_failure_in_one_combination_names_it(project):
    project.app("""
        matrix: {name: [main, other]}
        expect: [{module: helper, absent: [$(name)]}, {module: app, defines: [$(name)]}]
    """)
    project.write("p.plan.yaml", project.read("p.plan.yaml").replace("app.ll", "$(name).ll"))
    status, _, err = project.run()
    assert status == 1 and "with name=other" in err
    assert project.files() == {}


@pytest.mark.parametrize(
    "claim", ["absent: [helper]", "check: |\n      CHECK: define\n      CHECK: absent"]
)
def test_a_failure_quotes_its_line_of_the_plan(project, claim):
    project.app(f"expect:\n  - module: app\n    {claim}")
    quoted = project.run().err.splitlines()[1]
    assert quoted.endswith(claim.splitlines()[-1].strip()) and " | " in quoted
