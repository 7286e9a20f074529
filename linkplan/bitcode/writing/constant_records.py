"""The record of each kind of constant."""

from collections.abc import Callable, Sequence
from itertools import cycle

from linkplan.bitcode.records import ConstantCode
from linkplan.bitcode.writing.attributes import range_fields
from linkplan.bitcode.writing.bits import as_signed, signed, signed_words
from linkplan.bitcode.writing.block_addresses import BlockAddresses
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.flags import flag_fields
from linkplan.bitcode.writing.pools import Constant
from linkplan.bitcode.writing.tokens import Token
from linkplan.ir.grammar.constants import parse_constant
from linkplan.ir.grammar.numbers import float_bits, integer_of
from linkplan.ir.grammar.values import Assembly, Operation, Value
from linkplan.ir.names import unescape
from linkplan.ir.tables.opcodes import (
    ASM_FLAGS,
    CONSTANTS_SINCE,
    INRANGE_OFFSETS_SINCE,
    OPCODES,
    PREDICATES,
    TYPED_ASM_SINCE,
)
from linkplan.ir.types import Type, integer

_WITHOUT_FIELDS = {
    "null": ConstantCode.NULL,
    "none": ConstantCode.NULL,
    "zeroinitializer": ConstantCode.NULL,
    "undef": ConstantCode.UNDEF,
    "poison": ConstantCode.POISON,
}
_OF_A_FUNCTION = {
    "dso_local_equivalent": ConstantCode.DSO_LOCAL_EQUIVALENT,
    "no_cfi": ConstantCode.NO_CFI,
}
PLAIN_ELEMENTS = ("i8", "i16", "i32", "i64", "half", "bfloat", "float", "double")
_PTRAUTH_DEFAULTS = ("i64 0", "ptr null")  # of its third and fourth operands
_LOW_WORD = (1 << 64) - 1


Field = Token | Constant
Record = tuple[int, Sequence[Field]]


