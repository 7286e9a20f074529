"""`call`, `invoke` and `callbr`, and their operand bundles."""

from linkplan.bitcode.reading import keywords
from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.constants import Value
from linkplan.bitcode.reading.faults import Malformed, Unknown
from linkplan.bitcode.reading.frame import Frame, Instruction, absolute, text_as
from linkplan.bitcode.reading.outline import CALL, HAS_FAST_MATH, INVOKE, signature_index
from linkplan.bitcode.reading.tables import CallShape
from linkplan.bitcode.reading.types import expect_type

CONTINUATION = "\n          "

_TAIL, _MUST_TAIL, _NO_TAIL = 1, 1 << 14, 1 << 16
_NOT_VALUES = ("label", "metadata")
_METADATA_IN_BUNDLE = 0x80000000


def call(frame: Frame, record: Record, stack: list[Value]) -> Instruction:
    callee_at = 5 if record[2] & HAS_FAST_MATH else 4
    return _call_site(frame, record, stack, record[:callee_at], callee_at)


def invoke(frame: Frame, record: Record, stack: list[Value]) -> Instruction:
    result, text = _call_site(frame, record, stack, (*record[:3], record[5]), 6)
    normal, unwind = frame.labels[record[3]], frame.labels[record[4]]
    return result, f"{text}{CONTINUATION}to label {normal} unwind label {unwind}"


def callbr(frame: Frame, record: Record, stack: list[Value]) -> Instruction:
    at = signature_index(record)
    result, text = _call_site(frame, record, stack, (*record[:3], record[at]), at + 1)
    others = ", ".join(f"label {frame.labels[block]}" for block in record[5:at])
    return result, f"{text}{CONTINUATION}to label {frame.labels[record[3]]} [{others}]"


def operand_layout(frame: Frame, record: Record) -> str:
    at = signature_index(record)
    parameters = frame.types[record[at]].parts[1:]
    listed = "".join("." if type.kind in _NOT_VALUES else "v" for type in parameters)
    return f"{'.' * at}t{listed}t*"


def bundle(frame: Frame, next_id: int, record: Record) -> str:
    """Called once all of the function's values are known."""
    inputs = []
    operands = iter(record[2:])
    for operand in operands:
        if operand == _METADATA_IN_BUNDLE:
            inputs.append(f"metadata {frame.metadata_operand(next_id, next(operands, -1))}")
            continue
        value_id = absolute(next_id, operand)
        inputs.append(frame.tables.values.typed(value_id))
        if value_id >= next_id:
            next(operands, None)  # its type
    return f'"{frame.tables.bundle_tags[record[1]]}"({", ".join(inputs)})'


def _call_site(
    frame: Frame, record: Record, stack: list[Value], key: Record, callee_at: int
) -> Instruction:
    tables = frame.tables
    shape = tables.call_shapes.get(key)
    if shape is None:
        shape = tables.call_shapes[key] = _shape(frame, key)
    before_type, type, parameters, _, after_arguments, signature, is_plain = shape
    pointer, callee = stack[-record[callee_at]]
    if pointer.kind != "pointer" or (pointer.parts and pointer.parts[0] is not signature):
        raise Malformed("a callee has the wrong type")
    if pointer.number or tables.program_space:
        before_type += f" addrspace({pointer.number})"
    if is_plain and len(record) - callee_at - 1 == len(parameters):
        arguments = []
        for expected, parameter in parameters:
            callee_at += 1
            actual, argument = stack[-record[callee_at]]
            if actual is not expected:
                expect_type(actual, expected)
            arguments.append(parameter + argument)
    else:
        arguments = _unusual_arguments(frame, shape, record[callee_at + 1 :], stack)
    result = signature.parts[0]
    text = f"{before_type} {type} {callee}({', '.join(arguments)}{after_arguments}"
    return None if result.kind == "void" else result, text


def _unusual_arguments(
    frame: Frame, shape: CallShape, operands: Record, stack: list[Value]
) -> list[str]:
    listed = len(shape.parameters)
    if len(operands) < listed or (len(operands) > listed and not shape.signature.flag):
        raise Malformed("a call does not fit its function type")
    arguments = []
    for index, operand in enumerate(operands):
        if index >= listed:
            type, text = stack[-operand]
            arguments.append(f"{type.text}{shape.attributes.get(index, '')} {text}")
            continue
        type, parameter = shape.parameters[index]
        if type.kind == "metadata":
            text = frame.metadata_operand(frame.next_id, operand)
        else:
            text = frame.labels[operand] if type.kind == "label" else text_as(type, stack[-operand])
        arguments.append(parameter + text)
    if shape.before_type.startswith("musttail") and frame.signature.flag:
        arguments.append("...")
    return arguments


def _shape(frame: Frame, key: Record) -> CallShape:
    code, attributes_id, flags = key[:3]
    if flags >> 18:
        raise Unknown(f"call flags {flags:#x}")
    convention = (flags if code == INVOKE else flags >> 1) & 1023
    if code != CALL:
        opcode = "invoke" if code == INVOKE else "callbr"
    elif flags & (_MUST_TAIL | _NO_TAIL):
        opcode = "notail call" if flags & _NO_TAIL else "musttail call"
    else:
        opcode = "tail call" if flags & _TAIL else "call"
    if len(key) > 4:
        opcode += keywords.fast_math(key[3])
    signature = frame.types[key[-1]]
    if signature.kind != "function":
        raise Malformed("a call has no function type")
    function, result, by_position = frame.tables.attributes.lists[attributes_id]
    parameters, is_plain = [], not flags & _MUST_TAIL
    for index, type in enumerate(signature.parts[1:]):
        parameters.append((type, f"{type.text}{by_position.get(index, '')} "))
        is_plain = is_plain and type.kind not in _NOT_VALUES
    return CallShape(
        opcode + keywords.calling_convention(convention, frame.tables.version) + result,
        (signature if signature.flag else signature.parts[0]).text,
        parameters,
        by_position,
        f"){function}",
        signature,
        is_plain,
    )
