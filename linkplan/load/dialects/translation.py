"""Upgrading a module through LLVM's own tools, for syntax that only they can rewrite."""

from dataclasses import replace

from linkplan.diagnostics import LinkplanError, Place, failure
from linkplan.ir.input_file import InputFile
from linkplan.ir.text.reader import parse_module
from linkplan.ir.text.writer import module_text
from linkplan.journal.log import Log
from linkplan.load.dialects.dialect import Dialect
from linkplan.toolchain.generate import IrText, translate
from linkplan.toolchain.tools import Toolchain


def through_tools(
    module: InputFile, retired: str, own: Dialect, wanted: Dialect, toolchain: Toolchain, log: Log
) -> InputFile:
    """`retired` is that syntax, in words. The symbols keep their places in the original file."""
    text = IrText(module.name, module_text(module), module.version)
    try:
        translated = translate(text, wanted.version, toolchain)
    except LinkplanError as problem:
        cause = problem.diagnostics[0]
        raise failure(
            "mixed-dialects",
            f"{module.name} ({own}) has {retired}, "
            f"which cannot stand beside {wanted.witness} ({wanted})",
            Place(module.name),
            notes=[f"LLVM's tools could translate it, but {cause.message}", *cause.notes],
            help=cause.help or "compile both with one version of LLVM",
        ) from None
    log.warnings += translated.warnings
    reread = parse_module(translated.content, module.name)
    symbols = {
        name: symbol._replace(
            origin=module.symbols[name].origin if name in module.symbols else Place(module.name)
        )
        for name, symbol in reread.symbols.items()
    }
    return InputFile.of(
        replace(reread, symbols=symbols, origins=module.origins, version=translated.version)
    )
