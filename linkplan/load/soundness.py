"""Refuses damaged text that the reader, which leaves bodies and metadata as text, lets through.

The check is far slower than reading, so it is for text of the size that people write and edit.
"""

import codecs
import re
from collections.abc import Iterator
from itertools import islice

from linkplan.bitcode.blocks import is_bitcode
from linkplan.diagnostics import Diagnostic, LinkplanError, Place, error
from linkplan.ir.module import Module
from linkplan.ir.names import plain
from linkplan.ir.text.source import EXCERPT_LENGTH
from linkplan.target.data_layout import layout_fault

CHECKED_BYTES = 256 * 1024  # of one text that a person may have typed
SMALL_MODULE_BYTES = 32 * 1024  # of all the inputs of a module, whoever wrote them

_MAX_FAULTS = 20


def is_small_typed_text(content: bytes) -> bool:
    """Such an input is checked in full wherever it is used."""
    return len(content) <= CHECKED_BYTES and not _is_printed(content) and not is_bitcode(content)


def check_soundness(module: Module, content: bytes, *, in_full: bool) -> None:
    """`module` was read from the text `content`. The data layout is always checked."""
    is_printed = _is_printed(content)
    faults = list(_layout_faults(module, is_printed))
    if in_full:
        faults += islice(_faults(module, content, is_printed), _MAX_FAULTS)
    if faults:
        lines = content.removeprefix(codecs.BOM_UTF8).splitlines()
        raise LinkplanError(*(_quoting(fault, lines) for fault in faults))


def check_decoded(module: Module) -> None:
    """Bitcode has no checksum, so damage can decode to IR that breaks the rules."""
    faults = list(_layout_faults(module, is_printed=True))
    faults += islice(_faults(module, b"", is_printed=True), _MAX_FAULTS)
    if faults:
        raise LinkplanError(*(fault._replace(place=Place(module.name)) for fault in faults))


def _is_printed(content: bytes) -> bool:
    return content.startswith((b"; ModuleID", codecs.BOM_UTF8 + b"; ModuleID"))


def _layout_faults(module: Module, is_printed: bool) -> Iterator[Diagnostic]:
    if message := layout_fault(module.datalayout, is_open=is_printed):
        yield error("invalid-ir", message, module.origin_of("datalayout"))


def _faults(module: Module, content: bytes, is_printed: bool) -> Iterator[Diagnostic]:
    from linkplan.passes.verification.grammar import Grammar
    from linkplan.passes.verification.symbols import SymbolRules

    grammar, rules = Grammar(module, is_open=is_printed), SymbolRules(module)
    for symbol in module.symbols.values():
        lead, origin = f"in {symbol.kind} `{plain(symbol.name)}`: ", symbol.origin
        if fault := grammar.symbol(symbol):
            place = Place(origin.file, origin.line + fault.lines)
            yield error(fault.code, lead + fault.message, place, help=fault.help)
        else:
            yield from (error("invalid-ir", lead + rule, origin) for rule in rules.faults(symbol))
    lists = {name: f"!{{{', '.join(nodes)}}}" for name, nodes in module.named_metadata.items()}
    for table, check in (
        (module.attribute_groups, grammar.attribute_group),
        (module.metadata, grammar.node),
        (lists, grammar.node),
    ):
        for name, text in table.items():
            if fault := check(text):
                place = Place(module.name, _line_defining(name, content))
                yield error(fault.code, f"in `{name}`: {fault.message}", place, help=fault.help)


def _line_defining(name: str, content: bytes) -> int:
    found = re.search(re.escape(name.encode("latin-1")) + rb"\s*=", content)
    return len(content[: found.start() + 1].splitlines()) if found else 0


def _quoting(fault: Diagnostic, lines: list[bytes]) -> Diagnostic:
    number = fault.place.line if fault.place else 0
    line = lines[number - 1] if 0 < number <= len(lines) else b""
    return fault._replace(excerpt=line[:EXCERPT_LENGTH].decode(errors="backslashreplace"))
