"""Encodes one line of a function, as a template with a slot for each field that depends on where
the line stands. The verifier has put a hole, such as `%0` or `!0`, in the place of each name.

A rule for each form in `ir/tables/opcodes.py` lists the fields of the record. The record's layout
(`bitcode/layouts.py`) says how each operand among them is stored.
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
from linkplan.bitcode.writing.attributes import AttributeEncoder
from linkplan.bitcode.writing.bitstream import FUNCTION, Token
from linkplan.bitcode.writing.constants import Constant, Constants
from linkplan.bitcode.writing.encoding import Encoding, flag_fields, operator_fields
from linkplan.bitcode.writing.nodes import metadata_token
from linkplan.diagnostics import LinkplanError
from linkplan.ir.grammar.attributes import convention_code
from linkplan.ir.grammar.constants import parse_constant
from linkplan.ir.grammar.metadata import is_reference
from linkplan.ir.grammar.result_types import member_type
from linkplan.ir.grammar.values import Bundle, Call, Metadata, Node, Operation, Value
from linkplan.ir.tables.keywords import CALLING_CONVENTIONS
from linkplan.ir.tables.opcodes import (
    ALLOCA_SPACES_SINCE,
    ATOMIC_OPERATIONS,
    FAST_MATH,
    LABEL_CONSTRAINTS_SINCE,
    METADATA_IN_BUNDLES_SINCE,
    OPCODES,
    ORDERINGS,
    TAIL_MARKERS,
    TYPED_ASM_SINCE,
)
from linkplan.ir.types import VOID, Type
from linkplan.verify.calls import callee_type

_ATOMIC_CODES = {"load": FunctionCode.LOAD_ATOMIC, "store": FunctionCode.STORE_ATOMIC}
_ONE = parse_constant("i32 1")

_Fields = Sequence[Token | Value | Type]


class WrappedLocal(NamedTuple):
    """A local value as metadata."""

    type: str
    hole: int


class ArgumentList(NamedTuple):
    members: tuple["MetadataSource", ...]


# A number is that of a node's hole. A string is a token, in which a node may still be a hole.
MetadataSource = int | str | WrappedLocal | ArgumentList


class _Slot(NamedTuple):
    letter: str  # `v`, `a`, `s`, `M` or `m` as in a layout, or `f` for a value defined further down
    source: Constant | MetadataSource  # for a local, the number of its hole


Segment = tuple[Sequence[str], str, Constant | MetadataSource]  # some tokens, and then a slot


class LineTemplate(NamedTuple):
    local_types: Sequence[str] = ()  # for each hole of a local, as tokens
    constants: Sequence[Constant] = ()  # with all their parts
    segments: Sequence[Segment] = ()
    ending: Sequence[str] = ()  # the tokens after the last slot
    location: MetadataSource | None = None
    attachments: Sequence[tuple[str, MetadataSource]] = ()  # all but the location


class LineEncoder:
    """Makes the template of one line. `later` are the holes of values defined further down."""

    def __init__(
        self,
        encoding: Encoding,
        constants: Constants,
        attributes: AttributeEncoder,
        later: Container[int],
    ) -> None:
        self._encoding, self._attributes, self._constants = encoding, attributes, constants
        self._later = later
        self._local_types: dict[int, str] = {}
        self._used: list[Constant] = []

    def template(self, operation: Operation) -> LineTemplate:
        result_type = self._encoding.result_type(operation)
        _need_for_its_types(operation, result_type, self._encoding)
        if operation.has_result:
            self._local_types[0] = self._encoding.type(result_type)
        segments, run = list[Segment](), list[str]()
        for record in self._records(operation):
            for piece in record:
                if isinstance(piece, _Slot):
                    segments.append((run, *piece))
                    run = []
                else:
                    run.append(piece)
        attached = {kind: self._metadata_source(node) for kind, node in operation.attachments}
        location = attached.pop("!dbg", None)
        others = [(tokens.ATTACHMENT_KIND + kind, node) for kind, node in attached.items()]
        local_types = [self._local_types[hole] for hole in range(len(self._local_types))]
        return LineTemplate(local_types, self._used, segments, run, location, others)

    def _records(self, operation: Operation) -> Iterator[list[str | _Slot]]:
        """The instruction's record, after one for each of its bundles."""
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

    def _record(self, code: int, fields: _Fields, layout: str = "") -> list[str | _Slot]:
        letters = layouts.letters(layout or layouts.IN_FUNCTIONS[code], len(fields))
        encoded: list[Token | _Slot] = []
        for letter, field in zip(letters, fields, strict=True):
            if isinstance(field, Value):
                encoded.append(slot := self._slot(letter, field))
                if letter == "t" and slot.letter == "f":
                    encoded.append(self._encoding.type(field.type))
            else:
                encoded.append(self._encoding.type(field) if isinstance(field, Type) else field)
        return FUNCTION.record(code, encoded)

    def _slot(self, letter: str, value: Value) -> _Slot:
        if letter in "MD":
            return _Slot("M", self._metadata_source(value.metadata or value))
        if value.metadata:
            return _Slot("m", self._metadata_source(value.metadata))
        letter = letter if letter in "as" else "v"
        if value.kind != "local":
            constant = self._constants.of(value)
            self._used += *constant.within, constant
            return _Slot(letter, constant)
        hole = self._hole(value)
        if value.type.kind == "label":
            return _Slot("a", hole)
        return _Slot("f" if letter == "v" and hole in self._later else letter, hole)

    def _metadata_source(self, metadata: Metadata) -> MetadataSource:
        if isinstance(metadata, Value) and metadata.kind == "local":
            return WrappedLocal(self._encoding.type(metadata.type), self._hole(metadata))
        if isinstance(metadata, Node) and metadata.kind == "DIArgList":
            return ArgumentList(tuple(map(self._metadata_source, metadata.operands)))
        if isinstance(metadata, str) and is_reference(metadata):
            return int(metadata[1:])
        return metadata_token(metadata)

    def _hole(self, local: Value) -> int:
        hole = int(local.text[1:])
        self._local_types[hole] = self._encoding.type(local.type)
        return hole


