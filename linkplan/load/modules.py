"""Bytes as a module. The content says whether it is text or bitcode."""

from dataclasses import replace
from pathlib import Path

from linkplan.bitcode.blocks import is_bitcode
from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Module
from linkplan.ir.tables.keywords import NEWEST
from linkplan.load.dialects.dialect import version_from_syntax
from linkplan.load.formats import read_input, refuse_other_formats
from linkplan.load.soundness import input_faults, is_from_llvm, verified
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
    """Every fault of the input. Unknown syntax is one, unless a later LLVM may have printed it."""
    from linkplan.load.dialects.dialect import clang_version

    try:
        module = load_module(content, name, checked=False, toolchain=toolchain)
        # A later LLVM keeps the name of an older clang whose output it has read or linked.
        clang = clang_version(module)
        is_of_known_clang = max(module.version or 0, 1) <= clang <= NEWEST
        may_be_newer = clang > NEWEST or (is_from_llvm(content) and not is_of_known_clang)
        return input_faults(
            module, content, in_full=True, open_ended=False, may_be_newer=may_be_newer
        )
    except LinkplanError as refusal:
        return list(refusal.diagnostics)


def load_file(path: Path) -> Module:
    return load_module(read_input(path), str(path))
