"""Tells local values from types where one name stands for both, as in `%t = alloca %t`.

Marking takes every such name for a type. In an instruction each operand is a type and then a
value, so the first type after a comma, a bracket or an opcode is a type, and what follows is not.
"""

import re

from linkplan.ir.module import Symbol
from linkplan.ir.names import NAME, TYPE_SIGIL
from linkplan.ir.syntax import CLOSING, OPENING, TOKEN
from linkplan.ir.types import type_end

_DEFINED_IN_BODY = re.compile(rf"§(?:[0-9]|{NAME}\s*+=|(?<!x §){NAME}\s*+\])")
_USED_AS_LABEL = re.compile(r"label\s+§")
_DEFINED_AS_PARAMETER = re.compile(rf"§(?<=[\s*]§)(?<!, §)(?<!{{ §){NAME}\s*(?:,|$)")
_BLOCK_ADDRESS = re.compile(rf"(blockaddress\s*\(\s*@{NAME}\s*,\s*)§")
_IS_RESULT = re.compile(r"\s*=")

_BEFORE_A_TYPE = frozenset(
    ", to store ret br switch indirectbr call invoke callbr resume catch filter".split()
)
_BEFORE_A_VALUE = frozenset({"within", "from"})
# Their second operand has no type of its own.
_TWO_VALUES = frozenset(
    "add sub mul udiv sdiv urem srem shl lshr ashr and or xor fadd fsub fmul fdiv frem"
    " icmp fcmp".split()
)


def unmark_block_addresses(text: str) -> str:
    return _BLOCK_ADDRESS.sub(r"\1%", text) if "blockaddress" in text else text


def may_have_marked_locals(function: Symbol, body_is_clear: bool) -> bool:
    if "§" in function.parameters and _DEFINED_AS_PARAMETER.search(function.parameters):
        return True
    body = "" if body_is_clear else function.body
    return bool("§" in body and (_DEFINED_IN_BODY.search(body) or _USED_AS_LABEL.search(body)))


def unmark_locals(function: Symbol) -> Symbol:
    content = None if function.is_declaration else _unmarked(function.body)
    return function._replace(parameters=_unmarked(function.parameters), content=content)


def _unmarked(text: str) -> str:
    characters = list(text)
    wants_type, outer, opcode, previous, position = True, list[bool](), "", "", 0
    while found := TOKEN.search(text, position):
        token, position = found[0], found.end()
        is_result = token[0] == TYPE_SIGIL and _IS_RESULT.match(text, position)
        if previous == "=" and token[0] != '"':
            wants_type, opcode = True, token
        elif token == ",":
            wants_type = opcode != "phi" and (bool(outer) or opcode not in _TWO_VALUES)
        elif token in _BEFORE_A_TYPE:
            wants_type, opcode = True, opcode if outer else token
        elif token in _BEFORE_A_VALUE:
            wants_type = False
        elif (
            wants_type
            and not is_result
            and token != "metadata"
            and (end := type_end(text, found.start())) > 0
        ):
            wants_type, position = False, end
        elif token in OPENING:
            outer.append(wants_type)
            wants_type = opcode != "phi" or len(outer) > 1
        elif token in CLOSING:
            wants_type = outer.pop() if outer else False
        elif token[0] == TYPE_SIGIL and not text.startswith("*", position):
            characters[found.start()] = "%"
        previous = token
    return "".join(characters)
