"""Each what-if is asked of the server as it is. Then the server is given the change, and judges."""

import json
import re
import shutil
import struct
from pathlib import Path

import pytest

from tests.llvm import tool
from tests.postgres import CREATE, definitions, disassembled, still_called

QUERY = "select a + 1, s = 'x1', a::numeric + 2.5, tag = 'tag3' from t where d > date '2024-01-01'"
EXTENSION = """
#include "postgres.h"
#include "fmgr.h"
PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(tally);
%s int total;
Datum tally(PG_FUNCTION_ARGS) { return total += PG_GETARG_INT32(0); }
"""


def rows(done):
    assert done.status == 0 and "warning" not in done.err, done.err
    return {row["function"]: row for row in json.loads(done.out)["rows"]}


def answers(outcome):
    return outcome["imported"], outcome["inlined"]


def check_server_agrees(server, query, outcomes, **options):
    """`outcomes` are by symbol."""
    imported, optimized = map(disassembled, server.dumps(query, **options))
    taken, called = {name for _, name in definitions(imported)}, still_called(optimized)
    theirs = {name: (name in taken, name in taken - called) for name in outcomes}
    assert {name: answers(outcome) for name, outcome in outcomes.items()} == theirs
    assert {
        call["function"] for each in outcomes.values() for call in each["still_calls"]
    } <= called
    return called


def after(changes):
    return {row["symbol"]: row["after"] for row in changes.values()}


def provider_with(server, instruction, place, old, new):
    """The JIT's library with another constant, which `place` finds from the one `instruction`."""
    code = (server.bitcode.parent / "llvmjit.so").read_bytes()
    starts = [place(found) for found in re.finditer(instruction, code, re.S)]
    starts = [start for start in starts if code[start : start + len(old)] == old]
    if len(starts) != 1:
        pytest.skip("the constant cannot be found in this build of llvmjit.so")
    return server.changed("llvmjit.so", code[: starts[0]] + new + code[starts[0] + len(old) :])


def test_a_higher_budget(server, ask):
    now = rows(ask("--sql", QUERY, "--json"))
    changes = rows(ask("--sql", QUERY, "--budget", 600, "--json", "--fail-on-loss"))
    assert answers(changes["texteq"]["before"]) == (False, False) and "int4pl" not in changes
    assert changes["texteq"]["after"]["imported"]
    move = rb"\xc7[\x40-\x47].(?=\x96\0\0\0)"  # movl $150, offset(register)
    with provider_with(server, move, re.Match.end, struct.pack("i", 150), struct.pack("i", 600)):
        check_server_agrees(server, QUERY, {r["symbol"]: r for r in now.values()} | after(changes))


def test_a_steeper_decay(server, ask):
    done = ask("--sql", QUERY, "--decay", 0, "--json", "--fail-on-loss")
    assert done.status == 1 and "error[inlining-lost]" in done.err
    changes = rows(done._replace(status=0))
    assert changes["numeric_add"]["loss"] and changes["numeric_add"]["after"]["inlined"]

    def factor(multiply):
        return multiply.end() + struct.unpack("i", multiply[1])[0]

    multiply = rb"\xf3\x0f\x59\x05(....)"  # mulss offset(%rip), %xmm0
    with provider_with(server, multiply, factor, struct.pack("f", 0.5), struct.pack("f", 0)):
        assert "pg_detoast_datum" in check_server_agrees(server, QUERY, after(changes))


def test_a_replaced_member_of_the_server(server, ask, project):
    member = "postgres/utils/adt/date.bc"
    text = tool("llvm-dis-14", server.bitcode / member, "-o", "-").decode()
    text = re.sub(r"(define .* @date_gt\(.*) \{", r"\1 noinline {", text)
    new = project.write("new.bc", tool("opt-14", "-module-summary", "-o", "-", stdin=text))
    query = "select a + 1 from t where d > date '2024-01-01'"
    changes = rows(ask("--sql", query, "--replace", "utils/adt/date.bc=new.bc", "--json"))
    assert list(changes) == ["date_gt"] and changes["date_gt"]["loss"]
    with server.changed(f"bitcode/{member}", new.read_bytes()):
        check_server_agrees(server, query, after(changes))


