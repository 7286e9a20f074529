"""Show the page of a diagnostic code, or list every code."""

import argparse
from pathlib import Path

from linkplan.diagnostics import did_you_mean, failure

EXAMPLES = """\
  linkplan explain duplicate-symbol
  linkplan explain"""

PAGES = Path(__file__).parent.parent / "codes"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("code", nargs="?", metavar="CODE", help="the word in `error[CODE]`")


def execute(arguments: argparse.Namespace) -> int:
    pages = {page.stem: page for page in sorted(PAGES.glob("*.md"), key=lambda page: page.stem)}
    if arguments.code is None:
        width = max(map(len, pages))
        for code, page in pages.items():
            summary = page.read_text(encoding="utf-8").partition("\n\n")[0]
            print(f"{code:{width}}  {' '.join(summary.split())}")
        return 0
    # People paste `error[duplicate-symbol]:` whole.
    code = arguments.code.rpartition("[")[2].rstrip("]:").lower()
    if code not in pages:
        hint = did_you_mean(code, pages) or "`linkplan explain` lists them all"
        raise failure("unknown-code", f"no diagnostic has the code `{code}`", help=hint)
    print(f"{code}: {pages[code].read_text(encoding='utf-8')}", end="")
    return 0
