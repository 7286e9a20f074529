"""Closing a function: its blocks become text again, laid out and numbered as LLVM would."""

from collections import Counter

from linkplan.ir.body.errors import blaming, malformed
from linkplan.ir.body.function import Function
from linkplan.ir.body.values import substitute_locals
from linkplan.ir.module import Symbol


def close_function(function: Function) -> Symbol:
    """Call it only if the function changed: else its `symbol` is still right."""
    names = _final_names(function)
    lines: list[str] = []
    for block in function.blocks.values():
        label = names[block.label][1:]
        if lines or not label.isdigit():
            lines.append(f"\n{label}:" if lines else f"{label}:")
        lines += [
            f"  {instruction.name} = {instruction.text}"
            if instruction.name
            else ("    " if instruction.text[0] == "#" else "  ") + instruction.text
            for instruction in block.instructions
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


def _final_names(function: Function) -> dict[str, str]:
    defined = function.defined_names()
    names = dict(zip(defined, defined, strict=True))
    if len(names) < len(defined):
        with blaming(function.symbol):
            raise malformed(Counter(defined).most_common(1)[0][0], "is defined twice")
    numbered = [name for name in defined if name[1].isdigit()]
    names.update(zip(numbered, [f"%{number}" for number in range(len(numbered))], strict=True))
    return names