def _need_for_its_types(operation: Operation, result: Type, encoding: Encoding) -> None:
    """Later LLVMs let old instructions take more types."""
    opcode = operation.opcode
    type = operation.operands[0].type if opcode == "store" else operation.stated_type or result
    if opcode in ("alloca", "load", "store") and type.kind in ("struct", "named"):
        if any(member.is_scalable for member in type.opened(encoding.module.types).parts):
            encoding.need(17, "a struct of scalable vectors in memory")
    elif result.kind == "struct" and any(flag in FAST_MATH for flag in operation.flags):
        encoding.need(20, "a fast-math flag on a struct")
    elif operation.orderings and type.kind == "vector":
        encoding.need(19 if opcode == "atomicrmw" else 22, f"an atomic `{opcode}` of a vector")
    elif opcode == "atomicrmw" and type.kind == "pointer":
        encoding.need(15, "an `atomicrmw` of a pointer")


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
    return [operation.operands[0].type, *operation.operands]


def _catchswitch(operation: Operation, encoding: Encoding) -> _Fields:
    parent, *blocks = operation.operands
    return [parent, len(blocks) - ("caller" not in operation.flags), *blocks]


def _call(
    operation: Operation, call: Call, encoding: Encoding, attributes: AttributeEncoder
) -> _Fields:
    convention = convention_number(call.convention, encoding)
    after_arguments = operation.operands[1 + len(call.arguments) :]
    blocks = [each for each in after_arguments if each.type.kind == "label"]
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
    """The callee with its own type, which the text leaves out."""
    callee, signature = call.callee, call.signature
    space = callee_type(operation, encoding.context).address_space
    if callee.assembly:
        if "!i" in callee.assembly.constraints.split(","):
            encoding.need(LABEL_CONSTRAINTS_SINCE, "the constraint `!i`")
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
    return [*operation.operands, *operator_fields(operation, encoding)]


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
    return [*operation.operands, _stated(operation), *operator_fields(operation, encoding)]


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
    """If the text has none, the data layout gives it now, since a reader may update the layout."""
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
    code, operands = OPCODES[record.opcode].record, list(record.operands)
    value = operands[0].metadata
    if isinstance(value, Value) and code == FunctionCode.DBG_VALUE:
        is_earlier_local = value.kind == "local" and int(value.text[1:]) not in later
        if is_earlier_local:
            code, operands[0] = FunctionCode.DBG_PLAIN_VALUE, value
    by_position = dict(zip(layouts.DEBUG_OPERAND_POSITIONS[code], operands, strict=True))
    return code, [by_position[position] for position in sorted(by_position)]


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
