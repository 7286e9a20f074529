"""The modules in a file that is named on the command line: any file that `link` takes."""

import sys
from pathlib import Path

from linkplan.ir.module import Module
from linkplan.journal.log import Log
from linkplan.load.formats import read_input
from linkplan.load.modules import load_module
from linkplan.load.parts import parts_of
from linkplan.run.options import STANDARD_STREAM
from linkplan.toolchain.tools import Toolchain

FILE_HELP = "IR, an object that embeds it, an archive, or - for standard input"


def name_of(path: Path) -> str:
    return "<stdin>" if path == STANDARD_STREAM else str(path)


def reading_toolchain() -> Toolchain:
    """These commands look at the whole of a module, so decoding it at once costs them nothing."""
    return Toolchain.from_environment()._replace(decodes_at_once=True)


def modules_in(path: Path) -> list[Module]:
    """The file's module, or each of an archive's or a program's."""
    toolchain = reading_toolchain()
    return [load_module(content, name, toolchain=toolchain) for name, content in contents_of(path)]


def contents_of(path: Path) -> list[tuple[str, bytes]]:
    """The same before they are read, each with its name."""
    content = sys.stdin.buffer.read() if path == STANDARD_STREAM else read_input(path)
    return [(part.name, part.content) for part in parts_of(content, name_of(path), path.parent)]


def module_in(path: Path, log: Log | None = None) -> Module:
    """The file's module. Several are linked into one, and `log` says how."""
    return as_one_module(modules_in(path), name_of(path), log)


def as_one_module(modules: list[Module], name: str, log: Log | None = None) -> Module:
    if len(modules) == 1:
        return modules[0].called(name)
    from linkplan.link.merging import merged
    from linkplan.link.options import LinkOptions

    # An archive may well define a name twice. A linker that searches it finds the first.
    options = LinkOptions(duplicates="keep-first", target_mismatch="warn")
    return merged(Module(name), modules, options, Toolchain.from_environment(), log or Log())
