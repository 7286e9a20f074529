"""Asks a running server, through psql, what it is, and for the dumps of each query.

It knows as much of SQL's lexical rules as it takes to find where a statement ends, and its `$1`.
"""

import base64
import json
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from linkplan.diagnostics import failure
from linkplan.load.indexes import REBUILD_INDEX
from linkplan.postgres.catalog import SqlUse
from linkplan.postgres.dumps import Dump, paired
from linkplan.postgres.installation import Installation, release_in

_PSQL = ["psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--file=-"]
_PSQL_PREFIX = re.compile(r"^psql:(?:<stdin>:\d+:)? ")
_MOST_PARAMETERS = 10_000  # with more, the server says that the number is wrong
# By the last stage that a script announced: the message, and the help.
_FAILURES = {
    "": ("psql cannot reach the server", "name it with PGHOST, PGPORT, PGDATABASE and PGUSER"),
    "permission": ("this user may not read the server's dumps", "name a superuser with PGUSER"),
    "planning": ("the server refuses {}", "give one `select`, with no `explain`"),
    "running": ("{} failed", "it runs in a read-only transaction, with the JIT forced on"),
}

_TOKEN = re.compile(
    r"""(?P<blank> \s+ | --[^\n]* )
      | (?P<comment> /\* )
      | (?P<parameter> \$\d+ )
      | [eE]'(?: [^'\\] | \\. | '' )*' | '[^']*' | "[^"]*"
      | (?P<tag> \$(?:[^\W\d]\w*)?\$ ) .*? (?P=tag)
      | \w[\w$]* | .""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


class Server:
    """The server that psql finds through the PG* variables."""

    def __init__(self) -> None:
        self._folder = ""
        facts = self._run("describe_server.sql", {})
        self._folder = facts["folder"]
        self.release = release_in(facts["version"])
        self.bitcode = [Path(facts["pkglibdir"], "bitcode")] if facts["pkglibdir"] else []
        self.uses = [SqlUse(*row) for row in facts["functions"]]
        self._written: list[str] = []
        self._forced: dict[str, None] = {}  # notes on the settings that were overridden

    def why_not_of(self, installation: Installation) -> str:
        """The evidence that the installation is another server's, or "" if there is none."""
        differs = self.release and installation.release not in ("", self.release)
        return f"the server is PostgreSQL {self.release}" if differs else ""

    def dumps(self, query: str, called: str, *, optimize: bool) -> list[Dump]:
        """Runs the query, which messages refer to as `called`. It may compile nothing."""
        variables = {"query": query, "prepare": "", "optimize_above": "0" if optimize else "-1"}
        if (count := parameter_count(query)) and len(alone := statements(query)) == 1:
            variables["prepare"] = f"prepare linkplan as {alone[0]}"
            nulls = ["null"] * min(count, _MOST_PARAMETERS)
            variables["query"] = f"execute linkplan({', '.join(nulls)})"
        result = self._run("dump_query.sql", variables, called)
        written = {name: base64.b64decode(text) for name, text in (result["dumps"] or {}).items()}
        self._written += sorted(written)
        if not optimize:
            del result["thresholds"]["jit_optimize_above_cost"]
        if note := _settings_note(result, called):
            self._forced[note] = None
        pairs = paired(sorted(written, key=lambda name: (len(name), name))).items()
        return [Dump.of({name: written[name] for name in (a, b)}) for a, b in pairs if b]

    def notes(self) -> list[str]:
        left = f"the server keeps {', '.join(self._written)} in {self._folder}"
        kept = [f"{left}; nothing needs them, and it never removes them"] if self._written else []
        return [*self._forced, *kept]

    def _run(self, script: str, variables: dict[str, str], called: str = "") -> Any:
        """The JSON value that the script prints last.

        Before that, it prints the name of each stage that it starts. One that runs a query, which
        messages refer to as `called`, also prints a line of JSON about its session.
        """
        done = _run_psql(script, variables)
        announced, brace, rest = done.stdout.partition("{")
        session, _, result = (brace + rest).partition("\n") if called else ("", "", brace + rest)
        if not done.returncode:
            return json.loads(result)
        # psql counts the lines of our script, which the user has never seen.
        said = [_PSQL_PREFIX.sub("", line).expandtabs(2) for line in done.stderr.splitlines()]
        if session:
            pid = json.loads(session)["pid"]
            said.append(f"any dumps that it made stay in {self._folder}, as {pid}.*.bc")
        stages = ["", *(word for word in announced.split() if word in _FAILURES)]
        message, advice = _FAILURES[stages[-1]]
        if "failed to open bitcode file" in done.stderr:
            advice = f"an index lists a file that the server lacks: {REBUILD_INDEX}"
        raise failure("server-failed", message.format(called), notes=said, help=advice)


def _run_psql(script: str, variables: dict[str, str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [*_PSQL, *(f"--set={name}={value}" for name, value in variables.items())],
            input=files(__package__).joinpath(script).read_text(encoding="utf-8"),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"PGCLIENTENCODING": "UTF8"},
            check=False,
        )
    except FileNotFoundError:
        advice = "install it (Debian: `apt install postgresql-client`)"
        raise failure("tool-missing", "`psql` is needed, and is not on PATH", help=advice) from None


def _settings_note(result: dict[str, Any], called: str) -> str:
    """A note on the first setting that normally keeps the JIT from going as far as here, if any."""
    forced = "this is what the server does when it is made to; as it is set,"
    for setting, is_on in result["switches"].items():
        if not is_on:
            return f"{forced} `{setting}` is off"
    cost = result["cost"] or 0
    for setting, threshold in result["thresholds"].items():
        advice = ". --no-optimize shows what it does then" * (setting == "jit_optimize_above_cost")
        if threshold < 0:
            return f"{forced} `{setting}` is -1, which means never{advice}"
        if cost <= threshold:
            limit = f"`{setting}`, {threshold:,.0f}"
            return f"{forced} {called} costs {cost:,.0f}, which is under {limit}{advice}"
    return ""


def statements(script: str) -> list[str]:
    """The script's statements, each without its semicolon and the comments before it."""
    found = [""]
    for kind, text in _tokens(script):
        if text == ";":
            found.append("")
        elif found[-1] or kind not in ("blank", "comment"):
            found[-1] += text
    return [statement.rstrip() for statement in found if statement]


def parameter_count(query: str) -> int:
    return max((int(text[1:]) for kind, text in _tokens(query) if kind == "parameter"), default=0)


def with_values(query: str, values: Sequence[str]) -> str:
    """Each `$N` becomes a literal with no type, so the server infers one, as for a parameter."""
    escaped = (value.replace("\\", "\\\\").replace("'", "''") for value in values)
    literals = {number: f" E'{value}' " for number, value in enumerate(escaped, 1)}
    return "".join(
        literals.get(int(text[1:]), text) if kind == "parameter" else text
        for kind, text in _tokens(query)
    )


def _tokens(text: str) -> Iterator[tuple[str | None, str]]:
    start = 0
    while token := _TOKEN.match(text, start):
        end = _comment_end(text, start) if token.lastgroup == "comment" else token.end()
        yield token.lastgroup, text[start:end]
        start = end


def _comment_end(text: str, start: int) -> int:
    """Comments nest."""
    depth = 0
    for mark in _COMMENT_MARK.finditer(text, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(text)
