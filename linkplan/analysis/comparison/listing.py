"""A symbol as the lines that are compared: short ones, in an order that means something."""

from collections.abc import Iterator
from typing import NamedTuple

from linkplan.ir.attributes import attribute_list
from linkplan.ir.body.reader import open_function
from linkplan.ir.grammar.operations import parse_operation
from linkplan.ir.module import Module, Symbol
from linkplan.ir.scanning.syntax import split_attachments, split_commas, squeeze
from linkplan.ir.text.writer import symbol_text

_LONGEST_INITIALIZER = 100  # a longer aggregate gets a line for each element


class Line(NamedTuple):
    text: str
    defines: tuple[str, ...] = ()  # local values and blocks


def listing(module: Module, symbol: Symbol) -> list[Line]:
    attributes = sorted(attribute_list(module.attribute_groups, symbol.attributes))
    properties = [
        *attributes,
        *comdat_of(module, symbol),
        *sorted(split_attachments(symbol.attachments)),
    ]
    bare = symbol._replace(attributes="", comdat="", attachments="")
    is_function = symbol.kind == "function" and not symbol.is_declaration
    head, *body = _function_lines(bare) if is_function else _other_lines(bare)
    return [head, *(Line(f"    {each}") for each in properties), *body]


def comdat_of(module: Module, symbol: Symbol) -> list[str]:
    """A comdat that is named after a symbol is renamed with it, so here it mentions the symbol."""
    if not symbol.comdat:
        return []
    leader = f"@{symbol.comdat[1:]}"
    name = leader if leader in module.symbols else symbol.comdat
    return [f"comdat {module.comdats[symbol.comdat]} of {name}"]


def _function_lines(symbol: Symbol) -> Iterator[Line]:
    function = open_function(symbol)
    parameters = [" ".join(filter(None, parameter)) for parameter in function.parameters]
    parameters += ["..."] * function.is_variadic
    header = symbol_text(symbol._replace(content="", parameters=", ".join(parameters)))
    names = (function.entry.label, *(parameter.name for parameter in function.parameters))
    yield Line(header.removesuffix(" {}\n"), names)
    for block in function.blocks.values():
        if block is not function.entry:
            yield Line(f"{block.label}:", (block.label,))
        for instruction in block.instructions:
            name, text = instruction.name, _in_one_order(squeeze(instruction.text))
            yield Line(f"  {name} = {text}", (name,)) if name else Line(f"  {text}")


def _in_one_order(instruction: str) -> str:
    """LLVM prints attachments in the order in which its context first met their kinds."""
    if instruction.count(", !") < 2 or instruction[0] == "#":
        return instruction
    operation = parse_operation(instruction)
    return operation.with_attachments(dict(sorted(operation.attachments)))


def _other_lines(symbol: Symbol) -> list[Line]:
    body = symbol.body
    if len(body) <= _LONGEST_INITIALIZER or body[0] not in "[{":
        return [Line(symbol_text(symbol).rstrip())]
    head = symbol_text(symbol._replace(content=f"{body[0]}...{body[-1]}")).rstrip()
    return [Line(head), *(Line(f"  {element}") for element in split_commas(body[1:-1]))]
