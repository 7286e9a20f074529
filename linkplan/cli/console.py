"""What several commands share: how diagnostics are shown, and the `--set` option."""

import argparse
import sys
from collections.abc import Iterable

from linkplan.diagnostics import Diagnostic


def show_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    sys.stdout.flush()
    for diagnostic in diagnostics:
        print(diagnostic, file=sys.stderr)


def misuse(message: str) -> argparse.ArgumentError:
    """Wrong usage, ready to raise: it prints the usage line and exits with status 2."""
    return argparse.ArgumentError(None, message)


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
