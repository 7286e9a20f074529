"""What a program needs survives a link and its passes, even if no reference leads to it."""

import re

import pytest

from tests.link.linking import link, refusal
from tests.llvm import execute, tool
from tests.project import returning

LINUX = 'target triple = "x86_64-pc-linux-gnu"\n'
PROBED = LINUX + 'define i32 @main() "probe-stack"="touch" {\n  ret i32 0\n}\n'


def bitcode(project, name, source, *flags):
    tool("clang-22", "-c", "-emit-llvm", *flags, project.write(name, source), "-o", f"{name}.bc")
    return f"{name}.bc"


def built(project, module, more=""):
    project.plan(f"modules: {module}\noutputs: [{{module: m, file: m.ll}}]\n{more}")
    done = project.run()
    assert done.status == 0, done.err
    return project.read("out/m.ll")


@pytest.mark.parametrize("linkage", ["", "inline"])
def test_the_only_definition_of_a_debug_type_is_kept(project, linkage):
    header = "struct Impl; struct Api { Impl *p; }; int get(Api *);"
    first = bitcode(project, "a.cpp", header + "Api api; int main() { return get(&api); }", "-g")
    definer = f"""{header} struct Deep {{ int secret; }}; struct Impl {{ Deep *d; }};
        {linkage} int get(Api *a) {{ return a->p->d->secret; }} auto *keep = (void *)get;"""
    second = bitcode(project, "b.cpp", definer, "-g")
    assert 'name: "secret"' in project.linkplan("link", "-S", first, second).out
    cached = built(project, f"{{m: {{files: [{first}, {second}]}}}}")
    assert 'name: "secret"' in cached
    texts = [tool("llvm-dis-22", each, "-o", "-").decode() for each in (first, second)]
    assert 'name: "secret"' in link(*texts).text


@pytest.mark.parametrize("output", ["m.bc", "m.o"])
def test_an_enumerator_keeps_its_width(project, output):
    source = """enum E : unsigned __int128 { Big = (unsigned __int128)1 << 64 | 5, One = 1 } e;
        enum S : __int128 { Neg = -((__int128)1 << 70), Top = (__int128)1 << 63 } s;"""
    original = bitcode(project, "e.cpp", source, "-g")
    project.plan(f"modules: {{m: {original}}}\noutputs: [{{module: m, file: {output}}}]")
    assert project.run().status == 0

    def values(file):
        if file.endswith(".bc"):
            tool("llc-22", "-filetype=obj", file, "-o", file := "e.o")
        return re.findall(rb"DW_AT_const_value.*", tool("llvm-dwarfdump-22", file))

    assert values(f"out/{output}") == values(original) != []


def test_an_import_drops_what_the_definition_does_not_promise(project):
    project.write(
        "m.ll",
        "declare void @note(ptr noundef dereferenceable(8))\ndeclare void @step()\n"
        "define void @main(ptr %p) {\n call void @note(ptr %p)\n call void @step()\n ret void\n}",
    )
    project.write(
        "lib.ll",
        "define void @note(ptr %unused) noinline {\n ret void\n}\n"
        "define void @step() {\n call void @note(ptr poison)\n ret void\n}",
    )
    for edge in "kind: import", "symbols: [step]":
        text = built(project, "{m: m.ll, lib: lib.ll}", f"edges: [{{from: lib, to: m, {edge}}}]")
        assert "declare void @note(ptr)" in text


@pytest.mark.parametrize(("length", "alignment"), [(5, 16), (4, 4)])
def test_constmerge_keeps_the_alignment_that_llvm_prefers(project, length, alignment):
    constant = f"private unnamed_addr constant [{length} x i32] zeroinitializer"
    project.write("m.ll", f"@k = {constant}\n@l = {constant}, align 4\n")
    text = built(project, "{m: {file: m.ll, pipeline: [constmerge]}}")
    assert re.findall(r"align (\d+)", text) == [str(alignment)]


