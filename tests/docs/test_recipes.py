import re

import pytest

from tests.docs.manual import ROOT, passes, text_of

RECIPES = sorted(ROOT.glob("recipes/**/*.plan.yaml"))


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.name)
def test_a_recipe_meets_its_expectations(project, recipe):
    assert passes(project, recipe, "--verify-each").endswith(" held")


def test_without_llvm_just_those_are_skipped_that_the_index_says(project, monkeypatch):
    monkeypatch.setenv("LINKPLAN_LLVM_PATH", str(project.folder))
    status, out, _ = project.linkplan("test", ROOT / "recipes", "-j1")
    skipped = re.findall(r"(?m)^SKIP .*/recipes/(\S+): (.*)", out)
    needs = re.findall(r"\((\S+\.plan\.yaml)\) \|.*\| (\w.*) \|", text_of("recipes/README.md"))
    assert status == 0
    assert {
        plan: ", ".join(re.findall(r"`(\S+)` is needed", why)) for plan, why in skipped
    } == dict(needs)
