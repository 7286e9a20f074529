"""Loads one module from text or bitcode, and verifies it.

The text reader leaves bodies and metadata as they are, so it is the verifier that finds most
mistakes. This file finds the line of the input for each.
"""

import codecs
import re
from dataclasses import replace

from linkplan.bitcode.blocks import is_bitcode
from linkplan.diagnostics import Diagnostic, LinkplanError, Place, error, warning
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Module
from linkplan.ir.tables.keywords import NEWEST
from linkplan.load.formats import refuse_other_formats
from linkplan.toolchain.tools import Toolchain

_DROPPED = "LLVM drops all the debug information of a module for this"
_NOT_CHECKED = "a later LLVM may have printed it, so what has it is not checked"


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
    """Opens a module for a link. Unlike `load_module`, it decodes bitcode only on demand."""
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
    """Reads all of a module.

    `version` is that of the LLVM that printed the text, if the caller knows it.
    `checked` says whether to run the verifier. By default it runs on text, which people edit.
    If `warnings` is given, broken debug info is stripped from text, and a warning is added there.
    With a `toolchain`, bitcode that linkplan cannot read goes through `llvm-dis`.
    """
    # Each reader is slow to import, and most links need only one.
    if is_bitcode(content):
        from linkplan.load.bitcode import load_bitcode

        module = load_bitcode(content, name, toolchain, whole=True).module()
        return _verified(module, content, run_verifier=True) if checked else module
    from linkplan.ir.text.reader import parse_module
    from linkplan.load.dialects.dialect import version_from_syntax

    refuse_other_formats(content, name)
    module = parse_module(content, name, jobs)
    version = version or version_from_syntax(module)
    module = _verified(
        module, content, run_verifier=checked is not False, warnings=warnings, jobs=jobs
    )
    return replace(module, version=version)


def verify_input(content: bytes, name: str, toolchain: Toolchain | None = None) -> list[Diagnostic]:
    """Returns every fault of the input.

    Unknown syntax is a fault too, but only a warning if a later LLVM may have printed it.
    """
    from linkplan.load.dialects.dialect import clang_version

    try:
        module = load_module(content, name, checked=False, toolchain=toolchain)
        # A later LLVM keeps the name of an older clang whose output it has read or linked.
        try:
            clang = clang_version(module)
        except LinkplanError:  # `!llvm.ident` is damaged, and the verifier will say where
            clang = 0
        is_of_known_clang = max(module.version or 0, 1) <= clang <= NEWEST
        may_be_newer = clang > NEWEST or (_is_from_llvm(content) and not is_of_known_clang)
        return _faults(
            module, content, run_verifier=True, open_ended=False, may_be_newer=may_be_newer
        )
    except LinkplanError as refusal:
        return list(refusal.diagnostics)


def _verified(
    module: Module,
    content: bytes,
    *,
    run_verifier: bool,
    warnings: list[Diagnostic] | None = None,
    jobs: int = 1,
) -> Module:
    """Returns `module`, which was read from `content`, or raises its errors.

    The data layout is checked even without `run_verifier`. If `warnings` is given, broken debug
    info is stripped with a warning, as in llvm-link.
    """
    faults = _faults(
        module, content, run_verifier=run_verifier, open_ended=_is_from_llvm(content), jobs=jobs
    )
    if errors := [fault for fault in faults if fault.severity == "error"]:
        raise LinkplanError(*errors)
    broken = next((fault for fault in faults if _DROPPED in fault.notes), None)
    if broken is None or warnings is None:
        return module
    from linkplan.ir.metadata.stripping import strip_debug

    message = f"`{module.name}` loses its debug information, which is broken {broken.message}"
    warnings.append(broken._replace(code="debug-info-dropped", message=message, notes=()))
    return strip_debug(module)


def _faults(
    module: Module,
    content: bytes,
    *,
    run_verifier: bool,
    open_ended: bool,
    may_be_newer: bool = False,
    jobs: int = 1,
) -> list[Diagnostic]:
    """Returns the module's faults, each at its line of `content` if that is text.

    If `open_ended`, syntax that `ir/tables/` lacks is accepted silently. If the module
    `may_be_newer` than those tables, such syntax gets a warning.
    """
    from linkplan.target.data_layout import layout_fault

    text = b"" if is_bitcode(content) else content.removeprefix(codecs.BOM_UTF8)
    if message := layout_fault(module.datalayout, is_open=open_ended or may_be_newer):
        return [_with_excerpt(error("invalid-ir", message, module.origin_of("datalayout")), text)]
    if not run_verifier:
        return []
    from linkplan.verify.verifier import Verifier

    found = []
    for fault in Verifier(open_ended=open_ended, jobs=jobs).faults(module, unused_too=True):
        symbol = module.symbols.get(fault.subject)
        start = symbol.origin.line if symbol else _line_defining(fault.subject, text)
        place = Place(module.name, start + fault.lines if text else 0)
        notes = (_DROPPED,) if fault.is_of_debug_info else ()
        diagnostic = fault.diagnostic(module)._replace(place=place, notes=notes)
        if may_be_newer and fault.may_be_newer:
            diagnostic = warning("newer-syntax", diagnostic.message, place, notes=[_NOT_CHECKED])
        found.append(_with_excerpt(diagnostic, text))
    return found


def _is_from_llvm(content: bytes) -> bool:
    printed = (b"; ModuleID", codecs.BOM_UTF8 + b"; ModuleID")
    return content.startswith(printed) or is_bitcode(content)


def _line_defining(name: str, text: bytes) -> int:
    written = name.replace("§", "%").encode("latin-1")
    found = re.search(re.escape(written) + rb"\s*=", text)
    return len(text[: found.start() + 1].splitlines()) if found else 0


def _with_excerpt(fault: Diagnostic, text: bytes) -> Diagnostic:
    from linkplan.ir.text.cleaning import EXCERPT_LENGTH

    lines, number = text.splitlines(), fault.place.line if fault.place else 0
    line = lines[number - 1] if 0 < number <= len(lines) else b""
    return fault._replace(excerpt=line[:EXCERPT_LENGTH].decode(errors="backslashreplace"))
