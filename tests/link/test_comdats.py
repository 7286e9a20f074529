from dataclasses import replace

import pytest

from linkplan import Module, link_into, module_text, parse_module
from tests.link.linking import agreed, entities, link_edges, llvm_link, modules, refusal


def group(kind, value, extra=""):
    return f"$key = comdat {kind}\n@key = weak_odr global {value}, comdat\n{extra}"


@pytest.mark.parametrize(
    ("first", "second", "winner"),
    [
        (("any", "i8 1"), ("any", "i64 2"), "i8 1"),
        (("largest", "i8 1"), ("largest", "i64 2"), "i64 2"),
        (("largest", "{ i8, i32 } zeroinitializer"), ("any", "i64 2"), "{ i8, i32 }"),
        (("samesize", "i32 1"), ("samesize", "float 2.0"), "i32 1"),
        (("exactmatch", "[1 x i8] [ i8 1 ]"), ("exactmatch", "[1 x i8] [i8 1]"), "[1 x i8]"),
        (("nodeduplicate", "i8 1"), ("nodeduplicate", "i8 2"), "i8 1"),
    ],
)
def test_each_kind_picks_its_copy(first, second, winner):
    assert f"@key = weak_odr global {winner}" in agreed(group(*first), group(*second)).text


@pytest.mark.parametrize(
    ("first", "second", "problem"),
    [
        (("any", "i8 1"), ("samesize", "i8 1"), "selection kinds"),
        (("samesize", "i8 1"), ("samesize", "i16 1"), "sizes differ"),
        (("exactmatch", "i8 1"), ("exactmatch", "i8 2"), "contents differ"),
    ],
)
def test_copies_that_disagree_are_refused_with_both_places(first, second, problem):
    texts = group(*first), group(*second)
    found = refusal(*texts)
    assert (found.code, problem in found.message) == ("comdat-conflict", True)
    assert "a.ll:1" in found.notes[0]
    assert "b.ll:1" in found.notes[0]
    assert llvm_link(texts, 22) is None


def test_a_replaced_copy_loses_all_its_members():
    unused = "@only_here = weak_odr global i8 0, comdat($key)"
    assert (
        "only_here" not in agreed(group("largest", "i8 1", unused), group("largest", "i16 2")).text
    )


def test_using_one_member_brings_the_others():
    library = (
        "$f = comdat any\n@guard = linkonce_odr global i8 0, comdat($f)\n"
        "define linkonce_odr void @f() comdat { ret void }"
    )
    assert "@guard" in agreed("declare void @f()\n@p = global ptr @f", library).text


def constructed(value):
    return (
        f"$v = comdat any\n@v = weak_odr global i8 {value}, comdat\n"
        "define internal void @init() comdat($v) { ret void }\n"
        "@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] "
        "[{ i32, ptr, ptr } { i32 1, ptr @init, ptr @v }]"
    )


def test_a_constructor_goes_with_its_losing_key():
    text = agreed(constructed(1), constructed(2)).text
    assert "appending global [1 x" in text
    assert "@init.1" not in text


def test_one_function_in_two_comdats_warns():
    texts = [
        f"${c} = comdat any\ndefine weak_odr void @f() comdat(${c}) {{ ret void }}" for c in "fg"
    ]
    assert agreed(*texts).warnings == ["comdat-mismatch"]


def test_appending_arrays_are_joined_in_order_and_cast_for_their_users():
    text = agreed(
        "@all = appending global [1 x i8] [i8 1]\n@first = global [1 x i8]* @all",
        '@all = appending global [2 x i8] c"\\02\\03"',
        "@all = appending global [1 x i8] zeroinitializer",
        version=14,
    ).text
    assert "[4 x i8] [i8 1, i8 2, i8 3, i8 zeroinitializer]" in text


@pytest.mark.parametrize(
    "second", ["appending constant [0 x i8] []", "appending global [0 x i16] []", "global i8 0"]
)
def test_appending_arrays_must_agree(second):
    assert (
        refusal("@all = appending global [0 x i8] []", f"@all = {second}").code
        == "appending-mismatch"
    )


def test_a_source_that_arrives_twice_warns_of_its_constructor():
    [source] = modules(
        "define internal void @init() { ret void }\n@llvm.global_ctors = appending global "
        "[1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @init, ptr null }]"
    )
    assert link_edges(None, ([source], {}), ([source], {})).warnings == ["duplicate-constructor"]


def test_a_local_alias_into_a_replaced_copy_becomes_a_declaration():
    inside = "@inside = internal alias i8, ptr @key\n@user = global ptr @inside"
    result = agreed(group("largest", "i8 1", inside), group("largest", "i16 2"))
    assert "@inside = external global i8" in result.text


def test_metadata_forgets_a_member_of_a_replaced_copy():
    member = "@member = global i8 0, comdat($key)\n!listed = !{!0}\n!0 = !{ptr @member}"
    assert "!{null}" in agreed(group("largest", "i8 1", member), group("largest", "i16 2")).text


def test_a_losing_function_of_a_nodeduplicate_comdat_is_not_kept():
    copy = "$f = comdat nodeduplicate\ndefine weak void @f() comdat { ret void }"
    assert agreed(copy, copy).text.count("define") == 1


def test_the_element_types_of_appending_arrays_meet():
    first = "%known = type { i32 }\n@list = appending global [1 x %known*] zeroinitializer"
    second = "%vague = type opaque\n@list = appending global [2 x %vague*] zeroinitializer"
    assert "[3 x %known*]" in agreed(first, second, version=14).text


@pytest.mark.parametrize(("version", "private_copies"), [(16, 3), (19, 1)])
def test_a_private_member_of_a_losing_copy_stays_as_in_its_llvm(version, private_copies):
    record = """@record = private global i8 0, comdat($key)
        @llvm.used = appending global [1 x ptr] [ptr @record], section "llvm.metadata\""""
    texts = [group("any", "i8 1", record)] * 3
    sources = [replace(parse_module(text), version=version) for text in texts]
    text = module_text(link_into(Module("out"), *sources).module)
    assert entities(text, version) == entities(llvm_link(texts, version), version)
    assert text.count("private") == private_copies


@pytest.mark.parametrize(
    ("used", "brings_the_rest"),
    [
        ("@used = internal global i8 0, comdat($c)", False),
        ("@used = alias i8, ptr @inner\n@inner = internal global i8 0, comdat($c)", True),
    ],
)
def test_an_alias_brings_the_rest_of_its_comdat_and_a_local_does_not(used, brings_the_rest):
    rest = "$c = comdat any\n@rest = linkonce global i8 0, comdat($c)\n@root = global ptr @used"
    assert ("@rest" in agreed("", f"{used}\n{rest}").text) == brings_the_rest


def test_a_losing_copy_supplies_the_members_that_the_winner_lacks():
    more = """@extra = linkonce global i8 0, comdat($key)
        @companion = linkonce global i8 0, comdat($key)
        @root = global ptr @extra"""
    assert "@companion" in agreed(group("any", "i8 1"), group("any", "i8 2", more)).text
