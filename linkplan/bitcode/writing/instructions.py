"""Encodes one instruction, with a slot for each field that depends on where it stands.

A rule for each form in `ir/tables/opcodes.py` lists the fields of the record. How an operand among
them is stored is said by the record's layout (`bitcode/layouts.py`).
"""

from collections.abc import Callable, Container, Iterator, Sequence
from typing import NamedTuple

from linkplan.bitcode import layouts
from linkplan.bitcode.records import (
    INVOKE_HAS_TYPE,
    METADATA_IN_BUNDLE,
    AllocaFlag,
    CallFlag,
    FunctionCode,
)
from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.attributes import Attributes
from linkplan.bitcode.writing.bitstream import Token
from linkplan.bitcode.writing.constants import Constants
from linkplan.bitcode.writing.encoding import Encoding, flag_fields
from linkplan.bitcode.writing.nodes import metadata_token
from linkplan.bitcode.writing.pools import Constant
from linkplan.diagnostics import LinkplanError
from linkplan.ir.grammar.attributes import convention_code
from linkplan.ir.grammar.constants import parse_constant
from linkplan.ir.grammar.metadata import is_reference
from linkplan.ir.grammar.operations import member_type
from linkplan.ir.grammar.values import Bundle, Call, Metadata, Node, Operation, Value
from linkplan.ir.tables.keywords import CALLING_CONVENTIONS
from linkplan.ir.tables.opcodes import (
    ALLOCA_SPACES_SINCE,
    ATOMIC_OPERATIONS,
    METADATA_IN_BUNDLES_SINCE,
    OPCODES,
    ORDERINGS,
    PREDICATES,
    TAIL_MARKERS,
    TYPED_ASM_SINCE,
)
from linkplan.ir.types import VOID, Type
from linkplan.verify.calls import callee_type

_ATOMIC_CODES = {"load": FunctionCode.LOAD_ATOMIC, "store": FunctionCode.STORE_ATOMIC}
_ONE = parse_constant("i32 1")

_Fields = Sequence[Token | Value | Type]


class Mode:
    """How a slot is filled. Most operands are *relative*: they count back from the next ID."""

    RELATIVE_LOCAL, RELATIVE_CONSTANT = 0, 1
    LOCAL, CONSTANT = 2, 3  # the number of a block, or a value's own ID
    SIGNED_LOCAL, SIGNED_CONSTANT = 4, 5  # relative, and a phi's
    LATER_LOCAL = 6  # relative, and not yet defined
    METADATA_OPERAND, METADATA_ARGUMENT = 7, 8  # by its ID, and relative


class WrappedLocal(NamedTuple):
    """A local value as metadata."""

    type: str
    hole: int


class ArgumentList(NamedTuple):
    members: tuple["MetadataSource", ...]


# A number is that of a node's hole. A string is a token, in which a node may still be a hole.
MetadataSource = int | str | WrappedLocal | ArgumentList


class Slot(NamedTuple):
    mode: int
    source: Constant | MetadataSource  # for a local, the number of its hole


