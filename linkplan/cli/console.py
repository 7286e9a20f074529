"""What several commands share: how diagnostics are shown, and some kinds of argument."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from linkplan.diagnostics import Diagnostic

FILE_HELP = "IR, an object that embeds it, an archive, or - for standard input"
IMAGE_HELP = "of a file for several targets, take this CPU, architecture or triple, or `host`"


def show_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    sys.stdout.flush()
    for diagnostic in diagnostics:
        print(diagnostic, file=sys.stderr)


def misuse(message: str) -> argparse.ArgumentError:
    """Wrong usage, ready to raise: it prints the usage line and exits with status 2."""
    return argparse.ArgumentError(None, message)


def diagnostic_code(text: str) -> str:
    """People paste `error[cycle]:` whole."""
    return text.rpartition("[")[2].rstrip("]:").lower()


def output_path(text: str) -> Path:
    """Where standard output is a file, writing it by one of its names would replace that file."""
    return Path("-" if text in ("/dev/stdout", "/dev/fd/1") else text)


def add_set_option(parser: argparse.ArgumentParser) -> None:
    """Adds `--set NAME=VALUE`. `dict(arguments.settings)` is what was set."""
    parser.add_argument(
        "--set",
        dest="settings",
        action="append",
        default=[],
        type=_setting,
        metavar="NAME=VALUE",
        help="override a variable, or pin an axis of the matrix (repeatable)",
    )


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"`{text}` is not NAME=VALUE")
    return name, value
