"""Verifies an input, whose bodies and metadata the reader leaves as text, and places each fault."""

import codecs
import re

from linkplan.bitcode.blocks import is_bitcode
from linkplan.diagnostics import Diagnostic, LinkplanError, Place, error, warning
from linkplan.ir.module import Module
from linkplan.target.data_layout import layout_fault

_DROPPED = "LLVM drops all the debug information of a module for this"
_NOT_CHECKED = "a later LLVM may have printed it, so what has it is not checked"


def verified(
    module: Module, content: bytes, *, in_full: bool, warnings: list[Diagnostic] | None = None
) -> Module:
    """`module` was read from `content`. The data layout is always checked.

    If there are `warnings` to say so, a module with broken debug info loses it, as in llvm-link.
    """
    faults = input_faults(module, content, in_full=in_full, open_ended=is_from_llvm(content))
    if errors := [fault for fault in faults if fault.severity == "error"]:
        raise LinkplanError(*errors)
    broken = next((fault for fault in faults if _DROPPED in fault.notes), None)
    if broken is None or warnings is None:
        return module
    from linkplan.ir.metadata.stripping import strip_debug

    message = f"`{module.name}` loses its debug information, which is broken {broken.message}"
    warnings.append(broken._replace(code="debug-info-dropped", message=message, notes=()))
    return strip_debug(module)


def input_faults(
    module: Module, content: bytes, *, in_full: bool, open_ended: bool, may_be_newer: bool = False
) -> list[Diagnostic]:
    """Each at its line of `content`, if that is text. `open_ended` is as for a `Verifier`.

    If the module `may_be_newer` than the tables, syntax that they lack gets a warning that says so.
    """
    text = b"" if is_bitcode(content) else content.removeprefix(codecs.BOM_UTF8)
    if message := layout_fault(module.datalayout, is_open=open_ended or may_be_newer):
        return [_quoting(error("invalid-ir", message, module.origin_of("datalayout")), text)]
    if not in_full:
        return []
    from linkplan.verify.verifier import Verifier

    found = []
    for fault in Verifier(open_ended=open_ended).faults(module, unused_too=True):
        symbol = module.symbols.get(fault.subject)
        start = symbol.origin.line if symbol else _line_defining(fault.subject, text)
        place = Place(module.name, start + fault.lines if text else 0)
        notes = (_DROPPED,) if fault.is_of_debug_info else ()
        diagnostic = fault.diagnostic(module)._replace(place=place, notes=notes)
        if may_be_newer and fault.may_be_newer:
            diagnostic = warning("newer-syntax", diagnostic.message, place, notes=[_NOT_CHECKED])
        found.append(_quoting(diagnostic, text))
    return found


def is_from_llvm(content: bytes) -> bool:
    printed = (b"; ModuleID", codecs.BOM_UTF8 + b"; ModuleID")
    return content.startswith(printed) or is_bitcode(content)


def _line_defining(name: str, text: bytes) -> int:
    spelled = name.replace("§", "%").encode("latin-1")
    found = re.search(re.escape(spelled) + rb"\s*=", text)
    return len(text[: found.start() + 1].splitlines()) if found else 0


def _quoting(fault: Diagnostic, text: bytes) -> Diagnostic:
    from linkplan.ir.text.cleaning import EXCERPT_LENGTH

    lines, number = text.splitlines(), fault.place.line if fault.place else 0
    line = lines[number - 1] if 0 < number <= len(lines) else b""
    return fault._replace(excerpt=line[:EXCERPT_LENGTH].decode(errors="backslashreplace"))