class Operands:
    """Makes the slots of one line, and notes what they need.

    `later` are the holes whose values are defined further down.
    """

    def __init__(
        self,
        encoding: Encoding,
        constants: Constants,
        attributes: Attributes,
        later: Container[int],
    ) -> None:
        self._encoding, self._attributes, self._constants = encoding, attributes, constants
        self._later = later
        self.local_types: dict[int, str] = {}
        self.constants: list[Constant] = []

    def records(self, operation: Operation) -> Iterator[tuple[int, list[Token | Slot]]]:
        """The code and fields of the instruction's record, after one for each bundle."""
        encoding, row, call = self._encoding, OPCODES[operation.opcode], operation.call
        encoding.need(row.since, f"`{row.name}`")
        if call:
            for bundle in call.bundles:
                yield self._record(FunctionCode.BUNDLE, _bundle(bundle, encoding))
            fields = _call(operation, call, encoding, self._attributes)
            at = len(fields) - len(call.arguments) - 1
            layout = layouts.call_layout(row.record, at, call.signature)
            yield self._record(row.record, fields, layout)
        elif row.form == "debug record":
            yield self._record(*_debug_record(operation, self._later))
        else:
            code = _ATOMIC_CODES[row.name] if "atomic" in operation.flags else row.record
            yield self._record(code, _RULES.get(row.form, _in_order)(operation, encoding))

    def metadata_source(self, metadata: Metadata) -> MetadataSource:
        if isinstance(metadata, Value) and metadata.kind == "local":
            return WrappedLocal(self._encoding.type(metadata.type), self._hole(metadata))
        if isinstance(metadata, Node) and metadata.kind == "DIArgList":
            return ArgumentList(tuple(map(self.metadata_source, metadata.operands)))
        if isinstance(metadata, str) and is_reference(metadata):
            return int(metadata[1:])
        return metadata_token(metadata)

    def _record(
        self, code: int, fields: _Fields, layout: str = ""
    ) -> tuple[int, list[Token | Slot]]:
        letters = layouts.letters(layout or layouts.IN_FUNCTIONS[code], len(fields))
        encoded: list[Token | Slot] = []
        for letter, field in zip(letters, fields, strict=True):
            if isinstance(field, Value):
                encoded.append(slot := self._slot(letter, field))
                if letter == "t" and slot.mode == Mode.LATER_LOCAL:
                    encoded.append(self._encoding.type(field.type))
            else:
                encoded.append(self._encoding.type(field) if isinstance(field, Type) else field)
        return code, encoded

    def _slot(self, letter: str, value: Value) -> Slot:
        if letter in "MD":
            return Slot(Mode.METADATA_OPERAND, self.metadata_source(value.metadata or value))
        if value.metadata:
            return Slot(Mode.METADATA_ARGUMENT, self.metadata_source(value.metadata))
        if value.kind != "local":
            constant = self._constants.of(value)
            self.constants += *constant.within, constant
            modes = {"a": Mode.CONSTANT, "s": Mode.SIGNED_CONSTANT}
            return Slot(modes.get(letter, Mode.RELATIVE_CONSTANT), constant)
        hole = self._hole(value)
        if letter == "a" or value.type.kind == "label":
            return Slot(Mode.LOCAL, hole)
        if letter == "s":
            return Slot(Mode.SIGNED_LOCAL, hole)
        return Slot(Mode.LATER_LOCAL if hole in self._later else Mode.RELATIVE_LOCAL, hole)

    def _hole(self, local: Value) -> int:
        hole = int(local.text[1:])
        self.local_types[hole] = self._encoding.type(local.type)
        return hole


def convention_number(convention: str, encoding: Encoding) -> int:
    if convention in CALLING_CONVENTIONS:
        return encoding.code(CALLING_CONVENTIONS, convention)
    return convention_code(convention)


def _stated(operation: Operation) -> Type:
    return operation.stated_type or VOID


def _in_order(operation: Operation, encoding: Encoding) -> _Fields:
    """The rule of every form that has no other."""
    return operation.operands


# Terminators and calls


def _br(operation: Operation, encoding: Encoding) -> _Fields:
    first, *others = operation.operands
    return [*others, first]


def _switch(operation: Operation, encoding: Encoding) -> _Fields:
    """Or an `indirectbr`."""
    return [operation.operands[0].type, *operation.operands]


def _catchswitch(operation: Operation, encoding: Encoding) -> _Fields:
    parent, *blocks = operation.operands
    return [parent, len(blocks) - ("caller" not in operation.flags), *blocks]