class ConstantRecords:
    def __init__(
        self, encoding: Encoding, blocks: BlockAddresses, part: Callable[[Value], Constant]
    ) -> None:
        self._encoding, self._blocks, self._part = encoding, blocks, part

    def record(self, value: Value) -> Record:
        if value.kind == "integer":
            return _integer(integer_of(value.text), value.type.width)
        if value.kind == "float":
            return ConstantCode.FLOAT, _float_words(float_bits(value), value.type.width)
        if value.expression:
            self._encoding.expect(self._encoding.result_type(value.expression), value.type)
            return self._expression(value.expression)
        if value.assembly:
            return self._assembly(value.assembly, value.parts[0].type)
        if value.kind == "aggregate" and value.type.kind == "array" and not value.parts:
            return ConstantCode.UNDEF, ()  # as LLVM reads `[]`
        if not value.parts:
            return _WITHOUT_FIELDS.get(value.kind, ConstantCode.NULL), ()
        if value.kind == "aggregate":
            return self._aggregate(value)
        if value.kind == "blockaddress":
            return self._block_address(value)
        if value.kind == "ptrauth":
            return self._ptrauth(value.parts)
        return _OF_A_FUNCTION[value.kind], self._typed(value.parts[0])

    def _typed(self, *values: Value) -> list[Field]:
        return [one for v in values for one in (self._encoding.type(v.type), self._part(v))]

    def _aggregate(self, value: Value) -> Record:
        encoding, parts = self._encoding, value.parts
        type = value.type.opened(encoding.module.types)
        is_plain = type.kind != "struct" and type.parts[0].text in PLAIN_ELEMENTS
        if is_plain and all(part.kind in ("integer", "float") for part in parts):
            if parts[0].kind == "float":
                return ConstantCode.DATA, list(map(float_bits, parts))
            modulus = 1 << type.parts[0].width
            return ConstantCode.DATA, [integer_of(part.text) % modulus for part in parts]
        for part, wanted in zip(parts, cycle(type.parts), strict=False):
            encoding.expect(part.type, wanted)
        return ConstantCode.AGGREGATE, list(map(self._part, parts))

    def _block_address(self, value: Value) -> Record:
        function, block = value.parts
        if value.type.parts:
            self._encoding.expect_pointee(value.type, integer(8))
        return ConstantCode.BLOCKADDRESS, self._blocks.fields(
            function.text, block.text, block.start
        )

    def _ptrauth(self, parts: Sequence[Value]) -> Record:
        defaults = map(parse_constant, _PTRAUTH_DEFAULTS[len(parts) - 2 :])
        operands = list(map(self._part, (*parts, *defaults)))
        if len(operands) == 4:
            return ConstantCode.PTRAUTH, operands
        self._encoding.need(CONSTANTS_SINCE["deactivation"], "a `ptrauth` with five operands")
        return ConstantCode.PTRAUTH_WITH_DEACTIVATION, operands

    def _assembly(self, assembly: Assembly, signature: Type) -> Record:
        encoding = self._encoding
        fields: list[Field] = [encoding.bits(ASM_FLAGS, assembly.flags)]
        for escaped in (assembly.code, assembly.constraints):
            raw = unescape(escaped).encode("latin-1")
            fields += len(raw), *raw
        if encoding.typed_pointers and (encoding.module.version or 0) < TYPED_ASM_SINCE:
            return ConstantCode.UNTYPED_ASM, fields
        return ConstantCode.ASM, [encoding.type(signature), *fields]

    def _expression(self, expression: Operation) -> Record:
        encoding, operands, row = self._encoding, expression.operands, OPCODES[expression.opcode]
        encoding.need(row.since, f"`{row.name}`")
        encoding.until = min(encoding.until, row.constant_until)
        first, parts = operands[0], list(map(self._part, operands))
        if row.form in ("compare", "select", "shufflevector"):
            encoding.expect(operands[1].type, operands[2 * (row.form == "select")].type)
        match row.form:
            case "getelementptr":
                return self._element_pointer(expression)
            case "cast":
                return ConstantCode.CAST, [row.operator, *self._typed(first)]
            case "unary":
                return ConstantCode.UNARY, [row.operator, *parts]
            case "binary":
                flags = flag_fields(expression, encoding)
                return ConstantCode.BINARY, [row.operator, *parts, *flags]
            case "compare":
                predicate = encoding.code(PREDICATES[row.name], expression.variant)
                return ConstantCode.COMPARE, [*self._typed(first), parts[1], predicate]
            case "select":
                return ConstantCode.SELECT, parts
            case "extractelement":
                return ConstantCode.EXTRACTELEMENT, self._typed(*operands)
            case "insertelement":
                encoding.expect(operands[1].type, first.type.scalar)
                return ConstantCode.INSERTELEMENT, [*parts[:2], *self._typed(operands[2])]
        if first.type.length == operands[2].type.length:
            return ConstantCode.SHUFFLEVECTOR, parts
        return ConstantCode.RESIZING_SHUFFLEVECTOR, [encoding.type(first.type), *parts]

    def _element_pointer(self, expression: Operation) -> Record:
        encoding, base, inrange = self._encoding, expression.operands[0], expression.inrange
        source_type = expression.stated_type or base.type
        encoding.expect_pointee(base.type, source_type)
        source, operands = encoding.type(source_type), self._typed(*expression.operands)
        flags = sum(flag_fields(expression, encoding))
        if len(inrange) == 1:
            marks = inrange[0] - 1 << 1 | flags & 1
            return ConstantCode.GEP_WITH_INRANGE_INDEX, [source, marks, *operands]
        if inrange:
            encoding.need(INRANGE_OFFSETS_SINCE, "`inrange` with offsets")
            width = encoding.context.layout.pointer_bits(base.type.scalar.address_space)
            bounds = range_fields(inrange, width)
            return ConstantCode.GEP_WITH_INRANGE, [source, flags, width, *bounds, *operands]
        if flags > 1:
            return ConstantCode.GEP_WITH_FLAGS, [source, flags, *operands]
        return ConstantCode.INBOUNDS_GEP if flags else ConstantCode.GEP, [source, *operands]


def _integer(number: int, width: int) -> Record:
    if not number:
        return ConstantCode.NULL, ()
    if width <= 64:
        return ConstantCode.INTEGER, [signed(as_signed(number, width))]
    return ConstantCode.WIDE_INTEGER, signed_words(number, width)


def _float_words(bits: int, width: int) -> list[int]:
    if width == 80:
        return [bits >> 16, bits & 0xFFFF]
    return [bits & _LOW_WORD, bits >> 64] if width == 128 else [bits]
