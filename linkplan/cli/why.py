"""Say who needs a symbol, and why it is in a module, or is not, or was not imported or inlined.

Ask about a file, or about a module of a plan. A plan's module is built, with the cache, and no
output or report is written.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from linkplan.analysis.survey import surveyed
from linkplan.cli.console import FILE_HELP, IMAGE_HELP, misuse, show_diagnostics
from linkplan.cli.files import module_in
from linkplan.cli.plans import is_named_like_ir, load
from linkplan.cli.running import add_run_options, run_options
from linkplan.demangling import symbols_called
from linkplan.diagnostics import LinkplanError, did_you_mean, failure
from linkplan.ir.input_file import InputFile
from linkplan.ir.names import plain, spell
from linkplan.journal.events import Log
from linkplan.journal.record import Journal, ModuleRecord, Run
from linkplan.load.libraries import ModuleLibrary
from linkplan.load.modules import open_input
from linkplan.plan.model import Plan
from linkplan.plan.selection import needed_by
from linkplan.report.histories import mentioned
from linkplan.report.phrases import listed, unknown_symbol
from linkplan.report.story import DefiningMembers, has_definition, why
from linkplan.run.executor import compiled_sources, examine, with_generated_files
from linkplan.run.libraries import compiled_library, opened_library
from linkplan.run.options import RunOptions
from linkplan.toolchain.tools import Toolchain

EXAMPLES = """\
  linkplan why app.bc 'Shape::area'
  linkplan why app.plan.yaml app helper
  linkplan why runtime.plan.yaml runtime memcpy --set cpu=haswell"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE|PLAN", help=f"{FILE_HELP}; or a plan")
    add("module", nargs="?", metavar="MODULE", help="with a plan, one of its modules")
    add("symbol", metavar="SYMBOL", help="its name, mangled or not, now or before a rename")
    add("--image", default="", metavar="TARGET", help=IMAGE_HELP)
    add_run_options(parser)


def execute(arguments: argparse.Namespace) -> int:
    if arguments.module is not None:
        if is_named_like_ir(arguments.file):
            raise misuse("with a file of IR, name only the symbol; quote one that has spaces")
        if arguments.image:
            raise misuse("--image goes with a file of IR; a plan has the key `image`")
        return _ask_plan(arguments)
    if arguments.file.suffix in (".yaml", ".yml"):
        raise misuse("with a plan, name one of its modules and then the symbol")
    if arguments.settings:
        raise misuse("--set goes with a plan")
    return _ask_file(arguments)


def _ask_file(arguments: argparse.Namespace) -> int:
    asked, log = arguments.symbol, Log()
    module = module_in(arguments.file, arguments.image, log, with_tools=not arguments.no_tools)
    symbols, survey = surveyed(module)
    record = ModuleRecord(module.name, "built", [], symbols, log.events, survey=survey)
    journal = Journal(module.name, runs=[Run(modules={module.name: record})])
    names = symbols_called(asked, mentioned(journal.runs))
    if not names:
        message = f"{module.name} does not mention `{asked}`"
        raise unknown_symbol(message, asked, mentioned(journal.runs))
    print("\n".join(why(journal, module.name, name) for name in names), end="")
    return 0


def _ask_plan(arguments: argparse.Namespace) -> int:
    module, asked = arguments.module, arguments.symbol.removeprefix("@")
    plan_file, options = load(arguments.file, arguments), run_options(arguments)
    options = options._replace(surveyed=module)
    modules = dict.fromkeys(name for plan in plan_file.plans for name in plan.modules)
    if module not in modules:
        raise _not_a_module(module, plan_file.plans, list(modules))
    journal = examine(plan_file, options, module)
    show_diagnostics(found for found in journal.problems() if found.severity == "error")
    status = 0 if journal.succeeded else 1
    names = symbols_called(asked, mentioned(journal.runs))
    libraries: list[list[ModuleLibrary]] = []
    if journal.succeeded and not any(has_definition(journal, name) for name in names):
        # Perhaps an edge is missing, or nothing needed it. So the rest of the plan is searched too.
        libraries = [_libraries(plan, options) for plan in plan_file.plans]
        if any(run.modules.keys() != modules.keys() for run in journal.runs):
            journal = examine(plan_file, options)
        exported = (plain(name) for run in libraries for one in run for name in one.defined_names())
        names = names or symbols_called(asked, [*mentioned(journal.runs), *exported])
    answers = (why(journal, module, name, _definers(libraries, name)) for name in names or [asked])
    print("\n".join(answers), end="")
    return status


def _not_a_module(name: str, plans: Sequence[Plan], modules: list[str]) -> LinkplanError:
    if not any(name in plan.libraries for plan in plans):
        hint = did_you_mean(name, modules) or f"it builds {listed(modules, 10) or 'none'}"
        return failure("unknown-name", f"`{name}` is not a module that the plan builds", help=hint)
    takers = {edge.destination: 0 for plan in plans for edge in plan.edges if name in edge.sources}
    hint = (
        f"ask about a module that takes from it: {listed(list(takers), 10)}"
        if takers
        else "ask about an archive of it: `linkplan why FILE SYMBOL`"
    )
    return failure("unknown-name", f"`{name}` is a library, and not a module", help=hint)


def _libraries(plan: Plan, options: RunOptions) -> list[ModuleLibrary]:
    """The libraries of one run, each with its symbols listed."""
    toolchain = Toolchain.from_environment(allowed=options.tools)

    def load(content: bytes, name: str, **_: object) -> InputFile:
        return open_input(content, name, checked=False, toolchain=toolchain)

    bare = Plan({}, libraries=plan.libraries, llvm=plan.llvm, folder=plan.folder)
    bare = needed_by(plan.libraries, bare._replace(generated=plan.generated))
    with with_generated_files(bare, options) as placed:
        compiled = compiled_sources(placed, options)
        libraries = [
            compiled_library(name, compiled[name], load)
            if library.content
            else opened_library(library, plan.folder, load)
            for name, library in placed.libraries.items()
        ]
        for library in libraries:
            library.defined_names()  # while generated members still exist
    return libraries


def _definers(libraries: list[list[ModuleLibrary]], name: str) -> list[DefiningMembers] | None:
    """For each run, the libraries that define `name`. None if they were not searched."""
    symbol = spell("@", name)
    return [
        {library.name: members[0] for library in run if (members := library.definers(symbol))}
        for run in libraries
    ] or None
