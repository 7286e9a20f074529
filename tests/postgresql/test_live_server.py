"""A live server is the judge of what is imported, what is inlined, and every cure in the manual."""

import json
import re
import shlex
from pathlib import Path

import pytest

import linkplan
from linkplan.journal.events import InlineVerdict
from tests.docs.manual import blocks, text_of
from tests.llvm import normalized, tool
from tests.postgres import CREATE, definitions, disassembled, still_called

CURES = {
    "costly": "move the slow path into a `pg_noinline` function that is not `static`",
    "counting": "make `calls` `const`, or not `static`",
    "threaded": "move each use of `own` into a `pg_noinline` function that is not `static`",
    "helped": "make `helper` not `static`",
    "kept_apart": "remove `noinline` from `kept_apart`",
    "replaceable": "remove `weak` from `replaceable`",
    "pinned": "make `digits` not `static`, or remove its `used`",
    "assembly": "make `digits` not `static`, or move the assembly into a `pg_noinline` function "
    "that is not `static`",
    "jumping": "move any computed `goto` or assembly into a `pg_noinline` function that is not "
    "`static`",
}
FUNCTIONS = [*CURES, *(f"{name}_cured" for name in CURES)]


@pytest.fixture(scope="module")
def server(running_server):
    running_server.install("cures", Path(__file__).with_name("cures.c").read_text())
    running_server.sql(*(CREATE.format(name, "$libdir/cures", name) for name in FUNCTIONS))
    return running_server


@pytest.fixture(scope="module")
def library(server):
    return linkplan.open_library(server.bitcode / "postgres")


def rows(printed):
    lines = [line for line in printed.splitlines()[1:] if not line.startswith("note: ")]
    return {cells[0]: cells[1:] for cells in (re.split("  +", line) for line in lines)}


@pytest.mark.parametrize(
    "query",
    [
        "select a * 3, b - a, a from t where a <> 4 and tag = 'tag3'",
        "select max(f), avg(f), count(*) from t where s like 'x1%' and d < date '2025-01-01'",
    ],
)
def test_the_import_and_the_inlining_are_the_servers(server, library, query):
    dump = linkplan.parse_module(server.dump(query, inlined=False))
    imported, optimized = map(disassembled, server.dumps(query))
    ours = linkplan.import_into(dump, library).module
    assert definitions(normalized(linkplan.module_text(ours))) == definitions(imported)
    result = linkplan.run_passes(ours, "postgres-optimize")
    assert still_called(linkplan.module_text(result.module)) == still_called(optimized)
    refused = {e.callee for e in result.decisions if isinstance(e, InlineVerdict) and not e.inlined}
    assert refused and refused == still_called(optimized) & {n for _, n in definitions(imported)}
    assert (result.warnings, result.module.triple) == ((), dump.triple)


def test_each_cure_makes_the_server_import_the_function(server, library):
    query = f"select {', '.join(f'{name}(a)' for name in FUNCTIONS)} from t"
    before, after = (server.dump(query, inlined=inlined) for inlined in (False, True))
    theirs = {name for _, name in definitions(disassembled(after))} & {*FUNCTIONS}
    assert theirs == {f"{name}_cured" for name in CURES}
    verdicts = linkplan.import_into(linkplan.parse_module(before), library).verdicts
    ours = {each.symbol.split(".")[-1]: each for each in verdicts if "$libdir" in each.symbol}
    assert {name for name, each in ours.items() if each.verdict == "imported"} == theirs
    assert {name: ours[name].cure for name in CURES} == CURES
    manual = re.sub(r"`\w`", "`_`", text_of("docs/postgresql.md"))
    for cure in CURES.values():
        named = r"`(calls|own|helper|kept_apart|replaceable|digits)`"
        assert f"| {re.sub(named, '`_`', cure)} |" in manual


def test_only_a_probin_under_libdir_is_searched(server, ask):
    server.sql(
        CREATE.format("bare", "cures", "helped_cured"),
        CREATE.format("suffixed", "$libdir/cures.so", "costly_cured"),
        "create function scripted(int) returns int language plpgsql as 'begin return 1; end'",
    )
    query = "select bare(a), suffixed(a), pinned_cured(a), scripted(a) from t;"
    status, out, err = ask("--sql", query)
    assert (status, err) == (0, "")  # it would warn if the server had imported anything else
    found = rows(out)
    assert found["pinned_cured"][:3] == ["pinned_cured(integer)", "yes", "no"]
    assert "conflicting attributes" in found["pinned_cured"][3]
    for name in ("helped_cured", "costly_cured"):
        assert found[name][1] == "no" and "`AS '$libdir/cures'`" in found[name][3]
    assert re.search(r"scripted\(integer\) +no +no +it is in plpgsql", out)


