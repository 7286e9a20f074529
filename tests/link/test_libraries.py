"""Which definition a library gives. test_random_archives.py compares the rules with lld's."""

import itertools

import pytest

from linkplan import open_library
from linkplan.journal.events import Linked, Lost
from tests.link.linking import File, agreed, library_of, link, link_edges, modules
from tests.llvm import assemble, tool
from tests.project import calling, returning

APP = calling("main", "emit") + "declare i32 @spawn()\n@start = global ptr @spawn\n"
EMIT = "define i32 @emit() {\n  %r = call i32 @lock()\n  ret i32 %r\n}\n"
SOFT = returning("lock", 1, "weak") + EMIT
HARD = returning("lock", 2) + returning("spawn")
STRONG_LOCK = "define i32 @lock() {\n  ret i32 2"
EITHER_WAY = pytest.mark.parametrize("take", ["symbols", "members"])


@pytest.fixture
def library(tmp_path):
    numbers = itertools.count(1)

    def make(*texts):
        files = {name: tmp_path / name for name in (f"{next(numbers)}.ll" for _ in texts)}
        for path, text in zip(files.values(), texts, strict=True):
            path.write_text(text)
        return library_of(*files.values())

    return make


def linked(app, *sources, **options):
    """One edge for each source."""
    return link_edges(File("app.ll", app), *(([each], options) for each in sources))


