"""Say which functions PostgreSQL's JIT imports and inlines, why not the others, and the cure.

--sql runs each query once, in a read-only transaction, through psql and the PG* variables. It needs
a superuser, and the server keeps two small files from each in its data folder.
"""

import argparse
import json
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from linkplan.cli.console import misuse, show_diagnostics
from linkplan.cli.running import add_report_option
from linkplan.diagnostics import Diagnostic, Place, error, failure, printable
from linkplan.journal.record import Journal
from linkplan.link.importing.search_path import LIBDIR, c_function
from linkplan.plan.document import read_text
from linkplan.plan.loader import UNSAVED_PLAN
from linkplan.plan.model import Plan, PlanFile
from linkplan.plan.writing import plan_yaml
from linkplan.postgres import bundle, tables
from linkplan.postgres.dumps import paired
from linkplan.postgres.inquiry import Inquiry, WhatIf
from linkplan.postgres.installation import SERVER
from linkplan.postgres.plans import plan_of
from linkplan.postgres.server import parameter_count, statements, with_values
from linkplan.postgres.tables import Row, changed_rows, rows_of
from linkplan.report.phrases import counted, listed
from linkplan.run.delivery import Reports, Staging, check_files
from linkplan.run.options import RunOptions
from linkplan.run.stopping import stop_reported

EXAMPLES = """\
  linkplan postgres --sql 'select sum(a + 1) from t where b < 10'
  linkplan postgres 4711.0.bc --optimized 4711.0.optimized.bc --report report.html
  linkplan postgres --sql-file queries.sql --budget 300
  linkplan postgres --builtins --replace utils/adt/date.bc=new.bc --fail-on-loss
  linkplan postgres --extension citext --require citext_eq citext_ne"""
_NO_ROWS = "this calls no function, so there is nothing to import"
_NO_CHANGE = "nothing changes"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what to ask about").add_argument
    add("dumps", nargs="*", metavar="DUMP", help="modules that jit_dump_bitcode wrote")
    _add_list(add, "--optimized", Path, "FILE", "each DUMP's .optimized.bc; then no LLVM is needed")
    _add_list(add, "--sql", str, "QUERY", "get both dumps from a running server")
    _add_list(add, "--sql-file", Path, "FILE", "the same for each query in this file")
    _add_list(add, "--param", str, "VALUE", "$1, then $2, ...; without any, the plan is generic")
    add("--extension", metavar="NAME", help="audit all its functions; no server is needed")
    add("--builtins", action="store_true", help="audit the server's own functions, likewise")
    add("--bitcode", type=Path, metavar="DIR", help="the server's, if it is not installed here")
    add("--no-optimize", action="store_true", help="the server inlines, but does not optimise")

    add = parser.add_argument_group("what if (prints only the rows that change)").add_argument
    add("--budget", type=_budget, metavar="N", help="the server's limit were N, and not 150")
    add("--decay", type=_decay, metavar="X", help="a callee got this share of it, and not 0.5")
    _add_list(add, "--replace", _replacement, "MEMBER=FILE", "a member of the bitcode were FILE")
    add("--against", type=Path, metavar="DIR", help="the bitcode were another build's")
    add("--fixed-wrapper", action="store_true", help="an extension's wrappers had attributes")

    add = parser.add_argument_group("results").add_argument
    add("--fail-on-loss", action="store_true", help="fail if less is imported or inlined")
    meaning = "fail unless these C functions of the audit can be imported"
    add("--require", action="extend", nargs="+", default=[], metavar="NAME", help=meaning)
    add("--json", action="store_true", help="print the rows as JSON")
    add("--bundle", type=Path, metavar="DIR", help="write a reproduction for `linkplan test`")
    add("--emit-plan", action="store_true", help="print the equivalent plan instead of the answer")
    add_report_option(parser)