def test_the_server_needs_the_index_and_all_that_it_lists(server, ask):
    query, index = "select pinned_cured(a) from t", server.bitcode / "cures.index.bc"
    hidden = index.rename(index.with_suffix(".hidden"))
    try:
        done = ask("--sql", query)
    finally:
        hidden.rename(index)
    assert done.err == "" and "which has no index" in rows(done.out)["pinned_cured"][3]
    member = server.bitcode / "cures/cures.bc"
    hidden = member.rename(member.with_suffix(".hidden"))
    try:
        done = ask("--sql", query)
    finally:
        hidden.rename(member)
    assert done.status == 1 and "FATAL:  failed to open bitcode file" in done.err
    assert "install the bitcode again" in done.err


def test_the_manuals_query_gets_the_manuals_answer(server, ask, project):
    command, shown = blocks("docs/postgresql.md", "text")[0].split("\n", 1)
    query = re.search(r'--sql "(.*)"', command)[1]
    status, out, err = ask("--sql", query, "--report", "r.json")
    assert (status, err) == (0, "")
    for name, cells in rows(re.sub(r"\n +", " ", shown)).items():
        assert rows(out)[name][:3] == cells[:3]
    assert f"the server keeps {', '.join(server.take_dumps())} in " in out
    assert "is under `jit_above_cost`" in out
    events = json.loads(project.read("r.json"))["runs"][0]["modules"][-1]["events"]
    assert any(each.get("callee") == "int4pl" and each["inlined"] for each in events)


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        ("delete from t", "cannot open DELETE query"),
        ("delete from t returning a", "read-only transaction"),
        ("create table u as select a + 1 from t", "the server refuses this query"),
        ("select a + 1 into u from t", "the server refuses this query"),
        ("select 1 / (a - 1) from t", "any dumps that it made stay"),
        ("select a from t; commit; delete from t", "multi-query"),
        ("select nothing from t", 'column "nothing" does not exist'),
        ("select a + 1 from t where false", "compiled nothing"),
    ],
)
def test_a_query_that_cannot_be_dumped_changes_nothing(server, ask, query, complaint):
    status, _, err = ask("--sql", query)
    assert status == 1 and "error[server-failed]" in err and complaint in err
    assert server.sql("select count(*) from t") == "20\n"


def test_no_server_is_named_as_the_cause(ask, monkeypatch):
    monkeypatch.setenv("PGPORT", "5433")  # in the scratch server's own folder
    assert "psql cannot reach the server" in ask("--sql", "select 1").err


def test_the_query_stays_text_and_names_its_functions(ask, monkeypatch):
    monkeypatch.setenv("PGOPTIONS", "-c jit_expressions=off")
    status, out, _ = ask("--sql", r"select abs(a) from t where s <> 'it''s; \q :x $$ {' -- note")
    assert status == 0 and rows(out)["int4abs"][0] == "abs(integer)"
    assert "`jit_expressions` is off" in out


def test_dumps_that_are_mixed_up_are_told_by_their_content(server, ask, project):
    plus, minus = (server.dumps(f"select a {sign} 1 from t") for sign in "+-")
    for name, content in zip("abcd", plus + minus, strict=True):
        project.write(name, content)
    assert "already optimised" in ask("b").err
    assert "not of the same query" in ask("a", "--optimized", "d").err
    assert "did not optimise" in ask("a", "--optimized", "a").out


def test_a_user_who_may_not_read_dumps_leaves_none(server, ask, monkeypatch):
    server.sql("create user guest", "grant select on t to guest")
    monkeypatch.setenv("PGUSER", "guest")
    status, _, err = ask("--sql", "select a + 1 from t")
    assert status == 1 and "superuser" in err and server.take_dumps() == {}


def test_a_plan_emitted_for_a_query_stands_alone(ask, project):
    project.write("p.plan.yaml", ask("--sql", "select a + 1 from t", "--emit-plan").out)
    assert "imported and inlined" in project.linkplan("why", "p.plan.yaml", "query", "int4pl").out


def test_a_pair_of_dumps_needs_no_llvm(server, ask, project, monkeypatch):
    query = "select a + 1 from t where tag = 'tag3'"
    [settings] = blocks("docs/postgresql.md", "sql")
    server.sql(*settings.splitlines()[:-2], query)
    for name, content in zip(("1.bc", "1.optimized.bc"), server.take_dumps().values(), strict=True):
        project.write(name, content)
    project.write("plain.bc", server.dumps(query, inlined=False)[1])
    with_llvm = rows(ask("1.bc").out)
    assert (with_llvm["int4pl"], with_llvm["citext_eq"][:2]) == (["yes", "yes"], ["yes", "no"])
    monkeypatch.setenv("LINKPLAN_LLVM_PATH", str(project.folder))
    assert rows(ask("1.bc", "--optimized", "1.optimized.bc").out) == with_llvm
    assert "with inlining off" in ask("1.bc", "--optimized", "plain.bc").err


def test_a_functions_own_statements_leave_no_dumps(server, ask):
    body = "begin return (select count(*) from t where a < $1); end"
    server.sql(f"create function below(int) returns int language plpgsql as '{body}'")
    found = rows(ask("--sql", "select below(a) + 1 from t").out)
    assert "int4pl" in found and "int4lt" not in found
    assert len(server.take_dumps()) == 2


