import re

import pytest

from tests.functions.checked import body, verdicts, verified
from tests.llvm import assemble, normalized
from tests.passes.pipelines import install, refusal, transform

HEAD = """@g = global [2 x i32] zeroinitializer
declare i32 @h(i32)
define i32 @f(i32, ptr %p) {"""
TIDY = """
  %2 = add i32 %0, 1
  %3 = tail call i32 @h(i32 %2)
  store i32 %3, ptr getelementptr inbounds (i32, ptr @g, i64 1)
  %4 = atomicrmw volatile add ptr %p, i32 1 seq_cst
  switch i32 %4, label %5 [
    i32 1, label %"a$b"
  ]
5:
  br label %"a b"
"a$b":
  br label %"a b"
"a b":
  ret i32 %3
"""
LAYOUTS = {
    "one line": " ".join(TIDY.split()),
    "a word a line": "\n  ".join(TIDY.replace("a b", r"a\20b").split()),
    "tabs": TIDY.replace("\n  ", "\n\t"),
    "one tab": TIDY.replace("\n  store", "\n\tstore"),
    "two on a line": TIDY.replace("\n  store", " store"),
    "two results on a line": TIDY.replace("\n  %4", " %4"),
    "an unnamed atomicrmw on a line": TIDY.replace("\n  %4 =", ""),
    "a label after code": TIDY.replace('\n"a b":', ' "a b":'),
    "code after a label": TIDY.replace("5:\n ", "5:"),
    "a constant on its own line": TIDY.replace("ptr getel", "ptr\n  getel"),
    "implicit numbers": TIDY.replace("%2 = ", "").replace("%3 = ", "").replace("5:\n", ""),
    "a bare label": TIDY.replace('"a$b":', "a$b:"),
}


REOPEN = """
from dataclasses import dataclass
from linkplan.passes.base import FunctionPass
from linkplan.passes.toolkit import warning

@dataclass(frozen=True)
class Reopen(FunctionPass):
    name = "reopen"

    def run(self, function, context):
        names = [one.name for one in function.entry.instructions]
        context.log.warn(warning("blocks", "", notes=function.blocks))
        context.log.warn(warning("names", "", notes=names))
        return True
"""


def instruction_count(text, arguments=""):
    """That of `@f`, as the inliner gives it."""
    caller = f"\ndefine void @caller() {{ call i32 @f({arguments})  ret void }}"
    found = verdicts(text + caller, {"inline": {"threshold": 0}})[-1]
    return int(re.match(r"the callee has (\d+) instructions", found.reason)[1])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_opens_into_the_same_function(layout, tmp_path, monkeypatch):
    install(REOPEN, "reopen = my_package:Reopen", tmp_path, monkeypatch)
    text = f"{HEAD}{LAYOUTS[layout]}}}"
    result, log = transform(text, "reopen")
    blocks, names = (found.notes for found in log.warnings)
    assert blocks == ("%1", "%5", '%"a$b"', '%"a b"')
    assert names == ("%2", "%3", "", "%4", "")
    assert instruction_count(text, "i32 0, ptr null") == 8
    assert body(normalized(result)) == body(normalized(f"{HEAD}{TIDY}}}"))


