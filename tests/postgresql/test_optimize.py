"""`postgres-optimize` on small modules, and what `why` then says."""

import json

import pytest

import linkplan
from tests.llvm import need, tool

CPU = '"target-cpu"="x86-64"'
SERVER = f"""
target triple = "x86_64-pc-linux-gnu"
define i64 @small(i64 %x) {CPU} {{
  %r = add i64 %x, 1
  ret i64 %r
}}
define i64 @leaner(i64 %x) {CPU} "target-features"="-sse4.2" {{
  %r = add i64 %x, 2
  ret i64 %r
}}
"""
QUERY = f"""
target triple = "x86_64-pc-linux-gnu"
declare i64 @small(i64)
declare i64 @leaner(i64)
declare i64 @"pgextern.$libdir/ext.custom"(i64)
define i64 @evalexpr_0_0(i64 %x) {CPU} {{
  %a = call i64 @small(i64 %x)
  %b = call i64 @leaner(i64 %a)
  %c = call i64 @"pgextern.$libdir/ext.custom"(i64 %b)
  ret i64 %c
}}
"""
PLAN = """
libraries: {server: {dir: postgres}}
modules: {query: {file: query.ll, pipeline: [postgres-optimize]}}
edges: [{kind: import, from: server, to: query}]
"""


@pytest.fixture
def query(project):
    project.write("postgres/a.ll", SERVER)
    project.write("ext/a.ll", SERVER.replace("small", "custom").replace("leaner", "unused"))
    project.write("query.ll", QUERY)
    return project


@pytest.mark.parametrize("version", [14, 19, 22])
def test_only_a_callee_with_the_very_same_target_is_inlined(query, version):
    need(f"opt-{version}")
    query.plan(f"{PLAN}llvm: {version}")
    small, leaner, custom = (
        query.linkplan("why", "p.plan.yaml", "query", name).out
        for name in ("small", "leaner", "custom")
    )
    assert "It was imported and inlined." in small and "against a threshold of" in small
    assert "imported, but still called, because LLVM says: conflicting attributes" in leaner
    assert "imported, but still called" in custom and "the server's wrapper" in custom
    assert "`custom` was inlined" not in custom


def test_a_pipeline_that_is_not_the_servers_is_warned_of(query):
    need("opt-16")
    query.plan(f"{PLAN}llvm: 16")
    assert [each.code for each in query.journal().problems()] == ["optimizer-differs"]


def test_dumps_that_are_not_a_pair_are_refused(query):
    query.write("1.0.optimized.bc", QUERY.replace("ext.custom", "ext.another"))
    for words in (["query.ll", "--optimized", "1.0.optimized.bc"], ["1.0.optimized.bc"]):
        assert "error[wrong-dump]" in query.linkplan("postgres", "--bitcode", ".", *words).err


def test_the_wrapper_has_no_attributes(query):
    imported = linkplan.import_into(linkplan.parse_module(QUERY), linkplan.open_library("postgres"))
    assert '@"pgextern.$libdir/ext.custom"(i64 %argument0) {' in linkplan.module_text(
        imported.module
    )


def test_without_llvm_the_command_says_what_it_cannot_know(query, monkeypatch):
    monkeypatch.setenv("LINKPLAN_LLVM_PATH", str(query.folder))
    status, out, _ = query.linkplan("postgres", "query.ll", "--bitcode", ".")
    assert status == 0 and "small     yes       ?" in out and "give --optimized" in out


def test_a_failed_expectation_gives_the_journals_reason(query):
    need("opt-14")
    query.plan(PLAN + "expect: [{module: query, absent: [leaner]}]")
    status, _, err = query.linkplan("test", "p.plan.yaml", "--junit", "junit.xml")
    reason = "`leaner` was not inlined into `evalexpr_0_0`, because LLVM says: conflicting"
    assert status == 1 and reason in err and reason in query.read("junit.xml")


def test_a_callee_is_blamed_only_on_the_function_that_still_calls_it(project):
    """With a constant `false`, LLVM finds `maybe_log` cheap, and inlines it into `quiet`."""
    need("opt-22")
    server = f"""
        declare void @log()
        define void @maybe_log(i1 %on) {{
          br i1 %on, label %yes, label %no
        yes:
          {"call void @log() " * 40} ret void
        no:
          ret void
        }}
        define void @quiet() {{ call void @maybe_log(i1 false) ret void }}
        define void @loud(i1 %on) {{ call void @maybe_log(i1 %on) ret void }}"""
    query = (
        "define void @evalexpr_0_0(i1 %on) { call void @quiet() call void @loud(i1 %on) ret void }"
    )
    project.write("bitcode/postgres/server.ll", server)
    project.write("query.ll", f"declare void @quiet() declare void @loud(i1) {query}")
    dump = server.replace("define", "define available_externally") + query
    project.write("dump.ll", dump)
    project.write("optimized.bc", tool("opt-22", "-O3", "-o", "-", stdin=dump))
    for dumps in ["query.ll"], ["dump.ll", "--optimized", "optimized.bc"]:
        rows = json.loads(project.linkplan("postgres", *dumps, "--bitcode=bitcode", "--json").out)
        calls = {row["function"]: row["still_calls"] for row in rows["rows"]}
        assert calls["quiet"] == [] and [call["function"] for call in calls["loud"]] == [
            "maybe_log"
        ]
