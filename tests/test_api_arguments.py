from importlib import import_module

import pytest

import linkplan
from tests.project import returning

MODULE = linkplan.parse_module(returning("f"))


@pytest.mark.parametrize(
    ("call", "wanted"),
    [
        (lambda: linkplan.import_into("a.ll", MODULE), "`destination` must be a linkplan Module"),
        (lambda: linkplan.link_into(MODULE, [MODULE]), "not list; unpack it with"),
        (lambda: linkplan.link_into(MODULE, symbols="f"), "`symbols` must be a list of names"),
        (lambda: linkplan.link_into(MODULE, symbols=[1]), "list of names, not int"),
        (lambda: linkplan.link_into(MODULE, only_needed="no"), "must be True or False"),
        (lambda: linkplan.link_into(MODULE, duplicates=True), "must be one of `error`, "),
        (lambda: linkplan.import_into(MODULE, budget="9"), "`budget` must be a number"),
        (lambda: linkplan.module_text(linkplan.link_into(MODULE)), "Module, not Result"),
        (lambda: linkplan.link_into(linkplan.link_into(MODULE)), "give its `.module`"),
        (lambda: linkplan.run_passes(MODULE, [{"inline": {1: 2}}]), "keyed by text, not int"),
        (lambda: linkplan.run_plan("p.yaml", settings={1: 2}), "keyed by text, not int"),
        (lambda: linkplan.parse_module(None), "must be IR text or bitcode"),
        (lambda: linkplan.read_module(b"BC"), "`path` must be a path"),
        (lambda: linkplan.open_library(MODULE), "`path` must be a path"),
        (lambda: linkplan.run_passes(MODULE, [["dce"]]), "`pipeline` must be a list of names"),
        (lambda: linkplan.run_plan("p.yaml", tools="no"), "`tools` must be True or False"),
        (lambda: linkplan.run_plan("p.yaml", dry_run="no"), "`dry_run` must be True or False"),
        (lambda: linkplan.run_plan([]), "must be a path or a mapping"),
        (lambda: linkplan.run_plan({"modules": {"m": MODULE}}), "made of mappings.*not Module"),
        (lambda: linkplan.run_plan("p.yaml", reports="r.html"), "must be a list of paths"),
    ],
)
def test_a_wrong_kind_of_argument_says_what_was_wanted(call, wanted):
    with pytest.raises(TypeError, match=wanted):
        call()


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: linkplan.link_into(MODULE, duplicates="keep_first"), "mean `keep-first`"),
        (lambda: linkplan.link_into(MODULE, linkage="common"), "`linkage` cannot be `common`"),
        (lambda: linkplan.import_into(MODULE, budget=float("inf")), "`budget` cannot be inf"),
        (lambda: linkplan.import_into(MODULE, decay=float("nan")), "`decay` cannot be nan"),
        (lambda: linkplan.run_passes(MODULE, ["global-dce"]), "mean `globaldce`"),
        (lambda: linkplan.run_passes(MODULE, [{"linkage": {"to": "x"}}]), "`to`"),
        (lambda: linkplan.run_passes(MODULE, [{"dce": None, "lcssa": None}]), "names one pass"),
        (lambda: linkplan.run_plan({"version": 1, "module": {}}), "mean `modules`"),
    ],
)
def test_a_wrong_value_is_a_diagnostic(call, complaint):
    with pytest.raises(linkplan.LinkplanError, match=complaint):
        call()


def test_a_prompt_can_complete_every_name_of_the_api():
    assert dir(linkplan) == sorted(import_module("linkplan.api").__all__)
