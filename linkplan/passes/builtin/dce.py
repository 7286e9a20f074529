"""Removes the instructions whose results nothing uses and that do nothing else."""

from collections import Counter
from dataclasses import dataclass

from linkplan.ir.attributes import AttributesByName, call_attributes
from linkplan.ir.body.function import DEBUG, Function, Instruction
from linkplan.ir.module import Module
from linkplan.ir.scanning.instructions import local_names, rebind_locals
from linkplan.ir.scanning.references import references
from linkplan.ir.tables.opcodes import PURE
from linkplan.passes.base import FunctionContext, FunctionPass
from linkplan.passes.properties import BODY_PROPERTIES, Contract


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
    operands = local_names(" ".join([one.text for one in code]))
    used = {"", *operands}  # "" is the name of an instruction without a result
    pending = [one for one in code if one.name not in used and _only_computes(one, module)]
    if not pending:
        return set()
    uses, definitions = Counter(operands), {one.name: one for one in code}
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
        return not instruction.operation.flags  # `atomic`, `volatile`, or one of a later LLVM
    if instruction.opcode != "call":
        return instruction.opcode in PURE
    if not _mentions_willreturn(instruction.text, module):
        return False
    call = instruction.call
    if call.bundles or call.callee.assembly or "musttail" in instruction.operation.flags:
        return False
    attributes = call_attributes(call, module)
    return "willreturn" in attributes and "nounwind" in attributes and _only_reads(attributes)


def _mentions_willreturn(call: str, module: Module) -> bool:
    """Most calls whose results are unused have effects, which this shows without parsing."""
    symbols = (module.symbols.get(name) for name in references(call, "@"))
    text = " ".join([call, *(symbol.attributes for symbol in symbols if symbol)])
    groups = [module.attribute_groups[name] for name in references(text, "#")]
    return any("willreturn" in one for one in (text, *groups))


def _only_reads(attributes: AttributesByName) -> bool:
    if "memory" in attributes:
        return set((attributes["memory"].accesses or {}).values()) <= {"none", "read"}
    return "readnone" in attributes or "readonly" in attributes
