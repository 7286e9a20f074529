import itertools
import re

import pytest

from tests.functions.checked import LINUX, body, returned, verdicts, verified
from tests.llvm import tool
from tests.passes.pipelines import refusal, transform

PERSONALITY = "personality ptr @personality"
DECLARATIONS = """declare i32 @personality(...)
declare i32 @other_personality(...)
declare void @throws()
declare i32 @setjmp() returns_twice
"""
CALL = "define void @f() { call void @g()  ret void }"


def test_results_pass_through_nested_calls():
    text = """define i32 @same(i32 %x) { ret i32 %x }
    define i32 @larger(i32 %x, i32 %y) {
      %less = icmp slt i32 %x, %y  br i1 %less, label %second, label %first
    first: ret i32 %x
    second: ret i32 %y
    }
    define i32 @f() {
      %x = call i32 @same(i32 3)  %y = call i32 @same(i32 %x)
      %less = call i32 @larger(i32 %y, i32 2)  %r = call i32 @larger(i32 %less, i32 7)
      %sum = add i32 %r, %less  ret i32 %sum
    }"""
    result = verified(text, "inline")
    assert not any("call" in line for line in body(result))
    assert returned(result) == 10


def test_the_threshold_counts_instructions_and_alwaysinline_ignores_it():
    callee = "define void @g() { fence acquire  ret void }"
    assert verdicts(CALL + callee, {"inline": {"threshold": 2}})[0].inlined
    assert verdicts(CALL + callee, {"inline": {"threshold": 1}}) == [
        ("f", "g", False, "the callee has 2 instructions, over the threshold of 1")
    ]
    assert verdicts(CALL + callee, "always-inline") == []
    forced = CALL + callee.replace("{", "alwaysinline {")
    for entry in ("always-inline", {"inline": {"threshold": 0}}):
        assert verdicts(forced, entry) == [("f", "g", True, "the callee is `alwaysinline`")]


