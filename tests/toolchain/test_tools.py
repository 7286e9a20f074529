"""Which of the installed tools runs, and what is said if there is none or it fails."""

import os

import pytest

from linkplan import LinkplanError
from tests.llvm import assemble
from tests.project import returning


def install(project, name, script=""):
    project.write(name, f"#!/bin/sh\n{script}\n").chmod(0o755)


def generating(project, *, llvm=None, written_by=None):
    """A plan that gives one module to llc. It is text, unless it is `written_by` some LLVM."""
    file = "a.bc" if written_by else "a.ll"
    project.write(file, assemble(returning("f"), written_by) if written_by else returning("f"))
    pin = f"llvm: {llvm}\n" if llvm else ""
    project.plan(f"{pin}modules: {{app: {file}}}\noutputs: [{{module: app, file: a.s}}]")


def refusal(project, **options):
    with pytest.raises(LinkplanError) as caught:
        project.journal(**options)
    [found] = caught.value.diagnostics
    return found


@pytest.fixture(autouse=True)
def llcs(project, monkeypatch):
    """Each prints its own name as the assembly."""
    for name in ("llc-11", "llc-14", "llc-19", "llc-22", "llc-helper"):
        install(project, f"bin/{name}", f"echo {name}")
    monkeypatch.setenv("LINKPLAN_LLVM_PATH", "bin")


@pytest.mark.parametrize(
    ("pinned", "needs", "chosen"), [(None, None, 14), (None, 16, 19), (22, 16, 22), (None, 22, 22)]
)
def test_the_oldest_tool_that_reads_the_input_is_chosen(project, pinned, needs, chosen):
    generating(project, llvm=pinned, written_by=needs)
    project.ran()
    assert project.read("out/a.s") == f"llc-{chosen}\n"


def test_a_tool_that_is_too_old_names_the_file_and_both_versions(project):
    generating(project, llvm=14, written_by=22)
    found, llc = refusal(project), project.folder / "bin/llc-14"
    assert found.code == "tool-too-old"
    assert found.message == f"a.bc needs LLVM 22 or later, and {llc} is of LLVM 14"


def test_a_missing_tool_says_what_to_install_and_what_was_found(project):
    generating(project, llvm=16)
    found = refusal(project)
    assert (found.code, len(found.notes)) == ("tool-missing", 3)
    assert "apt install llvm-16" in found.help


def test_the_setting_replaces_path(project, monkeypatch):
    install(project, "elsewhere/clang-22")
    monkeypatch.setenv("PATH", str(project.folder / "elsewhere"))
    project.write("a.c", "")
    project.plan("modules: {app: {compile: [a.c]}}")
    found = refusal(project)
    assert found.code == "tool-missing" and "apt install clang`" in found.help


def test_no_tools_refuses_even_what_is_installed(project):
    generating(project)
    assert "error[tools-refused]" in project.run("--no-tools").err


def test_an_unversioned_name_is_asked_only_if_its_path_does_not_tell(project, monkeypatch):
    install(project, "asked/llc", "echo 'LLVM version 18.1.8'")
    install(project, "llvm-17/bin/llc", "exit 1")
    monkeypatch.setenv("LINKPLAN_LLVM_PATH", f"asked{os.pathsep}llvm-17/bin")
    generating(project, llvm=16)
    assert refusal(project).notes == (
        f"found LLVM 17's: {project.folder}/llvm-17/bin/llc",
        f"found LLVM 18's: {project.folder}/asked/llc",
    )


@pytest.mark.parametrize(("pinned", "ran"), [(14, {}), (None, {"write a.s": "the tool changed"})])
def test_the_cache_follows_only_the_tools_that_could_be_chosen(project, pinned, ran):
    generating(project, llvm=pinned)
    project.ran()
    install(project, "bin/llc-22", "echo a new build")
    assert project.ran() == ran


def test_a_crash_is_reported_without_its_stack_dump(project):
    said = "echo 'LLVM ERROR: no' >&2; echo 'PLEASE submit a bug report\n#0 0x7f' >&2; kill -6 $$"
    install(project, "bin/llc-14", said)
    generating(project)
    [found] = project.journal().problems()
    assert found.message == "llc 14 died of signal 6 on `app` (from a.ll)"
    complaint, command = found.notes
    assert complaint == "LLVM ERROR: no"
    assert command.startswith(f"command: {project.folder}/bin/llc-14 -filetype=asm")
