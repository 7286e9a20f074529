"""Show the symbols that were added, removed or changed between two files, and the changed lines.

Order, numbering, the suffixes of locals, and the names of structs and values are no difference.
The exit status is 0 if the files are the same, and 1 if not.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from linkplan.analysis.comparison.modules import Difference, differences
from linkplan.cli.console import misuse
from linkplan.cli.files import FILE_HELP, module_in
from linkplan.demangling import in_both_forms
from linkplan.diagnostics import printable
from linkplan.ir.module import Module
from linkplan.ir.names import shown
from linkplan.journal.log import Log
from linkplan.load.dialects.harmonize import harmonize
from linkplan.run.options import STANDARD_STREAM
from linkplan.toolchain.tools import Toolchain

EXAMPLES = """\
  linkplan diff yesterday/app.bc app.bc
  llvm-link a.bc b.bc | linkplan diff - linked.ll --debug-info"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", type=Path, metavar="OLD", help=FILE_HELP)
    add("new", type=Path, metavar="NEW", help="likewise")
    add("--debug-info", action="store_true", help="compare debug info too")
    add("--brief", action="store_true", help="name the symbols, and leave out their lines")


def execute(arguments: argparse.Namespace) -> int:
    if arguments.old == arguments.new == STANDARD_STREAM:
        raise misuse("standard input can be read only once")
    modules = [module_in(arguments.old), module_in(arguments.new)]
    old, new = cast(list[Module], harmonize(modules, Toolchain.from_environment(), Log()))
    found = differences(old, new, debug_info=arguments.debug_info)
    if found:
        print("\n".join(map(printable, _lines(found, brief=arguments.brief))))
    return 1 if found else 0


def _lines(found: list[Difference], *, brief: bool) -> Iterator[str]:
    for change, kind, name, edits in found:
        yield f"{change} {kind} {in_both_forms(name)}"
        if not brief:
            yield from (f"{mark} {shown(text)}" for mark, text in edits)
    counts = Counter(difference.change for difference in found)
    yield ", ".join(f"{count:,} {change}" for change, count in sorted(counts.items()))