def _add_list(
    add: Callable[..., object], flag: str, kind: Callable[[str], object], metavar: str, text: str
) -> None:
    add(flag, action="append", default=[], type=kind, metavar=metavar, help=f"{text} (repeatable)")


def _budget(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 10**9):
        raise argparse.ArgumentTypeError(f"`{text}` is not a number of instructions")
    return int(text)


def _decay(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"`{text}` is not a number from 0 to 1")


def _replacement(text: str) -> tuple[str, Path]:
    member, _, file = text.partition("=")
    if not (member and file):
        raise argparse.ArgumentTypeError(f"`{text}` is not MEMBER=FILE")
    return member, Path(file).expanduser()  # no shell expands a `~` after the `=`


def execute(arguments: argparse.Namespace) -> int:
    options = {"budget": arguments.budget, "decay": arguments.decay}
    options["fixed-wrapper"] = arguments.fixed_wrapper or None
    given = {key: value for key, value in options.items() if value is not None}
    what_if = WhatIf(given, arguments.replace, arguments.against)
    _check_usage(arguments, what_if)
    inquiry = Inquiry(arguments.bitcode, what_if, optimize=not arguments.no_optimize)
    reports = Reports(PlanFile("", (Plan({}),)), Path(), arguments.report)
    inputs = [*arguments.optimized, *arguments.sql_file, *(file for _, file in arguments.replace)]
    check_files(reports.files, [*map(Path, arguments.dumps), *inputs])
    with stop_reported(Path("postgres"), {}, RunOptions(reports=tuple(arguments.report))):
        try:
            if arguments.bundle:
                bundle.check_is_free(arguments.bundle)
            _ask(inquiry, arguments)
            if arguments.emit_plan:
                print(plan_yaml(plan_of(inquiry.standing_alone(), inquiry.required)), end="")
                return 0
            return 0 if _answer(inquiry, reports, arguments).succeeded else 1
        finally:
            # Also after a failure: one of them says what is left on the server.
            is_for_program = arguments.emit_plan or arguments.json
            for note in inquiry.notes:
                print(printable(f"note: {note}"), file=sys.stderr if is_for_program else None)


def _check_usage(arguments: argparse.Namespace, what_if: WhatIf) -> None:
    has_sql = bool(arguments.sql or arguments.sql_file)
    audits = [arguments.extension is not None, arguments.builtins]
    if sum([bool(arguments.dumps), has_sql, *audits]) != 1:
        raise misuse("give one of DUMP, --sql or --sql-file, --extension and --builtins")
    if (arguments.extension or "").removeprefix(LIBDIR).rstrip("/") == SERVER:
        raise misuse("`postgres` is the server, and no extension: use --builtins")
    if arguments.optimized and len(arguments.optimized) != len(arguments.dumps):
        raise misuse("--optimized goes with a DUMP: give it once for each, in the same order")
    if arguments.param and not has_sql:
        raise misuse("--param goes with --sql or --sql-file")
    if arguments.require and not any(audits):
        raise misuse("--require goes with --extension or --builtins")
    if arguments.builtins and (arguments.fixed_wrapper or arguments.no_optimize):
        raise misuse("--builtins tells only what is imported, which this option does not change")
    if arguments.fail_on_loss and not any(what_if):
        raise misuse("--fail-on-loss needs a change to judge, such as --replace or --against")
    for flag in ("report", "json", "bundle", "fail-on-loss") if arguments.emit_plan else ():
        if getattr(arguments, flag.replace("-", "_")):
            raise misuse(f"--emit-plan runs nothing, so there is no --{flag}")


def _ask(inquiry: Inquiry, arguments: argparse.Namespace) -> None:
    if arguments.optimized:
        inquiry.about_dumps(list(zip(map(Path, arguments.dumps), arguments.optimized, strict=True)))
    elif arguments.dumps:
        pairs = paired(arguments.dumps).items()
        inquiry.about_dumps([(Path(a), Path(b) if b else None) for a, b in pairs])
    elif arguments.builtins:
        inquiry.about_builtins(arguments.require)
    elif arguments.extension is not None:
        inquiry.about_extension(arguments.extension, arguments.require)
    else:
        inquiry.about_queries(_queries(arguments))


