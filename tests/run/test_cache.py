import os
import pickle

import pytest

from tests.llvm import assemble, need
from tests.project import calling, returning

WARNS = 'target triple = "{}"\n'


@pytest.fixture
def linked(project):
    """Bitcode, a warning, a pipeline, a tool's output and reports."""
    project.write("a.bc", assemble(WARNS.format("x86_64-pc-linux-gnu") + calling("a", "b")))
    project.write("b.bc", assemble(WARNS.format("aarch64-linux-gnu") + returning("b")))
    project.plan("""
        modules:
          app: {files: [a.bc, b.bc], target-mismatch: warn, pipeline: [globaldce]}
        outputs: [{module: app, file: app.ll}, {module: app, file: app.bc}]
        reports: [{file: report.json}, {file: report.txt}]
    """)
    return project


def test_a_hit_gives_what_a_fresh_run_gives(linked):
    fresh = linked.run("--no-cache").err, linked.files()
    assert "warning[target-mismatch]" in fresh[0]
    for _ in ("miss", "hit"):
        for name in linked.files():
            (linked.folder / "out" / name).unlink()
        assert (linked.run().err, linked.files()) == fresh


def test_a_plain_link_is_done_again_rather_than_stored(project):
    project.app()
    project.ran()
    expected = project.files()
    assert project.ran() == {}
    project.write("out/app.ll", "")
    assert list(project.ran()) == ["build app", "write app.ll"]
    assert project.files() == expected


def test_when_nothing_changed_nothing_runs_and_no_file_is_touched(linked):
    linked.ran()
    for path in (linked.folder / "out").iterdir():
        os.utime(path, (1, 1))
    assert linked.ran() == {}
    linked.ran(cache_dir=None)
    assert {path.stat().st_mtime for path in (linked.folder / "out").iterdir()} == {1}


def test_steps_name_what_changed(linked):
    linked.ran()
    linked.write("b.bc", assemble(returning("b", 2)))
    assert linked.ran() == {
        "decode b.bc": "its content changed",
        "build app": "`b.bc` changed",
        "write app.ll": "`app` changed",
        "write app.bc": "`app` changed",
    }


def test_an_edited_output_is_written_again_without_linking(linked):
    linked.ran()
    before = linked.files()
    linked.write("out/app.ll", "edited")
    assert linked.ran() == {"write app.ll": "the file is missing or was changed"}
    assert linked.files() == before


def test_every_output_that_is_written_is_a_step(project):
    """These three share the step that encodes the module."""
    project.write("a.ll", returning("f"))
    project.plan("""
        modules: {a: a.ll}
        outputs: [{module: a, file: a.a}, {module: a, file: a.bc}, {module: a, file: a.h}]
    """)
    writes = {"write a.a", "write a.bc", "write a.h"}
    assert writes <= project.ran().keys()
    (project.folder / "out/a.bc").unlink()
    missing = {"write a.bc": "the file is missing or was changed"}
    assert project.ran(dry_run=True) == project.ran() == missing
    assert project.ran(out_dir="other") == dict.fromkeys(writes, "its path changed")


def test_moving_a_line_reruns_nothing_and_moves_the_warning(linked):
    linked.ran()
    linked.write("p.plan.yaml", "# a new comment\n" + linked.read("p.plan.yaml"))
    journal = linked.journal()
    assert not any(step.ran for step in journal.steps)
    assert [found.place.line for found in journal.problems()] == [4]


def test_a_dry_run_says_why_and_writes_nothing(linked):
    linked.ran()
    before = linked.files(), linked.files("cache")
    linked.write("p.plan.yaml", linked.read("p.plan.yaml").replace("globaldce", "constmerge"))
    status, out, _ = linked.run("--dry-run")
    assert status == 0
    assert "build app: its pipeline changed" in out and "passes of app:\n  constmerge" in out
    assert (linked.files(), linked.files("cache")) == before


