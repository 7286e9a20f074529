"""Turns the constant expressions among a function's operands into instructions.

    store i32 1, ptr getelementptr (i8, ptr @g, i64 4)

becomes a `getelementptr` and a `store`. An expression's operands are expanded in turn, and an
aggregate that holds an expression is built by `insertvalue` or `insertelement`.
"""

import re
from collections import defaultdict
from dataclasses import dataclass

from linkplan.analysis.control_flow import ControlFlow
from linkplan.ir.body.calls import parse_call
from linkplan.ir.body.errors import malformed
from linkplan.ir.body.function import Function, Instruction
from linkplan.ir.body.opcodes import (
    ARITHMETIC,
    CALLS,
    COMPARISONS,
    DEBUG,
    EXCEPTION_PADS,
    EXPRESSIONS,
)
from linkplan.ir.body.operands import location_of
from linkplan.ir.body.phis import parse_phi
from linkplan.ir.names import STRING
from linkplan.ir.syntax import bracket_end, split_commas
from linkplan.ir.types import parse_type, split_type, type_start
from linkplan.passes.base import FunctionContext, FunctionPass
from linkplan.passes.properties import BODY_PROPERTIES, Contract

_EXPRESSION = re.compile(
    rf"(?<![-\w$.%@§])(?P<head>(?P<opcode>{'|'.join(sorted(EXPRESSIONS))})(?:\s+(?!inrange)[a-z]+)*)"
    r"\s*(?:inrange\s*\([^)]*\)\s*)?\("
)
_MAY_TRAP = re.compile(r"\b[su](?:div|rem)\b[\sa-z]*\(")
# Inline assembly and most intrinsics may insist on a constant.
_NEEDS_CONSTANTS = re.compile(r'asm\b|@"?llvm\.(?!mem(?:cpy|move|set)\.)')
_LEFT_ALONE = EXCEPTION_PADS | {DEBUG, "phi", "alloca"}
_STRING = re.compile(STRING)


@dataclass(frozen=True)
class ExpandConstantExpressions(FunctionPass):
    name = "expand-constexpr"
    contract = Contract(preserves=BODY_PROPERTIES)

    def run(self, function: Function, context: FunctionContext) -> bool:
        changed = _expand_phis(function)
        for block in function.blocks.values():
            pending, done = block.instructions.copy(), []
            while pending:  # backwards, so that new instructions get their turn
                done.append(pending.pop())
                if done[-1].opcode not in _LEFT_ALONE and _holds_expression(done[-1].text):
                    expansion = _Expansion(function, location_of(done[-1].text))
                    expansion.expand_operands(done[-1])
                    pending += expansion.instructions
            changed |= len(done) > len(block.instructions)
            block.instructions = done[::-1]
        return changed


def _holds_expression(text: str) -> bool:
    return "(" in text and _EXPRESSION.search(_STRING.sub('""', text)) is not None


def _expand_phis(function: Function) -> bool:
    """A `phi`'s operand is computed in the predecessor, even if that then goes another way."""
    flow = ControlFlow(function)
    expansions: dict[str, _Expansion] = defaultdict(lambda: _Expansion(function, ""))
    for label, block in function.blocks.items():
        for instruction in block.phis:
            if not _holds_expression(instruction.text):
                continue
            phi = parse_phi(instruction.text)
            for source in dict.fromkeys(flow.predecessors[label]):
                value = phi.value_from(source)
                has_room = function.blocks[source].terminator.opcode != "catchswitch"
                if has_room and _holds_expression(value) and not _MAY_TRAP.search(value):
                    phi.incoming[source] = expansions[source].expand(phi.type, value)
            instruction.text = phi.text(flow.predecessors[label])
    for source, expansion in expansions.items():
        function.blocks[source].instructions[-1:-1] = expansion.instructions
    return bool(expansions)


class _Expansion:
    """Gathers the instructions that replace the outermost expressions of some operands."""

    def __init__(self, function: Function, location: str) -> None:
        self._function, self._location = function, location
        self.instructions: list[Instruction] = []

    def expand_operands(self, instruction: Instruction) -> None:
        if instruction.opcode in CALLS:
            self._expand_call(instruction)
            return
        start = type_start(instruction.text)
        if start < 0:
            raise malformed(instruction.text)
        items = split_commas(instruction.text[start:])
        shares_type = instruction.opcode in ARITHMETIC | COMPARISONS
        for index, item in enumerate(items):
            type, value = split_type(item)
            if index == 1 and shares_type:
                items[index] = self.expand(split_type(items[0])[0], item)
            elif type and value and not (index == 2 and instruction.opcode == "shufflevector"):
                items[index] = f"{type} {self.expand(type, value)}"
        instruction.text = instruction.text[:start] + ", ".join(items)

    def expand(self, type: str, text: str) -> str:
        """`text`, with a name for the constant that it starts with if that holds an expression."""
        found = _EXPRESSION.match(text)
        if not found and not text.startswith(("[", "{", "<")):
            return text
        start = found.end() - 1 if found else 0
        end = bracket_end(text, start)
        if end < 0:
            raise malformed(text, "is not a valid constant")
        if found:
            return self._expression(found, split_commas(text[start + 1 : end - 1])) + text[end:]
        return self._aggregate(type, text[:end]) + text[end:]

    def _expand_call(self, instruction: Instruction) -> None:
        call = parse_call(instruction.text)
        if _NEEDS_CONSTANTS.match(call.callee):
            return
        arguments = [one._replace(value=self.expand(one.type, one.value)) for one in call.arguments]
        forwarded = ["..."] * call.argument_text.rstrip().endswith("...")
        listed = ", ".join([*map(str, arguments), *forwarded])
        instruction.text = str(
            call._replace(callee=self.expand("", call.callee), argument_text=listed)
        )

    def _expression(self, found: re.Match[str], operands: list[str]) -> str:
        opcode = found["opcode"]
        if opcode in ARITHMETIC | COMPARISONS:
            operands[1:] = [split_type(operand)[1] for operand in operands[1:]]
        listed = ", ".join(operand.removeprefix("inrange").lstrip() for operand in operands)
        return self._add(opcode, f"{found['head']} {listed}")

    def _aggregate(self, type: str, constant: str) -> str:
        if not _holds_expression(constant):
            return constant
        is_vector = parse_type(type).kind == "vector"
        brackets = re.fullmatch(r"(<\s*\{|.)(.*?)(\}\s*>|.)", constant, re.DOTALL)
        if not brackets:
            raise malformed(constant, "is not a valid constant")
        elements = split_commas(brackets[2])
        computed = {n: element for n, element in enumerate(elements) if _holds_expression(element)}
        for index, element in computed.items():
            elements[index] = f"{split_type(element)[0]} poison"
        value = f"{brackets[1]} {', '.join(elements)} {brackets[3]}"
        opcode, index_type = ("insertelement", "i32 ") if is_vector else ("insertvalue", "")
        for index, element in computed.items():
            value = self._add(opcode, f"{opcode} {type} {value}, {element}, {index_type}{index}")
        return value

    def _add(self, opcode: str, text: str) -> str:
        name = self._function.fresh_name()
        self.instructions.append(Instruction(name, opcode, text + self._location))
        return name
