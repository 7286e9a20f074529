"""Tells local values from types where one name stands for both, as in `%t = alloca %t`.

Marking takes every such name for a type. The few functions that may have one are parsed, and what
the grammar finds in the place of a value gets its `%` back.
"""

from collections.abc import Iterable

from linkplan.ir.module import Symbol
from linkplan.ir.names import NAME, TYPE_SIGIL
from linkplan.ir.scanning.references import references
from linkplan.regexes import regex

_DEFINED_IN_BODY = regex(rf"§(?:[0-9]|{NAME}\s*+=|(?<!x §){NAME}\s*+\])")
_USED_AS_LABEL = regex(r"label\s+§")
_DEFINED_AS_PARAMETER = regex(rf"§(?<=[\s*]§)(?<!, §)(?<!{{ §){NAME}\s*(?:,|$)")
_BLOCK_ADDRESS = regex(rf"(blockaddress\s*\(\s*@{NAME}\s*,\s*)§")


def unmark_block_addresses(text: str) -> str:
    return _BLOCK_ADDRESS.sub(r"\1%", text) if "blockaddress" in text else text


def may_have_marked_locals(function: Symbol, body_is_clear: bool) -> bool:
    if "§" in function.parameters and _DEFINED_AS_PARAMETER.search(function.parameters):
        return True
    body = "" if body_is_clear else function.body
    return bool("§" in body and (_DEFINED_IN_BODY.search(body) or _USED_AS_LABEL.search(body)))


def unmark_locals(function: Symbol) -> Symbol:
    from linkplan.ir.body.errors import blaming, malformed
    from linkplan.ir.grammar.bodies import parse_body
    from linkplan.ir.grammar.constants import values_within
    from linkplan.ir.grammar.symbols import parse_signature, signature_text

    with blaming(function):
        parameters, statements = parse_signature(function).parameters, parse_body(function.body)
        names = {one.text for one in parameters} | {one.name for one in statements}
        starts = [start for name, _, start in statements if name]
        for operation in filter(None, (statement.operation for statement in statements)):
            if not operation.is_known and names.intersection(references(operation.text, "§")):
                raise malformed(operation.text, "is not known, and names a type or a value")
            values = (value for operand in operation.operands for value in values_within(operand))
            starts += [value.start for value in values if value.kind == "local"]
    before_parameters = len(signature_text(function)) - len(function.parameters) - 1
    in_parameters = (one.start - before_parameters for one in parameters if one.text)
    return function._replace(
        parameters=_unmarked(function.parameters, in_parameters),
        content=None if function.is_declaration else _unmarked(function.body, starts),
    )


def _unmarked(text: str, starts: Iterable[int]) -> str:
    characters = list(text)
    for start in starts:
        if characters[start] == TYPE_SIGIL:
            characters[start] = "%"
    return "".join(characters)
