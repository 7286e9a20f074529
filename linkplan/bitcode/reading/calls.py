"""`call`, `invoke` and `callbr`, and their operand bundles."""

from typing import NamedTuple

from linkplan.bitcode.layouts import signature_index
from linkplan.bitcode.reading.attributes import AttributeList
from linkplan.bitcode.reading.faults import Malformed, Unknown
from linkplan.bitcode.reading.fields import calling_convention, fast_math
from linkplan.bitcode.reading.frame import Frame, PrintedInstruction, Stack, absolute, text_as
from linkplan.bitcode.reading.types import expect_type
from linkplan.bitcode.reading.upgrades import CallArgument
from linkplan.bitcode.records import METADATA_IN_BUNDLE, CallFlag, FunctionCode, Record
from linkplan.ir.tables.intrinsics import element_typed_arguments
from linkplan.ir.types import Type

CONTINUATION = "\n          "

_NOT_VALUES = ("label", "metadata")


class CallTemplate(NamedTuple):
    """The text that calls share when they have the same attributes, flags and function type."""

    before_type: str  # `tail call fastcc noundef`
    type: str
    parameters: list[tuple[Type, str]]  # with `ptr nonnull `, for each that the type lists
    attributes: AttributeList
    after_arguments: str  # `) #3`
    signature: Type
    result: Type | None
    is_plain: bool  # it passes only values, and only as many as the type lists


def print_call(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    callee_at = 5 if record[2] & CallFlag.FAST_MATH else 4
    return _call_site(frame, record, stack, record[:callee_at], callee_at)


def print_invoke(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    result, text = _call_site(frame, record, stack, (*record[:3], record[5]), 6)
    normal, unwind = frame.labels[record[3]], frame.labels[record[4]]
    return result, f"{text}{CONTINUATION}to label {normal} unwind label {unwind}"


def print_callbr(frame: Frame, record: Record, stack: Stack) -> PrintedInstruction:
    at = signature_index(record)
    result, text = _call_site(frame, record, stack, (*record[:3], record[at]), at + 1)
    others = ", ".join(f"label {frame.labels[block]}" for block in record[5:at])
    return result, f"{text}{CONTINUATION}to label {frame.labels[record[3]]} [{others}]"


def bundle(frame: Frame, next_id: int, record: Record) -> str:
    """The text of an operand bundle. All of the function's values must be known by now."""
    inputs = []
    operands = iter(record[2:])
    for operand in operands:
        if operand == METADATA_IN_BUNDLE:
            inputs.append(f"metadata {frame.metadata_operand(next_id, next(operands, -1))}")
            continue
        value_id = absolute(next_id, operand)
        inputs.append(frame.tables.values.typed(value_id))
        if value_id >= next_id:
            next(operands, None)  # its type
    return f'"{frame.tables.bundle_tags[record[1]]}"({", ".join(inputs)})'


def _call_site(
    frame: Frame, record: Record, stack: Stack, key: Record, callee_at: int
) -> PrintedInstruction:
    """`key` is the part of the record that its template depends on."""
    tables = frame.tables
    template: CallTemplate | None = tables.call_templates.get(key)
    if template is None:
        template = tables.call_templates[key] = _template(frame, key)
    before_type, type, parameters, _, after_arguments, signature, result, is_plain = template
    pointer, callee = stack[-record[callee_at]]
    if pointer.kind != "pointer" or (pointer.parts and pointer.parts[0] is not signature):
        raise Malformed("a callee has the wrong type")
    if pointer.address_space or tables.program_space:
        before_type += f" addrspace({pointer.address_space})"
    if is_plain and len(record) - callee_at - 1 == len(parameters):
        arguments = []
        for expected, parameter in parameters:
            callee_at += 1
            actual, argument = stack[-record[callee_at]]
            if actual is not expected:
                expect_type(actual, expected)
            arguments.append(parameter + argument)
    else:
        listed = _unusual_arguments(frame, template, record[callee_at + 1 :], stack)
        if tables.needs_upgrades:
            listed = _upgraded(frame, template, callee, listed)
        arguments = [parameter + value for parameter, value in listed]
    return result, f"{before_type} {type} {callee}({', '.join(arguments)}{after_arguments}"


def _unusual_arguments(
    frame: Frame, template: CallTemplate, operands: Record, stack: Stack
) -> list[CallArgument]:
    listed = len(template.parameters)
    if len(operands) < listed or (len(operands) > listed and not template.signature.is_variadic):
        raise Malformed("a call does not fit its function type")
    arguments = []
    for (type, parameter), operand in zip(template.parameters, operands, strict=False):
        if type.kind == "metadata":
            text = frame.metadata_operand(frame.next_id, operand)
        else:
            text = frame.labels[operand] if type.kind == "label" else text_as(type, stack[-operand])
        arguments.append((parameter, text))
    for index, operand in enumerate(operands[listed:], listed):
        type, text = stack[-operand]
        arguments.append((f"{type.text}{template.attributes.on_parameter(index, type)} ", text))
    if template.before_type.startswith("musttail") and frame.signature.is_variadic:
        arguments.append(("...", ""))
    return arguments


def _upgraded(
    frame: Frame, template: CallTemplate, callee: str, arguments: list[CallArgument]
) -> list[CallArgument]:
    if old := frame.tables.old_intrinsics.get(callee):
        return old.arguments(arguments)
    for index in element_typed_arguments(callee):
        (pointer, parameter), (_, value) = template.parameters[index], arguments[index]
        if pointer.parts and "elementtype(" not in parameter:
            arguments[index] = f"{parameter}elementtype({pointer.parts[0].text}) ", value
    return arguments


def _template(frame: Frame, key: Record) -> CallTemplate:
    code, attributes_id, flags = key[:3]
    if flags >> 18:
        raise Unknown(f"call flags {flags:#x}")
    convention = (flags if code == FunctionCode.INVOKE else flags >> 1) & 1023
    if code != FunctionCode.CALL:
        opcode = "invoke" if code == FunctionCode.INVOKE else "callbr"
    elif flags & (CallFlag.MUST_TAIL | CallFlag.NO_TAIL):
        opcode = "notail call" if flags & CallFlag.NO_TAIL else "musttail call"
    else:
        opcode = "tail call" if flags & CallFlag.TAIL else "call"
    if len(key) > 4:
        opcode += fast_math(key[3])
    signature = frame.types[key[-1]]
    if signature.kind != "function":
        raise Malformed("a call has no function type")
    tables, result, types = frame.tables, signature.parts[0], signature.parts[1:]
    attributes = tables.attributes.lists[attributes_id]
    parameters, is_plain = [], not (flags & CallFlag.MUST_TAIL or tables.needs_upgrades)
    for index, type in enumerate(types):
        parameters.append((type, f"{type.text}{attributes.on_parameter(index, type)} "))
        if type.kind in _NOT_VALUES:
            is_plain = False
    return CallTemplate(
        opcode + calling_convention(convention, tables.version) + attributes.on_result(result),
        (signature if signature.is_variadic else result).text,
        parameters,
        attributes,
        f"){attributes.function}",
        signature,
        None if result.kind == "void" else result,
        is_plain,
    )
