"""Mistakes that people make, and the help that each gets."""

import pytest


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("modules: {m: a.ll}\nexpect: [{diagnostic: duplicate-symbols}]", "`duplicate-symbol`?"),
        ("modules: {m: {file: a.ll, pipeline: [O2]}}", '`{opt: "default<O2>"}`'),
        ("modules: {m: {file: a.ll, pipeline: [{internalize: [main]}]}}", "`{keep: [...]}`"),
        (
            "modules: {m: a.ll}\noutputs: [{module: m, file: m.o, plugin-opts: [-mcup=native]}]",
            "`mcpu`?",
        ),
    ],
)
def test_the_help_names_what_was_meant(plans, text, advice):
    assert advice in plans.error(text).help


def test_another_packages_code_may_be_expected_with_a_warning(plans):
    [doubt] = plans.one("modules: {m: a.ll}\nexpect: [{diagnostic: zzz}]").warnings
    assert (doubt.code, doubt.place.line) == ("unknown-code", 3)


def test_separate_cycles_are_all_reported(plans):
    found = plans.errors("""
        modules: {a: {}, b: {}, c: {}}
        edges: [{from: a, to: b}, {from: b, to: a}, {from: c, to: c}]
        pipelines: {p: [q], q: [p], r: [r]}
    """)
    assert [one.code for one in found] == ["cycle"] * 4


def test_a_malformed_data_layout_is_refused_before_any_link(plans):
    found = plans.error("modules: {m: {file: a.ll, attributes: {datalayout: garbage}}}")
    assert "bad part `garbage`" in found.message