def test_another_build_of_an_extension(server, ask, project):
    server.install("tally", EXTENSION % "")
    for name in ("postgres", "postgres.index.bc"):
        (project.folder / "new").mkdir(exist_ok=True)
        (project.folder / "new" / name).symlink_to(server.bitcode / name)
    shutil.copytree(server.bitcode / "tally", "new/tally")
    shutil.copy(server.bitcode / "tally.index.bc", "new")
    server.install("tally", EXTENSION % "static")
    server.sql(CREATE.format("tally", "$libdir/tally", "tally"))
    query = "select tally(a) from t"
    changes = rows(ask("--sql", query, "--against", "new", "--json"))
    assert answers(changes["tally"]["after"]) == (True, False)
    assert "importing alone gains nothing" in changes["tally"]["before"]["cure"]
    for what_if in (["--against", "new"], ["--replace", "tally.bc=new/tally/tally.bc"]):
        assert after(rows(ask("--extension", "tally", "--json", *what_if))).keys() == {
            changes["tally"]["symbol"]
        }
    server.install("tally", EXTENSION % "")
    check_server_agrees(server, query, after(changes))


def test_a_fixed_wrapper(server, ask):
    server.install("fixed_wrapper", Path(__file__).with_name("fixed_wrapper.c").read_text())
    query = "select tag = 'tag3', citext_hash(tag), tag < 'tag5' from t"
    changes = rows(ask("--sql", query, "--fixed-wrapper", "--json"))
    assert answers(changes["citext_hash"]["after"]) == (True, True)
    assert "against a threshold of 512" in changes["citext_eq"]["after"]["reason"]
    audited = rows(ask("--extension", "citext", "--fixed-wrapper", "--json"))
    for name, change in changes.items():
        assert answers(audited[name]["after"]) == answers(change["after"])
    check_server_agrees(server, f"load 'fixed_wrapper'; {query}", after(changes))


def test_a_server_that_inlines_and_does_not_optimise(server, ask, project):
    query = "select a + 1, s < 'x' from t"
    project.write("1.bc", server.dump(query, inlined=False))
    predicted = rows(ask("1.bc", "--no-optimize", "--json"))
    assert predicted["int4pl"]["inlined"]
    assert "against a threshold of 225" in predicted["text_lt"]["reason"]
    outcomes = {row["symbol"]: row for row in predicted.values()}
    check_server_agrees(server, query, outcomes, optimized=False)
    seen = rows(ask("--sql", query, "--no-optimize", "--json"))
    assert seen["text_lt"]["reason"] == predicted["text_lt"]["reason"]


def test_a_bundle_of_a_live_query_needs_nothing_else(ask, project):
    assert ask("--sql", "select a + 1, tag = 'x' from t", "--bundle", "a/b").status == 0
    files = project.files("a/b")
    assert {"dumps/query.optimized.bc", "bitcode/citext/citext.bc"} <= files.keys()
    assert len(files) < 40 and b"/tmp" not in files["postgres.plan.yaml"]
    Path("a/b").rename("moved")
    status, out, _ = project.linkplan("test", "moved")
    assert status == 0 and "3 expectations held" in out
    assert "error[cannot-write]" in ask("--sql", "select 1", "--bundle", "moved").err


def test_one_member_cannot_have_two_replacements(server, ask):
    date = server.bitcode / "postgres/utils/adt/date.bc"
    twice = [f"--replace={folder}utils/adt/date.bc={date}" for folder in ("", "postgres/")]
    done = ask("--builtins", "--fail-on-loss", *twice)
    assert done.status == 1 and "names one member twice" in done.err
