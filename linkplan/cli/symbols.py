"""List the symbols of files: name, kind, linkage and size.

A size is bytes of IR text without debug info. "retained" adds all that the symbol alone keeps
alive, and "debug" is the debug info that only it leads to. The tools that made each input are named
on standard error.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from linkplan.analysis.reachability import undefined_names
from linkplan.analysis.survey import surveyed
from linkplan.cli.console import FILE_HELP, IMAGE_HELP
from linkplan.cli.files import loaded, members_of
from linkplan.diagnostics import printable
from linkplan.ir.module import Module
from linkplan.ir.names import plain
from linkplan.load.formats import ImageChoice
from linkplan.load.producers import producer
from linkplan.report.document import json_text, symbol_entry

EXAMPLES = """\
  linkplan symbols app.bc --sort size | head
  linkplan symbols --undefined main.ll library.a
  linkplan symbols app.bc --json | jq -r '.[] | select(.users == []) | .demangled'"""

SymbolRow = dict[str, Any]  # a symbol as the JSON report has it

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
    add("--image", default="", metavar="TARGET", help=IMAGE_HELP)
    add("--json", action="store_true", help="print a list of symbols, as in the JSON report")


def execute(arguments: argparse.Namespace) -> int:
    images = ImageChoice(arguments.image) if arguments.image else None
    members = [one for path in arguments.files for one in members_of(path, images)]
    modules = loaded(members)
    producers = [producer(one.content, each) for one, each in zip(members, modules, strict=True)]
    entries = [
        entry | {"producer": made_by}
        for module, made_by in zip(modules, producers, strict=True)
        for entry in _entries(module, arguments.undefined)
    ]
    with_files = len(modules) > 1 or len({entry["input"] for entry in entries}) > 1
    with_files |= any(member.target for member in members)  # which the name of an image shows
    if arguments.sort:
        entries.sort(key=_ORDERS[arguments.sort])
    if arguments.json:
        print(json_text(entries), end="")
    elif entries:
        name_key = "name" if arguments.mangled else "demangled"
        print("\n".join(_table(entries, name_key, with_files)), flush=True)
    if not (arguments.json or arguments.undefined):  # kept out of the table, which scripts read
        for module, made_by in zip(modules, producers, strict=True):
            if made_by:
                print(printable(f"{module.name}: {made_by}"), file=sys.stderr)
    return 0


def _entries(module: Module, only_undefined: bool) -> list[SymbolRow]:
    undefined = undefined_names(module) if only_undefined else []
    records, survey = surveyed(module, undefined)  # the IR need not mention a stack probe
    wanted = set(map(plain, undefined))
    return [symbol_entry(r, survey) for r in records if not only_undefined or r.name in wanted]


def _table(entries: list[SymbolRow], name_key: str, with_files: bool) -> Iterator[str]:
    """Names go last, since they have spaces and no limit."""
    columns = [
        _aligned(heading, [str(e[key]) if e["size"] else "-" for e in entries], ">")
        for heading, key in _SIZES.items()
        if any(entry[key] for entry in entries)
    ]
    columns.append(_aligned("kind", [entry["kind"] for entry in entries], "<"))
    columns.append(_aligned("linkage", list(map(_linkage, entries)), "<"))
    if with_files:
        columns.append(_aligned("file", [entry["input"] for entry in entries], "<"))
    columns.append(["name", *(entry[name_key] for entry in entries)])
    return (printable("  ".join(row)) for row in zip(*columns, strict=True))


def _linkage(entry: SymbolRow) -> str:
    is_plain_declaration = not entry["defined"] and entry["linkage"] == "external"
    return "undefined" if is_plain_declaration else str(entry["linkage"])


def _aligned(heading: str, cells: list[str], side: str) -> list[str]:
    width = max(map(len, [heading, *cells]))
    return [f"{cell:{side}{width}}" for cell in (heading, *cells)]
