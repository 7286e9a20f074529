"""Write a working plan for the IR, compile_commands.json or C sources in and below a folder."""

import argparse
from pathlib import Path

from linkplan.diagnostics import Place, failure, printable
from linkplan.host import quoted_argument
from linkplan.plan.inputs import text_from
from linkplan.plan.starter import starter_plan

EXAMPLES = """\
  linkplan init             writes a plan here, named after this folder
  linkplan init build/ir    writes build/ir/ir.plan.yaml"""
_MAX_REASONS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    meaning = "where the files are (default: here)"
    parser.add_argument("folder", nargs="?", type=Path, default=".", metavar="FOLDER", help=meaning)


def execute(arguments: argparse.Namespace) -> int:
    folder: Path = arguments.folder
    if not folder.is_dir():
        raise failure("missing-file", f"there is no folder `{text_from(folder)}`")
    path = folder / f"{folder.resolve().name.lstrip('.') or 'link'}.plan.yaml"
    starter = starter_plan(folder)
    _write_new(path, starter.text())
    for reason in starter.left_out[:_MAX_REASONS]:
        print(printable(f"left out {reason}"))
    if len(starter.left_out) > _MAX_REASONS:
        print(f"left out {len(starter.left_out) - _MAX_REASONS:,} more files")
    if not starter.programs:
        print("found no IR, compile_commands.json or C source to use, so the plan is an example")
    shown = printable(text_from(path))
    print(f"wrote {shown}\nnext: linkplan run {quoted_argument(shown)}")
    return 0


def _write_new(path: Path, text: str) -> None:
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        message, advice = "this plan exists already", "move it away to get a new one"
        raise failure("cannot-write", message, Place(text_from(path)), help=advice) from None
    try:
        path.write_text(text, "utf-8")
    except OSError:
        path.unlink()
        raise
