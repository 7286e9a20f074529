import pytest

from linkplan import LinkplanError
from linkplan.journal.events import LeftBehind, Linked
from tests.link.linking import agreed, link, link_edges, llvm_link, modules, refusal
from tests.llvm import assemble, execute
from tests.project import calling, returning

CONSTRUCTED = """
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }]
  [{ i32, ptr, ptr } { i32 1, ptr @start, ptr null }]
define internal void @start() { ret void }
"""
LIBRARY = (
    calling("api", "elsewhere")
    + calling("outer", "inner").replace("declare i32 @inner()", returning("inner", 1, "internal"))
    + returning("inlined", 2, "linkonce_odr")
    + CONSTRUCTED
)


def arrived(result):
    return {event.symbol: event.needed_by for event in result.events(Linked)}


def test_symbols_takes_only_these_and_their_locals():
    result = link("", LIBRARY, symbols=("out*",))
    assert arrived(result) == {"outer": "", "inner": "outer"}


def test_a_star_takes_unused_linkonce_definitions_too():
    assert "inlined" not in arrived(link("", LIBRARY))
    assert "inlined" in arrived(link("", LIBRARY, symbols=("*",)))


def test_an_unknown_symbol_suggests_a_name():
    problem = refusal("", LIBRARY, symbols=("outre",))
    assert (problem.code, problem.help) == ("unknown-symbol", "did you mean `outer`?")


def test_only_needed_agrees_with_llvm_link():
    result = agreed(calling("main", "outer"), LIBRARY, flags=["--only-needed"], only_needed=True)
    assert set(arrived(result)) == {"main", "outer", "inner", "llvm.global_ctors", "start"}


def test_only_needed_reaches_a_fixed_point_over_all_sources():
    app, a, b = modules(
        calling("main", "one"),
        calling("two", "three") + returning("unused"),
        calling("one", "two") + returning("three"),
    )
    result = link_edges(app, ([a, b], {"only_needed": True}))
    assert arrived(result) == {"one": "main", "two": "one", "three": "two"}


def test_a_long_chain_of_calls_is_followed():
    chain = "".join(
        f"define internal void @f{n}() {{\n call void @f{n + 1}()\n ret void\n}}\n"
        for n in range(20_000)
    )
    result = link(f"{chain}declare void @f20000()\n@start = global ptr @f0")
    assert arrived(result)["f19999"] == "f19998"


def test_constructors_can_be_dropped():
    result = link("", LIBRARY, only_needed=True, ctors="drop")
    assert "@start" not in result.text
    assert [event.symbol for event in result.events(LeftBehind)] == ["llvm.global_ctors"]


def test_nothing_of_the_destination_is_dropped():
    destination, source = modules(returning("idle", 0, "internal") + "declare void @spare()", "")
    text = link_edges(destination, ([source], {})).text
    assert "@idle" in text
    assert "@spare" in text


def test_a_linkonce_definition_that_came_too_early_warns():
    early = returning("twice", 2, "linkonce_odr")
    assert agreed(early, calling("main", "twice")).warnings == ["linkonce-dropped"]
    assert agreed(early, returning("thrice", 3, "linkonce_odr")).warnings == ["linkonce-dropped"]
    assert agreed(calling("main", "twice"), early).warnings == []


def test_internal_linkage_agrees_with_llvm_link():
    library = (
        "$pair = comdat any\n$solo = comdat any\n@pair = weak hidden global i8 0, comdat\n"
        "@mate = weak global i8 0, comdat($pair)\n@solo = weak global i8 0, comdat\n"
        "@exported = dllexport global i8 0\n@kept = global i8 0\n"
        '@llvm.used = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"'
    )
    text = agreed("@first = global i8 0", library, flags=["--internalize"], linkage="internal").text
    assert "@pair = internal global" in text
    assert "@kept = global" in text


