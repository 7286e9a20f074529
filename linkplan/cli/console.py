"""What the commands share: how one is run, how errors are shown, and some kinds of argument."""

import argparse
import io
import signal
import sys
from collections.abc import Iterable
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

from linkplan.cli import COMMANDS
from linkplan.diagnostics import (
    Diagnostic,
    LinkplanError,
    Place,
    did_you_mean,
    error,
    out_of_memory,
    printable,
)

FILE_HELP = "IR, an object that embeds it, an archive, or - for standard input"
IMAGE_HELP = "of a file for several targets, take this CPU, architecture or triple, or `host`"

_HELP_WIDTH = 80  # to ask the terminal, argparse would import shutil on every start


def dispatch(name: str, arguments: list[str]) -> int:
    """Runs one command, and turns what it raises into a message and an exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if name not in COMMANDS:
        complaint = f"`{name}` is not a command; {_advice(name)}"
        print(f"linkplan: error: {printable(complaint)}", file=sys.stderr)
        return 2
    command = import_module(f"linkplan.cli.{name}")
    # A cancelled CI job then cleans up as Ctrl-C does.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _execute(name, command, arguments)
    except LinkplanError as failed:
        show_diagnostics(failed.diagnostics)
    except MemoryError:
        show_diagnostics([out_of_memory()])
    except RecursionError:
        show_diagnostics([error("limit-exceeded", "the input is nested too deep")])
    except BrokenPipeError:
        raise
    except OSError as failed:
        place = Place(str(failed.filename)) if failed.filename else None
        show_diagnostics([error("system-error", failed.strerror or str(failed), place)])
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    return int(getattr(command, "FAILURE_STATUS", 1))


def _advice(word: str) -> str:
    if word.endswith((".yaml", ".yml")):
        return f"did you mean `linkplan run {word}`?"
    if word.endswith((".ll", ".bc")):
        return f"did you mean `linkplan link {word}`?"
    return did_you_mean(word, COMMANDS) or "`linkplan --help` lists the commands"


def _execute(name: str, command: ModuleType, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog=f"linkplan {name}",
        description=command.__doc__,
        epilog=f"examples:\n{command.EXAMPLES}",
        formatter_class=partial(argparse.RawDescriptionHelpFormatter, width=_HELP_WIDTH),
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    try:
        if hasattr(command, "normalize"):
            arguments = command.normalize(arguments, parser)
        return int(command.execute(parser.parse_intermixed_args(arguments)))
    except argparse.ArgumentError as wrong:
        parser.error(str(wrong))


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
