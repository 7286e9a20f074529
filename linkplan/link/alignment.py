"""Writes out the alignments that a source left to its data layout, for use under another layout."""

from functools import partial

from linkplan.ir.body.function import Instruction, with_attachments
from linkplan.ir.body.writer import rewritten_body
from linkplan.ir.data_layout import DataLayout
from linkplan.ir.module import Symbol

# `atomicrmw` and `cmpxchg` are aligned to their size by default, whatever the layout.
_ALIGNED_BY_LAYOUT = ("load", "store", "alloca")


def with_explicit_alignments(function: Symbol, layout: DataLayout) -> Symbol:
    if function.is_declaration:
        return function
    return function._replace(content=rewritten_body(function, partial(_aligned, layout)))


def _aligned(layout: DataLayout, instruction: Instruction) -> str:
    if instruction.opcode not in _ALIGNED_BY_LAYOUT or ", align " in instruction.text:
        return instruction.text
    if (access := instruction.operation).alignment:  # spaced in another way
        return instruction.text
    type = access.stated_type or access.operands[0].type
    alignment = layout.alignment(type.text, preferred=access.opcode == "alloca")
    text, attachments = instruction.split_attachments()
    # An alloca's address space comes after its alignment.
    end = len(text) if access.address_space is None else text.rindex(",")
    return with_attachments(f"{text[:end]}, align {alignment}{text[end:]}", attachments)
