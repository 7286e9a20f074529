"""An import from folders that have ThinLTO indexes, and the command that audits one."""

from unittest.mock import Mock

import pytest

import linkplan
from linkplan.bitcode.reading.thin_index import ThinIndex
from linkplan.load import libraries
from tests.llvm import tool
from tests.project import returning

TARGET = """\
target datalayout = "e-m:e-i64:64-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"
"""
PINNED = """
@table = internal constant i32 1, section "tables"
@llvm.used = appending global [1 x i8*] [i8* bitcast (i32* @table to i8*)], section "llvm.metadata"
define i32 @pinned() {
  %r = load volatile i32, i32* @table
  ret i32 %r
}
"""
IFUNC = """
@chosen = internal ifunc i32 (), ptr @choose
define internal ptr @choose() {
  ret ptr null
}
define i32 @pinned() {
  %r = call i32 @chosen()
  ret i32 %r
}
"""
JUMPING = """
define i32 @pinned() {
  indirectbr ptr blockaddress(@pinned, %done), [label %done]
done:
  ret i32 0
}
"""


def compile_to(project, member, text, version=14):
    bitcode = tool(f"opt-{version}", "-module-summary", "-o", "-", stdin=TARGET + text)
    project.write(f"bitcode/{member}", bitcode)


def index(project, name, *members, version=14):
    arguments = ["-thinlto", "-thinlto-action=thinlink", "-o", f"{name}.index.bc", *members]
    tool(f"llvm-lto-{version}", *arguments, cwd=project.folder / "bitcode")
    return project.folder / f"bitcode/{name}.index.bc"


@pytest.fixture
def installed(project):
    compile_to(project, "postgres/a.bc", returning("builtin"))
    compile_to(project, "ext/a.bc", returning("plain") + PINNED)
    compile_to(project, "ext/b.bc", returning("other"))
    index(project, "postgres", "postgres/a.bc")
    index(project, "ext", "ext/a.bc", "ext/b.bc")
    return project


def verdict(name):
    query = linkplan.parse_module(f'declare i32 @"{name}"()')
    [found] = linkplan.import_into(query, linkplan.open_library("bitcode/postgres")).verdicts
    return found


@pytest.mark.parametrize("version", [14, 19, 22])
def test_each_llvms_index_is_read(project, version):
    names = [f"f{number}" for number in range(100)]
    calls = "".join(f"  call i32 @{name}()\n" for name in names)
    busy = f"define void @busy() {{\n{calls}  ret void\n}}\n"  # its record is a long one
    twice = returning("twice", linkage="weak")
    compile_to(project, "a.bc", "".join(map(returning, names)) + busy + twice, version)
    compile_to(project, "b.bc", PINNED + twice, version)
    read = ThinIndex(index(project, "ext", "a.bc", "b.bc", version=version).read_bytes(), "index")
    assert [read.summaries(name) for name in names] == [[("a.bc", 1, True)]] * 100
    assert [read.summaries(name) for name in ("busy", "pinned", "twice", "table", "none")] == [
        [("a.bc", 101, True)],
        [("b.bc", 2, False)],
        [("a.bc", 1, True), ("b.bc", 1, True)],
        [],
        [],
    ]


def test_what_the_index_does_not_list_is_not_imported(installed):
    compile_to(installed, "postgres/b.bc", returning("added"))
    assert verdict("builtin").verdict == "imported"
    assert verdict("added").reason == (
        "it is not listed in the index bitcode/postgres.index.bc, though bitcode/postgres/b.bc "
        "defines it"
    )
    (installed.folder / "bitcode/postgres.index.bc").unlink()
    assert verdict("added").verdict == "imported"


def test_a_missing_member_fails_only_the_import_that_needs_it(installed):
    (installed.folder / "bitcode/ext/b.bc").unlink()
    assert verdict("pgextern.$libdir/ext.plain").verdict == "imported"
    with pytest.raises(linkplan.LinkplanError, match=r"indexed-member-missing.*ext/b\.bc"):
        verdict("pgextern.$libdir/ext.other")
    (installed.folder / "bitcode/ext/a.bc").unlink()
    with pytest.raises(linkplan.LinkplanError, match=r"indexed-member-missing.*ext/a\.bc"):
        verdict("pgextern.$libdir/ext.plain")


def test_a_damaged_index_is_named(installed):
    path = installed.folder / "bitcode/ext.index.bc"
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(linkplan.LinkplanError, match=r"ext\.index\.bc: error\[corrupt-bitcode"):
        verdict("pgextern.$libdir/ext.plain")


@pytest.mark.parametrize(("pathname", "status"), [("$libdir/ext", 0), ("ext", 1)])
def test_the_control_file_names_the_library(installed, monkeypatch, pathname, status):
    installed.write("extension/known_as.control", f"# ...\nmodule_pathname = '{pathname}'\n")
    installed.write("pg_config", f"#!/bin/sh\necho '{installed.folder}'").chmod(0o755)
    monkeypatch.setenv("PATH", str(installed.folder))
    done = installed.linkplan("postgres", "--extension", "known_as", "--require", "plain")
    assert (done.status, "`AS '$libdir/ext'`" in done.err) == (status, bool(status))


