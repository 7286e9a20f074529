"""`diff` says that two files differ just if LLVM reads them differently."""

import random
import re
import subprocess
from itertools import islice

import pytest

from tests.llvm import assemble, need, tool
from tests.questions.compiled import INPUTS, bitcode

SAME = (0, "", "")
EVERY_FORM = (INPUTS / "every_form.ll").read_text().partition("\n")[2]

SPELLINGS = {
    "alignments": """
        target datalayout = "p:32:32-i64:32:64-f80:128"
        define void @f(ptr %p) {
          %a = alloca i64, i32 1
          %b = alloca { i8, x86_fp80 }
          %c = alloca target("spirv.Image")
          %v = load i64, ptr %p
          store <3 x ptr> poison, ptr %p
          %x = cmpxchg ptr %p, i64 0, i64 1 seq_cst seq_cst
          %y = atomicrmw fadd ptr %p, half 1.5 syncscope("") seq_cst
          ret void
        }""",
    "numbers": """
        @a = global { i8, i1, i32, i16 } { i8 255, i1 1, i32 u0x10, i16 zeroinitializer }
        @b = global { half, float, double } { half -2.0, float 0x3FF0000000000000, double 1.0e1 }
        @c = global <2 x i32> <i32 1, i32 1>
        @d = global [2 x i8] [i8 97, i8 0]
        @e = global { [1 x i8], ptr, {} } { [1 x i8] c"\\00", ptr null, {} {} }
        @f = global [2 x i32] [i32 undef, i32 undef]""",
    "folding": """
        @a = global [2 x i8] c"ab"
        @b = global ptr getelementptr inbounds ([2 x i8], ptr @a, i32 0, i32 0)
        @c = global ptr bitcast (ptr @a to ptr)
        @d = global ptr inttoptr (i64 0 to ptr)
        @e = global i32 trunc (i64 ptrtoint (ptr @a to i64) to i32)
        @f = global i64 add (i64 sub (i64 3, i64 1), i64 ptrtoint (ptr @a to i64))
        @g = global float bitcast (i32 1065353216 to float)
        @h = global ptr addrspacecast (ptr addrspace(1) addrspacecast (ptr @a to ptr addrspace(1))
          to ptr)
        @i = global ptr ptrauth (ptr @a, i32 0, i64 0)
        @j = alias i8, getelementptr (i8, ptr @a, i64 1)""",
    "attributes": """
        declare void @a(ptr nocapture align(4) noundef readonly %named) readonly argmemonly "k"=""
        declare void @b(ptr captures(provenance, address)) inaccessiblememonly uwtable(async)
        declare ccc range(i8 255, 2) i8 @c() addrspace(0) memory(none, argmem: none) #0
        define internal dso_local void @d() {
          call void (ptr) @a(ptr nonnull noalias null) nounwind readnone
          ret void
        }
        attributes #0 = { align=8 "no-frame-pointer-elim"="true" }""",
    "flags": """
        define void @f(ptr %p, float %x, <2 x i8> %v) {
          add nsw nuw i8 1, 2
          fadd reassoc nnan ninf nsz arcp contract afn float %x, %x
          getelementptr nusw inbounds i8, ptr %p, i64 1
          shufflevector <2 x i8> %v, <2 x i8> %v, <2 x i32> <i32 undef, i32 0>
          ret void
        }""",
    "intrinsics": """
        declare void @llvm.memset.p0i8.i64(i8* nocapture, i8, i64, i1) nounwind
        declare <2 x float> @llvm.sqrt.f32(<2 x float> %x) readnone
        define void @f(ptr %p) {
          call void @llvm.memset.p0i8.i64(i8* %p, i8 0, i64 8, i1 0)
          call <2 x float> @llvm.sqrt.f32(<2 x float> poison)
          call i8 @llvm.umin(i8 1, i8 2)
          ret void
        }""",
    "nodes": """
        define void @f(ptr %p) !kinds !{!"a", !{i8 255}} {
          store i8 0, ptr %p, !tbaa !2, !self !4
          ret void
        }
        !llvm.module.flags = !{!0, !1}
        !0 = !{i32 5, !"kinds", !{!"i64"}}
        !1 = !{i32 1, !"PIC Level", i32 2}
        !2 = !{!"char", !3}
        !3 = !{!"root"}
        !4 = !{!4}""",
    "debug info": """
        !named = !{!0, !1, !DIExpression(6)}
        !0 = !DIBasicType(encoding: 5, size: 32, name: "int", tag: DW_TAG_base_type, align: 0)
        !1 = !DISubprogram(name: "f", scope: null, isLocal: true, isDefinition: false, flags: 256)
        """,
    "every form": EVERY_FORM,
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_a_file_is_the_same_as_its_bitcode(project, text):
    project.write("typed.ll", text)
    project.write("assembled.bc", assemble(text))
    assert project.linkplan("diff", "typed.ll", "assembled.bc", "--debug-info") == SAME


def test_the_length_of_a_local_name_in_a_table_is_no_difference(project):
    for file, name in ("old.ll", "@.str"), ("new.ll", "@.str.12345"):
        table = ", ".join([f"ptr {name}"] * 7)
        text = f'{name} = private unnamed_addr constant [1 x i8] c"a"\n'
        project.write(file, f"{text}@table = constant [7 x ptr] [{table}]")
    assert project.linkplan("diff", "old.ll", "new.ll") == SAME


def test_clangs_text_is_the_same_as_its_bitcode(project):
    source = "void clear(char *p, long n) { __builtin_memset(p, 0, n); }"
    text = tool("clang-22", "-xc", "-O2", "-g", "-S", "-emit-llvm", "-", "-o", "-", stdin=source)
    project.write("text.ll", text)
    project.write("assembled.bc", assemble(text))
    assert project.linkplan("diff", "text.ll", "assembled.bc", "--debug-info") == SAME


def test_older_text_is_the_same_as_a_newer_llvms_bitcode_of_it(project):
    text = tool("llvm-dis-14", stdin=bitcode("shapes.cpp", "-O1", version=14))
    project.write("old.ll", text)
    project.write("new.bc", assemble(text, 19))
    assert project.linkplan("diff", "old.ll", "new.bc") == SAME


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("declare i32 @llvm.genx.lane.id() {}", "readnone", "readonly"),
        ("define void @f() {{ call void @llvm.trap() {} ret void }}", "cold", "nomerge"),
        ("define void @f() {{ call void @llvm.amdgcn.interp.{}() ret void }}", "p1", "p2"),
        ("define void @f(ptr %p) {{ store i64 0, ptr %p{} ret void }}", "", ", align 8"),
        ("declare i8 @llvm.experimental.vector.reduce.v2.{}.v2i8(<2 x i8>)", "fadd", "fmul"),
        ("%opencl.image_{0} = type opaque declare void @f(%opencl.image_{0}*)", "ro", "wo"),
        ('module asm ".ascii \\22a\\0A{}b\\22"', "", "\\0A"),
        ("@a = global double {}", "0.0", "-0.0"),
        ("@a = global ptr {}", "null", "addrspacecast (ptr addrspace(5) null to ptr)"),
        ("; ModuleID\ndeclare void @f() memory({})", "read", "read, newer_place: none"),
    ],
)
def test_what_only_looks_like_a_spelling_is_a_difference(project, template, one, other):
    project.write("old.ll", template.format(one))
    project.write("new.ll", template.format(other))
    assert project.linkplan("diff", "old.ll", "new.ll").status == 1


