"""List the symbols of files: name, kind, linkage and size.

A size is bytes of IR text without debug info. "retained" adds all that the symbol alone keeps
alive, and "debug" is the debug info that only it leads to.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from linkplan.analysis.listing import symbol_records
from linkplan.analysis.reachability import undefined_names
from linkplan.analysis.survey import survey
from linkplan.cli.console import FILE_HELP
from linkplan.cli.files import modules_in
from linkplan.diagnostics import Place, printable
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain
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
    add("--undefined", action="store_true", help="only what must be defined elsewhere")
    add("--sort", choices=_ORDERS, help="sizes go largest first (default: the files' order)")
    add("--mangled", action="store_true", help="show names as the IR has them")
    add("--json", action="store_true", help="print a list of symbols, as in the JSON report")


def execute(arguments: argparse.Namespace) -> int:
    modules = [module for path in arguments.files for module in modules_in(path)]
    entries = [entry for module in modules for entry in _entries(module, arguments.undefined)]
    with_files = len(modules) > 1 or len({entry["input"] for entry in entries}) > 1
    if arguments.sort:
        entries.sort(key=_ORDERS[arguments.sort])
    if arguments.json:
        print(json_text(entries), end="")
    elif entries:
        name_key = "name" if arguments.mangled else "demangled"
        print("\n".join(_table(entries, name_key, with_files)))
    return 0


def _entries(module: Module, only_undefined: bool) -> list[Entry]:
    undefined = undefined_names(module) if only_undefined else []
    if probes := [name for name in undefined if name not in module.symbols]:
        implied = {name: Symbol(name, "function", Place(module.name)) for name in probes}
        module = replace(module, symbols={**module.symbols, **implied})
    surveyed, wanted = survey(module), set(map(plain, undefined))
    records = [
        each for each in symbol_records(module.symbols) if not only_undefined or each.name in wanted
    ]
    return [symbol_entry(each, surveyed) for each in records]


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