def test_an_alias_of_an_ifunc_is_not_internalized(project):
    main = bitcode(project, "m.c", "int again(void); int main(void) { return again(); }")
    source = """static int fast(void) { return 4; } static void *pick(void) { return fast; }
        int work(void) __attribute__((ifunc("pick")));
        int again(void) __attribute__((alias("work")));"""
    library = bitcode(project, "f.c", source)
    by_flag = project.linkplan("link", "-S", "--internalize", main, library).out
    pipeline = "[{internalize: {keep: [main]}}]"
    by_pass = built(project, f"{{m: {{files: [{main}, {library}], pipeline: {pipeline}}}}}")
    assert [execute(text, project.folder).returncode for text in (by_flag, by_pass)] == [4, 4]


@pytest.mark.parametrize(
    "user",
    [
        PROBED,
        '@main = global i32 0, section "s", !associated !0\n!0 = !{ptr @touch}\n'
        "declare i32 @touch()",
        '@main = global i32 0, section "s", !implicit.ref !0\n!0 = !{ptr @touch}\n'
        "declare i32 @touch()",
        'define void @main() {\n call void asm "call touch", ""()\n ret void\n}',
    ],
)
def test_a_use_without_a_reference_counts(project, user):
    project.write("m.ll", user)
    project.write("lib.ll", returning("touch") + returning("unused"))
    pipeline = "[{internalize: {keep: [main]}}, globaldce]"
    text = built(
        project,
        f"{{m: {{file: m.ll, pipeline: {pipeline}}}, lib: lib.ll}}",
        "edges: [{from: lib, to: m, only-needed: true}]",
    )
    assert re.findall(r"define .*i32 @(?!main)(\w+)", text) == ["touch"]
    project.write("both.ll", text)
    part = project.linkplan("extract", "both.ll", "main", "--recursive").out
    assert re.findall(r"define .*i32 @(?!main)(\w+)", part) == ["touch"]


def test_a_stack_probe_follows_its_function_to_a_new_name(project):
    text = link(returning("touch", 1), PROBED + returning("touch", 2, "internal")).text
    assert '"probe-stack"="touch.1"' in text
    assert "define internal i32 @touch.1()" in text
    project.write("m.ll", PROBED + returning("touch"))
    renamed = built(project, "{m: {file: m.ll, pipeline: [{rename: {touch: probe}}]}}")
    assert '"probe-stack"="probe"' in renamed


def test_undefined_symbols_are_those_of_the_object(project):
    defined = 'module asm ".globl zz"\nmodule asm "zz: ret"\ndeclare void @zz()\n'
    project.write("m.ll", defined + PROBED)
    listed = project.linkplan("symbols", "--undefined", "m.ll").out
    assert ("touch" in listed, "zz" in listed) == (True, False)
    project.plan("modules: {m: m.ll}\nexpect: [{module: m, allow-undefined: []}]")
    done = project.run()
    assert done.status == 1
    assert "still undefined: touch\n" in done.out + done.err


def test_rename_refuses_to_leave_assembly_without_its_symbol(project):
    project.write("m.ll", 'module asm "jmp helper"\n' + returning("helper"))
    project.plan("modules: {m: {file: m.ll, pipeline: [{rename: {helper: other}}]}}")
    done = project.run()
    assert done.status == 1
    assert "error[asm-renamed-symbol]" in done.err


def importing(user, attributes):
    return (
        f'target triple = "wasm32-unknown-unknown"\ndeclare void @shut() {attributes}\n'
        f"define void @{user}() {{\n  call void @shut()\n  ret void\n}}\n"
    )


def test_wasm_imports_of_one_name():
    alpha, beta = (importing(name, f'"wasm-import-module"="{name}"') for name in ("alpha", "beta"))
    found = refusal(alpha, beta)
    assert found.code == "wasm-import-mismatch"
    assert [note.split()[0] for note in found.notes] == ["a.ll:2", "b.ll:2"]
    assert '"wasm-import-module"="alpha"' in link(importing("plain", ""), alpha).text
    assert '"beta"' not in link(alpha, beta.replace("call void @shut()", "")).text
    assert link(alpha, beta, "define void @shut() {\n ret void\n}").warnings == []
