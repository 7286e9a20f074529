import re

import pytest

from linkplan import LinkplanError, Module, link_into, parse_module
from tests.link.linking import link, llvm_link, refusal
from tests.llvm import assemble, normalized


def flags(*listed, nodes=""):
    names = ", ".join(f"!{n}" for n in range(len(listed)))
    lines = "".join(f"!{n} = !{{{flag}}}\n" for n, flag in enumerate(listed))
    return f"@0 = private global ptr null\n!llvm.module.flags = !{{{names}}}\n{lines}{nodes}"


def nodes_of(text):
    return re.findall(r"^!.*", normalized(text), re.MULTILINE)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ('i32 1, !"k", i32 1', 'i32 1, !"k", i32 1'),
        ('i32 1, !"k", !{!"x"}', 'i32 1, !"k", !{ !"x" }'),
        ('i32 2, !"k", i32 1', 'i32 2, !"k", i32 2'),
        ('i32 1, !"k", i32 1', 'i32 4, !"k", i32 2'),
        ('i32 4, !"k", i32 1', 'i32 1, !"k", i32 2'),
        ('i32 5, !"k", !{i32 1}', 'i32 5, !"k", !{i32 1, i32 2}'),
        ('i32 6, !"k", !{i32 1}', 'i32 6, !"k", !{i32 1, i32 2}'),
        ('i32 7, !"k", i32 1', 'i32 7, !"k", i32 2'),
        ('i32 2, !"k", i32 3', 'i32 7, !"k", i32 2'),
        ('i32 8, !"k", i32 2', 'i32 8, !"k", i32 1'),
        ('i32 8, !"k", i32 2', 'i32 8, !"other", i32 1'),
        ('i32 1, !"PIC Level", i32 2', 'i32 8, !"PIC Level", i32 1'),
    ],
)
def test_each_behaviour_merges_as_in_llvm(first, second):
    texts = flags(first), flags(second)
    assert nodes_of(link(*texts).text) == nodes_of(llvm_link(texts, 22))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (['i32 1, !"k", i32 1'], ['i32 1, !"k", i32 2']),
        (['i32 1, !"k", i32 1'], ['i32 2, !"k", i32 1']),
        (['i32 4, !"k", i32 1'], ['i32 4, !"k", i32 2']),
        (['i32 1, !"k", i32 1', 'i32 3, !"r", !{!"k", i32 1}'], ['i32 4, !"k", i32 2']),
    ],
)
def test_conflicting_flags_name_both_files(first, second):
    texts = flags(*first), flags(*second)
    problem = refusal(*texts)
    assert problem.code == "module-flag-conflict"
    assert [note[:5] for note in problem.notes] == ["a.ll:", "b.ll:"]
    assert llvm_link(texts, 22) is None


def test_a_warning_flag_warns():
    texts = flags('i32 2, !"k", i32 1'), flags('i32 2, !"k", i32 2')
    assert link(*texts).warnings == ["module-flag-mismatch"]


def test_named_metadata_keeps_equal_operands_once_and_distinct_ones_apart():
    text = '!made = !{!0, !1}\n!0 = !{!"by us"}\n!1 = distinct !{!1}'
    assert "!made = !{!0, !1, !2}" in link(text, text).text


def test_metadata_pulls_in_a_local_only_from_a_function():
    text = link(
        "@wanted = internal global i8 0\n@unwanted = internal global i8 0\n"
        "define void @f() !note !0 { ret void }\n"
        "!list = !{!1}\n!0 = !{ptr @wanted}\n!1 = !{ptr @unwanted, ptr @f}"
    ).text
    assert "!{ptr @wanted}" in text
    assert "!{null, ptr @f}" in text
    assemble(text)


def described(function, members, version_flag='!{i32 2, !"Debug Info Version", i32 3}'):
    return f"""
define void @{function}() !dbg !3 {{
  ret void, !dbg !DILocation(line: 1, scope: !3)
}}
!llvm.dbg.cu = !{{!1}}
!llvm.module.flags = !{{!0}}
!0 = {version_flag}
!1 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: !2, retainedTypes: !{{!4}})
!2 = !DIFile(filename: "{function}.cpp", directory: ".")
!3 = distinct !DISubprogram(name: "{function}", spFlags: DISPFlagDefinition, unit: !1)
!4 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "S", {members},
  identifier: "_ZTS1S")
!5 = !DIDerivedType(tag: DW_TAG_member, name: "next", scope: !4, file: !2, baseType: !4)
"""


def test_debug_types_merge_by_identifier_and_a_definition_beats_a_declaration():
    whole = "elements: !{!5}"
    text = link(
        described("f", "flags: DIFlagFwdDecl"), described("g", whole), described("h", whole)
    ).text
    assert [text.count(word) for word in ("_ZTS1S", "DW_TAG_member", "FwdDecl")] == [1, 1, 0]
    assert text.count("DICompileUnit") == 3
    assemble(text)


