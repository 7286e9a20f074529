"""List the symbols of files: name, kind, linkage and size.

A size is bytes of IR text without debug info. "retained" adds all that the symbol alone keeps
alive, and "debug" is the debug info that only it leads to.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from linkplan.analysis.listing import symbol_records
from linkplan.analysis.survey import survey
from linkplan.cli.console import FILE_HELP
from linkplan.cli.files import modules_in
from linkplan.diagnostics import printable
from linkplan.report.document import json_text, symbol_entry

EXAMPLES = """\
  linkplan symbols app.bc --sort size | head
  linkplan symbols --undefined main.ll library.a
  linkplan symbols app.bc --json | jq -r '.[] | select(.users == []) | .demangled'"""

Entry = dict[str, Any]

_ORDERS = {
    "name": lambda entry: entry["demangled"],
    "size": lambda entry: -entry["size"],
    "retained": lambda entry: -entry["retained_size"],
}
_SIZES = {"size": "size", "retained": "retained_size", "debug": "debug_size"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help=FILE_HELP)
    add("--undefined", action="store_true", help="only what is declared, but for intrinsics")
    add("--sort", choices=_ORDERS, help="sizes go largest first (default: the files' order)")
    add("--mangled", action="store_true", help="show names as the IR has them")
    add("--json", action="store_true", help="print a list of symbols, as in the JSON report")


def execute(arguments: argparse.Namespace) -> int:
    entries = [entry for path in arguments.files for entry in _entries(path)]
    with_files = len(arguments.files) > 1 or len({entry["input"] for entry in entries}) > 1
    if arguments.undefined:
        entries = [e for e in entries if not (e["defined"] or e["name"].startswith("llvm."))]
    if arguments.sort:
        entries.sort(key=_ORDERS[arguments.sort])
    if arguments.json:
        print(json_text(entries), end="")
    elif entries:
        name_key = "name" if arguments.mangled else "demangled"
        print("\n".join(_table(entries, name_key, with_files)))
    return 0


def _entries(path: Path) -> Iterator[Entry]:
    for module in modules_in(path):
        surveyed = survey(module)
        yield from (symbol_entry(symbol, surveyed) for symbol in symbol_records(module))


def _table(entries: list[Entry], name_key: str, with_files: bool) -> Iterator[str]:
    """Names go last, since they have spaces and no limit."""
    columns = [
        _aligned(heading, [str(e[key]) if e["defined"] else "-" for e in entries], ">")
        for heading, key in _SIZES.items()
        if any(entry[key] for entry in entries)
    ]
    columns.append(_aligned("kind", [entry["kind"] for entry in entries], "<"))
    columns.append(_aligned("linkage", list(map(_linkage, entries)), "<"))
    if with_files:
        columns.append(_aligned("file", [entry["input"] for entry in entries], "<"))
    columns.append(["name", *(entry[name_key] for entry in entries)])
    return (printable("  ".join(row)) for row in zip(*columns, strict=True))


def _linkage(entry: Entry) -> str:
    is_plain_declaration = not entry["defined"] and entry["linkage"] == "external"
    return "undefined" if is_plain_declaration else str(entry["linkage"])


def _aligned(heading: str, cells: list[str], side: str) -> list[str]:
    width = max(map(len, [heading, *cells]))
    return [f"{cell:{side}{width}}" for cell in (heading, *cells)]
