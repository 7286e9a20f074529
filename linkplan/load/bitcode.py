"""Bitcode as an input: by linkplan's own reader, or else through an installed `llvm-dis`."""

from dataclasses import replace

from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.reading.container import Container
from linkplan.bitcode.reading.reader import open_bitcode
from linkplan.diagnostics import Diagnostic, LinkplanError, Place
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Module
from linkplan.load.dialects.dialect import version_from_syntax
from linkplan.toolchain.tools import Toolchain


def is_beyond_reader(refusal: Diagnostic) -> bool:
    """Whether this error of linkplan's bitcode reader is one that `llvm-dis` may not have."""
    return refusal.code in ("unsupported-bitcode", "undecodable-bitcode")


def load_bitcode(
    content: bytes, name: str, toolchain: Toolchain | None, *, whole: bool
) -> InputFile:
    """Opens bitcode, through `llvm-dis` if linkplan's reader refuses it.

    With `whole`, it is all decoded now, so that an unknown record anywhere leads to `llvm-dis`.
    """
    try:
        file = open_bitcode(content, name)
        if whole:
            file = InputFile.of(file.module())
    except LinkplanError as refusal:
        if not is_beyond_reader(refusal.diagnostics[0]):
            raise
        container = Container(content, name)
        if halves := container.halves():
            from linkplan.load.split_units import rejoined

            files = (load_bitcode(half, name, toolchain, whole=True) for half in halves)
            return InputFile.of(rejoined(*(half.module() for half in files)))
        # Of several modules, `llvm-dis` would write a file for each.
        if toolchain is None or len(container.blocks(BlockId.MODULE)) > 1:
            raise
        return InputFile.of(_disassembled(content, name, toolchain, refusal.diagnostics[0]))
    return file if file.version else replace(file, version=version_from_syntax(file.module()))


def _disassembled(content: bytes, name: str, toolchain: Toolchain, refusal: Diagnostic) -> Module:
    """Uses the oldest `llvm-dis` that reads it, which raises the dialect of a link the least."""
    from linkplan.ir.text.reader import parse_module  # slow to import

    try:
        tools = toolchain.candidates("llvm-dis", name)
    except LinkplanError as missing:
        raise LinkplanError(_with_notes(refusal, missing.diagnostics[0].message)) from None
    failures = []
    for tool in tools:
        try:
            text = tool.run(["-o", "-"], name, content)
        except LinkplanError as failed:
            failures.append(failed.diagnostics[0])
            continue
        module, place = parse_module(text.content, name), Place(name)
        # The user never sees that text, so its line numbers would mislead.
        symbols = {key: symbol._replace(origin=place) for key, symbol in module.symbols.items()}
        return replace(module, symbols=symbols, origins={}, version=text.version)
    raise LinkplanError(_with_notes(refusal, failures[-1].message, *failures[-1].notes))


def _with_notes(diagnostic: Diagnostic, *notes: str) -> Diagnostic:
    return diagnostic._replace(notes=(*diagnostic.notes, *notes))
