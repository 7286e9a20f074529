"""Closing a function: its blocks become text again, laid out and numbered as LLVM would."""

from collections import Counter
from collections.abc import Callable

from linkplan.ir.body.errors import blaming, malformed
from linkplan.ir.body.function import DEBUG, Function, Instruction
from linkplan.ir.body.reader import is_debug, read_lines
from linkplan.ir.module import Symbol
from linkplan.ir.scanning.instructions import substitute_locals


def close_function(function: Function) -> Symbol:
    """Call it only if the function changed: else its `symbol` is still right."""
    names = _final_names(function)
    lines: list[str] = []
    for block in function.blocks.values():
        label = names[block.label][1:]
        if lines or not label.isdigit():
            lines.append(f"\n{label}:" if lines else f"{label}:")
        lines += [
            f"  {one.name} = {one.text}" if one.name else _indented(one.text)
            for one in block.instructions
        ]
    with blaming(function.symbol):
        try:
            body = substitute_locals("\n".join(lines), names.__getitem__)
        except KeyError as missing:
            raise malformed(missing.args[0], "is used but not defined") from None
    parameters = [
        " ".join(filter(None, (type, attributes, names[name])))
        for type, attributes, name in function.parameters
    ]
    return function.symbol._replace(
        content=f"\n{body}\n", parameters=", ".join(parameters + ["..."] * function.is_variadic)
    )


def rewritten_body(function: Symbol, rewrite: Callable[[Instruction], str]) -> str:
    """With new text for each instruction, where "" removes one. All names and numbers stay."""
    lines: list[str] = []
    with blaming(function):
        for name, text, opcode, label in read_lines(function.body):
            if label:
                lines.append(f"\n{label}:" if lines else f"{label}:")
                continue
            instruction = Instruction(name, DEBUG if is_debug(opcode, text) else opcode, text)
            if new := rewrite(instruction):
                lines.append(f"  {name} = {new}" if name else _indented(new))
    return "\n".join(["", *lines, ""])


def _indented(text: str) -> str:
    return f"    {text}" if text[0] == "#" else f"  {text}"


def _final_names(function: Function) -> dict[str, str]:
    defined = function.defined_names()
    names = dict(zip(defined, defined, strict=True))
    if len(names) < len(defined):
        with blaming(function.symbol):
            raise malformed(Counter(defined).most_common(1)[0][0], "is defined twice")
    numbered = [name for name in defined if name[1].isdigit()]
    names.update(zip(numbered, [f"%{number}" for number in range(len(numbered))], strict=True))
    return names
