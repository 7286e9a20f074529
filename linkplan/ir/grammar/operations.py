"""Instructions: one rule for each form in `tables/opcodes.py`, in LangRef's order."""

from collections.abc import Callable

from linkplan.ir import types
from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.grammar.attributes import (
    is_new_word,
    read_alignment,
    read_attributes,
    read_convention,
    read_flags,
    read_word,
)
from linkplan.ir.grammar.constants import read_typed_value, read_value
from linkplan.ir.grammar.metadata import read_attachment, read_metadata
from linkplan.ir.grammar.values import Bundle, Call, Operation, Value
from linkplan.ir.tables.opcodes import (
    ATOMIC_OPERATIONS,
    OPCODES,
    ORDERINGS,
    PREDICATES,
    TAIL_MARKERS,
)
from linkplan.ir.types import LABEL, METADATA, POINTER, TOKEN, Type, read_address_space, read_type

FormParser = Callable[[Cursor, Operation], None]

UNKNOWN_TYPE = Type("unknown", "")  # of what an instruction that is not known mentions


def parse_operation(text: str) -> Operation:
    """`text` is one instruction, without the name of its result."""
    cursor = Cursor(text)
    operation = read_operation(cursor)
    cursor.finish()
    return operation


def read_operation(cursor: Cursor) -> Operation:
    start, marker = cursor.offset, ""
    if cursor.token in TAIL_MARKERS and cursor.following == "call":
        marker = cursor.take()
    operation = Operation(cursor.token, start)
    if row := OPCODES.get(cursor.token):
        cursor.take()
        if row.flags.words:
            operation.flags = read_flags(cursor, row.flags.words)
        if marker:
            operation.flags = (marker, *operation.flags)
        _RULES[row.form](cursor, operation)
    elif is_new_word(cursor.token):
        _unknown(cursor, operation)
    else:
        raise Mistake(f"`{cursor.token[:40]}` is not an instruction", cursor.offset, cursor.token)
    operation.text = cursor.since(start)
    operation.attachments_start = start + len(operation.text)
    if cursor.token == ",":
        while cursor.accept(","):
            operation.attachments += (read_attachment(cursor),)
        operation.text = cursor.since(start)
    return operation


def _unknown(cursor: Cursor, operation: Operation) -> None:
    """An instruction of a later LLVM. Its operands are all the names that it mentions."""
    cursor.new_words.append((cursor.token, cursor.offset))
    previous, depth = cursor.take(), 0
    while cursor.token and (depth or _goes_on(cursor)):
        start, token = cursor.offset, cursor.take()
        if token[0] == "%":
            type = LABEL if previous == "label" else UNKNOWN_TYPE
            operation.operands += (Value("local", type, token, start),)
        elif token[0] == "@":
            operation.operands += (Value("global", POINTER, token, start),)
        previous, depth = token, depth + (token in "([{") - (token in ")]}")


def _goes_on(cursor: Cursor) -> bool:
    """An unknown instruction ends with its line, unless the next goes on as in an `invoke`."""
    if cursor.starts_line:
        return cursor.token in ("to", "unwind") and cursor.following == "label"
    return not (cursor.token == "," and cursor.following[:1] == "!")


def _has_more(cursor: Cursor) -> bool:
    """Takes the comma before another operand, but not the one before an attachment."""
    return cursor.token == "," and cursor.following[:1] != "!" and cursor.accept(",")


def _after(cursor: Cursor, separator: str) -> Value:
    """The separator, and then a value with its type."""
    cursor.expect(separator)
    return read_value(cursor, read_type(cursor))


def _label(cursor: Cursor) -> Value:
    cursor.expect("label")
    return read_value(cursor, LABEL)


def _label_after(cursor: Cursor, separator: str) -> Value:
    cursor.expect(separator)
    return _label(cursor)


def _labels(cursor: Cursor) -> tuple[Value, ...]:
    cursor.expect("[")
    return tuple([_label(cursor) for _ in cursor.items("]")])


def _keywords(cursor: Cursor, operation: Operation, *in_order: str) -> None:
    """Each is optional, and becomes a flag."""
    for word in in_order:
        if cursor.accept(word):
            operation.flags += (word,)
    if is_new_word(cursor.token):
        operation.flags += read_flags(cursor, in_order)


def _typed_values(count: int) -> FormParser:
    def rule(cursor: Cursor, operation: Operation) -> None:
        for position in range(count):
            operation.operands += (_after(cursor, ",") if position else read_typed_value(cursor),)

    return rule


# Terminators


def _ret(cursor: Cursor, operation: Operation) -> None:
    if (type := read_type(cursor)).kind != "void":
        operation.operands = (read_value(cursor, type),)


def _br(cursor: Cursor, operation: Operation) -> None:
    if cursor.token == "label":
        operation.operands = (_label(cursor),)
    else:
        condition = read_typed_value(cursor)
        operation.operands = condition, _label_after(cursor, ","), _label_after(cursor, ",")


