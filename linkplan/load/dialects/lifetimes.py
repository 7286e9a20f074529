"""Since LLVM 22 a lifetime marker has no size, and must name an `alloca` itself, not a cast."""

from collections.abc import Iterable

from linkplan.ir.body.errors import blaming
from linkplan.ir.body.function import Instruction, with_attachments
from linkplan.ir.grammar.constants import is_zero
from linkplan.ir.module import Symbol
from linkplan.load.dialects.calls import instructions_of, replace_calls
from linkplan.load.dialects.marks import LIFETIME_MARKERS


def with_sizeless_markers(function: Symbol) -> str:
    instructions = instructions_of(function)
    with blaming(function):
        allocas = _allocas_by_address(instructions)
    untraced = []

    def marker(old: Instruction) -> str:
        pointer = old.call.arguments[-1] if old.call.arguments else None
        if not pointer or pointer.text not in allocas:
            untraced.append(old)
            return ""
        call = f"call void {old.call.callee.text}({pointer.type} {allocas[pointer.text]})"
        return with_attachments(call, old.split_attachments()[1])

    body = replace_calls(function, instructions, LIFETIME_MARKERS, marker)
    if untraced:  # To lose a start and keep its end would be wrong. To lose all only costs stack.
        return replace_calls(function, instructions, LIFETIME_MARKERS, lambda _: "")
    return body


def _allocas_by_address(instructions: Iterable[Instruction]) -> dict[str, str]:
    """Each `alloca`, by its own name and by those of the values that are the same address."""
    allocas: dict[str, str] = {}
    for one in instructions:
        if one.opcode == "alloca":
            allocas[one.name] = one.name
        elif one.opcode in ("bitcast", "getelementptr") and allocas.keys() & one.operands:
            base, *indices = one.operation.operands
            if base.text in allocas and all(map(is_zero, indices)):
                allocas[one.name] = allocas[base.text]
    return allocas
