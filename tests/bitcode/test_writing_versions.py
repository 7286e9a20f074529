"""Which LLVM the bitcode is for, and what becomes of text that it cannot hold."""

import re

import pytest

import linkplan
from linkplan import LinkplanError
from tests.llvm import assemble, tool


def function(*lines, parameters="i32 %x"):
    body = "".join(f"  {line}\n" for line in lines)
    return f"; ModuleID = 'a'\ndefine void @f({parameters}) {{\n{body}  ret void\n}}\n"


def module_of(text):
    return linkplan.parse_module(text, "a.ll")


def version_of(bitcode):
    return linkplan.parse_module(bitcode).version


def warnings_in_writing(project, text):
    """The line and the code of each."""
    project.write("a.ll", text)
    done = project.linkplan("link", "a.ll", "-o", "out.bc")
    assert done.status == 0
    return re.findall(r"(?m)^a\.ll:(\d+): warning\[(.*?)\]", done.err)


def refusal(module, llvm=None):
    with pytest.raises(LinkplanError) as caught:
        linkplan.module_bitcode(module, llvm=llvm)
    return caught.value.diagnostics[0]


@pytest.mark.parametrize(
    ("text", "version", "construct"),
    [
        (function("%p = alloca i8, align 4294967296"), 14, "alignment"),
        (function('call void asm "", "*m"(i8* elementtype(i8) null)'), 14, "`elementtype`"),
        (function("%p = alloca ptr"), 15, "`ptr`"),
        ("declare void @f() skipprofile", 16, "`skipprofile`"),
        ('declare void @f(target("a"))', 16, 'target("a")'),
        (function("%y = trunc nuw i32 %x to i8"), 19, "`nuw`"),
        ("declare preserve_nonecc void @f()", 19, "`preserve_nonecc`"),
        ('@v = global i8 0, code_model "large"', 18, "`large`"),
        ("!n = !{!0}\n!0 = !DIBasicType(dataSize: 3)", 22, "`dataSize`"),
        ("!n = !{!0}\n!0 = !DIExpression(DW_OP_LLVM_extract_bits_sext, 0, 1)", 19, "extract_bits"),
        ("declare void @llvm.va_start.p0(ptr)", 19, "`llvm.va_start.p0`"),
        ("declare float @llvm.ldexp.f32.i32(float, i32)", 17, "`llvm.ldexp.f32.i32`"),
        ("declare i8 @llvm.annotation.i8.p0(i8, ptr, ptr, i32)", 16, "`llvm.annotation.i8.p0`"),
        ("declare void @llvm.masked.store.v2i8.p0(<2 x i8>, ptr, <2 x i1>)", 22, "an alignment"),
        ('declare void @f() "frame-pointer"="non-leaf-no-reserve"', 22, "non-leaf-no-reserve"),
        ("declare void @f(i8 range(i8 0, 0))", 20, "an empty `range`"),
        ("declare void @f([2 x <vscale x 1 x i8>])", 18, "an array of scalable"),
        ('!llvm.module.flags = !{!0}\n!0 = !{i32 8, !"a", i32 2}', 15, "the behaviour 8"),
        ('target datalayout = "e-pu1:64:64"', 22, "`pu1:64:64`"),
        (function('callbr void asm "", "!i"() to label %a [label %a]', "a:"), 15, "`!i`"),
        (function("%y = atomicrmw xchg i8** null, i8* null seq_cst"), 15, "of a pointer"),
        (function("%y = atomicrmw fadd ptr null, <2 x half> undef seq_cst"), 19, "of a vector"),
        (function("store atomic <2 x i8> undef, ptr null seq_cst, align 2"), 22, "of a vector"),
        (function("%y = alloca { <vscale x 1 x i8> }"), 17, "a struct of scalable"),
        (function("%y = select nnan i1 true, { half } undef, { half } undef"), 20, "fast-math"),
    ],
)
def test_it_is_for_the_oldest_llvm_that_has_everything(text, version, construct):
    module = module_of(text)
    assert version_of(linkplan.module_bitcode(module)) == version
    reader = min(each for each in (14, 16, 19, 22) if each >= version)
    tool(f"opt-{reader}", "-passes=verify", stdin=linkplan.module_bitcode(module))
    found = refusal(module, version - 1)
    assert found.code == "tool-too-old" and construct in found.message
    assert f"needs LLVM {version} or later" in found.message