def test_debug_info_without_its_version_is_dropped_with_a_warning():
    result = link(described("f", "size: 8"), described("g", "size: 8", '!{i32 1, !"k", i32 0}'))
    assert result.warnings == ["debug-info-dropped"]
    assert "g.cpp" not in result.text
    assert "f.cpp" in result.text
    assemble(result.text)


def test_a_long_chain_of_metadata_links():
    chain = "".join(f"!{n} = !{{!{n + 1}}}\n" for n in range(100_000))
    assert link(f"!list = !{{!0}}\n{chain}!100000 = !{{}}").text.count("\n!") == 100_002


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ('i32 1, !"k", i8 255', 'i32 1, !"k", i8 -1'),
        ('i32 7, !"k", i8 -1', 'i32 7, !"k", i32 256'),
        (
            'i32 1, !"Objective-C Image Info Section", !"__DATA, __info"',
            'i32 1, !"Objective-C Image Info Section", !"__DATA,__info"',
        ),
        (
            'i32 1, !"Objective-C Garbage Collection", i32 100730624',
            'i32 1, !"Objective-C Garbage Collection", i8 0',
        ),
    ],
)
def test_a_flag_is_compared_as_llvm_reads_it(first, second):
    texts = flags(first), flags(second)
    ours, theirs = (
        sorted(node.partition(" = ")[2] for node in nodes_of(text)[1:])
        for text in (link(*texts).text, llvm_link(texts, 22))
    )
    assert ours == theirs


@pytest.mark.parametrize(
    ("listed", "fault"),
    [
        (['i32 7, !"k", !"high"'], "must be an integer"),
        (['i32 8, !"k", !{}'], "must be an integer"),
        (['i32 5, !"k", i32 1'], "must be a node"),
        (['i32 3, !"k", i32 1'], "must be a name and a value"),
        (['i32 1, !"k", i32 1', 'i32 1, !"k", i32 2'], "is set twice"),
    ],
)
def test_a_malformed_flag_is_refused_at_its_line(listed, fault):
    with pytest.raises(LinkplanError) as raised:
        link_into(Module("out"), parse_module(flags(*listed), "a.ll", verify=False))
    found = raised.value.diagnostics[0]
    assert (found.code, str(found.place)) == ("invalid-ir", "a.ll:3")
    assert fault in found.message
    assert llvm_link([flags(*listed)], 22) is None


def test_the_first_account_of_a_debug_type_wins_even_if_only_its_unit_lists_it():
    def unit(file, retained):
        return f"""
        !llvm.dbg.cu = !{{!1}}
        !llvm.module.flags = !{{!0}}
        !0 = !{{i32 2, !"Debug Info Version", i32 3}}
        !1 = distinct !DICompileUnit(language: DW_LANG_C99, file: !2, retainedTypes: {retained})
        !2 = !DIFile(filename: "{file}", directory: ".")
        !3 = !DICompositeType(tag: DW_TAG_class_type, name: "{file}", identifier: "T")"""

    user = "define void @f() !uses !3 { ret void }"
    text = link(unit("early", "!{!3}"), user + unit("late", "!{}")).text
    assert re.findall(r'class_type, name: "(\w+)"', normalized(text)) == ["early"]


def test_members_merge_in_any_field_order_and_an_empty_identifier_merges_nothing():
    text = link("""
        !all = !{!1, !2, !3, !4}
        !0 = !DICompositeType(tag: DW_TAG_class_type, identifier: "T")
        !1 = !DIDerivedType(tag: DW_TAG_member, name: "m", scope: !0, baseType: !0, line: 1)
        !2 = !DIDerivedType(line: 2, scope: !0, name: "m", baseType: !0, tag: DW_TAG_member)
        !3 = !DICompositeType(tag: DW_TAG_class_type, name: "x", identifier: "")
        !4 = !DICompositeType(tag: DW_TAG_class_type, name: "y", identifier: "")""").text
    assert re.findall(r'name: "(\w)"', normalized(text)) == ["m", "x", "y"]


@pytest.mark.parametrize(("flags", "level"), [("!llvm.module.flags = !{}", 0), ("", 2)])
def test_an_empty_list_of_flags_lowers_a_minimum_and_no_list_does_not(flags, level):
    pic = '!llvm.module.flags = !{!0}\n!0 = !{i32 8, !"PIC Level", i32 2}'
    for text in link(pic, flags).text, llvm_link([pic, flags], 22):
        assert f'"PIC Level", i32 {level}' in text


@pytest.mark.parametrize("length", [199, 200, 201, 202, 500])
def test_a_debug_type_merges_at_the_end_of_any_chain(length):
    chain = "".join(f"!{n} = !{{!{n + 1}}}\n" for n in range(length))
    last = f'!{length} = distinct !DICompositeType(tag: DW_TAG_class_type, identifier: "T")'
    texts = [f"!{name} = !{{!0}}\n{chain}{last}" for name in "ab"]
    assert nodes_of(link(*texts).text) == nodes_of(llvm_link(texts, 22))
