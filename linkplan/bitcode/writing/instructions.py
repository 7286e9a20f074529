"""The fields of each instruction's record: a rule for each form in `tables/opcodes.py`."""

from collections.abc import Callable

from linkplan.bitcode.records import AllocaFlag, FunctionCode
from linkplan.bitcode.writing import calls, tokens
from linkplan.bitcode.writing.flags import flag_fields
from linkplan.bitcode.writing.operands import LATER_LOCAL, Field, Operands
from linkplan.diagnostics import LinkplanError
from linkplan.ir.grammar.bodies import member_type
from linkplan.ir.grammar.constants import parse_constant
from linkplan.ir.grammar.values import Operation, Value
from linkplan.ir.tables.opcodes import (
    ALLOCA_SPACES_SINCE,
    ATOMIC_OPERATIONS,
    OPCODES,
    ORDERINGS,
    PREDICATES,
)
from linkplan.ir.types import VOID, Type

Rule = Callable[[Operation, Operands], list[Field]]

_ATOMIC_CODES = {"load": FunctionCode.LOAD_ATOMIC, "store": FunctionCode.STORE_ATOMIC}
_ONE = parse_constant("i32 1")


def instruction_records(operation: Operation, operands: Operands) -> list[tuple[int, list[Field]]]:
    """Its own, after one for each bundle."""
    row = OPCODES[operation.opcode]
    operands.encoding.need(row.since, f"`{row.name}`")
    if operation.call:
        own = calls.call_fields(operation, operation.call, operands)
        return [*calls.bundle_records(operation.call, operands), (row.record, own)]
    if row.form == "debug record":
        return [_debug_record(operation, operands)]
    code = _ATOMIC_CODES[row.name] if "atomic" in operation.flags else row.record
    return [(code, _RULES[row.form](operation, operands))]


def _stated(operation: Operation) -> Type:
    return operation.stated_type or VOID


def _all_typed(operation: Operation, operands: Operands) -> list[Field]:
    return operands.typed(*operation.operands)


def _all_relative(operation: Operation, operands: Operands) -> list[Field]:
    return list(map(operands.relative, operation.operands))


# Terminators


def _br(operation: Operation, operands: Operands) -> list[Field]:
    first, *others = _all_relative(operation, operands)
    return [*others, first]


def _switch(operation: Operation, operands: Operands) -> list[Field]:
    """Or an `indirectbr`."""
    subject, *targets = operation.operands
    type = operands.encoding.type(subject.type)
    return [type, operands.relative(subject), *map(operands.absolute, targets)]


def _catchswitch(operation: Operation, operands: Operands) -> list[Field]:
    parent, *blocks = _all_relative(operation, operands)
    return [parent, len(blocks) - ("caller" not in operation.flags), *blocks]


# Arithmetic, vectors, aggregates and conversions


def _arithmetic(operation: Operation, operands: Operands) -> list[Field]:
    """Or a comparison."""
    encoding, opcode, (first, *others) = operands.encoding, operation.opcode, operation.operands
    operator = OPCODES[opcode].operator
    if opcode in PREDICATES:
        operator = encoding.code(PREDICATES[opcode], operation.variant)
    fields = [*operands.typed(first), *map(operands.relative, others)]
    return [*fields, operator, *flag_fields(operation, encoding)]


def _insertelement(operation: Operation, operands: Operands) -> list[Field]:
    vector, element, index = operation.operands
    inserted = operands.relative(element, vector.type.scalar)
    return [*operands.typed(vector), inserted, *operands.typed(index)]


def _shufflevector(operation: Operation, operands: Operands) -> list[Field]:
    first, second, mask = operation.operands
    return [*operands.typed(first), operands.relative(second, first.type), operands.relative(mask)]


def _member(operation: Operation, operands: Operands) -> list[Field]:
    encoding = operands.encoding
    for inserted in operation.operands[1:]:
        encoding.expect(inserted.type, member_type(operation, encoding.module.types))
    return [*operands.typed(*operation.operands), *operation.indices]


def _cast(operation: Operation, operands: Operands) -> list[Field]:
    encoding, operator = operands.encoding, OPCODES[operation.opcode].operator
    fields = [*operands.typed(*operation.operands), encoding.type(_stated(operation)), operator]
    return fields + flag_fields(operation, encoding)


# Memory


def _alloca(operation: Operation, operands: Operands) -> list[Field]:
    encoding, type, (count,) = operands.encoding, _stated(operation), operation.operands or (_ONE,)
    high, low = divmod(_alignment(operation, type, operands), 32)
    packed = high << 8 | low | AllocaFlag.EXPLICIT_TYPE
    packed |= AllocaFlag.IN_ALLOCA * ("inalloca" in operation.flags)
    packed |= AllocaFlag.SWIFT_ERROR * ("swifterror" in operation.flags)
    fields: list[Field] = [encoding.type(type), encoding.type(count.type)]
    fields += operands.absolute(count), packed
    space = operation.address_space or 0
    if space == encoding.context.layout.alloca_address_space:
        return fields
    encoding.need(ALLOCA_SPACES_SINCE, "an `alloca` outside the data layout's address space")
    return [*fields, space]


def _load(operation: Operation, operands: Operands) -> list[Field]:
    type, (address,) = _stated(operation), operation.operands
    fields = [*_address(address, type, operands), operands.encoding.type(type)]
    return fields + _access(operation, type, operands)


def _store(operation: Operation, operands: Operands) -> list[Field]:
    value, address = operation.operands
    fields = _address(address, value.type, operands) + operands.typed(value)
    return fields + _access(operation, value.type, operands)