@pytest.mark.parametrize("name", ["va_start", "experimental.patchpoint.void", "coro.end", "tanx"])
def test_an_old_intrinsic_whose_name_starts_like_a_new_one(name):
    assert version_of(linkplan.module_bitcode(module_of(f"declare void @llvm.{name}()"))) == 13


@pytest.mark.parametrize(
    ("more", "llvm", "reader"),
    [("", None, 14), ("", 19, 19), ("declare preserve_nonecc void @f()", None, 22),
     ("!m = !{!2}\n!2 = !DIBasicType(dataSize: 3)", None, 22)],
)  # fmt: skip
def test_annotations_of_a_type_reach_the_llvm_that_it_is_for(more, llvm, reader):
    node = "!DIDerivedType(tag: DW_TAG_pointer_type, baseType: null, annotations: !1)"
    module = module_of(f"!n = !{{!0}}\n!0 = {node}\n!1 = !{{}}\n{more}")
    bitcode = linkplan.module_bitcode(module, llvm=llvm)
    assert b"annotations: !1" in tool(f"llvm-dis-{reader}", stdin=bitcode)


@pytest.mark.parametrize("version", [14, 22])
def test_a_linker_loads_an_address_that_a_variable_and_a_later_function_take(version):
    text = """
        @t = global i8* blockaddress(@g, %a)
        define void @g() { br label %a a: ret void }
        define i8* @f() { ret i8* blockaddress(@g, %a) }"""
    bitcode = linkplan.module_bitcode(module_of(text))
    linked = tool(f"llvm-link-{version}", "-S", "-", stdin=bitcode)
    assert linked.count(b"blockaddress(@g, %a)") == 2


def test_what_is_too_new_is_named_at_its_line():
    found = refusal(module_of(function("%y = add i32 %x, 1", "%z = or disjoint i32 %y, 2")), 16)
    assert str(found).startswith(
        "a.ll:4: error[tool-too-old]: in function `f`: the flag `disjoint` needs LLVM 18 or later"
    )


def test_it_is_no_older_than_bitcode_that_went_into_it():
    module = linkplan.parse_module(assemble(function(), 19), "a.bc")
    assert version_of(linkplan.module_bitcode(module)) == 19
    assert "LLVM 19" in refusal(module, 16).message


def test_a_retired_expression_keeps_the_last_llvm_that_had_it():
    text = "@v = global i8 0\n" + function(
        "%y = add i32 %x, zext (i8 ptrtoint (i8* @v to i8) to i32)"
    )
    bitcode = linkplan.module_bitcode(module_of(text), llvm=22)
    assert version_of(bitcode) == 17
    assert b"zext i8 ptrtoint" in tool("llvm-dis-22", stdin=bitcode)


@pytest.mark.parametrize(
    "line",
    [
        "%y = load i32, i8* %p",
        "%y = load i32, i32* %p",
        "store i32 0, i32* @v",
        "call void @f(i32* null)",
        "%y = load i8, ptr %p",
    ],
)
def test_ill_typed_pointers_become_opaque_with_a_warning(project, line):
    text = function(line, parameters="i8* %p") + "@v = global i8 0\n"
    bitcode = linkplan.module_bitcode(module_of(text))
    assert version_of(bitcode) == 15
    ours, theirs = (tool("llvm-dis-22", stdin=one) for one in (bitcode, assemble(text)))
    assert ours == theirs
    if "ptr" not in line:
        assert warnings_in_writing(project, text) == [("3", "ill-typed-pointers")]
        assert refusal(module_of(text), 14).code == "invalid-ir"


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["%z = add i64 %y, 1"], "`%y` has the type `i32`, not `i64`"),
        (["%z = add i32 %7, 1"], "`%7` is used but not defined"),
        (["%y = add i32 %x, 2"], "`%y` is defined twice"),
        (["%z = add i32 %y,, 1"], "expected a value"),
        (["%z = fadd i32 %y, 1"], "does not work on `i32`"),
        (["%z = ad i32 %y, 1"], "`ad`"),
        (["br label %y"], "is no block"),
        (["ret i32 1"], "it returns `i32`"),
        (["#dbg_value(i32 %y, !{}, !{})"], "`#dbg_value`"),
        (["%z = phi i32 [ 1, %0 ]"], "a phi follows"),
        (["%z = add i32 %y, 1, !range !{i32 0, i32 1}"], "cannot stand on"),
    ],
)
def test_damage_in_unverified_text_is_an_error_at_its_line(project, lines, words):
    project.write("a.ll", function("%y = add i32 %x, 1 ; fine", *lines))
    project.write("b.ll", "@v = global i8 0")
    status, _, err = project.linkplan("link", "--disable-verify", "b.ll", "a.ll", "-o", "out.bc")
    assert status == 1 and err.startswith("a.ll:4: error[invalid-ir]") and words in err
    assert not (project.folder / "out.bc").exists()


