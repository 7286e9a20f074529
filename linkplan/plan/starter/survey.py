"""What a folder holds, and so which kind of first plan it gets."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from linkplan.bitcode.blocks import is_bitcode
from linkplan.load.formats import (
    MAX_INPUT_BYTES,
    image_format,
    is_archive,
    may_lead_to_ir,
    object_format,
)
from linkplan.plan.inputs import Glob, text_from
from linkplan.plan.starter.draft import Draft
from linkplan.plan.starter.from_ir import draft_for_ir
from linkplan.plan.starter.from_sources import draft_for_database, draft_for_sources

_MAY_HOLD_IR = (".ll", ".bc", ".o", ".obj")
_SOURCES = (".c", ".cc", ".cpp", ".cxx")
_HEADERS = (".h", ".hh", ".hpp", ".hxx")
# What CMake and Meson compile only to learn about the compiler.
_PROBE = re.compile(r"(^|/)(CMakeFiles/(?![^/]+\.dir/)|meson-private/)")
_EXAMPLE = """\
description: An example.

# Put your own files in place of these two: `app: main.ll`.
modules:
  app:
    ir: |
      declare i32 @answer()
      define i32 @main() {
        %result = call i32 @answer()
        ret i32 %result
      }
  library:
    ir: |
      define i32 @answer() {
        ret i32 42
      }

edges:
  - {from: library, to: app}

outputs:
  - {module: app, file: app.ll}

expect:
  - {module: app, defines: [main, answer]}
"""


class Starter(NamedTuple):
    text: str
    left_out: list[str]  # files, each with the reason
    is_example: bool = False


def starter_plan(folder: Path) -> Starter:
    found = {
        text_from(path.relative_to(folder).as_posix()): path
        for path in Glob(folder, PurePath("**")).search({})
    }
    files = {file: path for file, path in found.items() if not _PROBE.search(file)}
    unnamed = [file for file in files if not file.isprintable()]
    left_out = [f"{file}: its name is not printable UTF-8" for file in unnamed]
    for draft in _drafts({file: files[file] for file in files if file.isprintable()}, folder):
        left_out += draft.left_out
        if draft.programs:
            draft.left_out = left_out
            return Starter(draft.text(), left_out)
    return Starter(f"version: 1\n{_EXAMPLE}", left_out, is_example=True)


def _drafts(files: dict[str, Path], folder: Path) -> Iterator[Draft]:
    yield draft_for_ir({file: path for file, path in files.items() if _may_hold_ir(path)})
    databases = [file for file, path in files.items() if path.name == "compile_commands.json"]
    for file in sorted(databases, key=len):
        yield draft_for_database(file, files[file], folder)
    sources = {file: path for file, path in files.items() if path.suffix in _SOURCES}
    yield draft_for_sources(sources, [file for file in files if file.endswith(_HEADERS)])


def _may_hold_ir(path: Path) -> bool:
    """Of a file that is there as both text and bitcode, only the text counts."""
    if path.suffix in _MAY_HOLD_IR:
        return path.suffix != ".bc" or not path.with_suffix(".ll").exists()
    with suppress(OSError), path.open("rb") as stream:
        start = stream.read(32)
        if object_format(start):  # a program or a shared library
            return may_lead_to_ir(stream.read(MAX_INPUT_BYTES))
        if image_format(start):
            return True
        return is_bitcode(start) or is_archive(start) or start.startswith(b"; ModuleID")
    return False