def _switch(cursor: Cursor, operation: Operation) -> None:
    operands = [read_typed_value(cursor), _label_after(cursor, ",")]
    cursor.expect("[")
    while not cursor.accept("]"):
        operands += read_typed_value(cursor), _label_after(cursor, ",")
    operation.operands = tuple(operands)


def _indirectbr(cursor: Cursor, operation: Operation) -> None:
    address = read_typed_value(cursor)
    cursor.expect(",")
    operation.operands = (address, *_labels(cursor))


def _token_after(cursor: Cursor, word: str) -> Value:
    cursor.expect(word)
    return read_value(cursor, TOKEN)


def _unwind(cursor: Cursor, operation: Operation) -> None:
    cursor.expect("unwind")
    if cursor.accept("to"):
        cursor.expect("caller")
        operation.flags = ("caller",)
    else:
        operation.operands += (_label(cursor),)


def _catchswitch(cursor: Cursor, operation: Operation) -> None:
    operation.operands = (_token_after(cursor, "within"), *_labels(cursor))
    _unwind(cursor, operation)


def _catchret(cursor: Cursor, operation: Operation) -> None:
    operation.operands = _token_after(cursor, "from"), _label_after(cursor, "to")


def _cleanupret(cursor: Cursor, operation: Operation) -> None:
    operation.operands = (_token_after(cursor, "from"),)
    _unwind(cursor, operation)


# Arithmetic, aggregates and conversions


def _binary(cursor: Cursor, operation: Operation) -> None:
    left = read_typed_value(cursor)
    cursor.expect(",")
    operation.operands = left, read_value(cursor, left.type)


def _compare(cursor: Cursor, operation: Operation) -> None:
    operation.variant = read_word(cursor, PREDICATES[operation.opcode])
    _binary(cursor, operation)


def _member(cursor: Cursor, operation: Operation) -> None:
    operation.operands = (read_typed_value(cursor),)
    if operation.opcode == "insertvalue":
        operation.operands += (_after(cursor, ","),)
    cursor.expect(",")
    operation.indices = (cursor.number("an index", bits=32),)
    while _has_more(cursor):
        operation.indices += (cursor.number("an index", bits=32),)


def _conversion(cursor: Cursor, operation: Operation) -> None:
    operation.operands = (read_typed_value(cursor),)
    cursor.expect("," if operation.opcode == "va_arg" else "to")
    operation.stated_type = read_type(cursor)


# Memory


def _alloca(cursor: Cursor, operation: Operation) -> None:
    _keywords(cursor, operation, "inalloca", "swifterror")
    operation.stated_type = read_type(cursor)
    if cursor.following not in ("align", "addrspace") and _has_more(cursor):
        operation.operands = (read_typed_value(cursor),)
    if cursor.following == "align":
        _alignment(cursor, operation)
    if cursor.following == "addrspace" and cursor.accept(","):
        operation.address_space = read_address_space(cursor)


def _load(cursor: Cursor, operation: Operation) -> None:
    _keywords(cursor, operation, "atomic", "volatile")
    operation.stated_type = read_type(cursor)
    operation.operands = (_after(cursor, ","),)
    _access(cursor, operation, orderings="atomic" in operation.flags)


def _store(cursor: Cursor, operation: Operation) -> None:
    _keywords(cursor, operation, "atomic", "volatile")
    operation.operands = read_typed_value(cursor), _after(cursor, ",")
    _access(cursor, operation, orderings="atomic" in operation.flags)


def _fence(cursor: Cursor, operation: Operation) -> None:
    _orderings(cursor, operation, 1)


def _cmpxchg(cursor: Cursor, operation: Operation) -> None:
    _keywords(cursor, operation, "weak", "volatile")
    operation.operands = read_typed_value(cursor), _after(cursor, ","), _after(cursor, ",")
    _access(cursor, operation, orderings=2)


def _atomicrmw(cursor: Cursor, operation: Operation) -> None:
    if cursor.accept("volatile"):
        operation.flags = ("volatile",)
    operation.variant = read_word(cursor, ATOMIC_OPERATIONS)
    operation.operands = read_typed_value(cursor), _after(cursor, ",")
    _access(cursor, operation, orderings=1)


def _access(cursor: Cursor, operation: Operation, orderings: int) -> None:
    """What follows the operands of an access: that many atomic orderings, and its alignment."""
    if orderings:
        _orderings(cursor, operation, orderings)
    _alignment(cursor, operation)


def _orderings(cursor: Cursor, operation: Operation, count: int) -> None:
    if cursor.accept("syncscope"):
        cursor.expect("(")
        operation.sync_scope = cursor.string("the name of a scope")
        cursor.expect(")")
    operation.orderings = tuple([read_word(cursor, ORDERINGS) for _ in range(count)])


def _alignment(cursor: Cursor, operation: Operation) -> None:
    while cursor.following == "align" and cursor.accept(","):
        cursor.take()
        operation.alignment = read_alignment(cursor)


