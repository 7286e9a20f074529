from unittest.mock import Mock

import pytest

from tests.llvm import assemble, tool
from tests.project import returning
from tests.questions.compiled import bitcode

SAME = (0, "", "")


def program(project, *flags, version=22, edit=("", "")):
    project.write("first.bc", bitcode("first.c", *flags, version=version))
    project.write("second.bc", bitcode("second.c", *flags, version=version, edit=edit))
    return "first.bc", "second.bc"


def compare(project, old, new):
    project.write("old.ll", old)
    project.write("new.ll", new)
    return project.linkplan("diff", "old.ll", "new.ll")


@pytest.mark.parametrize("version", [14, 22])
def test_our_link_is_llvm_links_in_any_order(project, version):
    files = program(project, "-g", version=version)
    tool(f"llvm-link-{version}", *files[::-1], "-o", "theirs.bc")
    project.linkplan("link", "-S", *files, "-o", "ours.ll")
    assert project.linkplan("diff", "theirs.bc", "ours.ll") == SAME
    assert project.linkplan("diff", "theirs.bc", "ours.ll", "--debug-info") == SAME


def test_an_edited_string_takes_a_few_lines(project):
    tool("llvm-link-22", *program(project, "-g"), "-o", "old.bc")
    project.linkplan("link", "-S", *program(project, "-g", edit=("done", "over")), "-o", "new.ll")
    done = project.linkplan("diff", "old.bc", "new.ll")
    heading, use, old, new, total = done.out.splitlines()
    assert (done.status, heading, total) == (1, "changed function second", "1 changed")
    assert "@printf" in use and old[0] + new[0] == "-+" and "done" in old and "over" in new


def test_debug_info_and_the_names_of_values_are_no_difference_unless_asked(project):
    project.write("old.bc", bitcode("shapes.cpp", "-g"))
    project.write("new.bc", bitcode("shapes.cpp", "-fno-discard-value-names"))
    assert project.linkplan("diff", "old.bc", "new.bc") == SAME
    asked = project.linkplan("diff", "old.bc", "new.bc", "--debug-info", "--brief")
    assert asked.status == 1 and "changed function geo::look(int) [_ZN3geoL4lookEi]\n" in asked.out


def test_a_new_instruction_does_not_change_all_that_follow(project):
    project.write("old.bc", bitcode("shapes.cpp"))
    edit = ("  geo::Shape shape;", "  geo::Shape shape; geo::twice(4);")
    project.write("new.bc", bitcode("shapes.cpp", edit=edit))
    assert project.linkplan("diff", "old.bc", "new.bc").out.splitlines() == [
        "changed function main",
        "+   %2 = call noundef i32 @_ZN3geo5twiceIiEET_S1_(i32 noundef 4)",
        "1 changed",
    ]


BASE = """
target triple = "x86_64-unknown-linux-gnu"
%pair = type { i32, %inner }
%inner = type { i8 }
$c = comdat any
@n = internal global i32 0
@n.1 = internal global i32 0
@shared = global i32 5, comdat($c)
@names = global [1 x ptr] [ptr @text]
@text = private unnamed_addr constant [1 x i8] c"a"
define i32 @f(i32 %a, i32 %b) #0 {
  %p = alloca %pair
  %x = load i32, ptr @n, !range !0, !mine !1
  %y = load i32, ptr @n.1
  store i32 %b, ptr @n
  %d = sub i32 %a, %x
  ret i32 %d
}
attributes #0 = { nounwind "k"="v" }
!0 = !{i32 0, i32 9}
!1 = !{!2}
!2 = !{!"deep"}
"""


