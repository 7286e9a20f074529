"""The passes that edit symbols, and the selector that they share. LLVM verifies each result."""

import pytest

from tests.llvm import normalized, tool
from tests.passes.pipelines import refusal, transform
from tests.passes.test_module_passes import MANY_KINDS, linkages

LIBRARY = """
@math_errno = global i32 0
@table = dllexport global i32 0
@math_alias = alias void (), ptr @math_sin
declare dso_local void @puts()
declare extern_weak void @hook()
define weak void @math_sin() { call void @helper() call void @puts() ret void }
define void @math_test() { call void @hook() ret void }
define void @helper() { call void @local() ret void }
define internal void @local() { ret void }
"""


def changes(*pipeline, text=LIBRARY):
    """The symbols that differ after the passes. One that is gone has None."""
    before, after = linkages(text), linkages(transform(text, *pipeline, "verify")[0])
    names = (name for name in before | after if before.get(name) != after.get(name))
    return {name[1:]: after[name].strip() if name in after else None for name in names}


@pytest.mark.parametrize(
    ("selector", "selected"),
    [
        ({}, "math_errno table math_alias math_sin math_test helper"),
        ({"only": ["*", "!math_*"]}, "table helper"),
        ({"only": ["!math_*"], "kind": "function"}, "helper"),
        ({"only": ["math_*", "!*_test", "!*s", "math_alias"]}, "math_errno math_alias math_sin"),
        ({"kind": ["variable", "alias"]}, "math_errno table math_alias"),
        ({"only": []}, ""),
    ],
)
@pytest.mark.parametrize("step", [("visibility", "hidden"), ("linkage", "weak_odr")])
def test_the_selector(step, selector, selected):
    name, to = step
    assert list(changes({name: {"to": to} | selector})) == selected.split()


def test_internalize_takes_the_selector_and_keep():
    options = {"only": ["math_*"], "kind": "function", "keep": ["*", "!*_sin"]}
    assert changes({"internalize": options}) == {"math_sin": "define internal void"}


def test_an_exact_name_reaches_what_a_pattern_does_not():
    assert changes({"visibility": {"to": "protected", "only": ["puts", "local", "ho*"]}}) == {
        "puts": "declare protected void"
    }
    assert changes({"linkage": {"to": "external", "only": ["local", "ho*"]}}) == {
        "local": "define dso_local void"
    }


def test_a_symbol_that_is_no_longer_hidden_can_be_interposed():
    text = "@g = dso_local hidden global i32 0"
    assert changes({"visibility": {"to": "default"}}, text=text) == {"g": ""}


def test_linkage_changes_declarations_only_to_or_from_extern_weak():
    strong = {"linkage": {"from": "extern_weak", "to": "external"}}
    assert changes(strong) == {"hook": "declare void"}
    assert changes({"linkage": {"to": "extern_weak"}}) == {"puts": "declare extern_weak void"}
    assert changes({"linkage": {"to": "external"}}) == {"math_sin": "define void"}


def test_remove_leaves_a_declaration_of_what_is_still_used():
    assert changes({"remove": ["helper", "*_test", "puts"]}) == {
        "helper": "declare void",
        "math_test": None,
    }
    assert changes({"remove": {"only": ["math_sin", "helper"]}}) == dict.fromkeys(
        ["math_alias", "math_sin", "helper"]
    )


@pytest.mark.parametrize("name", [name[1:] for name in linkages(MANY_KINDS)])
def test_removing_any_one_symbol_leaves_valid_ir(name):
    result = normalized(transform(MANY_KINDS, {"remove": name})[0])
    assert ("comdat($pair)" in result) == (name not in ("pair", "pair_guard"))


def test_comdats_suit_each_object_format():
    def compiled(triple, to):
        text, _ = transform(MANY_KINDS + LIBRARY, {"comdats": {"to": to}})
        return tool("llc-22", f"-mtriple={triple}", stdin=text.replace("dllexport", "")).decode()

    assert ".weak_definition\t_alone" in compiled("arm64-apple-macos", "none")
    assert ",discard,math_sin" in compiled("x86_64-pc-windows-msvc", "any")


def test_a_comdat_is_kept_or_taken_off_whole():
    assert "comdat($pair)" in transform(MANY_KINDS, {"comdats": {"to": "any"}})[0]
    text, _ = transform(MANY_KINDS, {"comdats": {"to": "none", "only": "pair_guard"}})
    assert ("$pair" in text, "$alone" in text) == (False, True)


@pytest.mark.parametrize(
    ("options", "new_names"),
    [
        ({"math_*": "m_*", "math_sin": "sin", "kind": "function"}, "sin m_test"),
        ({"*_*": "*.*", "*": "x*", "only": ["math_e*", "puts"]}, "math.errno xputs"),
        ({"h*": "é*", "only": "!hook"}, r'"\C3\A9elper"'),
    ],
)
def test_rename_by_pattern(options, new_names):
    changed = changes({"rename": options})
    assert [name for name, header in changed.items() if header is not None] == new_names.split()


def test_symbols_called_only_and_kind_can_be_renamed():
    text = "@only = global i32 0\n@kind = global i32 0"
    assert changes({"rename": {"only": "a", "kind": "b"}}, text=text).keys() >= {"a", "b"}


def test_a_star_in_only_one_of_the_two_names_is_no_pattern():
    text = '@"julia_*_1" = global i32 0\n@julia_x_1 = global i32 0'
    assert changes({"rename": {"julia_*_1": "times"}}, text=text).keys() == {'"julia_*_1"', "times"}
    refused = refusal(transform, LIBRARY, {"rename": {"math_*": "m"}})
    assert (refused.code, "new name too" in refused.help) == ("unknown-symbol", True)


def test_a_leading_exclusion_in_drop_drops_nothing():
    text, log = transform("!a = !{}\n!b = !{}", {"drop": ["!a"]})
    assert ("!b" in text, [found.code for found in log.warnings]) == (True, ["no-effect"])


@pytest.mark.parametrize(
    "step",
    [
        "remove",
        {"visibility": {"to": "secret"}},
        {"visibility": {"to": "hidden", "kind": "functions"}},
        {"linkage": {"from": "extern_weak", "to": "internal"}},
        {"rename": {"a_*": "b_*_*"}},
        {"rename": {"helper*": "*"}},
    ],
)
def test_options_that_make_no_sense_are_refused(step):
    assert refusal(transform, LIBRARY, step).code == "invalid-pass-option"