@EITHER_WAY
@pytest.mark.parametrize("linkage", ["weak", "weak_odr", "linkonce", "linkonce_odr"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_strong_definition_in_a_used_member_wins(library, take, linkage, order):
    members = [SOFT.replace("weak", linkage), HARD][::order]
    result = linked(APP, library(*members), take=take)
    assert STRONG_LOCK in result.text
    assert [event.symbol for event in result.events(Lost)] == ["lock"]


@EITHER_WAY
@pytest.mark.parametrize("order", [1, -1])
def test_it_wins_across_edges(library, take, order):
    assert STRONG_LOCK in linked(APP, *[library(SOFT), library(HARD)][::order], take=take).text


@EITHER_WAY
def test_it_replaces_the_destinations_and_brings_what_it_needs(library, take):
    app = calling("main", "spawn") + returning("lock", 1, "weak") + "@n = common global i32 0"
    member = calling("lock", "spin") + returning("spawn") + "@n = global i32 5"
    text = linked(app, library(returning("spin", 3), member), take=take).text
    assert "@n = global i32 5" in text
    assert "define i32 @spin()" in text
    assert "weak" not in text


IN_ASSEMBLY = 'module asm ".globl lock"\nmodule asm "lock: jmp spin"\n'
LINUX = 'target triple = "x86_64-pc-linux-gnu"\ntarget datalayout = "e-m:e"\n'
MACOS = 'target triple = "x86_64-apple-macosx"\ntarget datalayout = "e-m:o"\n'


@EITHER_WAY
@pytest.mark.parametrize("is_bitcode", [False, True])
@pytest.mark.parametrize("symbols", [None, ("lock",)])
@pytest.mark.parametrize(
    "member",
    [LINUX + IN_ASSEMBLY, MACOS + IN_ASSEMBLY.replace("lock", "_lock").replace("spin", "_spin")],
)
def test_what_assembly_defines_pulls_its_member(tmp_path, member, symbols, is_bitcode, take):
    member += returning("spin", 3)
    (tmp_path / "m").write_bytes(assemble(member) if is_bitcode else member.encode())
    library = library_of(tmp_path / "m")
    text = linked(calling("main", "lock"), library, take=take, symbols=symbols).text
    assert "lock: jmp" in text
    assert not open_library(tmp_path / "m").definers("@lock")  # there is nothing to import
    assert "define i32 @spin()" in text


@EITHER_WAY
def test_what_assembly_has_defined_pulls_no_member(library, take):
    app = IN_ASSEMBLY + calling("main", "lock")
    assert STRONG_LOCK not in linked(app, library(HARD), take=take).text
    members = library(IN_ASSEMBLY + returning("emit"), HARD)
    app = calling("main", "emit") + calling("other", "lock")
    assert STRONG_LOCK not in linked(app, members, take=take).text


@EITHER_WAY
def test_a_weak_definition_pulls_no_member(library, take):
    assert "ret i32 2" not in linked(calling("main", "emit"), library(HARD, SOFT), take=take).text


@EITHER_WAY
def test_the_larger_common_variable_wins_with_the_greater_alignment(library, take):
    app = calling("main", "f") + "@n = common global i32 0, align 16"
    member = returning("f") + "@n = common global i64 0, align 8"
    assert "@n = common global i64 0, align 16" in linked(app, library(member), take=take).text


@EITHER_WAY
def test_a_copy_for_inlining_is_no_definition(library, take):
    app = returning("lock", 1, "available_externally")
    assert STRONG_LOCK in linked(app, library(HARD), take=take).text


def test_an_alias_and_its_winning_target_stay_one_variable(library):
    first = "@n = weak global i32 1\n@a = global [2 x ptr] [ptr @n, ptr @other]\n"
    second = "@n = global i32 2\n@other = alias i32, ptr @n"
    app = "@a = external global [2 x ptr]"
    text = linked(app, library(first + "@other = external global i32", second)).text
    assert "@other = alias i32, ptr @n\n" in text
    assert text.count("global i32 2") == 1


def test_listed_symbols_get_the_strong_definition_of_a_used_member(library):
    assert STRONG_LOCK in linked("", library(SOFT, HARD), symbols=("*",)).text


def test_a_weak_reference_pulls_a_symbol_but_no_member(library):
    app = "declare extern_weak i32 @lock()\n@p = global ptr @lock"
    assert STRONG_LOCK in linked(app, library(HARD)).text
    assert "declare extern_weak i32 @lock" in linked(app, library(HARD), take="members").text


def test_one_strong_reference_among_weak_ones_pulls_a_member(library):
    weak, strong = modules("declare extern_weak i32 @lock()", calling("main", "lock"))
    result = link_edges(weak, ([strong], {}), ([library(HARD)], {"take": "members"}))
    assert STRONG_LOCK in result.text


def test_a_listed_symbol_pulls_its_whole_member(library):
    result = linked("", library(SOFT, HARD), take="members", symbols=("spawn",))
    assert STRONG_LOCK in result.text
    assert "@emit" not in result.text


def test_whole_members_come_for_what_generated_code_may_call(library, tmp_path):
    names = """fmod sqrtf roundl memcpy malloc __divti3 __adddf3 __truncdfhf2 __floatuntidf
        __floatunsisf __fixunsdfti __atomic_load_16 __sync_fetch_and_add_4 __stack_chk_fail
        strlen printf fmodern __divide""".split()
    target = 'target triple = "x86_64-pc-linux-gnu"\ntarget datalayout = "e"\n'
    result = linked("", library(*map(returning, names)), take="members")
    # lld keeps from an unused object just what it would have pulled from an archive.
    (tmp_path / "all.bc").write_bytes(
        assemble(target + "".join(map(returning, [*names, "_start"])))
    )
    tool("ld.lld-22", "all.bc", "--lto-emit-llvm", "-o", "kept.bc", cwd=tmp_path)
    kept = tool("llvm-nm-22", "--extern-only", "-j", "kept.bc", cwd=tmp_path).decode().split()
    assert {event.symbol for event in result.events(Linked)} == set(kept) - {"_start"}


def test_two_strong_definitions_clash_only_in_whole_members(project):
    project.write("app.ll", calling("main", "spawn") + returning("lock", 1))
    project.write("lib/hard.ll", HARD)
    plan = "modules: {app: app.ll}\nlibraries: {lib: {dir: lib}}\nedges: [{from: lib, to: app%s}]"
    project.plan(plan % "")
    assert project.run().status == 0
    project.plan(plan % ", take: members")
    assert "duplicate-symbol" in project.run().err


def test_whole_members_need_something_to_choose_from(project):
    project.app()
    project.write("p.plan.yaml", project.read("p.plan.yaml").replace("to:", "take: members, to:"))
    assert "`take: members` chooses from a library" in project.run().err


def test_why_shows_the_loser(project):
    for name, text in {"app.ll": APP, "lib/1soft.ll": SOFT, "lib/2hard.ll": HARD}.items():
        project.write(name, text)
    project.plan(
        "modules: {app: app.ll}\nlibraries: {lib: {dir: lib}}\nedges: [{from: lib, to: app}]"
    )
    answer = project.linkplan("why", "p.plan.yaml", "app", "lock").out
    assert "lib/1soft.ll:1" in answer
    assert "a strong definition replaces a weak one" in answer


@pytest.mark.parametrize("linkage", [None, "internal"])
@pytest.mark.parametrize("order", [1, -1])
def test_only_needed_from_modules_warns_of_the_strong_definition(order, linkage):
    result = link(APP, *[SOFT, HARD][::order], only_needed=True, linkage=linkage)
    assert "ret i32 2" not in result.text
    assert result.warnings == ["strong-left-behind"]


def test_only_needed_from_modules_stays_as_in_llvm_link():
    app = calling("main", "spawn") + SOFT
    [found] = agreed(app, HARD, flags=["--only-needed"], only_needed=True).diagnostics
    assert found.notes == ("weak in a.ll:6, strong in b.ll:1",)
    assert link(app, HARD, only_needed=True, symbols=("lock",)).warnings == []
