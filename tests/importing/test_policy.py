import pytest

from linkplan import module_text, open_library, parse_module
from tests.importing.imports import imported
from tests.llvm import assemble, execute, normalized, tool

WANTS_F = "declare void @f()"


def function(name, *callees, size=0, linkage="", attributes=""):
    """A function of `size` instructions, or of as few as its calls allow."""
    lines = [f"call void @{callee}()" for callee in callees]
    lines += ["fence seq_cst"] * (size - len(lines) - 1) + ["ret void"]
    return f"define {linkage} void @{name}() {attributes} {{\n" + "\n".join(lines) + "\n}\n"


def linkages(module):
    assemble(module_text(module), 14)
    return {s.name: s.linkage for s in module.symbols.values() if not s.is_declaration}


@pytest.mark.parametrize(("budget", "verdict"), [(17, "imported"), (16, "too-costly")])
def test_the_cost_counts_local_functions_and_constants(budget, verdict):
    source = function("helper", size=10, linkage="internal") + (
        "@table = private constant [1 x void ()*] [void ()* @helper]\n"
        "define void @f() {\n  load volatile [1 x void ()*], [1 x void ()*]* @table\n  ret void\n}"
    )
    module, verdicts = imported(WANTS_F, source, budget=budget)
    assert (verdicts["f"].verdict, verdicts["f"].cost, verdicts["f"].limit) == (verdict, 17, budget)
    whole = {"@f": "available_externally", "@helper": "internal", "@table": "private"}
    assert linkages(module) == (whole if verdict == "imported" else {})


def test_the_limit_halves_along_external_calls_until_it_is_under_five():
    source = "".join(function(f"f{'x' * n}", f"f{'x' * (n + 1)}") for n in range(7))
    module, verdicts = imported(WANTS_F, source + function("fxxxxxxx"))
    assert [each.limit for each in verdicts.values()] == [150, 75, 37, 18, 9]
    assert verdicts["fxx"].asked_by == "fx"
    assert len(linkages(module)) == 5


def test_a_candidate_is_reconsidered_when_a_nearer_caller_raises_its_limit():
    source = function("far", "middle") + function("middle", "big") + function("big", size=50)
    destination = "declare void @near()\ndeclare void @far()"
    assert imported(destination, source)[1]["big"][4:7] == ("too-costly", 50, 37)
    big = imported(destination, source + function("near", "big"))[1]["big"]
    assert (big.verdict, big.limit, big.asked_by) == ("imported", 75, "near")


def test_a_refused_callers_requests_stand():
    source = function("f", "g", "slow") + function("g")
    source += function("slow", linkage="internal", attributes="noinline")
    module, verdicts = imported(WANTS_F, source)
    assert verdicts["f"].reason == "it needs `slow`, which is noinline"
    assert linkages(module) == {"@g": "available_externally"}


USES_V = "define void @f() {\n  load volatile i8*, i8** @v\n  ret void\n}\n"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (function("f", attributes="noinline"), "it is noinline"),
        (function("f", linkage="weak"), "it is weak, so another definition may replace it"),
        (function("f", linkage="available_externally"), "it is available_externally"),
        (USES_V + "@v = internal global i8* null", "it uses the mutable variable `v`"),
        (USES_V + "@v = external thread_local global i8*", "it uses the thread-local variable `v`"),
        (USES_V + "@v = global i8* @w\n@w = internal global i8 0", "mutable variable `w`"),
        (function("g") + "@f = alias void (), void ()* @g", "it is an alias"),
        (function("f", "a") + "@a = internal alias void (), void ()* @f", "internal alias `a`"),
    ],
)
def test_a_refusal_gives_its_exact_reason(source, reason):
    module, verdicts = imported(WANTS_F, source)
    assert verdicts["f"].verdict == "refused"
    assert reason in verdicts["f"].reason
    assert linkages(module) == {}


def test_the_next_definition_is_tried_after_a_refusal():
    destination = WANTS_F + "\ndeclare void @nowhere()\ndeclare void @llvm.trap()"
    _, verdicts = imported(destination, function("f", attributes="noinline"), function("f"))
    assert [(v.symbol, v.verdict, v.source) for v in verdicts.values()] == [
        ("f", "imported", "lib1.ll"),
        ("nowhere", "not-found", ""),
    ]


def test_what_the_destination_defines_is_no_candidate():
    module, verdicts = imported(WANTS_F + function("g"), function("f", "g") + function("g", size=3))
    assert list(verdicts) == ["f"]
    assert linkages(module) == {"@f": "available_externally", "@g": "external"}


