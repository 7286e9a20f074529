"""Say which functions PostgreSQL's JIT imports and inlines, why not the others, and the cure.

--sql runs the query once, in a read-only transaction, through psql and the PG* variables. It needs
a superuser, and the server keeps two small files from it in its data folder.
"""

import argparse
import shutil
import sys
from pathlib import Path

from linkplan.cli.console import misuse, show_diagnostics
from linkplan.cli.running import add_report_option
from linkplan.diagnostics import Diagnostic, printable
from linkplan.journal.record import Journal
from linkplan.plan.loader import UNSAVED_PLAN, plan_from_mapping
from linkplan.plan.writing import plan_yaml
from linkplan.postgres.inquiry import Inquiry, about_dump, about_extension, about_query
from linkplan.postgres.rows import table
from linkplan.run.delivery.reports import Reports
from linkplan.run.delivery.staging import Staging
from linkplan.run.delivery.stopping import stop_reported
from linkplan.run.delivery.targets import check_targets
from linkplan.run.executor import execute as execute_plan
from linkplan.run.options import RunOptions

EXAMPLES = """\
  linkplan postgres --sql 'select sum(a + 1) from t where b < 10'
  linkplan postgres 4711.0.bc --optimized 4711.0.optimized.bc --report report.html
  linkplan postgres --extension citext --require citext_eq citext_ne"""
_NO_ROWS = "this calls no function, so there is nothing to import"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dump", nargs="?", type=Path, metavar="DUMP", help="a module that jit_dump_bitcode wrote")
    add("--optimized", type=Path, metavar="FILE", help="its .optimized.bc; then no LLVM is needed")
    add("--sql", metavar="QUERY", help="get both dumps from a running server")
    add("--extension", metavar="NAME", help="audit all its functions; no server is needed")
    add(
        "--require",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME",
        help="fail unless these C functions of the extension can be imported",
    )
    add("--bitcode", type=Path, metavar="DIR", help="default: $(pg_config --pkglibdir)/bitcode")
    add_report_option(parser)
    add("--emit-plan", action="store_true", help="print the equivalent plan instead of the answer")


def execute(arguments: argparse.Namespace) -> int:
    _check_usage(arguments)
    reported = RunOptions(reports=tuple(arguments.report))
    with stop_reported(arguments.dump or Path("postgres"), {}, reported):
        inquiry = _inquiry(arguments)
        try:
            if arguments.emit_plan:
                print(plan_yaml(inquiry.plan), end="")
                return 0
            return 0 if _answer(inquiry, arguments).succeeded else 1
        finally:
            # Also after a failure: one of them says what is left on the server.
            for note in inquiry.notes:
                print(printable(f"note: {note}"), file=sys.stderr if arguments.emit_plan else None)


def _check_usage(arguments: argparse.Namespace) -> None:
    subjects = (arguments.dump, arguments.sql, arguments.extension)
    if sum(each is not None for each in subjects) != 1:
        raise misuse("give one of DUMP, --sql and --extension")
    if arguments.optimized and not arguments.dump:
        raise misuse("--optimized goes with a DUMP")
    if arguments.require and not arguments.extension:
        raise misuse("--require goes with --extension")
    if arguments.report and arguments.emit_plan:
        raise misuse("--emit-plan runs nothing, so there is no --report")


def _inquiry(arguments: argparse.Namespace) -> Inquiry:
    if arguments.dump:
        return about_dump(arguments.dump, arguments.optimized, arguments.bitcode)
    if arguments.sql is not None:
        return about_query(arguments.sql, arguments.bitcode, stands_alone=arguments.emit_plan)
    return about_extension(arguments.extension, arguments.require, arguments.bitcode)


def _answer(inquiry: Inquiry, arguments: argparse.Namespace) -> Journal:
    plan_file = plan_from_mapping(inquiry.plan)
    reports = Reports(plan_file, Path(), arguments.report)
    check_targets(reports.targets, filter(None, [arguments.dump, arguments.optimized]))
    journal = execute_plan(plan_file, RunOptions())
    [run] = journal.runs
    if all(module.status == "built" for module in run.modules.values()):
        inquiry.complete(run)
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
        rows = inquiry.rows(run)
        print(*table(rows, inquiry.sql_names(), width) if rows else [_NO_ROWS], sep="\n")
    with Staging() as staging:  # only now, since the server's dumps have added to the journal
        reports.stage(journal, staging)
        staging.commit()
    show_diagnostics(
        found._replace(place=None, excerpt="") if _is_in_plan(found) else found
        for found in journal.problems()
    )
    return journal


def _is_in_plan(found: Diagnostic) -> bool:
    """The user has not seen the plan, so its lines would mean nothing."""
    return found.place is not None and found.place.file == UNSAVED_PLAN