def _cmpxchg(operation: Operation, operands: Operands) -> list[Field]:
    address, compared, new = operation.operands
    return [
        *_address(address, compared.type, operands),
        *operands.typed(compared),
        operands.relative(new, compared.type),
        int("volatile" in operation.flags),
        *_ordering(operation, operands),
        operands.encoding.code(ORDERINGS, operation.orderings[1]),
        int("weak" in operation.flags),
        operands.encoding.alignment(operation.alignment),
    ]


def _atomicrmw(operation: Operation, operands: Operands) -> list[Field]:
    address, value = operation.operands
    return [
        *_address(address, value.type, operands),
        *operands.typed(value),
        operands.encoding.code(ATOMIC_OPERATIONS, operation.variant),
        int("volatile" in operation.flags),
        *_ordering(operation, operands),
        operands.encoding.alignment(operation.alignment),
    ]


def _getelementptr(operation: Operation, operands: Operands) -> list[Field]:
    encoding, source, (base, *indices) = operands.encoding, _stated(operation), operation.operands
    flags = sum(flag_fields(operation, encoding))
    return [
        flags,
        encoding.type(source),
        *_address(base, source, operands),
        *operands.typed(*indices),
    ]


def _address(address: Value, pointee: Type, operands: Operands) -> list[Field]:
    operands.encoding.expect_pointee(address.type, pointee)
    return operands.typed(address)


def _access(operation: Operation, type: Type, operands: Operands) -> list[Field]:
    ordering = _ordering(operation, operands) if operation.orderings else ()
    return [_alignment(operation, type, operands), int("volatile" in operation.flags), *ordering]


def _ordering(operation: Operation, operands: Operands) -> list[Field]:
    ordering = operands.encoding.code(ORDERINGS, operation.orderings[0])
    return [ordering, tokens.SYNC_SCOPE + operation.sync_scope]


def _alignment(operation: Operation, type: Type, operands: Operands) -> int:
    """Where the text has none, the layout gives it. A reader may use an updated layout."""
    if operation.alignment:
        return operands.encoding.alignment(operation.alignment)
    layout = operands.encoding.context.layout
    try:
        return layout.alignment(type.text, preferred=operation.opcode == "alloca").bit_length()
    except LinkplanError:
        return 0  # only LLVM knows the layout of a target's own type


# The rest


def _phi(operation: Operation, operands: Operands) -> list[Field]:
    fields: list[Field] = [operands.encoding.type(_stated(operation))]
    for value, block in zip(operation.operands[::2], operation.operands[1::2], strict=True):
        fields += operands.signed(value), operands.absolute(block)
    return fields + flag_fields(operation, operands.encoding)


def _select(operation: Operation, operands: Operands) -> list[Field]:
    condition, first, second = operation.operands
    choices = [*operands.typed(first), operands.relative(second, first.type)]
    return [*choices, *operands.typed(condition), *flag_fields(operation, operands.encoding)]


def _va_arg(operation: Operation, operands: Operands) -> list[Field]:
    type, (arguments,) = operands.encoding.type, operation.operands
    return [type(arguments.type), operands.relative(arguments), type(_stated(operation))]


def _landingpad(operation: Operation, operands: Operands) -> list[Field]:
    type, clauses = operands.encoding.type(_stated(operation)), operation.operands
    fields: list[Field] = [type, int("cleanup" in operation.flags), len(clauses)]
    for clause in clauses:
        fields += int(clause.type.kind == "array"), *operands.typed(clause)
    return fields


def _pad(operation: Operation, operands: Operands) -> list[Field]:
    parent, *arguments = operation.operands
    return [operands.relative(parent), len(arguments), *operands.typed(*arguments)]


def _debug_record(record: Operation, operands: Operands) -> tuple[int, list[Field]]:
    code, (*described, location) = OPCODES[record.opcode].record, record.operands
    if code == FunctionCode.DBG_LABEL:
        return code, [operands.metadata(location), *map(operands.metadata, described)]
    value, variable, expression, *assignment = described
    fields: list[Field] = [*map(operands.metadata, (location, variable, expression))]
    local = value.metadata
    if code == FunctionCode.DBG_VALUE and isinstance(local, Value) and local.kind == "local":
        slot = operands.relative(local)
        if slot.mode != LATER_LOCAL:
            return FunctionCode.DBG_PLAIN_VALUE, [*fields, slot]
    if assignment:
        identity, address, address_expression = assignment
        assignment = [identity, address_expression, address]
    return code, [*fields, *map(operands.metadata, (value, *assignment))]


_RULES: dict[str, Rule] = {
    "ret": _all_typed,
    "br": _br,
    "switch": _switch,
    "indirectbr": _switch,
    "resume": _all_typed,
    "catchswitch": _catchswitch,
    "catchret": _all_relative,
    "cleanupret": _all_relative,
    "unreachable": _all_typed,
    "unary": _arithmetic,
    "binary": _arithmetic,
    "extractelement": _all_typed,
    "insertelement": _insertelement,
    "shufflevector": _shufflevector,
    "extractvalue": _member,
    "insertvalue": _member,
    "alloca": _alloca,
    "load": _load,
    "store": _store,
    "fence": _ordering,
    "cmpxchg": _cmpxchg,
    "atomicrmw": _atomicrmw,
    "getelementptr": _getelementptr,
    "cast": _cast,
    "compare": _arithmetic,
    "phi": _phi,
    "select": _select,
    "freeze": _all_typed,
    "va_arg": _va_arg,
    "landingpad": _landingpad,
    "pad": _pad,
}
