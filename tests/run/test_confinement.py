"""What a plan may not do: write outside its folder, replace an input, or start a forbidden tool."""

import re

import pytest

from tests.llvm import assemble, need
from tests.project import returning


@pytest.mark.parametrize("link", ["out/sub", "out/sub/app.ll"])
def test_a_symbolic_link_does_not_lead_out_of_the_output_folder(project, link):
    project.write("a.ll", returning("f"))
    outside = project.write("outside/app.ll", "precious")
    project.plan("modules: {a: a.ll}\noutputs: [{module: a, file: sub/app.ll}]")
    (project.folder / link).parent.mkdir(parents=True)
    (project.folder / link).symlink_to(outside if link.endswith(".ll") else outside.parent)
    status, _, err = project.run()
    assert status == 1 and err.startswith("p.plan.yaml:3:") and "outside the output folder" in err
    assert outside.read_text() == "precious"


def test_the_output_folder_itself_may_be_a_symbolic_link(project):
    project.app()
    (project.folder / "real").mkdir()
    (project.folder / "out").symlink_to("real")
    assert project.run().status == 0
    assert list(project.files("real")) == ["app.ll"]


@pytest.mark.parametrize("victim", ["a.ll", "lib/member.ll"])
def test_an_output_never_overwrites_an_input(project, victim):
    project.write("a.ll", returning("f"))
    project.write("lib/member.ll", returning("g"))
    before = project.read(victim)
    project.plan(f"""
        modules: {{a: a.ll}}
        libraries: {{lib: {{dir: lib}}}}
        edges: [{{from: lib, to: a}}]
        outputs: [{{module: a, file: {victim}}}]
    """)
    status, _, err = project.run("--out-dir", ".", "--no-cache")
    assert status == 1 and "error[output-overwrites-input]" in err
    assert project.read(victim) == before


def test_a_depfile_never_overwrites_the_plan(project):
    project.app()
    assert "output-overwrites-input" in project.run("--depfile", "p.plan.yaml").err
    assert project.read("p.plan.yaml").startswith("version")


@pytest.mark.parametrize(
    "use",
    [
        "modules: {a: {compile: [a.c]}}",
        "modules: {a: {file: a.ll, pipeline: [{opt: sroa}]}}",
        "modules: {a: a.ll}\noutputs: [{module: a, file: a.o}]",
    ],
)
def test_tools_are_asked_for_before_any_work(project, monkeypatch, use):
    project.write("a.c", "not C")
    project.write("a.ll", "not IR")
    project.plan(use)
    assert project.run("--no-tools").err.count("error[") == 1
    assert "error[tools-refused]" in project.run("--no-tools").err
    monkeypatch.setenv("PATH", str(project.folder))
    status, _, err = project.run()
    assert status == 1 and err.startswith("p.plan.yaml:")
    assert "error[tool-missing]" in err and "apt install" in err and err.count("error[") == 1


@pytest.mark.parametrize("file", ["new.bc", "new.ll"])
def test_a_tool_that_is_too_old_is_told_with_the_file_and_both_versions(project, file):
    need("llc-14")
    text = "define void @f(ptr captures(none) %p) {\n  ret void\n}\n"
    project.write(file, assemble(text) if file == "new.bc" else text)
    project.plan(f"""
        llvm: 14
        modules: {{a: {file}, app: {{}}}}
        edges: [{{from: a, to: app}}]
        outputs: [{{module: app, file: app.o}}]
    """)
    status, _, err = project.run()
    assert status == 1 and err.startswith("p.plan.yaml:5:")
    assert re.search(rf"{file}\)? needs LLVM 2\d .* of LLVM 14", err)
    project.write(
        "p.plan.yaml", project.read("p.plan.yaml") + "expect: [{diagnostic: tool-too-old}]"
    )
    assert project.run().status == 0