def _call(operation: Operation, call: Call, encoding: Encoding, attributes: Attributes) -> _Fields:
    convention = convention_number(call.convention, encoding)
    blocks = [
        each for each in operation.operands[1 + len(call.arguments) :] if each.type.kind == "label"
    ]
    leading: _Fields
    if operation.opcode == "invoke":
        leading = convention | INVOKE_HAS_TYPE, *blocks
    elif operation.opcode == "callbr":
        leading = convention << 1 | CallFlag.EXPLICIT_TYPE, blocks[0], len(blocks) - 1, *blocks[1:]
    else:
        fast_math = flag_fields(operation, encoding)
        flags = encoding.bits(TAIL_MARKERS, operation.flags) | CallFlag.EXPLICIT_TYPE
        flags |= CallFlag.TAIL * ("musttail" in operation.flags)
        leading = convention << 1 | flags | CallFlag.FAST_MATH * len(fast_math), *fast_math
    for argument, parameter in zip(call.arguments, call.signature.parts[1:], strict=False):
        encoding.expect(argument.type, parameter)
    listed = attributes.list_of(call.attributes, call.result_attributes, call.arguments)
    return [listed, *leading, call.signature, _callee(operation, call, encoding), *call.arguments]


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


def _bundle(bundle: Bundle, encoding: Encoding) -> _Fields:
    fields: list[Token | Value] = [tokens.BUNDLE_TAG + bundle.tag]
    for operand in bundle.operands:
        if operand.metadata:
            encoding.need(METADATA_IN_BUNDLES_SINCE, "metadata in an operand bundle")
            fields.append(METADATA_IN_BUNDLE)
        fields.append(operand)
    return fields


# Arithmetic, vectors, aggregates and conversions


def _arithmetic(operation: Operation, encoding: Encoding) -> _Fields:
    """Or a comparison."""
    opcode, operator = operation.opcode, OPCODES[operation.opcode].operator
    if opcode in PREDICATES:
        operator = encoding.code(PREDICATES[opcode], operation.variant)
    return [*operation.operands, operator, *flag_fields(operation, encoding)]


def _vector(operation: Operation, encoding: Encoding) -> _Fields:
    first, second, _ = operation.operands
    is_shuffle = operation.opcode == "shufflevector"
    encoding.expect(second.type, first.type if is_shuffle else first.type.scalar)
    return operation.operands


def _member(operation: Operation, encoding: Encoding) -> _Fields:
    for inserted in operation.operands[1:]:
        encoding.expect(inserted.type, member_type(operation, encoding.module.types))
    return [*operation.operands, *operation.indices]


def _cast(operation: Operation, encoding: Encoding) -> _Fields:
    operator = OPCODES[operation.opcode].operator
    return [*operation.operands, _stated(operation), operator, *flag_fields(operation, encoding)]


# Memory


def _alloca(operation: Operation, encoding: Encoding) -> _Fields:
    type, (count,) = _stated(operation), operation.operands or (_ONE,)
    high, low = divmod(_alignment(operation, type, encoding), 32)
    packed = high << 8 | low | AllocaFlag.EXPLICIT_TYPE
    packed |= AllocaFlag.IN_ALLOCA * ("inalloca" in operation.flags)
    packed |= AllocaFlag.SWIFT_ERROR * ("swifterror" in operation.flags)
    space = operation.address_space or 0
    if space == encoding.context.layout.alloca_address_space:
        return [type, count.type, count, packed]
    encoding.need(ALLOCA_SPACES_SINCE, "an `alloca` outside the data layout's address space")
    return [type, count.type, count, packed, space]


def _load(operation: Operation, encoding: Encoding) -> _Fields:
    type, (address,) = _stated(operation), operation.operands
    encoding.expect_pointee(address.type, type)
    return [address, type, *_access(operation, type, encoding)]


def _store(operation: Operation, encoding: Encoding) -> _Fields:
    value, address = operation.operands
    encoding.expect_pointee(address.type, value.type)
    return [address, value, *_access(operation, value.type, encoding)]


def _atomic_update(operation: Operation, encoding: Encoding) -> _Fields:
    address, value, *others = operands = operation.operands
    encoding.expect_pointee(address.type, value.type)
    access = int("volatile" in operation.flags), *_ordering(operation, encoding)
    alignment = encoding.alignment(operation.alignment)
    if operation.opcode == "atomicrmw":
        return [*operands, encoding.code(ATOMIC_OPERATIONS, operation.variant), *access, alignment]
    encoding.expect(others[0].type, value.type)
    on_failure = encoding.code(ORDERINGS, operation.orderings[1])
    return [*operands, *access, on_failure, int("weak" in operation.flags), alignment]


