"""The parts of an `alloca`."""

from typing import NamedTuple

from linkplan.ir.body.function import Instruction
from linkplan.ir.body.operands import parse_operand, split_items


class Alloca(NamedTuple):
    type: str
    length: str  # how many of them: a value without its type


def parse_alloca(text: str) -> Alloca:
    type, *rest = split_items(text)
    is_counted = rest and not rest[0].startswith(("align", "addrspace"))
    return Alloca(type, parse_operand(rest[0]).value if is_counted else "1")


def is_fixed_alloca(instruction: Instruction) -> bool:
    """Whether it becomes a slot of the frame, provided that it is in the entry block."""
    if instruction.opcode != "alloca" or instruction.text.split()[1:2] == ["inalloca"]:
        return False
    return parse_alloca(instruction.text).length.isdigit()
