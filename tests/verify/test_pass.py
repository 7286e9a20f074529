import subprocess
from dataclasses import replace

import pytest

from linkplan import LinkplanError, parse_module, run_passes
from linkplan.passes.verify_each import ClaimChecker
from tests.llvm import need, tool
from tests.passes.pipelines import declare, refusal, transform

DEBUG_INFO = """
!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2)
!2 = !DIFile(filename: "a.c", directory: "")
!3 = distinct !DISubprogram(name: "f", unit: !1, spFlags: DISPFlagDefinition, type: !6)
!4 = distinct !DISubprogram(name: "g", unit: !1, spFlags: DISPFlagDefinition, type: !6)
!5 = !DILocation(line: 1, scope: !4)
!6 = !DISubroutineType(types: !{})
"""
DIAMOND = """
define i8 @f(i1 %c) {{
top:
  br i1 %c, label %a, label %z
a:
  %x = add i8 1, 1
  br label %z
z:
  {}
}}"""
INVOKE = """
declare i8 @g()
define i8 @f() {} {{
  %x = invoke i8 @g() to label %ok unwind label %pad
ok:
  ret i8 %x
pad:
  {}
}}"""
PAD = "%p = landingpad i8 cleanup\n"
BROKEN = {
    "does not dominate": DIAMOND.format("ret i8 %x"),
    "one entry for each edge": DIAMOND.format("%p = phi i8 [ %x, %a ]\n ret i8 %p"),
    "`%x` does not dominate its use in `phi": DIAMOND.format(
        "%p = phi i8 [ %x, %a ], [ %x, %top ]\n ret i8 %p"
    ),
    "follows an instruction": DIAMOND.format(
        "%y = add i8 1, 1\n %p = phi i8 [ 1, %a ], [ 2, %top ]\n ret i8 %p"
    ),
    "`%y` does not dominate": DIAMOND.format("%y = add i8 %y, 1\n ret i8 %y"),
    "defined twice": DIAMOND.format("%x = add i8 2, 2\n ret i8 %x"),
    "without a terminator": DIAMOND.format("%y = add i8 2, 2"),
    "is no block": DIAMOND.format("br label %x"),
    "returns `i16`": DIAMOND.format("ret i16 0"),
    "its use in `ret i8 %x`": INVOKE.format("personality ptr @g", PAD + "ret i8 %x"),
    "no personality": INVOKE.format("", PAD + "ret i8 0"),
    "unwind to an exception pad": INVOKE.format("personality ptr @g", "ret i8 0"),
    "not defined here": "@g = available_externally global i8 0\n@a = alias i8, ptr @g",
    "cycle": "@a = alias i8, ptr @b\n@b = alias i8, ptr @a",
    "in a comdat": "$g = comdat any\n@g = available_externally global i8 0, comdat",
    "needs `noinline`": "define void @f() optnone { ret void }",
    "in another function": "define void @f() !dbg !3 { ret void, !dbg !5 }" + DEBUG_INFO,
    "also describes": "define void @f() !dbg !3 { ret void } define void @g() !dbg !3 { ret void }"
    + DEBUG_INFO,
    "has no `!dbg` location": "define void @f() !dbg !3 {\n call void @f()\n ret void\n}"
    + DEBUG_INFO,
}
LOOP = """
define i32 @count(i32 %n) sspreq {
entry:
  %buffer = alloca [8 x i8]
  store volatile i8 0, ptr %buffer
  br label %before
before:
  br label %loop
loop:
  %i = phi i32 [ 0, %before ], [ %next, %loop ]
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %next
}
"""


@pytest.mark.parametrize("words", BROKEN)
def test_verify_refuses_what_llvm_refuses(words):
    command = [need("llvm-as-22"), "--disable-output"]
    assert subprocess.run(command, input=BROKEN[words].encode(), capture_output=True).stderr
    found = refusal(transform, BROKEN[words], "verify")
    assert words in found.message
    assert found.place.file == "in.ll"


def test_verify_finds_a_reference_to_what_a_pass_removed():
    module = parse_module("@g = global i8 0\n!n = !{!0}\n!0 = !{!1}\n!1 = !{ptr @g}", "in.ll")
    with pytest.raises(LinkplanError) as failed:
        run_passes(replace(module, symbols={}), "verify")
    [found] = failed.value.diagnostics
    assert found.message == "in `!n`: it refers to `@g`, which the module does not have"


@pytest.mark.parametrize("version", [14, 22])
def test_verify_accepts_optimised_cpp_with_exceptions_and_debug_information(version):
    source = """
    struct Guard { ~Guard(); }; int risky(int);
    static int twice(int n) { Guard guard; return risky(n) * 2; }
    int f(int n) {
      int sum = 0;
      for (int i = 0; i < n; ++i)
        try { switch (i % 4) { case 0: case 2: sum += twice(i); break; case 1: throw i; } }
        catch (int thrown) { sum -= thrown; }
      return sum;
    }"""
    flags = ["-xc++", "-O2", "-g", "-S", "-emit-llvm", "-o-", "-"]
    text, _ = transform(tool(f"clang-{version}", *flags, stdin=source), "verify")
    assert "inlinedAt" in text


@pytest.mark.parametrize(
    ("liar", "claim"),
    [
        (declare("liar", ["simplifycfg"], preserves="cfg"), "preserves `cfg`"),
        (declare("liar", [{"opt": "instsimplify"}], preserves="lcssa"), "preserves `lcssa`"),
        (declare("liar", [{"opt": "instsimplify"}], establishes="lcssa"), "establishes `lcssa`"),
        (
            declare("liar", [{"attributes": {"remove": "sspreq"}}], preserves="*"),
            "preserves `stack-protected`",
        ),
    ],
)
def test_verify_each_names_a_false_claim(liar, claim):
    transform(LOOP, "lcssa", "liar", declared=[liar])
    found = refusal(transform, LOOP, "lcssa", "liar", declared=[liar], verify_each=True)
    assert found.code == "broken-contract"
    assert f"`liar` says that it {claim}" in found.message
    assert "`count`" in found.notes[0]


def test_verify_each_changes_nothing_and_believes_the_built_in_contracts():
    pipeline = [
        {"attributes": {"remove": "sspreq"}},
        "simplifycfg",
        "stack-protector",
        "lcssa",
        "dce",
    ]
    pipeline += ["constmerge", "strip-debug", {"rename": {"count": "tally"}}, "globaldce"]
    assert transform(LOOP, *pipeline, verify_each=True)[0] == transform(LOOP, *pipeline)[0]


def test_verify_each_does_not_blame_a_pass_for_its_input():
    broken = BROKEN["does not dominate"]
    [note] = refusal(transform, broken, "globaldce", verify_each=True).notes
    assert note.startswith("read for `in.ll`")
    # A run verifies its inputs, so only a fault of the link gets as far as the pipeline.
    found = refusal(ClaimChecker, parse_module(broken, verify=False))
    assert found.notes == ("found before the first pass",)


def test_verify_lets_a_later_llvms_attribute_through_but_vouches_for_no_new_instruction():
    function = "; ModuleID = 'a'\ndefine void @f() {{\n  {}\nnext:\n  ret void\n}}"
    assert "novel" in transform(function.format("call void @f() novel\n  unreachable"), "verify")[0]
    assert "not an instruction" in refusal(transform, function.format("leap"), "verify").message
    assert "found `next`" in refusal(transform, function.format("br label"), "verify").message