@pytest.mark.parametrize(
    "text",
    [
        '!n = !{!7}\n!7 = !DIBasicType(name: "a", size: x)',
        "define void @f() #3 { ret void }\nattributes #3 = { nofree , nounwind }",
        "define void @f() { call void @f() #3 ret void }\nattributes #3 = { nofree , nounwind }",
        "@p = global ptr @f\ndeclare void @f(*)",
        "@t = global ptr blockaddress(@f, %a) define void @f() {\n%x = add i32 1 a: ret void }",
        "define void @f() { a: ret void }\n@t = global ptr blockaddress(@f, %a)",
        'define void @f() {\n%"a\\00" = alloca i8 ret void }',
        "@a = global i8 0\n@v = global { i8, [1 x i8*] } { i8 0, [1 x i8*] [i8* 1] }",
    ],
)  # fmt: skip
def test_damage_anywhere_is_an_error_at_its_line(project, text):
    project.write("a.ll", f"; ModuleID = 'a'\n{text}\n")
    status, _, err = project.linkplan("link", "a.ll", "-o", "out.bc")
    assert status == 1 and err.startswith("a.ll:3: error[invalid-ir]")


def test_ill_typed_pointers_are_placed_at_the_use_that_disagrees(project):
    text = function("store i8 0, i8* %p", "store i32 0, i32* %p", parameters="i8* %p")
    assert warnings_in_writing(project, text) == [("4", "ill-typed-pointers")]


def test_damage_outside_functions_is_an_error():
    for text, words in [
        ("@v = global [2 x i8] [i8 1]", "has 2 elements"),
        ("@v = global [2 x i8] [i8 1, i16 2]", "expected the type `i8`"),
        ('@v = global [2 x i8] c"abc"', "this string"),
        ("@v = global { i8, i8 } { i8 1 }", "has 2 elements"),
        ("@v = global { i8 } <{ i8 1 }>", "is not packed"),
        ("@v = global [1 x i1] [i1* null]", "expected the type `i1`"),
        ("%t = type { [1 x %t] }\n@v = external global %t", "it contains itself"),
        ("!llvm.module.flags = !{!0}\n!0 = !{i32 1}", "is not a behaviour"),
        ("!n = !{!0, !1}\n!0 = !DIFile(filename: \"a\", directory: \"\")\n"
         '!1 = !DIFile(filename: !0, directory: "")', "`filename`"),
    ]:  # fmt: skip
        assert words in refusal(linkplan.parse_module(text, "a.ll", verify=False)).message


def test_a_later_llvms_keyword_goes_through_llvm_as(project, monkeypatch):
    text = function("%y = add fancy i32 %x, 1")
    monkeypatch.setenv("LINKPLAN_LLVM_PATH", str(project.folder))
    found = refusal(module_of(text))
    assert "`fancy`" in found.message and found.place.line == 3 and "llvm-as" in str(found)
    project.write("llvm-as-23", "#!/bin/sh\ngrep -o fancy\n").chmod(0o755)
    assert linkplan.module_bitcode(module_of(text)) == b"fancy\n"