def test_debug_intrinsics_and_records_are_not_counted():
    text = """declare void @llvm.dbg.value(metadata, metadata, metadata)
!1 = !{}
define i32 @f() {
  call void @llvm.dbg.value(metadata i32 0, metadata !1, metadata !DIExpression())
    #dbg_value(i32 0, !1, !DIExpression(), !1)
  call void asm "@llvm.dbg.", ""()
  ret i32 0
}"""
    assert instruction_count(text) == 2


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("%a = add i32 1, 2", "without a terminator"),
        ("a: b: ret void", "without a terminator"),
        ("a: br label %a2 a2: ret void a2: ret void", "labels two blocks"),
        ("br label %9 a: ret void", "`%9` is branched to"),
        ("%a = ad i32 1, 2 ret void", "without a terminator"),
        ("%a = %b = add i32 1, 2 ret void", "not a valid instruction"),
        ("br label %a a: %p = phi i32 1 ret void", "not a valid instruction"),
        ("invoke void @broken() a: ret void", "not a valid instruction"),
        ("%a = call i32 ret void", "not a valid instruction"),
        ("%a = add i32 1, 2 store i32 %7, ptr null ret void", "`%7` is used but not defined"),
    ],
)
def test_a_malformed_body_is_an_error_that_names_its_function(text, problem):
    found = refusal(
        transform, f"\ndefine void @broken() {{ {text} }}", "inline", "simplifycfg", "dce"
    )
    assert (found.code, found.place.line) == ("invalid-ir", 2)
    assert "`broken`" in found.message
    assert problem in found.message


TYPED = """%pair = type { i8, [2 x <2 x float>] }
declare void (i8)* @pick(i32, ...)
define void @f(%pair addrspace(1)* %p, <2 x i64> %v, %pair %s, i32* %i, i8* %list) {
  getelementptr inbounds %pair, %pair addrspace(1)* %p, i64 0, i32 1, i64 1
  getelementptr %pair, %pair addrspace(1)* %p, <2 x i64> %v, <2 x i32> <i32 1, i32 1>
  alloca %pair, i32 2, align 8
  load atomic volatile i32, i32* %i seq_cst, align 4
  icmp ult <2 x i64> %v, zeroinitializer
  fcmp fast oeq double 0.0, 1.0
  select i1 true, <2 x i64> %v, <2 x i64> %v
  bitcast i8* bitcast (void (i8)* (i32, ...)* @pick to i8*) to {i8,i8}*
  extractvalue %pair %s, 1, 0
  insertvalue %pair %s, i8 1, 0
  extractelement <2 x i64> %v, i32 0
  shufflevector <2 x i64> %v, <2 x i64> %v, <3 x i32> zeroinitializer
  cmpxchg weak i32* %i, i32 0, i32 1 acquire monotonic
  atomicrmw xchg i32* %i, i32 1 monotonic
  va_arg i8* %list, double
  call noundef void (i8)* (i32, ...) @pick(i32 1)
  ret void
}"""


@pytest.mark.parametrize("version", [14, 22])
def test_llvm_agrees_with_each_result_type(version):
    """Each result is defined in a loop and used after it, so `lcssa` writes a `phi` of its type."""
    head, _, code = (TYPED if version == 14 else normalized(TYPED)).partition("%list) {\n")
    lines = [re.sub(r"^\s*(%\d+ = )?", "", line) for line in code.splitlines()[:16]]
    loop = "".join(f"%v{n} = {line}\n" for n, line in enumerate(lines))
    # An instruction that linkplan does not know can use a value without stating its type.
    uses = "".join(f"  newuse %v{n}\n" for n in range(16))
    text = f"{head}%list) {{ br label %loop\nloop: {loop} br i1 0, label %loop, label %out\n"
    result, _ = transform(f"{text}out:\n{uses}  ret void\n}}", "lcssa")
    assert result.count(" phi ") == 16
    assemble(re.sub("newuse.*", "", result), version)


def test_the_address_of_a_numbered_block_follows_it():
    result = verified(
        """@table = global [2 x ptr] [ptr blockaddress(@f, %3), ptr blockaddress(@f, %4)]
        define ptr @g(i32) { add i32 1, 1  add i32 2, 2  ret ptr blockaddress(@f, %3) }
        define i32 @f(ptr) {
          add i32 1, 2
          indirectbr ptr %0, [label %3]
          ret i32 30
          ret i32 40
        }
        !kept = !{!0}
        !0 = !{ptr blockaddress(@f, %3)}""",
        "dce",
        "simplifycfg",
    )
    assert body(result)[1:] == ["address.taken:", "ret i32 30", "address.taken.1:", "unreachable"]
    assert result.count("blockaddress(@f, %address.taken)") == 3
