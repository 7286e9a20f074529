"""The manual's pages, and the examples in them."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "recipes/README.md", *sorted(ROOT.glob("docs/*.md"))]


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    fenced = re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", text_of(page))
    return [text for marked, text in fenced if marked == language]


def commands(page):
    """The `linkplan ...` lines of indented and fenced blocks."""
    joined = text_of(page).replace("\\\n", "")
    return re.findall(r"(?m)^(?: {4}|\$ |(?=linkplan \w+ [-$]))(linkplan .*)", joined)


def from_every_page(find):
    """Parameters for a test: what `find` gives for each page, named after that page."""
    return [
        pytest.param(found, id=f"{page.relative_to(ROOT)}-{number}")
        for page in PAGES
        for number, found in enumerate(find(page), 1)
    ]


def passes(project, path, *options):
    """Runs one plan through `linkplan test`. Skips the test if that skips the plan."""
    status, out, err = project.linkplan("test", path, "-j1", *options)
    if out.startswith("SKIP"):
        pytest.skip(out.splitlines()[0])
    assert (status, err) == (0, "")
    return out.splitlines()[0]