def test_an_extension_packaged_as_debians_semver_has_both_its_faults_named(installed, monkeypatch):
    compile_to(installed, "src/semver/semver.bc", returning("compare"))
    index(installed, "src/semver", "src/semver/semver.bc")
    control = "default_version = '1.0'\nmodule_pathname = '$libdir/semver'\n"
    installed.write("extension/semver.control", control)
    installed.write("extension/semver--1.0.sql", "create function compare() ...\n\tAS 'semver';")
    installed.write("pg_config", f"#!/bin/sh\necho '{installed.folder}'").chmod(0o755)
    monkeypatch.setenv("PATH", str(installed.folder))
    status, out, _ = installed.linkplan("postgres", "--extension", "semver", "--require", "compare")
    assert status == 1 and "`AS '$libdir/semver'`" in out and "bitcode/src/semver, and" in out


def test_an_import_through_an_index_reads_only_what_it_needs(installed, monkeypatch):
    monkeypatch.setattr(libraries, "read_input", reading := Mock(wraps=libraries.read_input))
    for name in "bcd":
        compile_to(installed, f"postgres/{name}.bc", returning(name * 99))
    index(installed, "postgres", *(f"postgres/{name}.bc" for name in "abcd"))
    library = linkplan.open_library("bitcode/postgres")
    query = linkplan.parse_module(f"declare i32 @{'c' * 99}()\ndeclare i32 @in_libc()")
    verdicts = linkplan.import_into(query, library).verdicts
    assert [each.verdict for each in verdicts] == ["imported", "not-found"]
    assert {call.args[0].name for call in reading.call_args_list} == {"a.bc", "c.bc"}


def test_a_staged_extension_is_audited_without_the_servers_bitcode(project):
    compile_to(project, "ext/a.bc", returning("plain"))
    audit = ["postgres", "--extension", "ext", "--bitcode", "bitcode", "--require", "plain"]
    assert "ext.index.bc: error[missing-file]" in project.linkplan(*audit).err
    index(project, "ext", "ext/a.bc")
    assert project.linkplan(*audit).status == 0


def test_a_changed_index_is_not_hidden_by_the_cache(installed):
    installed.plan("""
        libraries: {server: {dir: bitcode/postgres}}
        modules: {query: {ir: 'declare i32 @"pgextern.$libdir/ext.other"()'}}
        edges: [{kind: import, from: server, to: query}]
        expect: [{module: query, defines: [other]}]
    """)
    assert installed.journal().succeeded
    index(installed, "ext", "ext/a.bc")
    [problem] = installed.journal().problems()
    assert "is not listed in the index" in str(problem)


def test_require_fails_with_the_reason_and_the_cure(installed):
    audit = ["postgres", "--extension", "ext", "--bitcode", "bitcode", "--report", "junit.xml"]
    assert installed.linkplan(*audit, "--require", "plain", "other").status == 0
    status, _, err = installed.linkplan(*audit, "--require", "plain", "pinned")
    assert status == 1 and "plain" not in err and "<plan>" not in err
    for text in (err, installed.read("junit.xml")):
        assert "not eligible to import: it uses `table`" in text
        assert "make `table` not `static`" in text
    err = installed.linkplan(*audit, "--require", "plian", "othr").err
    assert "did you mean `plain`?" in err and "did you mean `other`?" in err


def test_a_stale_index_is_believed_and_named(installed):
    calls = "  call i32 @other()\n" * 200
    long = f"declare i32 @other()\ndefine i32 @builtin() {{\n{calls}  ret i32 0\n}}\n"
    compile_to(installed, "postgres/a.bc", long + PINNED)
    index(installed, "postgres", "postgres/a.bc")
    assert verdict("builtin").reason == "it has 201 instructions, over its limit of 150"
    compile_to(installed, "postgres/a.bc", returning("builtin") + returning("pinned"))
    for name in ("builtin", "pinned"):
        found = verdict(name)
        assert found.verdict != "imported" and "stale" in found.reason
        assert found.cure.startswith("install the bitcode again") and "slow" not in found.cure


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (IFUNC, "it uses `chosen`, a static ifunc"),
        (PINNED, "it uses `table`, a static that is marked `used`"),
        (PINNED.replace("@llvm.used = appending", "@kept ="), "a static that has a `section`"),
        (JUMPING, "it has a computed `goto`"),
    ],
)
def test_what_llvm_marks_as_not_eligible_is_found_in_a_replacement_too(installed, text, cause):
    compile_to(installed, "ext/a.bc", text, version=22)
    compile_to(installed, "postgres/a.bc", returning("builtin"), version=22)
    index(installed, "ext", "ext/a.bc", version=22)
    assert cause in verdict("pgextern.$libdir/ext.pinned").reason
    installed.plan("""
        libraries: {server: {dir: bitcode/postgres, replace: {a.bc: bitcode/ext/a.bc}}}
        modules: {query: {ir: declare i32 @pinned()}}
        edges: [{kind: import, from: server, to: query}]
        expect: [{module: query, imported: pinned}]
    """)
    assert cause in installed.run().err