def test_linkage_is_changed_once_after_all_sources(tmp_path):
    shared = "@total = linkonce_odr global i32 0\n"
    app, adder, reader = modules(
        "declare void @add()\ndeclare i32 @read()\n"
        "define i32 @main() {\n call void @add()\n %r = call i32 @read()\n ret i32 %r\n}",
        shared + "define void @add() {\n store i32 9, ptr @total\n ret void\n}",
        shared + "define i32 @read() {\n %r = load i32, ptr @total\n ret i32 %r\n}",
    )
    internal = {"linkage": "internal"}
    together = link_edges(app, ([adder, reader], internal))
    assert (execute(together.text, tmp_path).returncode, together.warnings) == (9, [])
    assert link_edges(app, ([adder], internal), ([reader], internal)).warnings == [
        "duplicated-state"
    ]


def test_available_externally_copies_stay_valid_and_warn_of_state():
    result = link(
        calling("main", "short"),
        "$long = comdat any\n@count = internal global i32 0\n@short = alias i32 (), ptr @long\n"
        "define i32 @long() comdat {\n %r = load i32, ptr @count\n ret i32 %r\n}",
        linkage="available_externally",
    )
    assemble(result.text)
    assert "declare i32 @short()" in result.text
    assert "define available_externally i32 @long() {" in result.text
    assert result.warnings == ["duplicated-state"]


ARM = 'target triple = "aarch64-unknown-linux-gnu"\n'
X86 = 'target triple = "x86_64-pc-linux-gnu"\n'


def test_a_different_target_is_refused_warned_of_or_adopted():
    assert refusal(X86, ARM).notes[1] == "b.ll:1 has `aarch64-unknown-linux-gnu`"
    assert link(X86, ARM, target_mismatch="warn").warnings == ["target-mismatch"]
    result = link(X86, ARM, target_mismatch="retarget")
    assert (X86 in result.text, result.warnings) == (True, [])
    assert link("", X86, X86.replace("pc", "unknown"), "").warnings == []


def test_an_omitted_alignment_comes_from_the_sources_layout():
    source = (
        "define void @f() {\n %p = alloca i64, addrspace(0)\n %v = load i64, ptr %p, !note !{}\n"
        " store i64 %v, ptr %p ret void\n}"
    )
    text = agreed('target datalayout = "e-i64:128"', source).text
    assert "load i64, ptr %p, align 4, !note" in text


def test_all_of_an_edges_errors_are_shown_at_once():
    both = "@x = global i8 0\n@y = global i8 0"
    with pytest.raises(LinkplanError) as raised:
        link_edges(None, (modules(both, both), {}))
    assert [found.code for found in raised.value.diagnostics] == ["duplicate-symbol"] * 2


def test_what_the_destination_lacks_is_traced_to_its_own_user():
    app, library = modules(calling("main", "answer"), returning("answer", 1))
    [linked] = link_edges(app, ([library], {"only_needed": True})).events(Linked)
    assert (linked.symbol, linked.needed_by) == ("answer", "main")


def test_internal_linkage_spares_ifuncs_and_what_any_edge_listed_as_used():
    early = """@late = external global i8
        @llvm.used = appending global [1 x ptr] [ptr @late], section "llvm.metadata\""""
    late = """@late = global i8 0
        @other = global i8 0
        @0 = global i8 0
        @chosen = ifunc void (), ptr @choose
        define ptr @choose() { ret ptr null }"""
    text = agreed(early, late, flags=["--internalize"], linkage="internal").text
    assert "@late = global" in text
    assert "@other = internal" in text
    assert "@chosen = ifunc" in text


def test_each_access_on_one_line_gets_its_sources_alignment():
    source = """target datalayout = "e-i64:32"
        define void @f(ptr %p) { load i64, ptr %p  store i64 0, ptr %p, align 2  ret void }"""
    text = link('target datalayout = "e-i64:128"', source, target_mismatch="warn").text
    assert "load i64, ptr %p, align 4" in text


def test_the_later_apple_version_wins_even_where_a_mismatch_only_warns():
    texts = [f'target triple = "{t}"' for t in ("arm64-apple-ios9", "arm64-apple-macosx12")]
    assert texts[1] in llvm_link(texts, 22)
    assert texts[1] in link(*texts, target_mismatch="warn").text
