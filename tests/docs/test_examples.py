"""The manual's plans, commands and programs work, and print what it says."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from linkplan.cli import COMMANDS
from tests.docs.manual import ROOT, blocks, commands, from_every_page, passes, text_of
from tests.llvm import assemble, need, tool
from tests.project import ENVIRONMENT, calling, returning


def plans(page):
    return [text for text in blocks(page, "yaml") if text.startswith("version:")]


def fragments(page):
    return [text for text in blocks(page, "yaml") if not text.startswith("version:")]


def text_about(command):
    """A command's row in the table of commands, and the page or section that the row links to."""
    [row] = re.findall(rf"(?m)^\| \[?`linkplan {command}\b.*", text_of("docs/commands.md"))
    if not (link := re.search(r"`\]\(([^#)]*)#?(.*?)\)", row)):
        return row
    page, anchor = text_of(f"docs/{link[1] or 'commands.md'}"), link[2]
    opening, *sections = re.split(r"(?m)^## ", page)
    heading = anchor.replace("-", " ")
    return row + opening + "".join(each for each in sections if each.lower().startswith(heading))


@pytest.fixture
def clone(project):
    """A folder as the manual's reader has it: the recipes, and the README's plan."""
    (project.folder / "recipes").symlink_to(ROOT / "recipes")
    project.write("hello.plan.yaml", plans("README.md")[0])
    return project


@pytest.mark.parametrize("plan", from_every_page(plans))
def test_a_plan_runs(project, plan):
    assert passes(project, project.write("p.plan.yaml", plan)).startswith("PASS")


@pytest.mark.parametrize("fragment", from_every_page(fragments))
def test_part_of_a_plan_lacks_only_the_rest(project, fragment):
    project.plan(fragment)
    codes = re.findall(r"error\[(.*?)\]", project.linkplan("validate", "p.plan.yaml").err)
    assert set(codes) <= {"missing-key", "missing-file", "no-match", "unknown-name"}


@pytest.mark.parametrize("session", from_every_page(lambda page: blocks(page, "console")))
def test_a_session_prints_what_it_shows(clone, session):
    for command, shown in re.findall(r"(?ms)^\$ linkplan (.*?)\n(.*?)(?=^\$ |\Z)", session):
        _, out, err = clone.linkplan(*shlex.split(command))
        assert (err + out).strip() == shown.strip()


@pytest.mark.parametrize("command", from_every_page(commands))
def test_a_command_has_only_options_that_exist(project, monkeypatch, command):
    _, name, *arguments = shlex.split(command, comments=True)
    monkeypatch.setattr(f"linkplan.cli.{name}.execute", lambda _: 0)
    assert project.linkplan(name, *arguments) == (0, "", "")


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_every_option(project, command):
    """`linkplan link` takes one dash or two, so dashes do not count."""
    usage = project.linkplan(command, "--help").out.partition("\n\n")[0]
    manual = text_about(command)
    option = re.compile(r"(?<![\w-])--?(\w[\w-]*)")
    assert set(option.findall(usage)) - set(option.findall(manual)) == {"h"}


@pytest.mark.parametrize("page", ["recipes/README.md", "docs/commands.md", "docs/ci.md"])
def test_a_pages_commands_succeed(clone, page):
    need("clang-14")
    for name in ("app.plan.yaml", "plans/app.plan.yaml"):
        clone.write(name, clone.read("hello.plan.yaml"))
    for name in ("main", "main1", "main2"):
        clone.write(f"{name}.ll", calling("main", "a"))
    for name in ("a", "b"):
        clone.write(f"{name}.ll", returning(name))
    tool("llvm-ar-14", "rcs", "library.a", clone.write("a.bc", assemble(returning("a"), 14)))
    # The cluster has tests of its own, which start one.
    for command in (each for each in commands(page) if "--scheduler" not in each):
        assert clone.linkplan(*shlex.split(command)[1:]).status == 0, command


def test_the_apis_examples_run(project, capsys):
    pytest.importorskip("llvmlite")
    source, linking, importing, planning = blocks("docs/api.md", "c") + blocks(
        "docs/api.md", "python"
    )
    project.write("runtime.c", source)
    tool("clang-14", "-O2", "-c", "-emit-llvm", "runtime.c")
    # In a process of its own, since LLVM aborts on IR that it does not like.
    program = [sys.executable, "-c", linking]
    assert subprocess.check_output(program, env=os.environ | ENVIRONMENT, text=True) == "25.0\n"
    exec(importing, {})
    assert capsys.readouterr().out.startswith("twice imported 2 150 ")
    project.app()
    exec(planning, {})
    assert capsys.readouterr().out == "['app.ll']\n"
