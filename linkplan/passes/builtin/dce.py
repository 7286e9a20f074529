"""Removes the instructions whose results nothing uses and that do nothing else."""

import re
from collections import Counter
from dataclasses import dataclass

from linkplan.ir.body.calls import call_attributes, parse_call
from linkplan.ir.body.function import Function, Instruction
from linkplan.ir.body.opcodes import DEBUG, PURE
from linkplan.ir.body.values import local_names, rebind_locals
from linkplan.ir.module import Module
from linkplan.passes.base import FunctionContext, FunctionPass
from linkplan.passes.properties import BODY_PROPERTIES, Contract

_ORDERED_LOAD = re.compile(r"load\s+(?:atomic|volatile)\b")
_WRITES_NOTHING = re.compile(r"readnone|readonly|memory\s*\((?!.*write).*\)")


@dataclass(frozen=True)
class DeadCodeElimination(FunctionPass):
    name = "dce"
    contract = Contract(preserves=BODY_PROPERTIES)

    def run(self, function: Function, context: FunctionContext) -> bool:
        dead = _dead_values(function, context.module)
        if not dead:
            return False
        for block in function.blocks.values():
            block.instructions = [one for one in block.instructions if one.name not in dead]
        # A debugger then shows the variable as optimised out, rather than its earlier value.
        unknown = dict.fromkeys(dead, "poison")
        for instruction in function.instructions():
            if instruction.opcode == DEBUG:
                instruction.text = rebind_locals(instruction.text, unknown)
        return True


def _dead_values(function: Function, module: Module) -> set[str]:
    code = [one for one in function.instructions() if one.opcode != DEBUG]
    uses = Counter(local_names(" ".join([one.text for one in code])))
    unused = [one for one in code if one.name and one.name not in uses]
    pending = [one for one in unused if _only_computes(one, module)]
    definitions = {one.name: one for one in code} if pending else {}
    dead = set()
    while pending:
        instruction = pending.pop()
        dead.add(instruction.name)
        for operand in instruction.operands:
            uses[operand] -= 1
            definition = None if uses[operand] else definitions.get(operand)
            if definition and _only_computes(definition, module):
                pending.append(definition)
    return dead


def _only_computes(instruction: Instruction, module: Module) -> bool:
    if instruction.opcode == "load":
        return not _ORDERED_LOAD.match(instruction.text)
    if instruction.opcode != "call":
        return instruction.opcode in PURE
    call = parse_call(instruction.text)
    if call.bundles or call.callee.startswith("asm") or call.head.startswith("musttail"):
        return False
    attributes = call_attributes(call, module)
    always_returns = "willreturn" in attributes and "nounwind" in attributes
    return always_returns and any(map(_WRITES_NOTHING.fullmatch, attributes))
