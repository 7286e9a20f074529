"""`--fatal-warnings`. If this has to change, scripts that users have written break."""

import pytest

MISMATCHED = "define fastcc i32 @helper() {\n  ret i32 7\n}\n"
COMMANDS = [
    ["run", "p.plan.yaml", "--out-dir", "out"],
    ["test", "p.plan.yaml"],
    ["link", "-S", "main.ll", "helper.ll", "-o", "out/app.ll"],
]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_warning_fails_the_command_and_no_output_is_written(project, command):
    project.app()
    project.write("helper.ll", MISMATCHED)
    (project.folder / "out").mkdir()
    for _ in "built", "cached":
        done = project.linkplan(*command, "--fatal-warnings")
        assert (done.status, project.files()) == (1, {})
        assert "[call-mismatch]" in done.err
    assert project.linkplan(*command).status == 0


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_with_no_warning_it_changes_nothing(project, command):
    project.app()
    (project.folder / "out").mkdir()
    assert project.linkplan(*command, "--fatal-warnings").status == 0


def test_a_warning_that_the_plan_expects_is_not_fatal(project):
    project.app("expect: [{diagnostic: call-mismatch}]")
    project.write("helper.ll", MISMATCHED)
    assert project.run("--fatal-warnings").status == 0
    assert "@main" in project.read("out/app.ll")
