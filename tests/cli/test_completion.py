import subprocess

import pytest


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("exp", "expand explain"), ("run --dry", "--dry-run"), ("run p", "p.yaml")],
)
def test_bash_completes_commands_options_and_files(project, typed, offered):
    project.write("p.yaml", "")
    script = project.linkplan("completion", "bash").out
    script += f"""
        COMP_WORDS=(linkplan {typed}); COMP_CWORD={len(typed.split())}
        $(complete -p linkplan | sed 's/.*-F //; s/ .*//'); echo "${{COMPREPLY[@]}}"
    """
    done = subprocess.run(["bash", project.write("try.sh", script)], capture_output=True, text=True)
    assert sorted(done.stdout.split()) == offered.split()


@pytest.mark.parametrize("shell", ["zsh", "fish", "tcsh"])
def test_the_other_shells_get_a_script(project, shell):
    assert "dry-run" in project.linkplan("completion", shell).out
