"""Show the page of a diagnostic code, or list every code."""

import argparse

from linkplan.cli.console import diagnostic_code
from linkplan.diagnostics import code_pages, did_you_mean, failure

EXAMPLES = """\
  linkplan explain duplicate-symbol
  linkplan explain"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("code", nargs="?", type=diagnostic_code, metavar="CODE", help="the word in `error[CODE]`")


def execute(arguments: argparse.Namespace) -> int:
    pages = code_pages()
    if arguments.code is None:
        width = max(map(len, pages))
        for code, page in pages.items():
            summary = page.read_text(encoding="utf-8").partition("\n\n")[0]
            print(f"{code:{width}}  {' '.join(summary.split())}")
        return 0
    code = arguments.code
    if code not in pages:
        hint = did_you_mean(code, pages) or "`linkplan explain` lists them all"
        raise failure("unknown-code", f"no diagnostic has the code `{code}`", help=hint)
    print(f"{code}: {pages[code].read_text(encoding='utf-8')}", end="")
    return 0
