"""Show the symbols that were added, removed or changed between two files, and the changed lines.

Order, numbering, the suffixes of locals, and the names of structs and values are no difference.
The exit status is 0 if the files are the same, 1 if not, and 2 if they cannot be compared.
"""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import cast

from linkplan.analysis.comparison.modules import Difference, differences
from linkplan.cli.console import FILE_HELP, misuse
from linkplan.cli.files import as_one_module, modules_in, name_of
from linkplan.demangling import in_both_forms
from linkplan.diagnostics import printable
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Module
from linkplan.ir.names import shown
from linkplan.journal.log import Log
from linkplan.load.dialects.harmonize import harmonize
from linkplan.load.parts import member_name
from linkplan.run.options import STANDARD_STREAM
from linkplan.toolchain.tools import Toolchain

EXAMPLES = """\
  linkplan diff yesterday/app.bc app.bc
  llvm-link a.bc b.bc | linkplan diff - linked.ll --debug-info"""

FAILURE_STATUS = 2  # as for diff and cmp, so that a script can tell it from a difference


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", type=Path, metavar="OLD", help=FILE_HELP)
    add("new", type=Path, metavar="NEW", help="likewise")
    add("--debug-info", action="store_true", help="compare debug info too")
    add("--brief", action="store_true", help="name the symbols, and leave out their lines")


def execute(arguments: argparse.Namespace) -> int:
    if arguments.old == arguments.new == STANDARD_STREAM:
        raise misuse("standard input can be read only once")
    found = [
        (member, difference)
        for member, old, new in _counterparts(arguments.old, arguments.new)
        for difference in _differences(old, new, debug_info=arguments.debug_info)
    ]
    if found:
        print("\n".join(map(printable, _lines(found, brief=arguments.brief))), flush=True)
    return 1 if found else 0


def _counterparts(old_path: Path, new_path: Path) -> Iterable[tuple[str, Module, Module]]:
    """Archives with the same members go member by member: a link would hide a second definition."""
    old_name, new_name = name_of(old_path), name_of(new_path)
    olds, news = modules_in(old_path), modules_in(new_path)
    members = [member_name(module.name, old_name) for module in olds]
    if all(members) and members == [member_name(module.name, new_name) for module in news]:
        return zip(members, olds, news, strict=True)
    return [("", as_one_module(olds, old_name), as_one_module(news, new_name))]


def _differences(old: Module, new: Module, *, debug_info: bool) -> list[Difference]:
    files = harmonize([InputFile.of(old), InputFile.of(new)], Toolchain.from_environment(), Log())
    old, new = (cast(InputFile, file).module() for file in files)
    return differences(old, new, debug_info=debug_info)


def _lines(found: list[tuple[str, Difference]], *, brief: bool) -> Iterator[str]:
    for member, (change, kind, name, edits) in found:
        yield f"{change} {kind} {in_both_forms(name)}{member and ' in '}{member}"
        if not brief:
            yield from (f"{mark} {shown(text)}" for mark, text in edits)
    counts = Counter(difference.change for _, difference in found)
    yield ", ".join(f"{count:,} {change}" for change, count in sorted(counts.items()))