def _queries(arguments: argparse.Namespace) -> list[str]:
    queries: list[str] = list(arguments.sql)
    if not all(map(statements, queries)):
        raise misuse("--sql is empty")
    for file in arguments.sql_file:
        text = read_text(file, str(file))
        if "\0" in text or not (found := statements(text)):
            raise failure("invalid-value", "this is not a file of queries", Place(str(file)))
        queries += found
    if not (values := arguments.param):
        return queries
    if (count := max(map(parameter_count, queries))) != len(values):
        highest = f"the last parameter is ${count}" if count else "no query has a parameter"
        raise misuse(f"{highest}, but --param gives {counted(len(values), 'value')}")
    return [with_values(query, values) for query in queries]


def _answer(inquiry: Inquiry, reports: Reports, arguments: argparse.Namespace) -> Journal:
    journal, outcomes = inquiry.answer()
    [run] = journal.runs
    with Staging() as staging:
        if outcomes:
            sides = list(map(inquiry.by_query, inquiry.scenarios, outcomes))
            rows = changed_rows(*sides) if sides[1:] else rows_of(*sides)
            (_print_json if arguments.json else _print_table)(rows, inquiry)
            run.diagnostics += _losses(rows, inquiry) if arguments.fail_on_loss else ()
        if outcomes and arguments.bundle:
            files = bundle.bundle_files(inquiry.standing_alone(), outcomes, run)
            for path, content in files.items():
                staging.add(arguments.bundle / path, [content])
            inquiry.notes.append(f"`linkplan test {arguments.bundle}` repeats this")
        reports.stage(journal, staging)
        staging.commit()
    show_diagnostics(dict.fromkeys(map(_outside_plan, journal.problems())))
    return journal


def _losses(rows: list[Row], inquiry: Inquiry) -> Iterator[Diagnostic]:
    if lost := [*dict.fromkeys(f"`{c_function(row.symbol)}`" for row in rows if row.is_loss)]:
        yield error("inlining-lost", f"the change is a loss for {listed(lost, 10)}")
    if inquiry.lacks_opt:
        message = "--fail-on-loss cannot judge what is inlined without the server's LLVM's `opt`"
        yield error("tool-missing", message, help="install it, or judge the imports of --builtins")


def _print_table(rows: list[Row], inquiry: Inquiry) -> None:
    is_what_if = bool(inquiry.scenarios[1:])
    is_shown = {
        "in SQL": bool(inquiry.functions),
        "queries": bool(inquiry.queries[1:]),
        "inlined": not inquiry.is_about_builtins,
    }
    hidden = [column for column in is_shown if not is_shown[column]]
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    lines = tables.table(rows, inquiry.functions, hidden, width, is_what_if=is_what_if)
    print(*lines if rows else [_NO_CHANGE if is_what_if else _NO_ROWS], sep="\n")


def _print_json(rows: list[Row], inquiry: Inquiry) -> None:
    inquiry.name_builtins()
    is_what_if = bool(inquiry.scenarios[1:])
    installations = dict.fromkeys(each.installation for each in inquiry.scenarios)
    document = {
        "version": 1,
        "bitcode": [
            {"folder": str(each.bitcode), "postgresql": each.release or None, "llvm": each.llvm}
            for each in installations
        ],
        "queries": inquiry.queries,
        "rows": [tables.row_as_json(row, inquiry.functions, is_what_if=is_what_if) for row in rows],
    }
    print(json.dumps(document, indent=2))


def _outside_plan(found: Diagnostic) -> Diagnostic:
    """The user has not seen the plan, so its lines and its modules would mean nothing."""
    if found.place is not None and found.place.file == UNSAVED_PLAN:
        found = found._replace(place=None, excerpt="")
    return found._replace(module="")
