"""Opening a function: its text becomes blocks, and what was implicit gets its number."""

from collections.abc import Container

from linkplan.diagnostics import failure
from linkplan.ir.body.errors import blaming, malformed
from linkplan.ir.body.function import DEBUG, Block, Function, Instruction
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.symbols import last_numbered, next_number, parse_body, spell_label
from linkplan.ir.module import Symbol
from linkplan.ir.scanning.instructions import ScannedLine, is_void_call, local_names, printed_lines
from linkplan.ir.tables.opcodes import (
    CALLS,
    DEBUG_PREFIX,
    DEBUG_RECORDS,
    EVERY_DEBUG_INTRINSIC,
    OPCODES,
    TERMINATORS,
    WITHOUT_RESULT,
)

_WITH_RESULT = OPCODES.keys() - WITHOUT_RESULT
_MAY_BE_DEBUG = DEBUG_RECORDS | {"call"}


def open_function(symbol: Symbol, address_taken: Container[str] = ()) -> Function:
    """A definition's body. To change it, first get `address_taken` from `addresses.pin_blocks`."""
    function = Function(symbol, {}, address_taken)
    with blaming(symbol):
        names = local_names(symbol.parameters)
        if symbol.parameters and len(names) <= symbol.parameters.count(","):  # some may have none
            names = [parameter.name for parameter in function.parameters]
        function.blocks = _read_blocks(read_lines(symbol.body), last_numbered(names))
    return function


def instruction_count(symbol: Symbol) -> int:
    """Debug intrinsics and debug records don't count, and a declaration has none."""
    with blaming(symbol):
        lines = read_lines(symbol.body)
        return sum(1 for _, text, opcode, _ in lines if opcode and not is_debug(opcode, text))


def read_lines(body: str) -> list[ScannedLine]:
    """Its labels and instructions, however they are laid out."""
    if lines := printed_lines(body):
        return lines
    try:
        statements = parse_body(body)
    except Mistake as mistake:
        start = body.rfind("\n", 0, mistake.offset) + 1
        line = body[start:].partition("\n")[0]
        raise malformed(line, f"is not a valid instruction: {mistake.message}") from None
    return [
        (name, operation.text, operation.opcode, "") if operation else ("", "", "", name[1:])
        for name, operation, _ in statements
    ]


def is_debug(opcode: str, text: str) -> bool:
    """Whether it is a debug record, or a call of a debug intrinsic."""
    if opcode != "call" or DEBUG_PREFIX not in text:
        return opcode in DEBUG_RECORDS
    if text.startswith(("call void @llvm.dbg.", "tail call void @llvm.dbg.")):
        return text[text.index("@") :].partition("(")[0].rstrip() in EVERY_DEBUG_INTRINSIC
    return Instruction("", opcode, text).call.callee.text in EVERY_DEBUG_INTRINSIC


def _read_blocks(lines: list[ScannedLine], last: str) -> dict[str, Block]:
    """`last` is the last numbered parameter, and then the last numbered name so far."""
    blocks: dict[str, Block] = {}
    current: list[Instruction] | None = None  # None after a terminator
    for name, text, opcode, label in lines:
        if label or current is None:
            if current is not None:
                _check_end(blocks)
            label = spell_label(label) if label else next_number(last)
            if label in blocks:
                raise malformed(label, "labels two blocks")
            if label[1].isdigit():
                last = label
            current = []
            blocks[label] = Block(label, current)
            if not opcode:
                continue
        instruction = Instruction(name, opcode, text)
        if name:
            if name[1].isdigit():
                last = name
        elif opcode in _MAY_BE_DEBUG and is_debug(opcode, text):
            instruction.opcode = DEBUG
        elif opcode in _WITH_RESULT and _has_result(instruction):
            instruction.name = last = next_number(last)
        current.append(instruction)
        if opcode in TERMINATORS:
            current = None
    if not blocks:
        raise failure("invalid-ir", "the body has no block")
    if current is not None:
        _check_end(blocks)
    return blocks


def _has_result(instruction: Instruction) -> bool:
    if instruction.opcode not in CALLS:
        return True
    return not is_void_call(instruction.text) and instruction.operation.has_result


def _check_end(blocks: dict[str, Block]) -> None:
    """The last block has no known terminator. An instruction of a later LLVM may be one."""
    block = next(reversed(blocks.values()))
    last = block.instructions[-1] if block.instructions else None
    if not last or last.is_known or (last.name and not last.operation.labels):
        raise malformed(block.label, "is a block without a terminator")
