import ast
from pathlib import Path

import pytest

import linkplan

PACKAGE = Path(linkplan.__file__).parent
PAGES = {page.stem: page for page in (PACKAGE / "codes").glob("*.md")}


@pytest.fixture(scope="module")
def used_codes():
    """Literal first arguments of error(), warning(), failure() and of their wrappers in a file."""
    codes = set()
    for path in PACKAGE.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        makers = {"error", "warning", "failure", "fatal", "warn", "severity"} | {
            node.name
            for node in nodes
            if isinstance(node, ast.FunctionDef)
            and [each.arg for each in node.args.args if each.arg != "self"][:1] == ["code"]
        }
        calls = (node for node in nodes if isinstance(node, ast.Call) and node.args)
        named = (c for c in calls if getattr(c.func, "id", getattr(c.func, "attr", "")) in makers)
        codes |= {literal.value for call in named for literal in literals(call.args[0])}
    return codes


def literals(node):
    if isinstance(node, ast.IfExp):
        return literals(node.body) + literals(node.orelse)
    return [node] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []


def test_every_code_has_a_page(used_codes):
    assert sorted(used_codes - PAGES.keys()) == []


def test_every_page_has_a_use(used_codes):
    assert sorted(PAGES.keys() - used_codes) == []


@pytest.mark.parametrize("typed", ["duplicate-symbol", "error[duplicate-symbol]:"])
def test_a_code_shows_its_page(typed, project):
    done = project.linkplan("explain", typed)
    assert done.status == 0
    assert PAGES["duplicate-symbol"].read_text() in done.out


def test_no_code_lists_each_with_one_sentence(project):
    done = project.linkplan("explain")
    assert done.status == 0
    lines = done.out.splitlines()
    assert [line.split()[0] for line in lines] == sorted(PAGES)
    assert [line for line in lines if not line.endswith(".")] == []


def test_a_near_miss_is_suggested(project):
    done = project.linkplan("explain", "duplicate-symbols")
    assert done.status == 1
    assert "did you mean `duplicate-symbol`?" in done.err
