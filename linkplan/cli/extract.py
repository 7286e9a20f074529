"""Take some definitions out of a file, with declarations for what they use, as llvm-extract does.

The output is bitcode if its name ends in .bc, and text otherwise.
"""

import argparse
import sys
from pathlib import Path

from linkplan.analysis.assembly import defined_in_assembly
from linkplan.analysis.extraction import delete, extract
from linkplan.analysis.reachability import with_all_they_use
from linkplan.cli.console import FILE_HELP, IMAGE_HELP, misuse, output_path, show_diagnostics
from linkplan.cli.files import SYMBOL_HELP, module_in, symbols_meant
from linkplan.diagnostics import failure
from linkplan.ir.module import Module
from linkplan.ir.names import plain
from linkplan.ir.text.writer import module_text
from linkplan.run.delivery import FileToWrite, check_files, write_whole
from linkplan.run.options import STANDARD_STREAM

EXAMPLES = """\
  linkplan extract app.bc main
  linkplan extract app.bc 'Shape::area' 'parse_*' --recursive -o part.ll
  linkplan extract app.bc --delete --func main -o rest.bc"""


_OPTIONS = {"func": "a function", "glob": "a variable", "alias": "an alias"}  # llvm-extract's


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help=FILE_HELP)
    add("symbols", nargs="*", metavar="SYMBOL", help=SYMBOL_HELP)
    for option, kind in _OPTIONS.items():
        names, text = (f"--{option}", f"-{option}"), f"a SYMBOL that must be {kind}"
        add(*names, action="append", default=[], metavar="SYMBOL", help=text)
    add("--image", default="", metavar="TARGET", help=IMAGE_HELP)
    add("-o", type=output_path, default="-", metavar="FILE", help="default: standard output")
    add("-S", action="store_true", help="write text, whatever the output is called")
    add("--recursive", "-recursive", action="store_true", help="also take all that they use")
    add("--delete", "-delete", action="store_true", help="keep all but these definitions")


def execute(arguments: argparse.Namespace) -> int:
    asked = [(name, "") for name in arguments.symbols]
    asked += [(name, kind) for option, kind in _OPTIONS.items() for name in vars(arguments)[option]]
    if not asked:
        raise misuse("name at least one symbol")
    module = module_in(arguments.file, arguments.image)
    names = {name for each, kind in asked for name in _definitions_called(each, kind, module)}
    if arguments.delete:
        part = delete(module, with_all_they_use(module, names) if arguments.recursive else names)
    else:
        part = extract(module, names, recursive=arguments.recursive)
    is_bitcode = arguments.o.suffix == ".bc" and not arguments.S
    content = _bitcode(part) if is_bitcode else module_text(part).encode("latin-1")
    if arguments.o == STANDARD_STREAM:
        sys.stdout.buffer.write(content)
        return 0
    check_files([FileToWrite(arguments.o)], [arguments.file])
    write_whole(arguments.o, content)
    return 0


def _definitions_called(asked: str, kind: str, module: Module) -> list[str]:
    """`kind` is a value of `_OPTIONS`, or "" for any."""
    in_assembly = defined_in_assembly(module)
    names = symbols_meant(asked, [*module.symbols, *in_assembly], f"{module.name} does not mention")
    defined = [one for one in map(module.symbols.get, names) if one and not one.is_declaration]
    if fitting := [each.name for each in defined if not kind or kind.endswith(each.kind)]:
        return fitting
    if defined:
        message = f"`{plain(defined[0].name)}` is not {kind} in {module.name}"
        raise failure("unknown-symbol", message, help=f"its kind is `{defined[0].kind}`")
    how = "defined by module assembly, not by IR," if names[0] in in_assembly else "only declared"
    raise failure("unknown-symbol", f"`{plain(names[0])}` is {how} in {module.name}")


def _bitcode(module: Module) -> bytes:
    from linkplan.toolchain.bitcode_file import bitcode_file
    from linkplan.toolchain.tools import Toolchain

    content, _, warnings = bitcode_file(module, Toolchain.from_environment())
    show_diagnostics(warnings)
    return content