@pytest.mark.parametrize(
    "renames",
    [
        {"@n.1": "@n.7", "@n ": "@n.1 ", "@n,": "@n.1,", "@n\n": "@n.1\n"},
        {"%pair": "%other.3", "%inner": "%0", "@text": "@.str.9", "#0": "#4", "!2": "!8"},
        {"%a": "%left", "!range !0, !mine !1": "!mine !1,  !range !0"},
        {'nounwind "k"="v"': '"k"="v" nounwind'},
    ],
)
def test_names_and_order_are_no_difference(project, renames):
    new = BASE
    for old_text, new_text in renames.items():
        new = new.replace(old_text, new_text)
    assert compare(project, BASE, new) == SAME


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("sub i32 %a, %x", "sub i32 %x, %a", "+   %d = sub i32 %x, %a"),
        ("sub i32 %a, %x", "sub i32 %b, %x", "+   %d = sub i32 %b, %x"),
        ("%b, ptr @n", "%b, ptr @n.1", "+   store i32 %b, ptr @n.1"),
        ("{ i8 }", "{ i16 }", "+ %inner = type { i16 }"),
        ('"deep"', '"deeper"', '+ !2 = !{!"deeper"}'),
        ('"v"', '"w"', '+     "k"="w"'),
        ('c"a"', 'c"b"', "changed variable names"),
        ("comdat any", "comdat largest", "+     comdat largest of $c"),
        ("@n.1 = internal global i32 0", "@n.1 = internal global i32 1", "changed variable n.1"),
        ("@shared = global", "@shared = weak global", "+ @shared = weak global i32 5"),
        ("@shared", "@shared.1", "removed variable shared\nadded variable shared.1\n"),
        ("x86_64", "aarch64", "changed module target triple"),
        ("$c =", 'module asm "nop"\n$c =', '+ "nop"'),
        ("!0 =", "!named = !{!2}\n!0 =", "changed module !named"),
        ("@n =", "@u = private unnamed_addr constant i8 1\n@n =", "unused constants"),
    ],
)
def test_every_kind_of_change_is_found(project, old, new, shown):
    done = compare(project, BASE, BASE.replace(old, new))
    assert done.status == 1 and shown in done.out and len(done.out.splitlines()) <= 5


SCOPES = """
define void @f(ptr %a, ptr %b) {
  store i32 1, ptr %a, !alias.scope !3
  store i32 2, ptr %b, !noalias !3
  ret void
}
!0 = distinct !{!0}
!1 = distinct !{!1, !0}
!2 = distinct !{!2, !0}
!3 = !{!1}
!4 = !{!2}
"""
TYPE_IDS = """
@a = global i8 0, !type !0
@b = global i8 1, !type !0
!0 = !{i64 0, !2}
!1 = !{i64 0, !3}
!2 = distinct !{}
!3 = distinct !{}
"""
JUMP = """
@target = global ptr blockaddress(@f, %one)
define i32 @f(ptr %p) {
  indirectbr ptr %p, [label %one, label %two]
one:
  ret i32 1
two:
  ret i32 2
}
"""
CALLED_BY_ASM = """
module asm "call h"
define internal i32 @h() { ret i32 1 }
define internal i32 @h.1() { ret i32 2 }
"""
OPTIONS = '!llvm.linker.options = !{!0, !1}\n!0 = !{!"-la"}\n!1 = !{!"-lb"}\n'
CONSTANT = "@{} = private unnamed_addr constant i8 1, {}\n".format
BY_PRAGMA = '@{} = private unnamed_addr constant i8 {} "rodata-section"="x"\n'.format
IN_COMDAT = "$c = comdat any\n@p = global ptr @s\n" + CONSTANT("s", "comdat($c)")


def swapped(text, one, other):
    return text.replace(one, "\0").replace(other, one).replace("\0", other)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (SCOPES, SCOPES.replace("!noalias !3", "!noalias !4")),
        (TYPE_IDS, TYPE_IDS.replace("1, !type !0", "1, !type !1")),
        (JUMP, swapped(JUMP, "one", "two").replace("@f, %two", "@f, %one")),
        (CALLED_BY_ASM, swapped(CALLED_BY_ASM, "@h(", "@h.1(")),
        (OPTIONS, OPTIONS.replace("!0, !1", "!1, !0")),
        (IN_COMDAT, IN_COMDAT.replace("any", "largest")),
        (CONSTANT("a", 'section "x"'), CONSTANT("a", 'section "x"') + CONSTANT("b", 'section "x"')),
        (BY_PRAGMA("a", 1) + BY_PRAGMA("b", 2), BY_PRAGMA("b", 2) + BY_PRAGMA("a", 1)),
    ],
    ids=["scope", "type id", "blockaddress", "asm", "options", "comdat", "section", "pragma"],
)
def test_what_only_looks_like_a_name_or_an_order_is_a_difference(project, old, new):
    assert compare(project, old, new).status == compare(project, new, old).status == 1


def test_scopes_and_blocks_may_be_renamed_throughout(project):
    assert compare(project, SCOPES, SCOPES.replace(" !3\n", " !4\n")) == SAME
    assert compare(project, JUMP, swapped(JUMP, "one", "two")) == SAME


def test_archives_are_compared_member_by_member(project):
    project.write("one.bc", assemble(returning("f")))
    for archive, value in (("old.a", 1), ("new.a", 2)):
        project.write("two.bc", assemble(returning("f", value)))
        tool("llvm-ar-22", "rcs", archive, "one.bc", "two.bc")
    assert project.linkplan("diff", "old.a", "new.a").out.startswith("changed function f in two.bc")


