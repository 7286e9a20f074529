# ruff: noqa: E501
import codecs

import pytest

from linkplan import module_text, parse_module
from tests.llvm import normalized, tool

EVERYTHING = r"""source_filename = "all.c"
target triple = "x86_64-unknown-linux-gnu"
module asm "# 100% @raw; text"
%"odd name" = type <{ i8, %pair }>
%pair = type { i32, [2 x <2 x float>] }
$group = comdat largest
@group = weak_odr hidden thread_local(initialexec) unnamed_addr addrspace(1) externally_initialized global %"odd name" zeroinitializer, section ".s", partition "p", comdat, align 8, !note !0, !type !1 #1
@text = private constant [12 x i8] c"@f %pair;!0\22"
@"a b" = internal alias i8, getelementptr (i8, ptr @text, i64 1)
@chosen = ifunc void (), ptr @resolve
declare !note !0 extern_weak x86_64_sysvcc noundef range(i8 0, 2) i8 @maybe(ptr byval(%pair), ...) #0
define ptr @resolve() addrspace(0) nounwind "k"="v" section ".t" comdat($group) align 16 gc "shadow-stack" prefix { i8 } { i8 1 } prologue i8 2 personality ptr @maybe !note !0 {
  ret ptr @"a b" ; a "comment" with @names
}
attributes #0 = { nounwind alignstack=8 }
attributes #1 = { "bss-section"=".b" }
!list = !{!0, !DIExpression()}
!0 = distinct !{!0, !"!1 @g", ptr @text}
!1 = !{i64 0, !"t"}
"""


def rewritten(text):
    return module_text(parse_module(text, "in.ll"))


def assert_means_the_same(text, version=22):
    assert normalized(rewritten(text), version) == normalized(text, version)


def test_every_kind_of_entity_survives():
    assert_means_the_same(EVERYTHING)


