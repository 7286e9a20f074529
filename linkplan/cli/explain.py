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
    pages = _pages()
    if arguments.code is None:
        width = max(map(len, pages))
        for code, page in pages.items():
            summary = page.read_text(encoding="utf-8").partition("\n\n")[0]
            print(f"{code:{width}}  {' '.join(summary.split())}")
        return 0
    code = known_code(arguments.code)
    print(f"{code}: {pages[code].read_text(encoding='utf-8')}", end="")
    return 0


def known_code(typed: str) -> str:
    code = typed.rpartition("[")[2].rstrip("]:").lower()  # people paste `error[cycle]:` whole
    if code not in _pages():
        hint = did_you_mean(code, _pages()) or "`linkplan explain` lists them all"
        raise failure("unknown-code", f"no diagnostic has the code `{code}`", help=hint)
    return code


def _pages() -> dict[str, Path]:
    return {page.stem: page for page in sorted(PAGES.glob("*.md"), key=lambda page: page.stem)}
