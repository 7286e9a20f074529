"""Check files against LLVM's rules, and show each fault at its line. It needs no LLVM.

The status is 1 if LLVM would refuse a file. Broken debug info, which LLVM drops, is a warning.
"""

import argparse
from pathlib import Path

from linkplan.cli.console import FILE_HELP, show_diagnostics
from linkplan.cli.files import members_of
from linkplan.diagnostics import LinkplanError
from linkplan.load.modules import verify_input
from linkplan.toolchain.tools import Toolchain

EXAMPLES = """\
  linkplan verify edited.ll
  linkplan verify build/*.bc libruntime.a"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help=FILE_HELP)


def execute(arguments: argparse.Namespace) -> int:
    is_refused, toolchain = False, Toolchain.from_environment()
    for path in arguments.files:
        try:
            faults = [
                fault
                for member in members_of(path)
                for fault in verify_input(member.content, member.name, toolchain)
            ]
        except LinkplanError as unreadable:
            faults = list(unreadable.diagnostics)
        show_diagnostics(faults)
        is_refused |= any(fault.severity == "error" for fault in faults)
    return int(is_refused)
