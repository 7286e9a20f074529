"""One instruction: all its rules that don't depend on the rest of the function."""

from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.metadata import is_reference
from linkplan.ir.grammar.values import Call, Node, Operation, Value
from linkplan.ir.tables.opcodes import DEBUG_RECORDS
from linkplan.ir.types import pointer
from linkplan.verify.calls import callee_type, check_call
from linkplan.verify.context import Context
from linkplan.verify.metadata import check_metadata
from linkplan.verify.operations import check_operation
from linkplan.verify.values import check_value

# For each operand: `v` for a value or other metadata, and `n` for a node.
_RECORD_OPERANDS = {"#dbg_label": "nn", "#dbg_assign": "vnnnvnn"}


def check_instruction(
    operation: Operation, context: Context, typed_pointers: bool = False
) -> list[Value]:
    """Returns the locals that it uses, those inside metadata too.

    Whether an attachment suits it is for `check_attachment`, since a template lacks the node.
    """
    used: list[Value] = []
    operands, call = operation.operands, operation.call
    if call:
        check_call(operation, call, context)
        operands = _ordinary_operands(operation, call, context, typed_pointers)
    elif operation.opcode in DEBUG_RECORDS:
        _check_debug_record(operation)
    for operand in operands:
        if operand.kind == "local":
            used.append(operand)
        elif operand.metadata:
            check_metadata(operand.metadata, context, operand.start, used)
        elif operand.kind != "integer":
            check_value(operand, context)
    check_operation(operation, context)
    for _, node in operation.attachments:
        check_metadata(node, context, operation.start)
    return used


def _ordinary_operands(
    operation: Operation, call: Call, context: Context, typed_pointers: bool
) -> tuple[Value, ...]:
    """Only a callee can be assembly. Only it, or what a bundle names, can be an intrinsic."""
    operands = operation.operands[1:]
    if call.bundles:  # as in Objective-C's `"clang.arc.attachedcall"(ptr @llvm.objc.retain...)`
        bundled = (operand for bundle in call.bundles for operand in bundle.operands)
        exempt = {operand.start for operand in bundled if context.is_intrinsic(operand)}
        operands = tuple(operand for operand in operands if operand.start not in exempt)
    if call.callee.assembly or context.is_intrinsic(call.callee):
        return operands
    space = callee_type(operation, context).address_space
    type = pointer(space, call.signature if typed_pointers else None)
    return (*operands, call.callee._replace(type=type))


def _check_debug_record(record: Operation) -> None:
    wanted = _RECORD_OPERANDS.get(record.opcode, "vnnn")
    if len(record.operands) != len(wanted) or record.attachments:
        raise Mistake(f"`{record.opcode}` has {len(wanted)} operands", record.start)
    for operand, kind in zip(record.operands, wanted, strict=True):
        if kind == "n" and not (
            is_reference(operand.metadata) or isinstance(operand.metadata, Node)
        ):
            raise Mistake(f"`{operand.text[:40]}` is not a metadata node", operand.start)