def archive(project, name, **members):
    for member, text in members.items():
        project.write(f"{member}.bc", assemble(text))
    tool("llvm-ar-22", "rcs", name, *(f"{member}.bc" for member in members))


def test_an_unused_linkonce_definition_in_an_archive_counts(project):
    archive(project, "on.a", f=returning("f"), on="@flush = linkonce_odr constant i8 1")
    archive(project, "off.a", f=returning("f"), off="@flush = linkonce_odr constant i8 0")
    assert project.linkplan("diff", "on.a", "off.a").out.startswith("changed variable flush\n")


def test_a_second_definition_counts_in_archives_with_other_members(project):
    archive(project, "old.a", one=returning("f"), two=returning("f", 1))
    archive(project, "new.a", one=returning("f"), three=returning("f", 2))
    archive(project, "same.a", four=returning("f"), five=returning("f", 1))
    assert "changed function f (definition 2)" in project.linkplan("diff", "old.a", "new.a").out
    assert project.linkplan("diff", "old.a", "same.a") == SAME
    assert project.linkplan("diff", "old.a", "new.a", "f").status == 1
    archive(project, "short.a", one=returning("f"))
    assert "removed function f (definition 2)" in project.linkplan("diff", "old.a", "short.a").out
    assert project.linkplan("diff", "old.a", "one.bc") == SAME


def test_the_order_of_llvm_used_is_no_difference(project):
    used = "@a = global i8 0 @b = global i8 0 @llvm.used = appending global [2 x ptr] [{}]".format
    assert compare(project, used("ptr @a, ptr @b"), used("ptr @b, ptr @a")) == SAME
    assert compare(project, used("ptr @a, ptr @b"), used("ptr @a, ptr @a")).status == 1


def test_where_inline_assembly_stands_in_the_source_is_debug_info(project):
    at = 'define void @f() {{ call void asm "{{nop}}", ""(), !srcloc !{{i64 {}}} ret void }}'.format
    assert compare(project, at(1), at(99)) == SAME
    assert project.linkplan("diff", "old.ll", "new.ll", "--debug-info").status == 1


@pytest.mark.parametrize("placement", [', section "table"', ' "data-section"="table"'])
def test_the_order_within_a_named_section_counts(project, placement):
    first, second = f"@a = global i8 1{placement}\n", f"@b = global i8 2{placement}\n"
    done = compare(project, first + second, second + first)
    assert done.status == 1 and done.out.startswith('changed module order in section "table"\n')
    assert compare(project, first, second + first).out == "added variable b\n1 added\n"


def test_only_the_symbols_that_are_named_are_compared(project):
    project.write("old.ll", returning("f") + returning("g") + returning("_Z1hv"))
    project.write("new.ll", returning("f") + returning("g", 2) + 'target triple = "wasm32"')
    assert project.linkplan("diff", "old.ll", "new.ll", "f") == SAME
    done = project.linkplan("diff", "old.ll", "new.ll", "--brief", "g", "h()")
    assert done.out == "removed function h() [_Z1hv]\nchanged function g\n1 changed, 1 removed\n"
    assert project.linkplan("diff", "old.ll", "new.ll", "h() [_Z1hv]").status == 1
    unknown = project.linkplan("diff", "old.ll", "new.ll", "ff")
    assert unknown.status == 2 and "neither old.ll nor new.ll mentions `ff`" in unknown.err


def test_an_unreadable_file_is_not_a_difference(project):
    assert compare(project, "nonsense", "").status == 2
    assert project.linkplan("diff", "new.ll", "absent.ll").status == 2


@pytest.mark.parametrize("source", ["first.c", "shapes.cpp"])
def test_our_bitcode_of_optimised_code_reads_back_as_llvm_links(project, source):
    """There only some debug locations have an atom, so their records differ in length."""
    project.write("one.bc", bitcode(source, "-g", "-O2"))
    tool("llvm-link-22", "one.bc", "-o", "theirs.bc")
    project.linkplan("link", "one.bc", "-o", "ours.bc")
    assert project.linkplan("diff", "theirs.bc", "ours.bc", "--debug-info") == SAME


def test_running_out_of_memory_is_not_a_difference(project, monkeypatch):
    monkeypatch.setattr("linkplan.cli.diff.differences", Mock(side_effect=MemoryError))
    assert compare(project, "", "").status == 2


def test_a_new_header_changes_no_use_of_a_parameter(project):
    function = "define {} i32 @f(i32 %x) {} {{\n  ret i32 %x\n}}"
    done = compare(project, function.format("", ""), function.format("noundef", "nounwind"))
    assert done.status == 1 and "nounwind" in done.out and "ret" not in done.out
