"""Opening a function: its text becomes blocks, and what was implicit gets its number."""

import re
from collections.abc import Container

from linkplan.diagnostics import failure
from linkplan.ir.body.calls import returns_value
from linkplan.ir.body.errors import blaming, malformed
from linkplan.ir.body.function import Block, Function, Instruction, Parameter
from linkplan.ir.body.opcodes import CALLS, DEBUG, TERMINATORS, WITHOUT_RESULT
from linkplan.ir.body.statements import Statement, split_statements
from linkplan.ir.module import Symbol
from linkplan.ir.names import NAME, spell_bytes, unescape
from linkplan.ir.syntax import split_commas
from linkplan.ir.types import split_type

_DEBUG_INTRINSIC = re.compile(r"[^(\"]*@llvm\.dbg\.")
_PARAMETER_NAME = re.compile(rf"%{NAME}$")


def open_function(symbol: Symbol, address_taken: Container[str] = ()) -> Function:
    """A definition's body. To change it, first get `address_taken` from `addresses.pin_blocks`."""
    with blaming(symbol):
        listed = split_commas(symbol.parameters)
        is_variadic = listed[-1:] == ["..."]
        parameters, last_numbered = _read_parameters(listed[: len(listed) - is_variadic])
        blocks = _read_blocks(split_statements(symbol.body), last_numbered)
    return Function(symbol, parameters, is_variadic, blocks, address_taken)


def instruction_count(symbol: Symbol) -> int:
    """Debug intrinsics and debug records don't count, and a declaration has none."""
    with blaming(symbol):
        statements = split_statements(symbol.body)
    return sum(1 for _, text, opcode, _ in statements if opcode and not _is_debug(opcode, text))


def _is_debug(opcode: str, text: str) -> bool:
    if opcode == "call":
        return "@llvm.dbg." in text and _DEBUG_INTRINSIC.match(text) is not None
    return opcode[0] == "#"


def _read_parameters(listed: list[str]) -> tuple[list[Parameter], str]:
    parameters, last_numbered = [], "%-1"
    for item in listed:
        type, rest = split_type(item)
        if not type:
            raise malformed(item, "is not a valid parameter")
        found = _PARAMETER_NAME.search(rest)
        name = found[0] if found else _successor(last_numbered)
        if name[1].isdigit():
            last_numbered = name
        parameters.append(Parameter(type, rest.removesuffix(name).rstrip(), name))
    return parameters, last_numbered


def _read_blocks(statements: list[Statement], last_numbered: str) -> dict[str, Block]:
    blocks: dict[str, Block] = {}
    current: list[Instruction] | None = None  # None after a terminator
    for name, text, opcode, label in statements:
        if current is None:
            label = _spell_label(label) if label else _successor(last_numbered)
            if label in blocks:
                raise malformed(label, "labels two blocks")
            if label[1].isdigit():
                last_numbered = label
            current = []
            blocks[label] = Block(label, current)
            if not opcode:
                continue
        elif label:
            break
        if not name and opcode not in WITHOUT_RESULT:
            if _is_debug(opcode, text):
                opcode = DEBUG
            elif opcode not in CALLS or returns_value(text):
                name = last_numbered = _successor(last_numbered)
        elif name[1:2].isdigit():
            last_numbered = name
        current.append(Instruction(name, opcode, text))
        if opcode in TERMINATORS:
            current = None
    if not blocks:
        raise failure("invalid-ir", "the body has no block")
    if current is not None:
        raise malformed(next(reversed(blocks)), "is a block without a terminator")
    return blocks


def _spell_label(label: str) -> str:
    """A block's label as references to it spell it."""
    if label.isdigit():
        return "%" + (label.lstrip("0") or "0")
    return spell_bytes("%", unescape(label[1:-1]) if label[0] == '"' else label)


def _successor(numbered: str) -> str:
    if not re.fullmatch(r"%(?:-1|[0-9]{1,10})", numbered):
        raise malformed(numbered, "is not a valid name")
    return f"%{int(numbered[1:]) + 1}"
