"""The inliner refuses what LLVM's refuses as unsafe, and leaves the caller the same attributes."""

import itertools
import re

import pytest

from linkplan.ir.tables.attributes import ATTRIBUTES, FUNCTION, STRING_ATTRIBUTES
from linkplan.journal.events import InlineVerdict
from tests.functions.checked import body, verdicts, verified
from tests.llvm import execute, tool
from tests.passes.pipelines import events, transform

X86, AARCH64, ARM = "x86_64-pc-linux-gnu", "aarch64-linux-gnu", "armv7a-linux-gnueabihf"


def strings(key, *values):
    return [f'"{key}"="{value}"' for value in values]


def flags(keys):
    return [f'"{key}"' for key in keys.split()]


def features(*listed):
    return strings("target-features", *listed)


SPELLINGS = {
    "alignstack": "alignstack(16)",
    "allockind": 'allockind("alloc")',
    "allocsize": "allocsize(0)",
    "memory": "memory(read)",
    "optnone": "optnone noinline",
    "vscale_range": "vscale_range(1,2)",
    "jumptable": "unnamed_addr jumptable",
}
ONLY_ON_CALLS = {"builtin", "preallocated", "coro_elide_safe"}
KEYWORDS = [
    SPELLINGS.get(name, name)
    for name, row in ATTRIBUTES.items()
    if row.places & FUNCTION and row.until >= 22 and name not in {"align", *ONLY_ON_CALLS}
]
SWITCHES = """less-precise-fpmad no-infs-fp-math no-nans-fp-math no-signed-zeros-fp-math
    no-jump-tables profile-sample-accurate no-inline-line-tables use-soft-float no-trapping-math
    disable-tail-calls"""
DENORMALS = ["ieee", "ieee,ieee", "preserve-sign", "dynamic", "dynamic,ieee", "preserve-sign,ieee"]
# Each member of a family meets each other, and a function that has none.
FAMILIES = [
    *([keyword] for keyword in KEYWORDS),
    *(strings(key, "true", "false") for key in SWITCHES.split()),
    ["ssp", "sspstrong", "sspreq"],
    flags("no-builtins no-builtin-memcpy no-builtin-memset"),
    strings("denormal-fp-math", *DENORMALS) + strings("denormal-fp-math-f32", *DENORMALS[1:4]),
    strings("probe-stack", "inline-asm", "probe"),
    strings("stack-probe-size", 512, 8192, "0x1000"),
    strings("min-legal-vector-width", 0, 64, 512),
    [
        f'"sign-return-address"="{scope}" "sign-return-address-key"="{key}"'
        for scope, key in itertools.product(["non-leaf", "all"], ["a_key", "b_key"])
    ],
    strings("frame-pointer", "none", "all"),
    strings("stack-protector-buffer-size", 4, 8),
    strings("prefer-vector-width", 128, 512),
    strings("zero-call-used-regs", "all"),
    strings("patchable-function-entry", 2),
    strings("instrument-function-entry-inlined", "mcount"),
    *(
        [flag]
        for flag in flags("""use-sample-profile loader-replaceable branch-protection-pauth-lr
            branch-target-enforcement guarded-control-stack ptrauth-returns ptrauth-calls
            no-stack-arg-probe split-stack stackrealign no-realign-stack cmse_nonsecure_entry
            marked_for_windows_hot_patching interrupt thunk""")
    ),
]
SME = [
    [
        *flags("aarch64_pstate_sm_enabled aarch64_pstate_sm_body aarch64_pstate_sm_compatible"),
        '"aarch64_pstate_sm_compatible" "aarch64_pstate_sm_body"',
    ],
    flags("""aarch64_new_za aarch64_in_za aarch64_out_za aarch64_inout_za aarch64_preserves_za
        aarch64_new_zt0 aarch64_inout_zt0 aarch64_za_state_agnostic"""),
]
OF_TARGET = {
    X86: [features("+avx", "+soft-float")],
    AARCH64: [features("+sve", "+execute-only")],
    ARM: [
        features("+thumb-mode", "-thumb-mode", "+soft-float", "+crc", "+harden-sls-blr", "+pacbti"),
        strings("target-cpu", "cortex-a9", "cortex-a53"),
    ],
}


def module_of_pairs(triple, pairs, code):
    return f'target triple = "{triple}"\n' + "".join(
        f"define void @g{n}(i64 %n) {callee} {{ {'' if 'naked' in callee else code} ret void }}\n"
        f"define void @f{n}(i64 %n) {caller} {{ call void @g{n}(i64 0) {site} ret void }}\n"
        for n, (caller, callee, site) in enumerate(pairs)
    )


