"""A function's body as text: one line for each instruction, and then what rides on those."""

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.debug_info import location_printer
from linkplan.bitcode.reading.faults import MISREAD, Malformed, Unknown
from linkplan.bitcode.reading.frame import Frame, absolute
from linkplan.bitcode.reading.instructions import PRINTERS, calls
from linkplan.bitcode.reading.metadata import MetadataScope
from linkplan.bitcode.reading.outline import Outline
from linkplan.bitcode.records import FunctionCode, MetadataCode
from linkplan.ir.scanning.references import SEPARATOR
from linkplan.ir.tables.opcodes import DEBUG_RECORDS, OPCODES
from linkplan.memo import Memo

_DEBUG_RECORDS = {OPCODES[name].record: name for name in DEBUG_RECORDS}


def body_text(
    frame: Frame, outline: Outline, metadata: MetadataScope, attachments: list[Record]
) -> tuple[str, int]:
    """The text, and how many debug locations it has added to the module's nodes."""
    lines = _instructions(frame, outline.instructions)
    if outline.bundles:
        _add_bundles(lines, frame, outline)
    locations = _add_locations(lines, frame, outline, metadata)
    _add_attachments(lines, frame, metadata, attachments)
    _add_debug_records(lines, frame, outline)
    for start, label in zip(outline.block_starts, outline.labels, strict=True):
        if start:
            lines[start] = f"\n{label[1:]}:\n{lines[start]}"
    entry = f"\n{outline.labels[0][1:]}:" if outline.is_entry_named else ""
    return "\n".join([entry, *lines, ""]).replace(SEPARATOR, ""), locations


def _instructions(frame: Frame, records: list[Record]) -> list[str]:
    lines = []
    stack, names = frame.stack, iter(frame.results)
    for record in records:
        try:
            type, text = PRINTERS[record[0]](frame, record, stack)
        except MISREAD:
            ahead = frame.looking_ahead(record, frame.next_id)
            type, text = PRINTERS[record[0]](frame, *ahead)
        if type is None:
            lines.append(f"  {text}")
        else:
            name = next(names)
            stack.append((type, name))
            lines.append(f"  {name} = {text}")
    return lines


def _add_bundles(lines: list[str], frame: Frame, outline: Outline) -> None:
    bundles: dict[int, list[str]] = {}
    for index, next_id, record in outline.bundles:
        bundles.setdefault(index, []).append(calls.bundle(frame, next_id, record))
    for index, texts in bundles.items():
        call, continuation, targets = lines[index].partition(calls.CONTINUATION)
        lines[index] = f"{call} [ {', '.join(texts)} ]{continuation}{targets}"


def _add_locations(
    lines: list[str], frame: Frame, outline: Outline, metadata: MetadataScope
) -> int:
    """Bitcode has them among the instructions, where text has a node for each."""
    nodes = frame.tables.node_texts
    if not outline.locations:
        return 0
    names: dict[Record, str] = {}
    number, printers = metadata.next_number, Memo(location_printer)
    for index, record in outline.locations:
        name = names.get(record)
        if name is None:
            if not record[3]:
                raise Malformed("a debug location has no scope")
            name = names[record] = f"!{number}"
            nodes[name] = printers[len(record)](record, metadata)
            number += 1
        lines[index] = f"{lines[index]}, !dbg {name}"
    return len(names)


def _add_attachments(
    lines: list[str], frame: Frame, metadata: MetadataScope, records: list[Record]
) -> None:
    if not records:
        return
    kinds = frame.tables.metadata_kinds
    texts: dict[Record, str] = {}
    for record in records:
        if record[0] != MetadataCode.ATTACHMENT:
            raise Unknown(f"attachment record {record[0]}")
        if len(record) & 1:
            metadata.attachments(record[1:])  # only now can the header's be checked
            continue
        text = texts.get(pairs := record[2:])
        if text is None:
            text = ""
            for at in range(0, len(pairs), 2):
                text += f", {kinds[pairs[at]]} {metadata.node_mention(pairs[at + 1])}"
            texts[pairs] = text
        lines[record[1]] += text


def _add_debug_records(lines: list[str], frame: Frame, outline: Outline) -> None:
    """In bitcode they follow the instruction that they come before in text."""
    mentions = frame.mentions
    for index, next_id, record in reversed(outline.debug_records):
        code = record[0]
        location, subject = mentions[record[1] + 1], mentions[record[2] + 1]
        if code == FunctionCode.DBG_LABEL:
            operands = subject
        elif code == FunctionCode.DBG_PLAIN_VALUE:
            value = frame.tables.values.typed(absolute(next_id, record[4]))
            code, operands = (
                FunctionCode.DBG_VALUE,
                f"{value}, {subject}, {mentions[record[3] + 1]}",
            )
        else:
            operands = f"{mentions[record[4] + 1]}, {subject}, {mentions[record[3] + 1]}"
            if code == FunctionCode.DBG_ASSIGN:
                assignment, expression, address = (mentions[each + 1] for each in record[5:])
                operands = f"{operands}, {assignment}, {address}, {expression}"
        lines[index] = f"    {_DEBUG_RECORDS[code]}({operands}, {location})\n{lines[index]}"