def test_any_damaged_entry_is_only_a_miss(linked, monkeypatch):
    linked.ran()
    expected = linked.files()
    for name, content in linked.files("cache").items():
        for damaged in (content[: len(content) // 2], content[:-1] + bytes([content[-1] ^ 1])):
            linked.write(f"cache/{name}", damaged)
            linked.write("out/app.ll", "")
            linked.ran()
            assert linked.files() == expected


def test_a_cache_that_cannot_be_written_is_no_error(project):
    project.app()
    project.write("cache", "a file, not a folder")
    assert project.run()[::2] == (0, "")


def test_the_oldest_entries_go_when_the_cache_is_full(project, monkeypatch):
    monkeypatch.setenv("LINKPLAN_CACHE_MEGABYTES", "1")
    stranger = project.write("cache/00/not ours", bytes(2 << 20))

    def is_cached(name):
        """Runs a plan whose one large entry takes two fifths of the cache."""
        for path in (project.folder / "cache").glob("*/*"):
            os.utime(path, (0, path.stat().st_mtime - 10))
        project.write(f"{name}.ll", f'@{name} = constant [400000 x i8] c"{"x" * 400_000}"')
        project.plan(f"modules: {{{name}: {name}.ll}}")
        return f"parse {name}.ll" not in project.ran()

    names = ["used", "old", "used", "new", "used", "new", "old"]
    assert list(map(is_cached, names)) == [False, False, True, False, True, True, False]
    assert stranger.exists()


def test_a_changed_header_compiles_only_the_sources_that_include_it(project):
    need("clang-14")
    project.write("value.h", "#define VALUE 1\n")
    project.write("a.c", '#include "value.h"\nint a(void) { return VALUE; }\n')
    project.write("b.c", "int b(void) { return 2; }\n")
    project.plan("""
        modules: {app: {compile: ["*.c"]}}
        outputs: [{module: app, file: app.ll}]
    """)
    project.ran()
    project.write("value.h", "#define VALUE 1 /* the same IR */\n")
    assert project.ran() == {"compile a.c for app": "`value.h` changed"}
    project.write("value.h", "#define VALUE 41\n")
    assert "build app" in project.ran()
    assert "ret i32 41" in project.read("out/app.ll")


def test_a_new_library_member_is_noticed(project):
    project.write("main.ll", calling("main", "f"))
    project.write("lib/other.ll", returning("other"))
    project.plan("""
        modules: {app: main.ll}
        libraries: {lib: {dir: lib}}
        edges: [{from: lib, to: app}]
        outputs: [{module: app, file: app.ll}]
    """)
    project.ran()
    project.write("lib/deep/f.ll", returning("f", 5))
    assert project.ran()["build app"] == "`lib/deep/f.ll` of `lib` is new"
    assert "ret i32 5" in project.read("out/app.ll")


def test_an_extension_that_appears_or_changes_is_noticed(project):
    project.write("query.ll", calling("query", '"pgextern.$libdir/extra.f"'))
    project.write("bitcode/server/other.ll", returning("other"))
    project.plan("""
        modules: {query: query.ll, copy: {}}
        libraries: {server: {dir: bitcode/server}}
        edges: [{kind: import, from: server, to: query}, {from: query, to: copy}]
        outputs: [{module: copy, file: query.ll}]
    """)
    project.ran()
    for value in (5, 6):
        project.write("bitcode/extra/f.ll", returning("f", value))
        assert project.ran()["build query"] == "the library `extra` changed"
        assert f"ret i32 {value}" in project.read("out/query.ll")
        assert project.ran() == {}


def test_reading_an_entry_runs_no_code(project, monkeypatch):
    """Whoever else can write to a shared cache must not be able to run anything through it."""
    project.app()
    with monkeypatch.context() as forgery:
        forgery.setattr(pickle, "dumps", lambda _: b"cos\nmkdir\n(Vtrapped\ntR.")
        project.ran()
    assert project.ran()["build app"] == "its cache entry cannot be read"
    assert not (project.folder / "trapped").exists()
    assert project.ran() == {}
