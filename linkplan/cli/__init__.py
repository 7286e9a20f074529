"""The command line: one module a command, imported only when it is chosen.

A command's module parses arguments and prints, nothing else. It has:

- a docstring, which `--help` shows, and `EXAMPLES`, which `--help` ends with;
- `add_arguments(parser)`, and `normalize(words, parser)` if argparse cannot take them as they are;
- `execute(arguments)`, which returns the exit status. It may raise LinkplanError (status 1) or
  `argparse.ArgumentError` (status 2). It prints with `print` and with `console.py`;
- `FAILURE_STATUS`, if status 1 means something else to it.
"""

import atexit
import gc
import os
import sys

from linkplan.version import __version__

COMMANDS = {
    "run": "validate a plan, link, write its outputs and reports, check its expectations",
    "validate": "find every error in plans that can be known without linking",
    "expand": "print a plan with its includes, loops, globs and variables expanded",
    "test": "run every *.plan.yaml below some paths, in scratch folders",
    "why": "say who needs a symbol, and why it is in a module, or is not, or was not inlined",
    "link": "link files with llvm-link's command line, without a plan",
    "symbols": "list the symbols of files, with their kinds, linkages and sizes",
    "diff": "show the symbols and lines that differ between two files",
    "extract": "take some definitions out of a file, as llvm-extract does",
    "postgres": "say which functions PostgreSQL's JIT imports and inlines, and why not",
    "verify": "check files against LLVM's rules, and show each fault at its line",
    "reduce": "shrink a plan and its inputs for as long as a failure stays",
    "explain": "show the page of a diagnostic code",
    "init": "write a starter plan for the IR or sources in a folder",
    "schema": "print the JSON Schema of plans",
    "completion": "print a script that makes a shell complete commands and options",
}

_HELP = """\
usage: linkplan COMMAND [ARGUMENTS]

Link LLVM IR from a YAML plan, and learn why each symbol is there.

commands:
{commands}

options:
  -h, --help  show this help; after a command, that command's
  --version   show the version

examples:
  linkplan init
  linkplan run app.plan.yaml --report report.html
  linkplan why app.plan.yaml app helper
  linkplan link -S main.ll library.bc -o linked.ll

exit status: 0 success; 1 invalid input, a failed link or a failed expectation; 2 wrong usage.
`linkplan diff` has its own."""


def main(arguments: list[str] | None = None) -> int:
    if arguments is None:
        arguments = sys.argv[1:]
        _prepare_process()
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:], "--help"]
    commands = "\n".join(f"  {name:12}{summary}" for name, summary in COMMANDS.items())
    usage, status = _HELP.format(commands=commands), 0
    if not arguments:
        print(usage, file=sys.stderr)
        return 2
    try:
        if arguments[0] == "--version":
            print(f"linkplan {__version__}")
        elif arguments[0] in ("-h", "--help"):
            print(usage)
        else:
            from linkplan.cli.console import dispatch

            status = dispatch(arguments[0], arguments[1:])
        sys.stdout.flush()
    except OSError as refusal:
        # Python flushes once more as it exits, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(refusal, BrokenPipeError):
            return 141
        print(f"error[cannot-write]: standard output: {refusal.strerror}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status


def _prepare_process() -> None:
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        # A plan is UTF-8, so its paths must mean the same files in every locale.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # Linking makes millions of lasting tuples, which the collector would walk over and over, and
    # once more at exit.
    gc.set_threshold(5_000_000, 10, 10)
    atexit.register(gc.freeze)