def _getelementptr(operation: Operation, encoding: Encoding) -> _Fields:
    encoding.expect_pointee(operation.operands[0].type, _stated(operation))
    return [sum(flag_fields(operation, encoding)), _stated(operation), *operation.operands]


def _access(operation: Operation, type: Type, encoding: Encoding) -> _Fields:
    ordering = _ordering(operation, encoding) if operation.orderings else ()
    return [_alignment(operation, type, encoding), int("volatile" in operation.flags), *ordering]


def _ordering(operation: Operation, encoding: Encoding) -> _Fields:
    ordering = encoding.code(ORDERINGS, operation.orderings[0])
    return [ordering, tokens.SYNC_SCOPE + operation.sync_scope]


def _alignment(operation: Operation, type: Type, encoding: Encoding) -> int:
    """Where the text has none, the layout gives it. A reader may use an updated layout."""
    if operation.alignment:
        return encoding.alignment(operation.alignment)
    layout = encoding.context.layout
    try:
        return layout.alignment(type.text, preferred=operation.opcode == "alloca").bit_length()
    except LinkplanError:
        return 0  # only LLVM knows the layout of a target's own type


# The rest


def _phi(operation: Operation, encoding: Encoding) -> _Fields:
    return [_stated(operation), *operation.operands, *flag_fields(operation, encoding)]


def _select(operation: Operation, encoding: Encoding) -> _Fields:
    condition, first, second = operation.operands
    encoding.expect(second.type, first.type)
    return [first, second, condition, *flag_fields(operation, encoding)]


def _va_arg(operation: Operation, encoding: Encoding) -> _Fields:
    return [operation.operands[0].type, *operation.operands, _stated(operation)]


def _landingpad(operation: Operation, encoding: Encoding) -> _Fields:
    pairs = [(int(clause.type.kind == "array"), clause) for clause in operation.operands]
    clauses: _Fields = [each for pair in pairs for each in pair]
    return [_stated(operation), int("cleanup" in operation.flags), len(pairs), *clauses]


def _pad(operation: Operation, encoding: Encoding) -> _Fields:
    parent, *arguments = operation.operands
    return [parent, len(arguments), *arguments]


def _debug_record(record: Operation, later: Container[int]) -> tuple[int, _Fields]:
    code, (*described, location) = OPCODES[record.opcode].record, record.operands
    if code == FunctionCode.DBG_LABEL:
        return code, [location, *described]
    value, variable, expression, *assignment = described
    local = value.metadata
    if code == FunctionCode.DBG_VALUE and isinstance(local, Value) and local.kind == "local":
        if int(local.text[1:]) not in later:
            return FunctionCode.DBG_PLAIN_VALUE, [location, variable, expression, local]
    elif assignment:
        identity, address, address_expression = assignment
        assignment = [identity, address_expression, address]
    return code, [location, variable, expression, value, *assignment]


_RULES: dict[str, Callable[[Operation, Encoding], _Fields]] = {
    "br": _br,
    "switch": _switch,
    "indirectbr": _switch,
    "catchswitch": _catchswitch,
    "unary": _arithmetic,
    "binary": _arithmetic,
    "compare": _arithmetic,
    "insertelement": _vector,
    "shufflevector": _vector,
    "extractvalue": _member,
    "insertvalue": _member,
    "cast": _cast,
    "alloca": _alloca,
    "load": _load,
    "store": _store,
    "fence": _ordering,
    "cmpxchg": _atomic_update,
    "atomicrmw": _atomic_update,
    "getelementptr": _getelementptr,
    "phi": _phi,
    "select": _select,
    "va_arg": _va_arg,
    "landingpad": _landingpad,
    "pad": _pad,
}