def outcomes(text):
    """For each pair, whether the call is gone, and the caller's attributes as LLVM prints them."""
    groups = dict(re.findall(r"^attributes (#\d+) = \{ (.*) \}", text, re.M))
    callers = re.findall(r"^define void @f(\d+)\(.*?(#\d+)? \{\n((?: .*\n)*)", text, re.M)
    return {int(n): ("@g" not in code, groups.get(group, "")) for n, group, code in callers}


def disagreements(triple, families, code=""):
    pairs = [
        (caller, callee, site)
        for family in families
        for caller, callee in itertools.product(["", *family], repeat=2)
        for site in ("", "alwaysinline")
    ]
    text = module_of_pairs(triple, pairs, code)
    opt = ["opt-22", "-S", *(["-mattr=+sme2"] if families is SME else [])]
    theirs = outcomes(tool(*opt, "-passes=inline", stdin=text).decode())
    ours = outcomes(tool(*opt, stdin=transform(text, "inline")[0]).decode())
    assert len(ours) == len(theirs) == len(pairs)
    return {pair: (ours[n], theirs[n]) for n, pair in enumerate(pairs) if ours[n] != theirs[n]}


def is_refused_on_purpose(caller, callee, site):
    """Where LLVM inlines, and we don't."""
    loses_strictness = callee == "strictfp" and site
    return callee in ("naked", "returns_twice", "noduplicate") or loses_strictness


@pytest.mark.parametrize("triple", OF_TARGET)
def test_each_attribute_gives_llvms_verdict_and_llvms_attributes(triple):
    differing = disagreements(triple, FAMILIES + OF_TARGET[triple])
    assert {
        pair: outcome
        for pair, outcome in differing.items()
        if outcome[0][0] or not is_refused_on_purpose(*pair)
    } == {}


@pytest.mark.parametrize("code", ["", 'call void asm sideeffect "nop", ""()'])
def test_code_that_may_depend_on_smes_state_stays_behind_a_switch(code):
    assert disagreements(AARCH64, SME, code) == {}


def test_each_string_attribute_that_has_a_rule_is_tried():
    tried = set(re.findall(r'"[^"]*"', str(FAMILIES))) | set(RULES_OF_OTHER_LLVMS)
    assert STRING_ATTRIBUTES.keys() - tried == {'"no-builtin-*"'}


# For a caller that has one, and a callee that has one: the caller's attributes afterwards, or None
# where the call stays.
RULES_OF_OTHER_LLVMS = {
    '"unsafe-fp-math"': ('"unsafe-fp-math"="false"', ""),
    '"approx-func-fp-math"': ('"approx-func-fp-math"="false"', ""),
    '"coroutine.presplit"': ('"coroutine.presplit"="true"', None),
    '"amdgpu-dx10-clamp"': (None, None),
    '"amdgpu-ieee"': (None, None),
    '"mips16"': ('"mips16"="true"', None),
    '"micromips"': ('"micromips"="true"', None),
}


@pytest.mark.parametrize("key", RULES_OF_OTHER_LLVMS)
def test_the_rules_of_older_llvms_and_of_other_targets(key):
    text = module_of_pairs(X86, [(f'{key}="true"', "", ""), ("", f'{key}="true"', "")], "")
    found = outcomes(tool("opt-22", "-S", stdin=transform(text, "inline")[0]).decode())
    after = tuple(attributes if inlined else None for inlined, attributes in found.values())
    assert after == RULES_OF_OTHER_LLVMS[key]


@pytest.mark.parametrize("site", ["", "alwaysinline"])
def test_an_unknown_keyword_must_be_on_both_sides(site):
    pairs = [("#0", "", site), ("", "#0", site), ("#0", "#1", site), ("#0", "#0", site)]
    groups = "attributes #0 = { novel(1) }  attributes #1 = { novel(2) }"
    found = verdicts(module_of_pairs(X86, pairs, "") + groups, "inline")
    assert [one.inlined for one in found] == [False, False, False, True]


def test_on_a_target_without_a_table_a_caller_may_not_turn_off_what_the_cpu_may_have():
    cpu = '"target-cpu"="sifive-u74"'
    text = module_of_pairs("riscv64", [(f'{cpu} "target-features"="-d"', cpu, "")], "")
    assert "call void @g0" in tool("opt-22", "-S", "-passes=inline", stdin=text).decode()
    assert "turns off `d`" in verdicts(text, "inline")[0].reason


def test_a_strict_caller_takes_only_code_without_floating_point():
    text = """declare void @other()
    define void @plain() { call void @other()  ret void }
    define float @adds(float %x) { %y = fadd float %x, %x  ret float %y }
    define void @f() strictfp {
      call void @plain() strictfp  call float @adds(float 1.0) strictfp  ret void
    }"""
    assert body(verified(text, "inline"))[:2] == [
        "call void @other() strictfp",
        "%1 = call float @adds(float 1.0) strictfp",
    ]