def _getelementptr(cursor: Cursor, operation: Operation) -> None:
    operation.stated_type = read_type(cursor)
    operands = [_after(cursor, ",")]
    while _has_more(cursor):
        operands.append(read_typed_value(cursor))
    operation.operands = tuple(operands)


# The rest


def _phi(cursor: Cursor, operation: Operation) -> None:
    operation.stated_type = type = read_type(cursor)
    operands: list[Value] = []
    # In a block without predecessors it has no entries.
    while _has_more(cursor) if operands else cursor.token == "[":
        cursor.expect("[")
        operands.append(read_value(cursor, type))
        cursor.expect(",")
        operands.append(read_value(cursor, LABEL))
        cursor.expect("]")
    operation.operands = tuple(operands)


def _call(cursor: Cursor, operation: Operation) -> None:
    convention, result_attributes = read_convention(cursor), read_attributes(cursor)
    if cursor.token == "addrspace":
        operation.address_space = read_address_space(cursor)
    signature = read_type(cursor)
    callee = read_value(cursor, POINTER)
    arguments = _arguments(cursor, "(", ")", forwards="musttail" in operation.flags)
    if signature.kind != "function":
        signature = types.function(signature, [argument.type for argument in arguments])
    attributes, bundles = read_attributes(cursor), _bundles(cursor)
    operation.call = Call(
        convention, result_attributes, signature, callee, arguments, attributes, bundles
    )
    operation.operands = (callee, *arguments, *(one for each in bundles for one in each.operands))
    if operation.opcode == "invoke":
        operation.operands += _label_after(cursor, "to"), _label_after(cursor, "unwind")
    elif operation.opcode == "callbr":
        operation.operands += (_label_after(cursor, "to"), *_labels(cursor))


def _bundles(cursor: Cursor) -> tuple[Bundle, ...]:
    if not cursor.accept("["):
        return ()
    if cursor.token == "]":
        cursor.expected("an operand bundle")
    return tuple(
        Bundle(cursor.string("the name of an operand bundle"), _arguments(cursor, "(", ")"))
        for _ in cursor.items("]")
    )


def _arguments(
    cursor: Cursor, opening: str, closing: str, *, forwards: bool = False
) -> tuple[Value, ...]:
    """A call that `forwards` its caller's variadic arguments ends with `...`."""
    cursor.expect(opening)
    arguments = []
    for _ in cursor.items(closing):
        if forwards and cursor.following == closing and cursor.accept("..."):
            continue
        type = read_type(cursor)
        if type.kind == "metadata":
            arguments.append(_metadata_value(cursor))
        elif cursor.token[:1] not in "%@" and (attributes := read_attributes(cursor)):
            arguments.append(read_value(cursor, type)._replace(attributes=attributes))
        else:
            arguments.append(read_value(cursor, type))
    return tuple(arguments)


def _metadata_value(cursor: Cursor) -> Value:
    start = cursor.offset
    if cursor.token in ("null", "distinct"):
        cursor.expected("metadata")
    metadata = read_metadata(cursor)
    return Value("metadata", METADATA, cursor.since(start), start, metadata=metadata)


def _landingpad(cursor: Cursor, operation: Operation) -> None:
    """A clause is a filter if and only if its operand is an array."""
    operation.stated_type = read_type(cursor)
    if cursor.accept("cleanup"):
        operation.flags = ("cleanup",)
    while cursor.token in ("catch", "filter"):
        clause, operand = cursor.take(), read_typed_value(cursor)
        if (clause == "filter") != (operand.type.kind == "array"):
            raise Mistake(f"a `{clause}` cannot have the type `{operand.type}`", operand.start)
        operation.operands += (operand,)


def _pad(cursor: Cursor, operation: Operation) -> None:
    operation.operands = (_token_after(cursor, "within"), *_arguments(cursor, "[", "]"))


def _debug_record(cursor: Cursor, operation: Operation) -> None:
    cursor.expect("(")
    operation.operands = tuple([_metadata_value(cursor) for _ in cursor.items(")")])


_RULES: dict[str, FormParser] = {
    "ret": _ret,
    "br": _br,
    "switch": _switch,
    "indirectbr": _indirectbr,
    "resume": _typed_values(1),
    "catchswitch": _catchswitch,
    "catchret": _catchret,
    "cleanupret": _cleanupret,
    "unreachable": _typed_values(0),
    "unary": _typed_values(1),
    "binary": _binary,
    "extractelement": _typed_values(2),
    "insertelement": _typed_values(3),
    "shufflevector": _typed_values(3),
    "extractvalue": _member,
    "insertvalue": _member,
    "alloca": _alloca,
    "load": _load,
    "store": _store,
    "fence": _fence,
    "cmpxchg": _cmpxchg,
    "atomicrmw": _atomicrmw,
    "getelementptr": _getelementptr,
    "cast": _conversion,
    "compare": _compare,
    "phi": _phi,
    "select": _typed_values(3),
    "freeze": _typed_values(1),
    "call": _call,
    "va_arg": _conversion,
    "landingpad": _landingpad,
    "pad": _pad,
    "debug record": _debug_record,
}