REFUSED = {
    "only declares": "declare void @g()",
    "`weak`": "define weak void @g() { ret void }",
    "`noinline`": "define void @g() noinline { ret void }",
    "`naked`": "define void @g() naked { unreachable }",
    "recursive": "define void @g() { call void @g()  ret void }",
    "variable number": "define void @g(...) { ret void }",
    "differ in type": "define void @g(i32 %x) { ret void }",
    "calling convention": "define fastcc void @g() { ret void }",
    "`musttail`": "define void @g() { musttail call void @throws()  ret void }",
    "`returns_twice`": "define void @g() { call i32 @setjmp()  ret void }",
    "`strictfp`": "define void @g() strictfp { ret void }",
    "collector": 'define void @g() gc "erlang" { ret void }',
    "an alias": "@g = alias void (), ptr @f",
    "address of a block": "@a = global ptr blockaddress(@g, %b)\n"
    "define void @g() { br label %b  b: ret void }",
    "its frame": "declare ptr @llvm.returnaddress(i32)\n"
    "define void @g() { call ptr @llvm.returnaddress(i32 0)  ret void }",
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_refusal_gives_its_reason(reason):
    found = verdicts(f"{DECLARATIONS}{CALL}\n{REFUSED[reason]}", "inline")
    (verdict,) = [one for one in found if one.caller == "f"]
    assert not verdict.inlined
    assert reason in verdict.reason


def test_a_cycle_of_forced_calls_ends():
    text = CALL.replace("{", "alwaysinline {")
    text += "define void @g() alwaysinline { call void @f()  ret void }"
    assert [one.inlined for one in verdicts(text, "always-inline")] == [False, True]
    assert body(verified(text, "always-inline")) == ["call void @f()", "ret void"]


def test_a_small_function_is_inlined_into_the_large_one_that_it_calls():
    text = CALL + "define void @g() { fence acquire  call void @f()  ret void }"
    found = verdicts(text, {"inline": {"threshold": 2}})
    assert [(one.callee, one.inlined) for one in found] == [("g", False), ("f", True)]


def test_a_chain_of_calls_may_be_deeper_than_the_stack():
    chain = "".join(
        f"define void @g{n}() {{ call void @g{n + 1}() ret void }}\n" for n in range(1500)
    )
    result, _ = transform(f"{chain}define void @g1500() {{ fence acquire ret void }}", "inline")
    assert body(result, "g0") == ["fence acquire", "ret void"]


def test_doubling_at_each_level_meets_a_limit():
    text = "define void @g40() alwaysinline { fence acquire ret void }" + "".join(
        f"define void @g{n}() alwaysinline {{ {f'call void @g{n + 1}() ' * 2} ret void }}"
        for n in range(40)
    )
    assert refusal(transform, text, "always-inline").code == "limit-exceeded"


def test_allocas_stay_fixed_slots_and_a_growing_stack_is_restored():
    text = """declare void @use(ptr)
    define void @g(i32 %n) {
      %fixed = alloca i32  %sized = alloca i8, i32 %n
      tail call void @use(ptr null)  br label %end
    end: ret void
    }
    define void @f(i32 %n) { call void @g(i32 %n)  %late = alloca i64  ret void }"""
    assert body(verified(text, "inline")) == [
        "%late = alloca i64",
        "%fixed = alloca i32",
        "%1 = call ptr @llvm.stacksave()",
        "%sized = alloca i8, i32 %n",
        "call void @use(ptr null)",
        "br label %end",
        "end:",
        "call void @llvm.stackrestore(ptr %1)",
        "ret void",
    ]


@pytest.mark.parametrize("version", [14, 22])
def test_a_byval_argument_is_copied(version):
    text = """define void @g(i32* byval(i32) %p) { store i32 9, i32* %p  ret void }
    define i32 @f() {
      %x = alloca i32  store i32 5, i32* %x
      call void @g(i32* byval(i32) %x)
      %r = load i32, i32* %x  ret i32 %r
    }"""
    result = verified(
        text if version == 14 else text.replace("i32*", "ptr"), "inline", version=version
    )
    assert "@g" not in " ".join(body(result))
    assert returned(result, version) == 5


def test_each_copy_has_alias_scopes_of_its_own():
    text = """define i32 @g(ptr %p, ptr %q) {
      store i32 2, ptr %q, !noalias !0
      %v = load i32, ptr %p, !alias.scope !0  ret i32 %v
    }
    define i32 @f(ptr %p, ptr %q) {
      %a = call i32 @g(ptr %p, ptr %q)  %b = call i32 @g(ptr %q, ptr %p)  ret i32 %b
    }
    !0 = !{!1}
    !1 = distinct !{!1, !2, !"p"}
    !2 = distinct !{!2}"""
    printed = tool("opt-22", "-S", stdin=verified(text, "inline")).decode()
    scopes = re.findall(r"(?:noalias|scope) (!\d+)", printed)
    assert scopes[0::2] == scopes[1::2]
    assert len(set(scopes)) == 3


def test_exceptions_from_a_copy_reach_the_callers_handler():
    text = f"""{DECLARATIONS} @int = external global i8
    define void @g() {PERSONALITY} {{
      call void @throws()
      invoke void @throws() to label %ok unwind label %own
    ok: ret void
    own: %e = landingpad {{ptr, i32}} cleanup  resume {{ptr, i32}} %e
    }}
    define i32 @choose(i1 %c) {{
    entry: br i1 %c, label %yes, label %end
    yes: br label %end
    end: %n = phi i32 [0, %entry], [1, %yes]  ret i32 %n
    }}
    define i32 @f(i1 %c) {PERSONALITY} {{
    entry: invoke void @throws() to label %next unwind label %pad
    pad: %stage = phi i32 [1, %entry], [2, %next]
      %e = landingpad {{ptr, i32}} catch ptr @int
      %n = call i32 @choose(i1 %c)  br label %done
    next: invoke void @g() to label %done unwind label %pad
    done: %r = phi i32 [%stage, %pad], [0, %next]  ret i32 %r
    }}"""
    lines = " ".join(body(verified(text, "inline")))
    assert lines.count("unwind label %pad") == 2
    assert "landingpad { ptr, i32 } cleanup catch ptr @int br label %pad.body" in lines
    assert "%stage = phi i32 [ %stage.1, %pad ], [ 2, %own ]" in lines


def test_a_pad_that_nothing_reaches_any_more_loses_its_phis():
    text = f"""{DECLARATIONS} define void @g() {{ ret void }}
    define i32 @f() {PERSONALITY} {{
    entry: invoke void @g() to label %done unwind label %pad
    pad: %stage = phi i32 [1, %entry]  landingpad {{ptr, i32}} cleanup  ret i32 %stage
    done: ret i32 0
    }}"""
    assert body(verified(text, "inline", "simplifycfg")) == ["entry:", "ret i32 0"]


def test_a_caller_takes_the_personality_but_never_changes_its_own():
    text = f"{DECLARATIONS} define void @g() {PERSONALITY} {{ resume i32 0 }}"
    assert f"@f() {PERSONALITY}" in verified(text + CALL, "inline")
    other = CALL.replace("{", "personality ptr @other_personality {")
    assert "different personality" in verdicts(text + other, "inline")[0].reason


DEBUGGED = """int leaf(int x) { int twice = x * 2; while (twice > 9) twice--; return twice; }
int middle(int x) { return leaf(x) + 1; }
__attribute__((nodebug)) int hidden(int x) { return middle(x); }
int f(int x) { return middle(x)
  + hidden(x); }"""


@pytest.mark.parametrize("version", [14, 22])
def test_a_debugger_sees_the_inlined_frames(version, tmp_path):
    flags = ["-xc", "-", "-g", "-O1", "-S", "-emit-llvm", "-o-", "-Xclang", "-disable-llvm-passes"]
    result = verified(
        tool(f"clang-{version}", *flags, stdin=DEBUGGED).decode(), "inline", version=version
    )
    assert "!dbg" not in " ".join(body(result, "hidden"))
    tool(f"llc-{version}", "-O0", "-filetype=obj", "-o", tmp_path / "f.o", stdin=result)
    dump = tool(
        f"llvm-dwarfdump-{version}", "--name=f", "--show-children", tmp_path / "f.o"
    ).decode()
    frames = re.findall(r'inlined_subroutine\n.*"(\w+)"(?s:.*?)call_line\s+\((\d)\)', dump)
    assert frames == [("middle", "4"), ("leaf", "2")]


def test_verdicts_on_features_agree_with_llvm():
    cpus = [f'"target-cpu"="{cpu}"' for cpu in ("x86-64", "nehalem", "haswell", "skylake-avx512")]
    features = [f'"target-features"="{one}"' for one in ("+avx2", "+avx512f", "+bmi2,+sse4.2")]
    pairs = list(itertools.product(["", *cpus, *features, f"{cpus[2]} {features[1]}"], repeat=2))
    text = LINUX + "".join(
        f"define void @g{n}() {callee} {{ ret void }}\n"
        f"define void @f{n}() {caller} {{ call void @g{n}() ret void }}\n"
        for n, (caller, callee) in enumerate(pairs)
    )
    theirs = tool("opt-22", "-S", "-passes=inline", stdin=text).decode()
    refused = [one.callee for one in verdicts(text, "inline") if not one.inlined]
    assert refused == re.findall(r"call void @(g\d+)", theirs)
    assert 0 < len(refused) < len(pairs)


@pytest.mark.parametrize("name", ["inline", "always-inline"])
def test_forcing_an_intrinsic_on_a_caller_without_its_feature_is_an_error(name):
    text = f"""{LINUX} declare i32 @llvm.x86.sse42.crc32.32.8(i32, i8)
    define void @g() alwaysinline "target-features"="+sse4.2,+crc32" {{
      call i32 @llvm.x86.sse42.crc32.32.8(i32 0, i8 1)  ret void
    }}
    {CALL}"""
    found = refusal(transform, text, name)
    assert found.code == "missing-feature"
    assert re.search(r"`f`.*`llvm.x86.sse42.crc32.32.8`.*`\+(crc32|sse4.2)`", found.message)
