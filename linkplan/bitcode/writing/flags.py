"""The flags of instructions and constant expressions, as the bits of one field."""

from linkplan.bitcode.writing.encoding import Encoding
from linkplan.ir.grammar.values import Operation
from linkplan.ir.tables.opcodes import FAST_MATH, OPCODES

# `fast` stands for all the others, and LLVM no longer writes its own bit.
_ALL_FAST_MATH = sum(1 << code for name, code in FAST_MATH.codes.items() if name != "fast")


def flag_fields(operation: Operation, encoding: Encoding) -> list[int]:
    """The field, which is left out if it would be 0."""
    if not operation.flags:
        return []
    bits = encoding.bits(OPCODES[operation.opcode].flags, operation.flags)
    return [_ALL_FAST_MATH] if "fast" in operation.flags else [bits] if bits else []
