import itertools

import pytest

from linkplan.journal.events import Lost, Renamed
from tests.link.linking import agreed, link, llvm_link, refusal
from tests.llvm import assemble

LINKAGES = [
    "", "weak", "weak_odr", "linkonce", "linkonce_odr", "common", "available_externally",
    "internal", "private", "external", "extern_weak",
]  # fmt: skip


def variable(name, linkage, bits):
    value = "" if linkage in ("external", "extern_weak") else "0"
    return f"@{name} = {linkage} global i{bits} {value}\n@use_{name}_{bits} = global ptr @{name}\n"


def test_every_pair_of_linkages_resolves_as_in_llvm():
    pairs = [pair for pair in itertools.product(LINKAGES, LINKAGES) if pair != ("", "")]
    names = ["v_" + "_".join(each or "strong" for each in pair) for pair in pairs]
    sides = [
        "".join(variable(n, pair[side], bits) for n, pair in zip(names, pairs, strict=True))
        for side, bits in enumerate((8, 16))
    ]
    agreed(*sides)
    agreed(*reversed(sides))
    agreed(*sides, flags=["--override"], duplicates="override")


def test_two_strong_definitions_name_both_places():
    texts = "\ndefine void @pick() { ret void }", "", "\n\n@pick = global i8 0"
    problem = refusal(*texts)
    assert (problem.code, problem.notes) == (
        "duplicate-symbol",
        ("first in a.ll:2, again in c.ll:3",),
    )
    assert llvm_link(texts, 22) is None


@pytest.mark.parametrize(("duplicates", "winner"), [("override", 2), ("keep-first", 1)])
def test_duplicates_picks_a_winner(duplicates, winner):
    result = link("@n = global i8 1", "@n = global i8 2", duplicates=duplicates)
    assert f"@n = global i8 {winner}" in result.text
    assert [lost.origin for lost in result.events(Lost)] == ["a.ll:1" if winner == 2 else "b.ll:1"]


def test_the_winner_keeps_what_either_side_relies_on():
    text = agreed(
        "@seen = external hidden global i8\n@address = unnamed_addr global i8 0\n"
        "@changes = external constant i8\n@shared = common global i32 0, align 16\n"
        "@uses = global [2 x ptr] [ptr @seen, ptr @changes]",
        "@seen = dso_local global i8 0\n@address = external local_unnamed_addr global i8\n"
        "@changes = external global i8\n@shared = common global i64 0, align 4",
    ).text
    assert "@seen = hidden global i8 0" in text
    assert "@address = local_unnamed_addr global i8 0" in text
    assert "@changes = external global i8" in text
    assert "@shared = common global i64 0, align 16" in text


def test_a_local_makes_room_whichever_side_it_is_on():
    local = "@n = internal global i8 1\n@mine = global ptr @n"
    for texts in itertools.permutations([local, "@n = global i8 2"]):
        result = agreed(*texts)
        assert "@mine = global ptr @n.1" in result.text
        assert [(each.old_name, each.symbol) for each in result.events(Renamed)] == [("n", "n.1")]


def test_a_renamed_function_keeps_its_comdat():
    local = "$f = comdat any\ndefine internal void @f() comdat { ret void }\n@p = global ptr @f"
    assert "@f.1() comdat($f)" in agreed(local, "declare void @f()\n@q = global ptr @f").text


def test_numbered_globals_never_resolve_and_leave_no_gaps():
    text = agreed(
        "@0 = private global i8 0\n@1 = global i8 1\ndefine void @2() { ret void }",
        "@0 = global ptr @1\n@1 = private global i8 2",
    ).text
    assert "@1 = global ptr @2\n@2 = private global i8 2" in text


def test_typed_pointers_reach_a_symbol_of_another_type_through_a_cast():
    text = agreed(
        "declare void @f(...)\ndefine void @g() {\n call void (...) @f()\n ret void\n}",
        "define i32 @f(i8* %p) { ret i32 0 }",
        version=14,
    ).text
    assert "call void (...) bitcast (i32 (i8*)* @f to void (...)*)()" in text


def test_a_cast_goes_outside_no_cfi():
    user = "declare void @f()\n@h = global void ()* no_cfi @f"
    text = link(user, "define i32 @f() { ret i32 0 }").text
    assert "bitcast (i32 ()* no_cfi @f to void ()*)" in text
    assemble(text, 14)


def test_another_address_space_needs_a_cast_with_opaque_pointers_too():
    text = agreed(
        "@g = external global i8\n@p = global ptr @g", "@g = addrspace(1) global i8 0"
    ).text
    assert "@p = global ptr addrspacecast (ptr addrspace(1) @g to ptr)" in text


def test_an_alias_keeps_its_own_target_when_that_loses():
    text = agreed(
        "@target = global i8 1", "@target = weak global i8 2\n@other = alias i8, ptr @target"
    ).text
    assert "@target.1 = internal global i8 2" in text
    assert "@other = alias i8, ptr @target.1" in text


def test_an_ifunc_brings_its_resolver():
    library = "@f = ifunc void (), ptr @pick\ndefine internal ptr @pick() { ret ptr null }"
    assert "@pick()" in agreed("declare void @f()\n@p = global ptr @f", library).text


def test_a_block_address_into_a_replaced_body_is_a_plain_number():
    body = "void @f() {\n br label %next\nnext:\n ret void\n}\n"
    text = agreed(
        f"@p = global ptr blockaddress(@f, %next)\ndefine weak {body}", f"define {body}"
    ).text
    assert "@p = global ptr inttoptr (i32 1 to ptr)" in text


def test_only_intrinsics_keep_nocallback():
    text = link(
        "declare void @leaf() #0\ndeclare void @llvm.trap() #0\n"
        "define void @f() {\n call void @leaf() nocallback\n call void @llvm.trap()\n ret void\n}\n"
        "attributes #0 = { nocallback }"
    ).text
    assert text.count("nocallback") == 1
    assert "declare void @leaf()\n" in text
    assemble(text)


def test_a_cast_goes_outside_a_wrapper_however_that_is_spaced():
    user = "declare void @f()\ndefine void @g() { call void no_cfi\n\t@f()  ret void }"
    text = link("define i8 @f() { ret i8 0 }", user).text
    assemble(text, 14)
    assert "bitcast (i8 ()* no_cfi @f to void ()*)" in text


def test_a_mere_copy_does_not_override_an_aliass_target():
    real = "@value = global i8 1\n@other_name = alias i8, ptr @value"
    text = link(real, "@value = available_externally global i8 2", duplicates="override").text
    assemble(text)
    assert "@value = global i8 1" in text