# A word in a group may be replaced by any other.
WORD_GROUPS = [
    "add sub mul udiv sdiv", "fmul fadd", "zext sext", "ult slt eq oeq une", "umax umin xchg",
    "i8 i16 i32 i64", "nnan ninf nsz fast", "acquire release acq_rel seq_cst monotonic",
    "hidden protected", "global constant", "weak_odr weak internal private", "tail notail",
    "poison undef null zeroinitializer", "read write none", "any largest", "signext zeroext",
]  # fmt: skip
TOKEN = re.compile(r'(?:c?"[^"]*"|[%@!#]?[\w.]++)(?! =|:)')


def one_token_edits(text, seed):
    """Deletes or replaces a token. A name is replaced where it is used, never where defined."""
    generator, tokens = random.Random(seed), list(TOKEN.finditer(text))
    while True:
        chosen = generator.choice(tokens)
        token, line = chosen[0], text[: chosen.start()].rpartition("\n")[2]
        if token[-1] == '"':
            others = [token.replace("b", "c").replace("e", "a"), '""']
        elif token[0].isdigit():
            others = [one + token[1:] for one in "0124"]
        elif token[0] in "%@!#":
            nearby = (one[0] for one in tokens if abs(one.start() - chosen.start()) < 300)
            others = [] if line.startswith("de") else [one for one in nearby if one[0] == token[0]]
        else:
            others = next((group.split() for group in WORD_GROUPS if token in group.split()), [""])
        if others and (other := generator.choice(others)) != token:
            yield text[: chosen.start()] + other + text[chosen.end() :]


def as_llvm_prints(text):
    """None if it is not valid."""
    command = [need("llvm-as-22"), "-o", "-"]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    return None if done.returncode else tool("llvm-dis-22", stdin=done.stdout)


def test_an_edit_of_one_token_is_found_just_if_llvm_prints_something_else(project):
    project.write("old.ll", EVERY_FORM)
    original, valid = as_llvm_prints(EVERY_FORM), 0
    for edited in islice(one_token_edits(EVERY_FORM, seed=1), 150):
        if printed := as_llvm_prints(edited):
            project.write("new.ll", edited)
            (line,) = {*edited.splitlines()} - {*EVERY_FORM.splitlines()} or [""]
            status = project.linkplan("diff", "old.ll", "new.ll").status
            assert status == (printed != original), line
            valid += 1
    assert valid > 40
