"""Symbols that appear only in generated code."""

import pytest

from tests.llvm import need

WRAP = (
    "define double @wrap(double %a, double %b) {\n  %r = frem double %a, %b\n  ret double %r\n}\n"
)
FMOD = "define double @fmod(double %a, double %b) {\n  ret double %a\n}\n"
NOTHING_UNDEFINED = "expect: [{module: app, allow-undefined: []}]\n"
NEEDED = "modules: {app: app.ll, rt: rt.ll}\nedges: [{from: rt, to: app, only-needed: true}]\n"


@pytest.fixture
def warnings(project):
    need("llc-22")
    need("llvm-nm-22")

    def run(plan, triple="wasm32", app=WRAP):
        for name, text in {"app.ll": app, "rt.ll": FMOD}.items():
            project.write(name, f'target triple = "{triple}"\n{text}')
        project.plan(f"llvm: 22\noutputs: [{{module: app, file: app.o}}]\n{plan}")
        journal = project.journal()
        assert journal.succeeded, journal.problems()
        return [str(found) for found in journal.problems()]

    return run


@pytest.mark.parametrize(
    "triple", ["wasm32", "x86_64-linux-gnu", "arm64-apple-macosx", "i686-pc-windows-msvc"]
)
def test_it_names_the_symbol_where_it_was_left_and_the_cure(warnings, triple):
    [found] = warnings(NEEDED, triple)
    assert "warning[late-symbol]: app.o needs `fmod`" in found
    assert "`rt` defines it in rt.ll:2, but the edge at p.plan.yaml:5 left it" in found
    assert "symbols: [fmod]" in found


def test_the_code_is_listed_and_not_the_bitcode_that_it_embeds(warnings):
    embedded = '@own = private constant [8 x i8] c"BC\\C0\\DE1234", section ".llvm.lto"\n'
    used = '@llvm.used = appending global [1 x ptr] [ptr @own], section "llvm.metadata"\n'
    [found] = warnings(NEEDED, "x86_64-linux-gnu", WRAP + embedded + used)
    assert "app.o needs `fmod`" in found


def test_a_cached_run_warns_too(warnings):
    assert warnings(NEEDED + NOTHING_UNDEFINED) == warnings(NEEDED + NOTHING_UNDEFINED) != []


@pytest.mark.parametrize("cure", ["symbols: [fmod]", "take: members"])
def test_the_cures_work(warnings, cure):
    assert warnings(NEEDED.replace("true", f"true, {cure}") + NOTHING_UNDEFINED) == []


def test_a_library_had_it(warnings):
    plan = "modules: {app: app.ll}\nlibraries: {rt: {files: [rt.ll]}}\nedges: [{from: rt, to: app}]"
    assert "`rt` defines it in rt.ll" in warnings(plan)[0]


def test_a_pass_dropped_it(warnings):
    pipeline = "[{internalize: {keep: [wrap]}}, globaldce]"
    [found] = warnings(f"modules: {{app: {{files: [app.ll, rt.ll], pipeline: {pipeline}}}}}")
    assert "`app` had it from rt.ll:2, and lost it" in found


def test_with_no_source_only_allow_undefined_objects(warnings):
    alone = "modules: {app: app.ll}\n"
    assert warnings(alone) == warnings(alone + NOTHING_UNDEFINED.replace("[]", "[fm*]")) == []
    assert "`allow-undefined` at p.plan.yaml:5 lacks it" in warnings(alone + NOTHING_UNDEFINED)[0]


@pytest.mark.parametrize("triple", ["wasm32", "i686-linux-gnu", "i686-pc-windows-msvc"])
def test_decorated_names_and_the_linkers_own_are_not_late(warnings, triple):
    first, second = ("dllimport x86_stdcallcc", "x86_fastcallcc") if "win" in triple else ("", "")
    app = f"""
        declare {first} void @f(ptr)
        declare {second} void @g(i32)
        define void @h() {{
          %p = alloca i32
          call {first.removeprefix("dllimport")} void @f(ptr %p)
          call {second} void @g(i32 1)
          ret void
        }}
        !llvm.module.flags = !{{!0}}
        !0 = !{{i32 8, !"PIC Level", i32 2}}
    """
    plan = "modules: {app: app.ll}\n" + NOTHING_UNDEFINED.replace("[]", "[f, g]")
    assert warnings(plan, triple, app) == []
