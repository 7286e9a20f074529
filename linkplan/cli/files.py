"""The modules in a file that is named on the command line: any file that `link` takes."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from linkplan.diagnostics import LinkplanError, printable
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Module
from linkplan.ir.names import plain
from linkplan.journal.events import Log
from linkplan.load.formats import ImageChoice, Member, read_input, unpack
from linkplan.load.modules import load_module, open_input
from linkplan.run.options import STANDARD_STREAM
from linkplan.toolchain.tools import Toolchain

SYMBOL_HELP = "a name, mangled or not, or a * pattern"


def name_of(path: Path) -> str:
    return "<stdin>" if path == STANDARD_STREAM else str(path)


def members_of(path: Path, images: ImageChoice | None = None) -> list[Member]:
    """The file's module, or each of an archive's or a program's; by default, of every image."""
    content = sys.stdin.buffer.read() if path == STANDARD_STREAM else read_input(path)
    return unpack(content, name_of(path), path.parent, images)


def loaded(members: list[Member], *, with_tools: bool = True) -> list[Module]:
    toolchain = Toolchain.from_environment(allowed=with_tools)
    return [load_module(member.content, member.name, toolchain=toolchain) for member in members]


def module_in(path: Path, image: str, log: Log | None = None, *, with_tools: bool = True) -> Module:
    """The file's module. Several are linked into one, and `log` says how."""
    modules = loaded(members_of(path, ImageChoice(image)), with_tools=with_tools)
    return as_one_module(modules, name_of(path), log)


def as_one_module(modules: list[Module], name: str, log: Log | None = None) -> Module:
    if len(modules) == 1:
        return modules[0].called(name)
    from linkplan.link.linker import merged
    from linkplan.link.options import LinkOptions

    # An archive may well define a name twice. A linker that searches it finds the first.
    options = LinkOptions(duplicates="keep-first", target_mismatch="warn", keep_unused=True)
    return merged(name, [*map(InputFile.of, modules)], options, log or Log()).module()


def print_producers(paths: Iterable[Path]) -> None:
    """Names the tools that made each module of these files, on standard error."""
    from linkplan.load.producers import producer

    for path in filter(Path.is_file, paths):  # a pipe can be read only once
        with suppress(LinkplanError):  # the link will say what is wrong with the file
            for name, content, *_ in members_of(path):
                if made_by := producer(content, open_input(content, name, checked=False)):
                    print(printable(f"{name}: {made_by}"), file=sys.stderr)


def symbols_meant(asked: str, names: Iterable[str], absent: str) -> list[str]:
    """Those of `names`, as the IR spells them, that a SYMBOL on the command line stands for.

    If there is none, the error's message starts with `absent`, such as "app.bc does not mention".
    """
    from linkplan.demangling import symbols_called
    from linkplan.patterns import matching
    from linkplan.report.phrases import unknown_symbol

    spellings = {plain(name): name for name in names}
    if found := symbols_called(asked, spellings) or matching(asked, spellings):
        return [spellings[name] for name in found]
    raise unknown_symbol(f"{absent} `{asked}`", asked, spellings)
