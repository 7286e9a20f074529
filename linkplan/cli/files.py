"""The modules in a file that is named on the command line: any file that `link` takes."""

import sys
from pathlib import Path

from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Module
from linkplan.journal.log import Log
from linkplan.load.formats import read_input
from linkplan.load.modules import load_module
from linkplan.load.parts import parts_of
from linkplan.run.options import STANDARD_STREAM
from linkplan.toolchain.tools import Toolchain


def name_of(path: Path) -> str:
    return "<stdin>" if path == STANDARD_STREAM else str(path)


def modules_in(path: Path, *, with_tools: bool = True) -> list[Module]:
    """The file's module, or each of an archive's or a program's."""
    toolchain = Toolchain.from_environment(allowed=with_tools)
    return [load_module(content, name, toolchain=toolchain) for name, content in contents_of(path)]


def contents_of(path: Path) -> list[tuple[str, bytes]]:
    """The name and the bytes of each module in the file."""
    content = sys.stdin.buffer.read() if path == STANDARD_STREAM else read_input(path)
    return [(part.name, part.content) for part in parts_of(content, name_of(path), path.parent)]


def module_in(path: Path, log: Log | None = None, *, with_tools: bool = True) -> Module:
    """The file's module. Several are linked into one, and `log` says how."""
    modules = modules_in(path, with_tools=with_tools)
    return as_one_module(modules, name_of(path), log, with_tools=with_tools)


def as_one_module(
    modules: list[Module], name: str, log: Log | None = None, *, with_tools: bool = True
) -> Module:
    if len(modules) == 1:
        return modules[0].called(name)
    from linkplan.link.merging import merged
    from linkplan.link.options import LinkOptions

    # An archive may well define a name twice. A linker that searches it finds the first.
    options = LinkOptions(duplicates="keep-first", target_mismatch="warn")
    toolchain = Toolchain.from_environment(allowed=with_tools)
    empty, *members = map(InputFile.of, [Module(name), *modules])
    return merged(empty, members, options, toolchain, log or Log()).module()
