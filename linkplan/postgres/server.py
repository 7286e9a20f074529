"""Asks a running server, through psql, for a query's dumps and for SQL's names of its functions."""

import base64
import json
import os
import re
import subprocess
from collections.abc import Iterator
from importlib.resources import files
from typing import Any, NamedTuple

from linkplan.diagnostics import LinkplanError, failure
from linkplan.link.importing.search_path import external_name
from linkplan.load.indexes import REBUILD_INDEX
from linkplan.load.modules import load_module
from linkplan.postgres.dumps import BY_ADDRESS, Dump

_PSQL = ["psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--file=-"]
_PSQL_PREFIX = re.compile(r"^psql:(?:<stdin>:\d+:)? ")
_NAME_OR_OPERATOR = re.compile(r"\w+(?=\s*\()|[-+*/<>=~!@#%^&|`?]+")
# By the last stage that dump_query.sql announced: the message, and the help.
_FAILURES = {
    "": ("psql cannot reach the server", "name it with PGHOST, PGPORT, PGDATABASE and PGUSER"),
    "permission": ("this user may not read the server's dumps", "name a superuser with PGUSER"),
    "planning": ("the server refuses this query", "give one `select`, with no `explain`"),
    "running": ("the query failed", "it runs in a read-only transaction, with the JIT forced on"),
}


class SqlFunction(NamedTuple):
    language: str
    uses: list[str]  # its operators, or else its aggregates, or else its own signatures


class Answer(NamedTuple):
    dumps: list[Dump]
    functions: dict[str, SqlFunction]  # by the name that a dump has for each
    notes: list[str]


def ask_server(query: str) -> Answer:
    """psql finds the server, through the PG* variables."""
    done = _run_psql(query)
    announced, brace, rest = done.stdout.partition("{")
    session_text, _, result_text = (brace + rest).partition("\n")
    session = json.loads(session_text or "null")
    if done.returncode:
        stages = ["", *(word for word in announced.split() if word in _FAILURES)]
        raise _refusal(done.stderr, stages[-1], session)
    result = json.loads(result_text)
    written = {name: base64.b64decode(text) for name, text in (result["dumps"] or {}).items()}
    if not written:
        message = "the server compiled nothing for this query"
        advice = "it compiles when it first evaluates an expression, so the tables need rows"
        raise failure("server-failed", message, help=advice)
    left = f"the server keeps {', '.join(sorted(written))} in {session['folder']}"
    notes = [*_settings_note(result), f"{left}; nothing needs them, and it never removes them"]
    return Answer(list(_paired(written)), _by_symbol(result["functions"], query), notes)


def _run_psql(query: str) -> subprocess.CompletedProcess[str]:
    script = files(__package__).joinpath("dump_query.sql").read_text(encoding="utf-8")
    try:
        return subprocess.run(
            [*_PSQL, f"--set=query={query}"],
            input=script,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"PGCLIENTENCODING": "UTF8"},
            check=False,
        )
    except FileNotFoundError:
        advice = "install it (Debian: `apt install postgresql-client`)"
        raise failure("tool-missing", "`psql` is needed, and is not on PATH", help=advice) from None


def _refusal(stderr: str, stage: str, session: dict[str, Any] | None) -> LinkplanError:
    # psql counts the lines of our script, which the user has never seen.
    said = [_PSQL_PREFIX.sub("", line).expandtabs(2) for line in stderr.splitlines()]
    if session:
        said.append(f"any dumps that it made stay in {session['folder']}, as {session['pid']}.*.bc")
    message, advice = _FAILURES[stage]
    if "failed to open bitcode file" in stderr:
        advice = f"an index lists a file that the server lacks: {REBUILD_INDEX}"
    return failure("server-failed", message, notes=said, help=advice)


def _paired(written: dict[str, bytes]) -> Iterator[Dump]:
    for name in sorted(written, key=lambda name: (len(name), name)):
        if (optimized := name.removesuffix(".bc") + ".optimized.bc") in written:
            yield Dump(load_module(written[name], name), load_module(written[optimized], optimized))


def _by_symbol(rows: list[list[Any]], query: str) -> dict[str, SqlFunction]:
    """`rows` come best rank first, but what the query itself spells goes before them all."""
    spelled = set(_NAME_OR_OPERATOR.findall(query.lower()))
    functions: dict[str, SqlFunction] = {}
    ranks: dict[str, int] = {}
    in_query = [[*row[:5], 0, row[6]] for row in rows if row[4].lower() in spelled]
    for oid, language, probin, source, _, rank, use in in_query + rows:
        symbol = external_name(probin, source) if probin else source or f"{BY_ADDRESS}{oid}"
        if ranks.setdefault(symbol, rank) == rank:
            functions.setdefault(symbol, SqlFunction(language, [])).uses.append(use)
    return functions


def _settings_note(result: dict[str, Any]) -> Iterator[str]:
    """A note on the first of the server's own settings that would keep it from doing all this."""
    forced = "this is what the server does when it is made to; as it is set,"
    for setting, is_on in result["switches"].items():
        if not is_on:
            yield f"{forced} `{setting}` is off"
            return
    cost = result["cost"] or 0
    for setting, threshold in result["thresholds"].items():
        if threshold < 0:
            yield f"{forced} `{setting}` is -1, which means never"
            return
        if cost <= threshold:
            yield f"{forced} the query's cost of {cost:,.0f} is under `{setting}`, {threshold:,.0f}"
            return