def test_nothing_that_is_module_wide_comes_along():
    source = function("f") + (
        'module asm "start: nop"\n'
        "@llvm.global_ctors = appending global [1 x { i32, void ()*, i8* }]"
        " [{ i32, void ()*, i8* } { i32 1, void ()* @f, i8* null }]"
    )
    module, _ = imported(WANTS_F, source)
    assert (list(module.symbols), module.asm) == (["@f"], ())


def test_a_long_chain_of_local_calls_needs_no_deep_stack():
    source = function("f", "n0") + function("n3000", linkage="internal", attributes="noinline")
    source += "".join(function(f"n{n}", f"n{n + 1}", linkage="internal") for n in range(3000))
    assert imported(WANTS_F, source)[1]["f"].reason == (
        "it needs `n0`, which needs `n1`, which leads through 2998 more to a function, "
        "which needs `n3000`, which is noinline"
    )


@pytest.mark.parametrize("version", [14, 22])
def test_debug_info_is_stripped_and_inline_functions_stay_real(version):
    source = (
        'inline int twice(int x) { return 2 * x; }\nextern "C" int f(int x) { return twice(x); }'
    )
    flags = ["-xc++", "-g", "-O1", "-Xclang", "-disable-llvm-passes", "-c", "-emit-llvm"]
    library = parse_module(tool(f"clang-{version}", *flags, "-o-", "-", stdin=source), "lib.bc")
    module, _ = imported("declare i32 @f(i32)", library)
    text = normalized(module_text(module), version)
    assert "!DI" not in text
    assert "define linkonce_odr" in text
    assert module.symbols["@f"].linkage == "available_externally"


def test_a_program_keeps_one_copy_of_its_state(tmp_path):
    host = """
    @serial = internal global i32 40
    define i32 @next() {
      %old = atomicrmw add i32* @serial, i32 1 monotonic
      ret i32 %old
    }
    define i32 @skip() {
      %skipped = call i32 @next()
      ret i32 %skipped
    }"""
    query = """
    declare i32 @next()
    declare i32 @skip()
    define i32 @main() {
      call i32 @skip()
      %second = call i32 @next()
      ret i32 %second
    }"""
    module, verdicts = imported(query, host)
    (tmp_path / "host.ll").write_text(host)
    assert [each.verdict for each in verdicts.values()] == ["refused", "imported"]
    assert (
        execute(module_text(module), tmp_path, 14, ["-O2", tmp_path / "host.ll"]).returncode == 41
    )


def extension_library(folder):
    members = {
        "server": function("shared"),
        "ext": function("helper", "shared")
        + "declare void @shared()\n"
        + "define zeroext i8 @f(i8* byval(i8) %p, i8 signext) {"
        + " call void @helper()\n ret i8 %0\n}",
        "other": "define i8 @f(i8*, i8) { ret i8 0 }",
    }
    for name, text in members.items():
        (folder / name).mkdir()
        (folder / name / "a.ll").write_text(text)
    return open_library(folder / "server")


def test_an_extensions_function_gets_a_wrapper_and_its_own_search_path(tmp_path):
    destination = 'declare i8 @"pgextern.$libdir/ext.f"(i8*, i8)'
    module, verdicts = imported(destination, extension_library(tmp_path))
    assert list(verdicts) == ["pgextern.$libdir/ext.f", "helper", "shared"]
    assert list(linkages(module).values()) == ["available_externally"] * 4
    text = normalized(module_text(module), 14)
    assert "call zeroext i8 @f(i8* byval(i8) %argument0, i8 signext %argument1) #0" in text
    assert "attributes #0 = { alwaysinline }" in text


def test_two_extensions_cannot_bring_two_functions_of_one_name(tmp_path):
    names = [f"pgextern.$libdir/{extension}.f" for extension in ("none", "other", "ext")]
    destination = "\n".join(f'declare i8 @"{name}"(i8*, i8)' for name in names)
    _, verdicts = imported(destination, extension_library(tmp_path))
    assert [verdicts[name].verdict for name in names] == ["not-found", "refused", "imported"]
    assert "the extension `none` has no folder" in verdicts[names[0]].reason


def test_a_second_import_from_one_library_gives_the_same(tmp_path):
    destination = 'declare i8 @"pgextern.$libdir/ext.f"(i8*, i8)'
    library = extension_library(tmp_path)
    (first, before), (second, after) = (imported(destination, library) for _ in range(2))
    assert (module_text(first), before) == (module_text(second), after)
