"""Each rule refuses what LLVM refuses, and nothing that it takes."""

import pytest

from tests.verify import slips
from tests.verify.slips import llvms_error, our_errors


def body(lines, before=""):
    head = "define void @f(i32 %i, float %x, ptr %p, <2 x i32> %v, {i8, [2 x i16]} %s)"
    return f"{before}\n{head} {{\n{lines}\nret void\n}}"


def node(text):
    return f"!0 = {text}\n!1 = !{{}}"


def tagged(tag):
    types = '!0 = !{!"root"}\n!1 = !{!"int", !0, i64 0}\n!2 = !{!"s", !1, i64 0, !1, i64 4}'
    return body(f"load i32, ptr %p, !tbaa !{{{tag}}}", types)


REFUSED = {
    "cannot turn `i32` into `i64`": body("trunc i32 %i to i64"),
    "cannot turn `i32` into `i32`": body("zext i32 %i to i32"),
    "cannot turn `ptr` into `i64`": body("bitcast ptr %p to i64"),
    "cannot turn `<2 x i32>` into `i32`": body("bitcast <2 x i32> %v to i32"),
    "cannot turn `<2 x i32>` into `float`": body("sitofp <2 x i32> %v to float"),
    "cannot turn `ptr` into `ptr`": body("addrspacecast ptr %p to ptr"),
    "`add` does not work on `float`": body("add float %x, %x"),
    "`icmp` does not work on `float`": body("icmp eq float %x, %x"),
    "expected a predicate": body("icmp oeq i32 %i, 0"),
    "expected a type, found `exact`": body("add exact i32 %i, 0"),
    "a group cannot be empty": "declare void @f() #0\nattributes #0 = { }",
    "a flag is given twice": body("add nsw nsw i32 %i, 0"),
    "need a floating-point result": body("select fast i1 true, i32 0, i32 1"),
    "expected the type `i1`": body("select i32 %i, i32 0, i32 1"),
    "not exactly a `float`": body("fadd float %x, 0.1"),
    "has no member 2": body("extractvalue {i8, [2 x i16]} %s, 1, 2"),
    "has no member `i64 0`": body("getelementptr {i8}, ptr %p, i64 0, i64 0"),
    "no lane 4": body("shufflevector <2 x i32> %v, <2 x i32> %v, <1 x i32> <i32 4>"),
    "`%t` has no size": body("alloca %t", "%t = type opaque"),
    "cannot be `release`": body("load atomic i32, ptr %p release, align 4"),
    "needs an alignment": body("store atomic i32 0, ptr %p release"),
    "`atomicrmw` does not work on `float`": body("atomicrmw add ptr %p, float %x seq_cst"),
    "`1` is given twice": body("switch i32 %i, label %a [i32 1, label %a i32 1, label %a]\na:"),
    "`@f` is not an instruction": body("  @f = alloca i8"),
    "names what has no result": body("%n = store i32 0, ptr %p"),
    "nothing may branch to the entry": body("top: br label %top\nnext:"),
    "for 1 arguments, not 0": body('call void asm "", "r"()'),
    "is in address space 1": body("load i8, ptr @g", "@g = addrspace(1) global i8 0"),
    "`%i` is no constant": body("store [1 x i32] [i32 %i], ptr %p"),
    "is declared as": body("call void @llvm.trap(i8 0)", "declare void @llvm.trap()"),
    "is no range of `i32`": body("load i32, ptr %p, !range !{i8 0, i8 2}"),
    "needs 2 weights": body('select i1 true, i8 0, i8 1, !prof !{!"branch_weights", i32 1}'),
    "is not a scalar": tagged("!2, !2, i64 0"),
    "inside a scalar": tagged("!2, !1, i64 2"),
    "expected the type `i8`, found `i64`": "@g = global i8 ptrtoint (ptr @g to i64)",
    "is not packed": "@g = global {i8} <{i8 0}>",
    "cannot hold a `void`": "@g = external global [1 x void]",
    "`nounwind` does not apply to a parameter": "declare void @f(i8 nounwind)",
    "`noalias` does not apply to a function": "declare void @f() noalias",
    "`nonnull` does not apply to `i8`": "declare nonnull i8 @f()",
    "both `signext` and `zeroext`": "declare void @f(i8 signext zeroext)",
    "expected a kind of access": "declare void @f() memory(argmem: void)",
    "needs parameter 1": "declare ptr @f(i64) allocsize(1)",
    "a range of `i8` is on a `i16`": "declare range(i8 0, 2) i16 @f()",
    "at least one byte": "declare dereferenceable(0) ptr @f()",
    'cannot be "some"': 'declare void @f() "frame-pointer"="some"',
    "only an intrinsic": "declare void @f(i8 immarg)",
    "needs the field `directory`": node('!DIFile(filename: "a")'),
    "has no field `line`": node('!DIFile(filename: "a", directory: "", line: 1)'),
    "`scope` cannot be `null`": node("!DILocation(scope: null)"),
    "`column` cannot be `65536`": node("!DILocation(column: 65536, scope: !1)"),
    "`encoding` cannot be `DW_TAG_member`": node("!DIBasicType(encoding: DW_TAG_member)"),
    "must be `distinct`": node("!DISubprogram(isDefinition: true)"),
    "cannot stand in a `!DIExpression`": node("!DIExpression(DW_TAG_member)"),
    "no valid behaviour": '!llvm.module.flags = !{!0}\n!0 = !{i32 9, !"a", i32 1}',
    "is not one string": "!llvm.ident = !{!0}\n!0 = !{i32 1}",
    "2^n bytes": 'target datalayout = "i64:24"',
}
TAKEN = [
    body(
        "call void @llvm.use(metadata i32 %later)\n%later = add i32 0, 0",
        "declare void @llvm.use(metadata)",
    ),
    body("add i032 %i, 1"),
    body('%"a b" = add i32 %i, 1\nzext i32 %"a b"to i64'),
    'define void @f(ptr %p) gc "statepoint-example" {\n'
    "call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 0, i32 0, "
    "ptr elementtype(void (ptr)) @g, i32 1, i32 0, ptr sret(i8) %p, i32 0, i32 0)\nret void\n}\n"
    "declare void @g(ptr sret(i8))",
    body(
        'call ptr %p() [ "clang.arc.attachedcall"(ptr @llvm.objc.retainAutoreleasedReturnValue) ]',
        "declare ptr @llvm.objc.retainAutoreleasedReturnValue(ptr)",
    ),
    "declare void @llvm.trap()\n!named = !{!0}\n!0 = !{ptr @llvm.trap}",
    "declare void @personality()\ndeclare void @f() prefix ptr @personality",
    body("br i1 true, label %b, label %b\nb:\nphi i8 [255, %0], [-1, %0]"),
    body("switch i32 %i, label %b [i32 add (i32 1, i32 2), label %b]\nb:"),
    body("bitcast <2 x i32> %v to double\nbitcast ptr %p to <1 x ptr>"),
    body("%5 = fadd fast fast float %x, 0x3FB99999A0000000\nfadd half 0xH3C00, 1.0"),
    body("load i32, i8* %p, align 4\ncall cc 10 void @f()"),
    body("ret void\n%loop = add i32 %other, 1\n%other = add i32 %loop, 1"),
    tagged("!2, !1, i64 4"),
    "@g = global i8 300\n@h = global i16 u0xFFFF\n@a = alias i8, getelementptr (i8, ptr @g, i8 0)",
    "declare void @f(ptr captures(address, ret: provenance) initializes((0, 4), (8, 9)))",
    "declare void @f(ptr nocapture) readonly argmemonly",
    node("!DISubprogram(isLocal: true, isDefinition: false, virtuality: DW_VIRTUALITY_virtual)"),
    node("!DIDerivedType(tag: 13, baseType: null, flags: DIFlagPublic | 64, size: !1)"),
]


@pytest.mark.parametrize("words", REFUSED)
def test_a_broken_rule_is_named(words):
    assert llvms_error(REFUSED[words])
    assert words in our_errors(REFUSED[words])[0]


@pytest.mark.parametrize("text", TAKEN)
def test_unusual_ir_that_llvm_takes_is_taken(text):
    assert not llvms_error(text)
    assert our_errors(text) == []


def test_slips_in_compiler_output_get_llvms_verdict():
    refused, missed, wronged = slips.compare(slips.samples(), 40)
    assert wronged == []
    assert len(missed) <= 0.03 * refused and refused > 120