def test_a_function_is_shown_as_the_operator_that_the_query_has(server, ask):
    server.sql("create operator <+> (function = int4pl, leftarg = int, rightarg = int)")
    found = rows(ask("--sql", "select count(*) from t where a <+> 1 > 2").out)
    assert (found["int4pl"][0], found["int8inc"][0]) == ("integer <+> integer", "count(*)")


def test_a_call_that_stays_has_llvms_reason_if_opt_is_there(ask, project, monkeypatch):
    def reason():
        out = ask("--sql", "select to_jsonb(s) ->> 'k' from t").out
        return rows(out)["jsonb_object_field_text"][3]

    assert re.fullmatch(r"still called: LLVM puts its cost at \d+, against a .*", reason())
    monkeypatch.setenv("LINKPLAN_LLVM_PATH", str(project.folder))
    assert reason().endswith("which does not say why")


def test_the_server_imports_our_bitcode_once_it_has_a_summary(server, ask):
    server.install("ours", Path(__file__).with_name("cures.c").read_text())
    server.sql(CREATE.format("ours", "$libdir/ours", "helped_cured"))
    member = server.bitcode / "ours/ours.bc"
    written = linkplan.module_bitcode(linkplan.read_module(member))

    def row_with_index_of(bitcode):
        member.write_bytes(bitcode)
        thinlink = ["-thinlto", "-thinlto-action=thinlink", "-o", "ours.index.bc", "ours/ours.bc"]
        tool("llvm-lto-14", *thinlink, cwd=server.bitcode)
        member.write_bytes(written)  # so that the server reads our own bytes
        status, out, err = ask("--sql", "select ours(a) from t")
        assert (status, err) == (0, "")  # it would warn if the server had imported anything else
        return rows(out)["helped_cured"]

    assert "`opt -module-summary`" in row_with_index_of(written)[3]
    assert (
        row_with_index_of(tool("opt-14", "-module-summary", "-o", "-", stdin=written))[1] == "yes"
    )


def test_aliases_and_ifuncs_are_followed_as_the_server_follows_them(server, ask):
    source = Path(__file__).with_name("aliases.c").read_text()
    server.install("aliases", source)
    names = re.findall(r"^FUNCTION\((\w+)\)", source, re.M)
    server.sql(*(CREATE.format(name, "$libdir/aliases", name) for name in names))
    status, out, err = ask("--sql", f"select {', '.join(f'{name}(a)' for name in names)} from t")
    assert (status, err) == (0, "")  # it would warn if the server had imported anything else
    refused = {name for name in names if rows(out)[name][1] == "no"}
    assert refused == {"through_to_costly", "through_to_mutable", "through_ifunc"}
    itself = f"aliases.bc={server.bitcode}/aliases/aliases.bc"
    assert "nothing changes" in ask("--extension", "aliases", "--replace", itself).out


def test_a_thin_shell_is_shown_with_what_it_still_calls(ask):
    found = rows(ask("--sql", "select (a + 1)::numeric * 1.5 from t").out)
    assert found["int4pl"][1:] == ["yes", "yes"]  # it has calls only to raise an error
    assert re.fullmatch(
        r"but it still calls `numeric_mul_opt_error` \(it has \d+ instructions, over its limit of "
        r"75\); `detoast_attr` on some paths \([^)]*\)",
        found["numeric_mul"][3],
    )


def test_several_queries_with_parameters_give_one_table(server, ask, project):
    script = """-- it's a file; with $2 in a comment
        select a + $1 from t where s <> 'x;y' and s <> $$;$9$$; /* a /* nested; */ one */
        select count(*) from t where b * $1 > 0;;
    """
    project.write("q.sql", script.replace("\n", "\r\n").encode("utf-8-sig"))
    for values, has_parameter in ([], True), (["--param", "3"], False):
        done = ask("--sql", "select a + 1 from t", "--sql-file", "q.sql", "--json", *values)
        found = {row["function"]: row for row in json.loads(done.out)["rows"]}
        assert (found["int4pl"]["queries"], found["int8mul"]["queries"]) == ([1, 2], [3])
        assert found["int8mul"]["sql"] == ["bigint * bigint"]
        assert ("ExecEvalParamExtern" in found) == has_parameter
        assert len(server.take_dumps()) == 6


def test_a_parameter_stays_a_value(server, ask):
    query = "select a + 1 from t where s <> $1"
    assert ask("--sql", query, "--param", r"\'; delete from t; --").status == 0
    assert ask("--sql", f"{query}; commit; delete from t").status == 1
    assert ask("--sql", "delete from t where a = $1 returning a").status == 1
    assert server.sql("select count(*) from t") == "20\n"


def test_the_manuals_what_if_gets_the_manuals_answer(ask):
    command, shown = blocks("docs/postgresql.md", "text")[1].split("\n", 1)
    printed = rows(ask(*shlex.split(command)[3:]).out)
    assert {name: cells[:3] for name, cells in printed.items()} == {
        name: cells[:3] for name, cells in rows(re.sub(r"\n +", " ", shown)).items()
    }
