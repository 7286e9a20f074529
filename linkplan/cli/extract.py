"""Take some definitions out of a file, with declarations for what they use, as llvm-extract does.

The output is bitcode if its name ends in .bc, and text otherwise.
"""

import argparse
import sys
from pathlib import Path

from linkplan.analysis.extraction import extract
from linkplan.cli.console import FILE_HELP, output_path, show_diagnostics
from linkplan.cli.files import module_in
from linkplan.demangling import symbols_called
from linkplan.diagnostics import failure
from linkplan.ir.module import Module
from linkplan.ir.names import plain
from linkplan.ir.text.writer import module_text
from linkplan.patterns import matching
from linkplan.report.lookup import unknown_symbol
from linkplan.run.delivery.staging import write_whole
from linkplan.run.delivery.targets import Target, check_targets
from linkplan.run.options import STANDARD_STREAM

EXAMPLES = """\
  linkplan extract app.bc main
  linkplan extract app.bc 'Shape::area' 'parse_*' --recursive -o part.ll"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help=FILE_HELP)
    add("symbols", nargs="+", metavar="SYMBOL", help="a name, mangled or not, or a * pattern")
    add("-o", type=output_path, default="-", metavar="FILE", help="default: standard output")
    add("-S", action="store_true", help="write text, whatever the output is called")
    add("--recursive", action="store_true", help="also take all that they use")


def execute(arguments: argparse.Namespace) -> int:
    module = module_in(arguments.file)
    names = {name for asked in arguments.symbols for name in _definitions_called(asked, module)}
    part = extract(module, names, recursive=arguments.recursive)
    is_bitcode = arguments.o.suffix == ".bc" and not arguments.S
    content = _bitcode(part) if is_bitcode else module_text(part).encode("latin-1")
    if arguments.o == STANDARD_STREAM:
        sys.stdout.buffer.write(content)
        return 0
    check_targets([Target(arguments.o)], [arguments.file])
    write_whole(arguments.o, content)
    return 0


def _definitions_called(asked: str, module: Module) -> list[str]:
    spellings = {plain(name): name for name in module.symbols}
    found = symbols_called(asked, spellings) or matching(asked, spellings)
    if not found:
        raise unknown_symbol(f"{module.name} does not mention `{asked}`", asked, spellings)
    symbols = (module.symbols[spellings[name]] for name in found)
    if defined := [symbol.name for symbol in symbols if not symbol.is_declaration]:
        return defined
    raise failure("unknown-symbol", f"`{found[0]}` is only declared in {module.name}")


def _bitcode(module: Module) -> bytes:
    from linkplan.toolchain.bitcode_file import bitcode_file
    from linkplan.toolchain.tools import Toolchain

    content, _, warnings = bitcode_file(module, Toolchain.from_environment())
    show_diagnostics(warnings)
    return content
