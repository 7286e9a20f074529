"""`call`, `invoke` and `callbr`, and their operand bundles."""

from collections.abc import Iterator

from linkplan.bitcode.records import METADATA_IN_BUNDLE, CallFlag, FunctionCode
from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.flags import flag_fields
from linkplan.bitcode.writing.operands import Field, Operands
from linkplan.ir.grammar.attributes import convention_code
from linkplan.ir.grammar.values import Call, Operation, Value
from linkplan.ir.tables.keywords import CALLING_CONVENTIONS
from linkplan.ir.tables.opcodes import METADATA_IN_BUNDLES_SINCE, TAIL_MARKERS, TYPED_ASM_SINCE
from linkplan.verify.calls import callee_type

_INVOKE_HAS_TYPE = 1 << 13


def convention_number(convention: str, encoding: Encoding) -> int:
    if convention in CALLING_CONVENTIONS:
        return encoding.code(CALLING_CONVENTIONS, convention)
    return convention_code(convention)


def call_fields(operation: Operation, call: Call, operands: Operands) -> list[Field]:
    encoding, signature = operands.encoding, call.signature
    convention = convention_number(call.convention, encoding)
    fields: list[Field] = [
        operands.attributes.list_of(call.attributes, call.result_attributes, call.arguments)
    ]
    others = operation.operands[1 + len(call.arguments) :]
    blocks = [operands.absolute(one) for one in others if one.type.kind == "label"]
    if operation.opcode == "invoke":
        fields += convention | _INVOKE_HAS_TYPE, *blocks
    elif operation.opcode == "callbr":
        fields += convention << 1 | CallFlag.EXPLICIT_TYPE, blocks[0], len(blocks) - 1, *blocks[1:]
    else:
        fast_math = flag_fields(operation, encoding)
        marks = encoding.bits(TAIL_MARKERS, operation.flags) | CallFlag.EXPLICIT_TYPE
        marks |= CallFlag.TAIL * ("musttail" in operation.flags)
        fields += convention << 1 | marks | CallFlag.FAST_MATH * len(fast_math), *fast_math
    fields += encoding.type(signature), *operands.typed(_callee(operation, call, encoding))
    listed = len(signature.parts) - 1
    fields += map(operands.relative, call.arguments[:listed], signature.parts[1:])
    return fields + operands.typed(*call.arguments[listed:])


def bundle_records(call: Call, operands: Operands) -> Iterator[tuple[int, list[Field]]]:
    for bundle in call.bundles:
        fields: list[Field] = [tokens.BUNDLE_TAG + bundle.tag]
        for operand in bundle.operands:
            if operand.metadata:
                operands.encoding.need(METADATA_IN_BUNDLES_SINCE, "metadata in an operand bundle")
                fields += METADATA_IN_BUNDLE, operands.relative(operand)
            else:
                fields += operands.typed(operand)
        yield FunctionCode.BUNDLE, fields


def _callee(operation: Operation, call: Call, encoding: Encoding) -> Value:
    """With the type that the text leaves out."""
    callee, signature = call.callee, call.signature
    space = callee_type(operation, encoding.context).address_space
    if callee.assembly:
        if any(one.name == "elementtype" for each in call.arguments for one in each.attributes):
            encoding.need(TYPED_ASM_SINCE, "`elementtype` on an operand of inline assembly")
        # Its record holds the signature, so each signature makes it a different constant.
        prototype = Value("undef", signature, "", 0)
        callee, space = callee._replace(text=f"{signature} {callee.text}", parts=(prototype,)), 0
    return callee._replace(type=encoding.pointer(signature, space))
