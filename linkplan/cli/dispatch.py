"""Runs one command, and turns what it raises into a message and an exit status."""

import argparse
import io
import signal
import sys
from collections.abc import Collection
from functools import partial
from importlib import import_module
from types import ModuleType

from linkplan.cli.console import show_diagnostics
from linkplan.diagnostics import LinkplanError, Place, did_you_mean, error, out_of_memory, printable

_HELP_WIDTH = 80  # to ask the terminal, argparse would import shutil on every start


def dispatch(name: str, arguments: list[str], commands: Collection[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if name not in commands:
        complaint = f"`{name}` is not a command; {_advice(name, commands)}"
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


def _advice(word: str, commands: Collection[str]) -> str:
    if word.endswith((".yaml", ".yml")):
        return f"did you mean `linkplan run {word}`?"
    if word.endswith((".ll", ".bc")):
        return f"did you mean `linkplan link {word}`?"
    return did_you_mean(word, commands) or "`linkplan --help` lists the commands"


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
        if hasattr(command, "respell"):
            arguments = command.respell(arguments)
        return int(command.execute(parser.parse_intermixed_args(arguments)))
    except argparse.ArgumentError as misuse:
        parser.error(str(misuse))
