"""Bytes as a module. The content says whether it is text or bitcode."""

from dataclasses import replace
from pathlib import Path

from linkplan.bitcode.blocks import is_bitcode
from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Module
from linkplan.ir.tables.enumeration import NEWEST
from linkplan.load.dialects.dialect import version_from_syntax
from linkplan.load.formats import read_input, refuse_other_formats
from linkplan.load.soundness import input_faults, verified
from linkplan.toolchain.tools import Toolchain


def open_input(
    content: bytes,
    name: str,
    version: int | None = None,
    *,
    checked: bool | None = None,
    toolchain: Toolchain | None = None,
    jobs: int = 1,
    warnings: list[Diagnostic] | None = None,
) -> InputFile:
    """For a link: as `load_module`, but bitcode is decoded only as far as the link asks."""
    if is_bitcode(content) and not checked:
        from linkplan.load.bitcode import load_bitcode

        return load_bitcode(content, name, toolchain, whole=False)
    module = load_module(
        content, name, version, checked=checked, toolchain=toolchain, jobs=jobs, warnings=warnings
    )
    return InputFile.of(module)


def load_module(
    content: bytes,
    name: str,
    version: int | None = None,
    *,
    checked: bool | None = None,
    toolchain: Toolchain | None = None,
    jobs: int = 1,
    warnings: list[Diagnostic] | None = None,
) -> Module:
    """`version` is that of the LLVM that printed the text, if the caller knows it.

    `checked` says whether to run the verifier. By default it runs on text, which people edit.
    With `warnings` to add to, text whose debug info is broken loses it.
    With a `toolchain`, bitcode that linkplan cannot read goes through `llvm-dis`.
    """
    # Each reader is slow to import, and most links need only one.
    if is_bitcode(content):
        from linkplan.load.bitcode import load_bitcode

        module = load_bitcode(content, name, toolchain, whole=True).module()
        return verified(module, content, in_full=True) if checked else module
    from linkplan.ir.text.reader import parse_module

    refuse_other_formats(content, name)
    module = parse_module(content, name, jobs)
    marked = version or version_from_syntax(module)
    module = verified(module, content, in_full=checked is not False, warnings=warnings)
    return replace(module, version=marked)


def verify_input(content: bytes, name: str, toolchain: Toolchain | None = None) -> list[Diagnostic]:
    """Every fault of the input. An unknown keyword is one, unless a later clang made it."""
    from linkplan.load.dialects.dialect import dialect_of

    try:
        module = load_module(content, name, checked=False, toolchain=toolchain)
        is_later = dialect_of(module).version > NEWEST
        return input_faults(module, content, in_full=True, open_ended=is_later)
    except LinkplanError as refusal:
        return list(refusal.diagnostics)


def load_file(path: Path) -> Module:
    return load_module(read_input(path), str(path))
