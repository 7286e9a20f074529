"""Bitcode that no step changes is written as it came, and a module of one source is its IR."""

import subprocess

import pytest

from tests.llvm import assemble, execute, need
from tests.project import returning

SUMMARY = b"GLOBALVAL_SUMMARY_BLOCK"


def blocks(file):
    return subprocess.check_output([need("llvm-bcanalyzer-22"), file])


@pytest.mark.parametrize("flags", ["-O1 -g", "-O1 -flto=thin"])
@pytest.mark.parametrize("cache", [[], ["--no-cache"]])
def test_a_compile_gives_the_bytes_that_clang_writes(project, flags, cache):
    project.write("a.c", "int main(void) { return 7; }")
    command = [need("clang-22"), *flags.split(), "-c", "-emit-llvm", "a.c", "-o", "-"]
    project.plan(f"""
        llvm: 22
        modules: {{a: {{compile: a.c, flags: {flags}}}}}
        outputs: [{{module: a, file: a.bc}}, {{module: a, file: a.ll}}]
    """)
    assert project.run(*cache)[::2] == (0, "")
    assert project.files()["a.bc"] == subprocess.check_output(command)
    assert (SUMMARY in blocks("out/a.bc")) == ("thin" in flags)
    assert execute(project.read("out/a.ll"), project.folder).returncode == 7


def test_a_file_is_copied_unless_the_plan_is_for_another_llvm(project):
    content = project.write("a.bc", assemble(returning("f"), 14)).read_bytes()
    plan = "modules: {a: a.bc}\noutputs: [{module: a, file: a.bc}]\n"
    for llvm, is_copied in (("", True), ("llvm: 14", True), ("llvm: 22", False)):
        project.plan(plan + llvm)
        project.ran()
        assert (project.files()["a.bc"] == content) == is_copied


def test_a_module_of_one_source_loses_nothing(project):
    need("clang-22")
    project.write("i.cpp", "inline int helper(int x) { return x + 1; }\nint api() { return 0; }")
    project.plan("""
        llvm: 22
        modules: {m: {compile: i.cpp, flags: [-femit-all-decls]}}
        outputs: [{module: m, file: m.ll}]
        expect: [{module: m, defines: [_Z6helperi, _Z3apiv]}]
    """)
    project.ran()
    assert 'source_filename = "i.cpp"' in project.read("out/m.ll")


@pytest.mark.parametrize("sources", ["[a.c]", "[a.c, b.c]"])
def test_the_journal_has_the_source_lines_of_symbols(project, sources):
    need("clang-22")
    project.write("a.h", "\n\nstatic int h(void) { return 1; }")
    project.write("a.c", '#include "a.h"\nint a(void) { return h(); }')
    project.write("b.c", "int b;")
    project.plan(f"llvm: 22\nmodules: {{m: {{compile: {sources}, flags: -g}}}}")
    for cache in (None, "cache", "cache"):
        symbols = project.journal(cache_dir=cache).runs[0].modules["m"].symbols
        origins = {symbol.name: symbol.origin for symbol in symbols}
        assert (origins["a"], origins["h"]) == ("a.c:2", "a.c, in a.h:3")


@pytest.mark.parametrize(("after", "is_kept"), [("", True), (", {remove: [spare]}", False)])
def test_what_opt_writes_last_is_the_output(project, after, is_kept):
    need("opt-22")
    text = 'source_filename = "a.c"\n' + returning("main", 7) + returning("spare")
    project.write("a.ll", text)
    opt = "{opt: {pipeline: instcombine, flags: [--thinlto-bc]}}"
    project.plan(f"""
        llvm: 22
        modules: {{a: {{file: a.ll, pipeline: [{opt}{after}]}}}}
        outputs: [{{module: a, file: a.bc}}, {{module: a, file: a.ll}}]
    """)
    project.ran(cache_dir=None)
    fresh = project.files()
    assert (SUMMARY in blocks("out/a.bc")) == is_kept
    assert execute(project.read("out/a.ll"), project.folder).returncode == 7
    project.ran()
    assert project.files() == fresh


def test_after_an_edit_only_that_source_is_compiled_and_decoded(project):
    need("clang-22")
    project.write("main.c", "int f(void);\nint main(void) { return f(); }")
    project.plan("""
        llvm: 22
        modules: {main: {compile: main.c, flags: -g}, f: {compile: f.c, flags: -g}, app: {}}
        edges: [{from: [main, f], to: app}]
        outputs: [{module: app, file: app.bc}]
    """)
    for value in (6, 7):
        project.write("f.c", f"int f(void) {{ return {value}; }}")
        ran = project.ran()
        assert subprocess.run([need("lli-22"), "out/app.bc"], check=False).returncode == value
    assert not [name for name in ran if "main" in name]
    project.ran(out_dir="fresh", cache_dir=None)
    assert project.files() == project.files("fresh")