@pytest.mark.parametrize(
    "saved",
    [
        EVERYTHING.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + EVERYTHING.encode(),
        EVERYTHING.rstrip().encode(),
        b"; caf\xe9 \xff\n" + EVERYTHING.encode(),
        EVERYTHING.replace(" = ", "\t=\t").encode(),
        EVERYTHING.replace("\n@", " /* a ; block */ @").encode(),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(saved):
    assert rewritten(saved) == rewritten(EVERYTHING)


@pytest.mark.parametrize(
    "text",
    [
        "@a=global i8 1@b=global i8* @a define\nvoid\n@f(\n)\n{ret void}declare void @g()",
        '@"\\66" = global i8 0\n@g$x = global i8* @f\n@h = global i8** @"g$x"',
        '@s = constant [5 x i8] c"é\n\\41\\\\"',
        "%byte = type i8\n%bytes = type [2x %byte]\n@a = global %bytes [%byte 1, i8 2]",
        "define void @f() align 8 nounwind #3 { ret void }",
        'define void @""() { ret void }\n@p = global void ()* @0',
        "!a = !{!0}\n!a = !{!1}\n!0 = !{\n}\n!1 = ! { !0 }",
    ],
)
def test_ir_as_people_type_it(text):
    assert_means_the_same(text, 14)


@pytest.mark.parametrize(
    "body",
    [
        "%t = alloca %t\n %x = load %t, ptr %t\n store %t %x, ptr %t\n ret void",
        "%t = add i8 1, 1\n %u = add i8 %t, %t\n %c = icmp eq i8 %u, %t\n ret void",
        "br label %t\nt:\n %p = phi %t [ undef, %0 ], [ %p, %t ]\n br label %t",
        "t:\n br label %u\nu:\n %p = phi i8 [ 0, %t ]\n ret void",
        "%t = call ptr @f(ptr byval(%t) null)\n %r = call %t %t(ptr %t)\n ret void",
    ],
)
def test_a_local_may_have_a_types_name(body):
    text = f"%t = type {{ i8 }}\n@g = global %t undef\ndefine void @f() {{\n {body}\n}}"
    module = parse_module(text, "in.ll")
    renamed = module_text(module).replace("%t = type", "%other = type")
    renamed = renamed.replace(
        module.symbols["@f"].body.replace("§", "%"),
        module.symbols["@f"].body.replace("§t", "%other"),
    )
    assert "%other" in normalized(renamed.replace("global %t", "global %other"))


def test_stale_use_list_orders_and_summaries_are_dropped():
    text = rewritten(
        "@g = global i8 0\n@p = global [2 x ptr] [ptr @g, ptr @g]\nuselistorder ptr @g, { 1, 0 }\n"
        "define void @f(i8 %x) {\n %y = add i8 %x, %x\n ret void\n uselistorder i8 %x, { 1, 0 }\n}\n"
        '^0 = module: (path: "a.o", hash: (0, 0, 0, 0, 0))\n^1 = flags: 8'
    )
    assert "uselistorder" not in text
    assert "^" not in text
    assert "%y = add" in normalized(text)


def test_an_undeclared_intrinsic_may_be_called_with_several_types():
    text = """
    declare i16 @llvm.umax.i16(i16, i16)
    define void @f(ptr %p, ptr addrspace(1) %q) {
      call i8 @llvm.umax(i8 1, i8 2)
      call i16 @llvm.umax(i16 1, i16 2)
      call <2 x i8> @llvm.umax(<2 x i8> poison, <2 x i8> poison)
      call i8 @llvm.umax(i8 3, i8 4)
      call void @llvm.memcpy(ptr %p, ptr %p, i64 1, i1 false)
      call void @llvm.memcpy(ptr %p, ptr addrspace(1) %q, i32 1, i1 false)
      call void @llvm.memcpy(ptr %p, ptr %p, i32 1, i1 false)
      call half @llvm.fabs(half 1.0)
      call bfloat @llvm.fabs(bfloat 1.0)
      ret void
    }
    """

    def calls(module):
        printed = tool("opt-22", "-S", stdin=module).decode()
        return [line for line in printed.splitlines() if " call " in line]

    assert len(calls(text)) == 9 and calls(rewritten(text)) == calls(text)


def test_an_intrinsic_needs_no_declaration():
    text = "define i8 @f() {\n %r = call i8 @llvm.umax.i8(i8 1, i8 2)\n ret i8 %r\n}"
    assert "declare i8 @llvm.umax.i8(i8, i8)" in rewritten(text)


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("@p = global i8* null", True),
        ("@p = global ptr null", False),
        ('@ptr = global [1 x i8] c"*"', None),
    ],
)
def test_the_kind_of_pointers_is_noted(text, typed):
    assert parse_module(text, "in.ll").typed_pointers is typed


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_the_short_cuts_for_printed_text_read_what_the_general_parsers_read(debug):
    source = 'struct s { struct s *p; }; int puts(const char *); extern int e[], n; _Thread_local int t = 1; __attribute__((weak, visibility("hidden"))) int w(void) { return e[n]; } __attribute__((section("s"))) int in_s, v; static int f(struct s *s) { return puts("a") + puts("b") + puts("c") + !s->p; } void *g = f;'
    printed = tool(
        "clang-14", "-xc", debug, "-S", "-emit-llvm", "-o", "-", "-", stdin=source
    ).decode()
    indented = printed.replace("\n", "\n ")
    assert rewritten(printed).split() == rewritten(indented).split()
    origins = [
        [s.origin for s in parse_module(each, "in.ll").symbols.values()]
        for each in (printed, indented)
    ]
    assert origins[0] == origins[1]


def test_numbers_may_have_spaces_and_leading_zeros():
    typed = """@00 = global ptr @0
    define i8 @f(i8 %0) #01 { ret i8 %00, !note ! 07 }
    attributes#1 = { nounwind }
    !7 = !{!"! 07", !
      007}"""
    assert normalized(module_text(parse_module(typed, "<stdin>"))) == normalized(typed)


def test_an_address_space_may_be_named_by_its_letter_in_the_layout():
    text = 'target datalayout = "A5-G1"\n@g = addrspace("G") global ptr addrspace("A") null\ndeclare void @f() addrspace("P")'
    assert "@g = addrspace(1) global ptr addrspace(5) null" in rewritten(text)
    assert_means_the_same(text)


@pytest.mark.parametrize("suffix", ["ll", "bc"])
def test_an_address_space_may_have_a_name_in_the_layout(project, suffix):
    layout = 'target datalayout = "p(flat):64:64-p1(global):32:32"\n'
    texts = {
        "a": layout
        + '@g = external addrspace("global") global i8\n@p = global ptr addrspace("global") @g',
        "b": layout + '@g = addrspace(1) global i8 0\n@q = addrspace("flat") global i8 0',
    }
    for name, text in texts.items():
        project.write(f"{name}.ll", text)
        project.write(f"{name}.bc", tool("llvm-as-22", stdin=text))
    assert project.linkplan("link", f"a.{suffix}", f"b.{suffix}", "-o", "out.bc").status == 0
    linked = tool("llvm-dis-22", "out.bc", "-o", "-").decode()
    assert layout in linked and "@p = global ptr addrspace(1) @g" in linked
    assert "@g = addrspace(1) global i8 0" in linked and "@q = global i8 0" in linked
