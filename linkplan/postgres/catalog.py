"""SQL's names for C functions: from a running server's catalog, or from the one it starts with."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from linkplan.link.importing.search_path import external_name
from linkplan.postgres.dumps import BY_ADDRESS
from linkplan.postgres.installation import Installation, text_if_any

_NAME_OR_OPERATOR = re.compile(r"\w+(?=\s*\()|[-+*/<>=~!@#%^&|`?]+")
_TABLE = re.compile(r"^create (pg_\w+) [^\n]*\n \(\n(.*?)\n \)\n(.*?)^close ", re.M | re.S)
_COLUMN = re.compile(r"^ (\w+) =", re.MULTILINE)
_VALUE = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|\S+""")
_INTERNAL = "12"  # the oid of the language of built-in functions
_OPERATOR, _AGGREGATE, _FUNCTION = 1, 2, 3  # the ranks, as in describe_server.sql
# What SQL calls the types that the catalog knows by another name.
_TYPE_NAMES = {
    "bool": "boolean",
    "bpchar": "character",
    "char": '"char"',
    "float4": "real",
    "float8": "double precision",
    "int2": "smallint",
    "int4": "integer",
    "int8": "bigint",
    "time": "time without time zone",
    "timestamp": "timestamp without time zone",
    "timestamptz": "timestamp with time zone",
    "timetz": "time with time zone",
    "varbit": "bit varying",
    "varchar": "character varying",
}


class SqlUse(NamedTuple):
    """One way in which SQL reaches a function."""

    oid: int
    language: str
    probin: str | None
    source: str | None  # the name in C
    name: str  # of the operator, aggregate or function
    rank: int
    sql: str


class SqlFunction(NamedTuple):
    language: str
    uses: list[str]  # its operators, or else its aggregates, or else its own signatures


def by_symbol(uses: Sequence[SqlUse], queries: Iterable[str] = ()) -> dict[str, SqlFunction]:
    """The functions by their names in a dump, each with its uses of the best rank.

    A name or operator that one of the queries contains ranks above all others.
    """
    spelled = {name for query in queries for name in _NAME_OR_OPERATOR.findall(query.lower())}
    functions: dict[str, SqlFunction] = {}
    ranks: dict[str, int] = {}
    in_query = [use._replace(rank=0) for use in uses if use.name.lower() in spelled]
    for oid, language, probin, source, _, rank, sql in chain(in_query, uses):
        symbol = external_name(probin, source or "") if probin else source or f"{BY_ADDRESS}{oid}"
        if ranks.setdefault(symbol, rank) == rank:
            functions.setdefault(symbol, SqlFunction(language, [])).uses.append(sql)
    return functions


def initial_uses(installation: Installation) -> list[SqlUse]:
    """The uses in `postgres.bki`, which initdb loads. There are none if it is not found."""
    tables = _tables(_initial_catalog(installation))
    types = {row["oid"]: _type_name(row["typname"]) for row in tables.get("pg_type", ())}
    functions = {row["oid"]: row for row in tables.get("pg_proc", ())}

    def signature(function: dict[str, str]) -> str:
        arguments = ",".join(types[oid] for oid in function["proargtypes"].split())
        return f"{function['proname']}({arguments or '*' * (function['prokind'] == 'a')})"

    ways = [(oid, row["proname"], _FUNCTION, signature(row)) for oid, row in functions.items()]
    for row in tables.get("pg_operator", ()):
        words = types.get(row["oprleft"]), row["oprname"], types.get(row["oprright"])
        ways.append((row["oprcode"], row["oprname"], _OPERATOR, " ".join(filter(None, words))))
    for row in tables.get("pg_aggregate", ()):
        own = functions[row["aggfnoid"]]
        ways.append((row["aggtransfn"], own["proname"], _AGGREGATE, signature(own)))
    uses = [
        SqlUse(int(oid), "internal", None, function["prosrc"], name, rank, sql)
        for oid, name, rank, sql in ways
        if (function := functions.get(oid)) and function["prolang"] == _INTERNAL
    ]
    return sorted(uses, key=lambda use: (use.rank, use.oid, use.sql))


def _initial_catalog(installation: Installation) -> str:
    """The text of `postgres.bki`. It is in `share`, under the same prefix as the libraries."""
    for prefix in list(installation.pkglibdir.parents)[:4]:
        for share in ("share", "share/postgresql", f"share/postgresql/{installation.major}"):
            text = text_if_any(prefix / share / "postgres.bki")
            if text.startswith(f"# PostgreSQL {installation.major}\n"):
                return text
    return ""


def _tables(catalog: str) -> dict[str, Iterator[dict[str, str]]]:
    return {name: _rows(columns, rest) for name, columns, rest in _TABLE.findall(catalog)}


def _rows(declared: str, statements: str) -> Iterator[dict[str, str]]:
    columns = _COLUMN.findall(declared)
    for values in re.findall(r"^insert \((.*)\)$", statements, re.MULTILINE):
        unquoted = (value.strip("'\"") for value in _VALUE.findall(values))
        yield dict(zip(columns, unquoted, strict=False))


def _type_name(name: str) -> str:
    return f"{_type_name(name[1:])}[]" if name.startswith("_") else _TYPE_NAMES.get(name, name)
