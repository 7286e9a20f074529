"""Asks a running server, through psql, for a query's dumps and for SQL's names of its functions."""

import base64
import json
import os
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
    session, *results = _json_values(done.stdout) or [None]
    if done.returncode:
        raise _refusal(done.stderr, session)
    [result] = results
    written = {name: base64.b64decode(text) for name, text in (result["dumps"] or {}).items()}
    if not written:
        message = "the server compiled nothing for this query"
        advice = "it compiles when it first evaluates an expression, so the tables need rows"
        raise failure("server-failed", message, help=advice)
    left = f"the server keeps {', '.join(sorted(written))} in {session['folder']}"
    notes = [*_unforced(result), f"{left}; nothing needs them, and it never removes them"]
    return Answer(list(_paired(written)), _by_symbol(result["functions"]), notes)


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


def _json_values(printed: str) -> list[Any]:
    """The first is on a line of its own."""
    return [json.loads(part) for part in printed.split("\n", 1) if part.strip()]


def _refusal(stderr: str, session: dict[str, Any] | None) -> LinkplanError:
    # psql counts the lines of our script, which the user has never seen.
    said = [
        line.split(": ", 1)[-1] if line.startswith("psql:") else line
        for line in stderr.splitlines()
    ]
    if session:
        said.append(f"any dumps that it made stay in {session['folder']}, as {session['pid']}.*.bc")
    advice = (
        "it takes one query that only reads, and a superuser, named by PGHOST, PGUSER and so on"
    )
    if "failed to open bitcode file" in stderr:
        advice = f"an index lists a file that the server lacks: {REBUILD_INDEX}"
    return failure("server-failed", "psql could not get the query's dumps", notes=said, help=advice)


def _paired(written: dict[str, bytes]) -> Iterator[Dump]:
    for name in sorted(written, key=lambda name: (len(name), name)):
        if (optimized := name.removesuffix(".bc") + ".optimized.bc") in written:
            yield Dump(load_module(written[name], name), load_module(written[optimized], optimized))


def _by_symbol(rows: list[list[Any]]) -> dict[str, SqlFunction]:
    functions: dict[str, SqlFunction] = {}
    ranks: dict[str, int] = {}
    for oid, language, probin, source, rank, use in rows:
        symbol = external_name(probin, source) if probin else source or f"{BY_ADDRESS}{oid}"
        if ranks.setdefault(symbol, rank) == rank:
            functions.setdefault(symbol, SqlFunction(language, [])).uses.append(use)
    return functions


def _unforced(result: dict[str, Any]) -> Iterator[str]:
    """What stands between this answer and a run with the server's own settings."""
    forced = "this is what the server does when it is made to; as it is set,"
    if not result["jit"]:
        yield f"{forced} `jit` is off"
        return
    cost = result["cost"] or 0
    for setting, threshold in result["thresholds"].items():
        if threshold < 0:
            yield f"{forced} `{setting}` is -1, which means never"
            return
        if cost <= threshold:
            yield f"{forced} the query's cost of {cost:,.0f} is under `{setting}`, {threshold:,.0f}"
            return
