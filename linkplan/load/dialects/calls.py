"""Replacing the calls of an intrinsic that returns nothing, in a body's text."""

from collections.abc import Callable

from linkplan.ir.body.errors import blaming
from linkplan.ir.body.function import Instruction
from linkplan.ir.body.reader import read_lines
from linkplan.ir.module import Symbol


def instructions_of(function: Symbol) -> list[Instruction]:
    with blaming(function):
        lines = read_lines(function.body)
    return [Instruction(name, opcode, text) for name, text, opcode, _ in lines if opcode]


def replace_calls(
    function: Symbol,
    instructions: list[Instruction],
    prefix: str,
    replacement: Callable[[Instruction], str],
) -> str:
    """The body, with new text for each call of a function whose name starts with `prefix`."""
    body, parts, position = function.body, list[str](), 0
    with blaming(function):
        for one in instructions:
            is_candidate = one.opcode == "call" and prefix in one.text
            if is_candidate and one.call.callee.text.startswith(prefix):
                start = body.index(one.text, position)
                parts += body[position:start], replacement(one)
                position = start + len(one.text)
    return "".join([*parts, body[position:]])
