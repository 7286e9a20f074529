"""Writes out the alignments that a source left to its data layout, for use under another layout."""

import re

from linkplan.ir.body.errors import blaming
from linkplan.ir.body.operands import split_attachments, split_items, with_attachments
from linkplan.ir.body.reader import open_function
from linkplan.ir.body.writer import close_function
from linkplan.ir.layout import DataLayout
from linkplan.ir.module import Symbol
from linkplan.ir.types import split_type

# An atomic access is aligned to its size by default, whatever the layout.
_ACCESS = r"\b(?:load|store|alloca)\b"
_MAY_OMIT_ALIGNMENT = re.compile(rf"{_ACCESS}(?!(?:(?!{_ACCESS}|atomicrmw|cmpxchg).)*, align )")


def with_explicit_alignments(function: Symbol, layout: DataLayout) -> Symbol:
    if not _MAY_OMIT_ALIGNMENT.search(function.body):
        return function
    opened = open_function(function)
    with blaming(function):
        for instruction in opened.instructions():
            if instruction.opcode in ("load", "store", "alloca"):
                instruction.text = _aligned(instruction.text, instruction.opcode, layout)
    return close_function(opened)


def _aligned(text: str, opcode: str, layout: DataLayout) -> str:
    items = split_items(text)
    if any(item.startswith("align") for item in items):
        return text
    alignment = layout.alignment(split_type(items[0])[0], preferred=opcode == "alloca")
    text, attachments = split_attachments(text)
    # An alloca's address space comes after its alignment.
    space = f", {items[-1]}" if items[-1].startswith("addrspace") else ""
    return with_attachments(f"{text.removesuffix(space)}, align {alignment}{space}", attachments)
