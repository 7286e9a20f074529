"""Refuses damaged inputs that the reader, which leaves bodies and metadata as text, lets through.

Verifying is far slower than reading, so it is for inputs of the size that people write and edit.
"""

import codecs
import re

from linkplan.bitcode.blocks import is_bitcode
from linkplan.diagnostics import Diagnostic, LinkplanError, Place, error
from linkplan.ir.module import Module
from linkplan.target.data_layout import layout_fault

CHECKED_BYTES = 256 * 1024  # of one text that a person may have typed
SMALL_MODULE_BYTES = 32 * 1024  # of all the inputs of a module, whoever wrote them


def is_small_typed_text(content: bytes) -> bool:
    """Such an input is checked in full wherever it is used."""
    return len(content) <= CHECKED_BYTES and not _is_from_llvm(content)


def check_soundness(module: Module, content: bytes, *, in_full: bool) -> None:
    """`module` was read from `content`. The data layout is always checked."""
    faults = input_faults(module, content, in_full=in_full, open_ended=_is_from_llvm(content))
    if errors := [fault for fault in faults if fault.severity == "error"]:
        raise LinkplanError(*errors)


def input_faults(
    module: Module, content: bytes, *, in_full: bool, open_ended: bool
) -> list[Diagnostic]:
    """Each at its line of `content`, if that is text. `open_ended` is as for a `Verifier`."""
    text = b"" if is_bitcode(content) else content.removeprefix(codecs.BOM_UTF8)
    if message := layout_fault(module.datalayout, is_open=open_ended):
        return [_quoting(error("invalid-ir", message, module.origin_of("datalayout")), text)]
    if not in_full:
        return []
    from linkplan.verify.verifier import Verifier

    found = []
    for fault in Verifier(open_ended=open_ended).faults(module, unused_too=True):
        symbol = module.symbols.get(fault.subject)
        start = symbol.origin.line if symbol else _line_defining(fault.subject, text)
        place = Place(module.name, start + fault.lines if text else 0)
        found.append(_quoting(fault.diagnostic(module)._replace(place=place), text))
    return found


def _is_from_llvm(content: bytes) -> bool:
    printed = (b"; ModuleID", codecs.BOM_UTF8 + b"; ModuleID")
    return content.startswith(printed) or is_bitcode(content)


def _line_defining(name: str, text: bytes) -> int:
    spelled = name.replace("§", "%").encode("latin-1")
    found = re.search(re.escape(spelled) + rb"\s*=", text)
    return len(text[: found.start() + 1].splitlines()) if found else 0


def _quoting(fault: Diagnostic, text: bytes) -> Diagnostic:
    from linkplan.ir.text.source import EXCERPT_LENGTH

    lines, number = text.splitlines(), fault.place.line if fault.place else 0
    line = lines[number - 1] if 0 < number <= len(lines) else b""
    return fault._replace(excerpt=line[:EXCERPT_LENGTH].decode(errors="backslashreplace"))
