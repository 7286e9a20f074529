"""Links that succeed, and go wrong in the optimiser, the assembler or the native linker."""

import pytest

from tests.link.linking import agreed, link
from tests.llvm import tool


def caller(declaration, call):
    return f"declare {declaration}\ndefine void @entry() {{\n  call {call}\n  ret void\n}}\n"


def callee(header):
    return f"define {header} {{\n  unreachable\n}}\n"


def test_another_calling_convention_gives_the_same_module_and_names_both_places():
    texts = caller("float @f(float)", "float @f(float 1.0)"), callee("spir_func float @f(float %x)")
    [found] = agreed(*texts).diagnostics
    assert found.code == "call-mismatch"
    assert found.notes == ("a.ll:1 has `ccc`", "b.ll:1 defines it with `spir_func`")
    assert link(*reversed(texts)).warnings == ["call-mismatch"]
    assert link(*texts, only_needed=True).warnings == ["call-mismatch"]


@pytest.mark.parametrize(
    ("declared", "call", "defined", "warns"),
    [
        ("i32 @f(i32)", "i32 @f(i32 1)", "i32 @f(i64 %x)", True),
        ("i32 @f(i32)", "i32 @f(i32 1)", "i32 @f(i32 %x, i32 %y)", True),
        ("i32 @f()", "i32 @f()", "double @f()", True),
        ("i32 @f(...)", "i32 (...) @f(i32 1)", "double @f(i32 %x)", True),
        ("void @f(ptr)", "void @f(ptr null)", "void @f(ptr %p, ...)", True),
        ("void @f(ptr)", "void @f(ptr null)", "void @f(ptr addrspace(1) %p)", True),
        ("void @f(ptr)", "void @f(ptr null)", "void @f(ptr byval(i64) %p)", True),
        ("void @f(ptr byval(i64))", "void @f(ptr null)", "void @f(ptr byval(i128) %p)", True),
        ("void @f(ptr byval(i64))", "void @f(ptr null)", "void @f(ptr byval([8 x i8]) %p)", False),
        ("void @f(i32)", "void @f(i32 1)", "void @f(i32 inreg %x)", True),
        ("void @f()", "void @entry(ptr @f)", "x86_stdcallcc void @f(i32 %x)", False),
        ("void @f(i32)", "void @entry(ptr @f)", "x86_stdcallcc void @f(i32 %x)", True),
        ("i64 @f(i64)", "void @entry(ptr @f)", "double @f(double %x)", True),
        ("i32 @f(...)", "void @entry(ptr @f)", "double @f(double %x)", False),
        ("cc 77 void @f()", "cc 77 void @f()", "void @f()", True),
        ("cc 8 void @f()", "cc 8 void @f()", "fastcc void @f()", False),
        ("ccc void @f()", "void @f()", "void @f()", False),
        ("i32 @f(...)", "i32 (...) @f(i32 1)", "i32 @f(i32 %x)", False),
        ("i32 @f(i8)", "i32 @f(i8 1)", "noundef i32 @f(i8 noundef %x)", False),
        ("void @f(i8*)", "void @f(i8* null)", "void @f({ i32 }* %p)", False),
    ],
)
def test_signatures(declared, call, defined, warns):
    assert link(caller(declared, call), callee(defined)).warnings == ["call-mismatch"] * warns


@pytest.mark.parametrize(("member", "warns"), [("i32", False), ("float", True)])
def test_structs_are_compared_by_their_members(member, warns):
    first = "%a = type { i32 }\n" + caller("%a @f()", "%a @f()")
    second = f"%b = type {{ {member} }}\n" + callee("%b @f()")
    assert link(first, second).warnings == ["call-mismatch"] * warns


def test_a_call_through_an_alias_is_checked():
    aliased = "@f = alias void (i64), ptr @g\n" + callee("void @g(i64 %x)")
    assert link(caller("void @f()", "void @f()"), aliased).warnings == ["call-mismatch"]


def test_a_call_of_a_variable():
    [found] = link(caller("void @f()", "void @f()"), "@f = global i32 3").diagnostics
    assert found.notes == ("a.ll:1 has `void ()`", "b.ll:1 defines it with `global i32`")
    assert link(caller("void @f()", "void @entry(ptr @f)"), "@f = global i32 3").warnings == []


def test_a_declaration_that_nothing_uses_is_no_mismatch():
    assert link(callee("fastcc void @f(i32 %x)"), "declare void @f()").warnings == []


@pytest.mark.parametrize("version", [14, 22])
def test_ordinary_c_is_quiet(version):
    user = """
        struct hidden; struct big { long a[9]; }; struct later;
        int old(); struct big make(); void take(struct hidden *); void by_value(struct later);
        void *table[] = {by_value};
        int main(void) { take(0); return old(1, "x") + make(2).a[0]; }
    """
    definer = """
        struct hidden { int n; }; struct big { long a[9]; }; struct later { double x; };
        int old(int n, char *s) { return n; }
        struct big make(int n) { struct big b = {{n}}; return b; }
        void take(struct hidden *h) {}
        void by_value(struct later l) {}
    """
    command = f"clang-{version} -w -std=c99 -xc -S -emit-llvm - -o -".split()
    assert link(*(tool(*command, stdin=each).decode() for each in (user, definer))).warnings == []