FRAMES = """declare void @use(ptr)
define void @fits() { %a = alloca [256 x i32]  call void @use(ptr %a)  ret void }
define void @large() { %a = alloca i8, i32 1025  call void @use(ptr %a)  ret void }
define void @grows(i32 %n) { %a = alloca i8, i32 %n  call void @use(ptr %a)  ret void }
define void @back() noinline { call void @f()  ret void }
"""


@pytest.mark.parametrize(
    ("attributes", "call", "inlined"),
    [
        ("", "", {"fits", "large", "grows"}),
        ("", "call void @f()", {"fits"}),
        ("", "call void @back()", {"fits"}),
        ('"inline-max-stacksize"="1024"', "", {"fits", "grows"}),
        ("presplitcoroutine", "", {"fits", "large"}),
    ],
)
def test_what_a_callee_may_add_to_the_frame(attributes, call, inlined):
    calls = f"call void @fits()  call void @large()  call void @grows(i32 70000)  {call}"
    found = verdicts(f"{FRAMES} define void @f() {attributes} {{ {calls} ret void }}", "inline")
    assert {one.callee for one in found if one.inlined and one.caller == "f"} == inlined


def test_a_new_invoke_loses_the_metadata_that_only_a_call_may_have():
    text = """declare void @work(ptr)
    define void @g(ptr %p) { call void @work(ptr %p), !tbaa !0, !noalias.addrspace !3  ret void }
    define void @f(ptr %p) personality ptr @work {
      invoke void @g(ptr %p) to label %ok unwind label %bad
    ok: ret void
    bad: %e = landingpad { ptr, i32 } catch ptr null  ret void
    }
    !0 = !{!1, !1, i64 0}  !1 = !{!"int", !2, i64 0}  !2 = !{!"root"}  !3 = !{i32 1, i32 2}"""
    assert body(verified(text, "inline"))[0] == "invoke void @work(ptr %p)"


def compiled(source, *options):
    raw = ["-xc", "-", "-O1", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-o-"]
    return tool("clang-22", *raw, *options, stdin=source).decode()


def test_a_function_that_changes_the_stack_guard_gains_no_check_of_it(tmp_path):
    source = """static int tally(char c) { volatile char b[16]; b[0] = c; return b[0] - c; }
    __attribute__((no_stack_protector, noinline)) int start(char c) {
      int r = tally(c);
      __asm__ volatile("xorq $0x100, %%fs:0x28" ::: "memory");
      return r;
    }
    void _exit(int);
    int main(int count, char **words) { _exit(start(count)); }"""
    result = verified(compiled(source, "-fstack-protector-strong"), "inline")
    assert "@tally" not in " ".join(body(result, "start"))
    assert execute(result, tmp_path).returncode == 0


def test_a_recursion_does_not_overflow_the_stack(tmp_path):
    source = """int snprintf(char *, unsigned long, const char *, ...);
    static int leaf(int n) { char b[65536]; return snprintf(b, sizeof b, "%d", n) - 1; }
    volatile int sink;
    int walk(int n) { if (!n) return leaf(n); int r = walk(n - 1); sink = r; return r; }
    int main(void) { return walk(1000); }"""
    assert execute(verified(compiled(source), "inline"), tmp_path, flags=["-O2"]).returncode == 0


def test_the_switches_to_streaming_mode_and_to_new_za_stay():
    source = """#include <arm_sme.h>
    __arm_locally_streaming static long lanes(void) { return svcntb(); }
    __arm_new("za") static void scratch(void) { svzero_za(); }
    long a(void) { return lanes(); }
    void b(void) { scratch(); }"""
    text = compiled(source, f"--target={AARCH64}", "-march=armv9-a+sme", "-ffreestanding")
    assembly = tool("llc-22", stdin=verified(text, "inline", "globaldce")).decode()
    assert set(re.findall(r"smstart\s+(\w+)", assembly)) == {"sm", "za"}


def test_arm_code_stays_out_of_a_thumb_function():
    source = """__attribute__((target("arm"))) static int wide(int a) {
      __asm__("rsc %0, %0, %0" : "+r"(a)); return a;
    }
    int f(int a) { return wide(a); }"""
    result, log = transform(compiled(source, f"--target={ARM}", "-mthumb"), "inline")
    assert "thumb-mode" in events(log, InlineVerdict)[0].reason
    assert tool("llc-22", "-filetype=obj", stdin=result)


def test_alwaysinline_crosses_sanitizers():
    source = """extern inline __attribute__((gnu_inline, always_inline))
    int twice(int x) { return 2 * x; }
    __attribute__((no_sanitize("address"))) int f(int x) { return twice(x); }"""
    text = compiled(source, "-fsanitize=address")
    assert "@twice" not in verified(text, "always-inline", "elim-avail-extern", "globaldce")
