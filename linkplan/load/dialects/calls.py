"""Replacing instructions, such as the calls of one intrinsic, in a body's text."""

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

    def changed(one: Instruction) -> str:
        is_candidate = one.opcode == "call" and prefix in one.text
        is_call = is_candidate and one.call.callee.text.startswith(prefix)
        return replacement(one) if is_call else one.text

    return replace_instructions(function, instructions, changed)


def replace_instructions(
    function: Symbol, instructions: list[Instruction], change: Callable[[Instruction], str]
) -> str:
    """The body, with the text that `change` gives for each instruction."""
    body, parts, position = function.body, list[str](), 0
    with blaming(function):
        for one in instructions:
            if (text := change(one)) != one.text:
                start = body.index(one.text, position)
                parts += body[position:start], text
                position = start + len(one.text)
    return "".join([*parts, body[position:]])
