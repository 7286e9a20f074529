import re

import pytest

from tests.docs.manual import PAGES, ROOT, text_of


def links(page):
    prose = re.sub(r"(?ms)^```.*?^```$", "", text_of(page))
    return [link for link in re.findall(r"\]\((\S+?)\)", prose) if "://" not in link]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", text_of(page))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def resolves(page, link):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {ROOT / link for link in links("README.md")}


def test_the_index_lists_every_recipe():
    listed = [link for link in links("recipes/README.md") if link.endswith(".plan.yaml")]
    assert sorted(ROOT / "recipes" / link for link in listed) == sorted(
        ROOT.glob("recipes/**/*.plan.yaml")
    )
