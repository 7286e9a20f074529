"""Encodes constants from their text, each of them once, and numbers them.

A constant has no ID of its own. It gets one in each *pool* that has it: those of the functions and
of the batches of symbols that use it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, count, cycle
from operator import attrgetter

from linkplan.bitcode import layouts
from linkplan.bitcode.records import CONSTANT_CODES, PLAIN_ELEMENTS, ConstantCode
from linkplan.bitcode.writing.attributes import range_fields
from linkplan.bitcode.writing.bitstream import CONSTANTS, Token, encode_signed, signed_words
from linkplan.bitcode.writing.encoding import Encoding, flag_fields, operator_fields, placing_errors
from linkplan.diagnostics import LinkplanError
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.constants import leaf_kind, parse_constant, read_value
from linkplan.ir.grammar.numbers import float_bits, integer_of
from linkplan.ir.grammar.values import Assembly, Operation, Value
from linkplan.ir.module import Module
from linkplan.ir.names import unescape
from linkplan.ir.scanning.syntax import BLOCK_ADDRESS, TOKEN
from linkplan.ir.tables.opcodes import (
    ASM_FLAGS,
    CONSTANTS_SINCE,
    INRANGE_OFFSETS_SINCE,
    OPCODES,
    TYPED_ASM_SINCE,
)
from linkplan.ir.types import Type, integer
from linkplan.memo import Memo
from linkplan.regexes import regex
from linkplan.verify.context import parsed, same
from linkplan.verify.operations import check_constant

_STRING = regex(r'c"[^"]+"')
_INTEGERS = regex(r"\[(i[0-9]++) -?[0-9]{1,20}+(?:, \1 -?[0-9]{1,20}+)*+\]")
_PTRAUTH_DEFAULTS = ("i64 0", "ptr null")  # of its third and fourth operands
(_SET_TYPE, _) = CONSTANTS.record(ConstantCode.SET_TYPE, ["its type"])  # the bits before the type
_within, _depth, _rank = map(attrgetter, ("within", "depth", "rank"))


class Constant:
    """A type's token and a record. A symbol has no record, and has its ID from the start."""

    __slots__ = ("depth", "rank", "record", "symbol_id", "type", "within")

    def __init__(self, type: str, record: "Sequence[str | Constant]", symbol_id: int = -1) -> None:
        self.type = type
        self.record = record
        self.symbol_id = symbol_id
        self.within: tuple[Constant, ...] = ()  # all that it is made of, at any depth
        self.depth: int = bool(record)
        if len(record) > 1 and (parts := [part for part in record if isinstance(part, Constant)]):
            self.within = tuple(dict.fromkeys(chain(parts, *map(_within, parts))))
            self.depth += max(1, *map(_depth, parts))
        self.rank = chr(self.depth) + type  # parts come first, and like types together


class ConstantPool:
    """The constants that one function or batch uses, which must be listed with all their parts."""

    def __init__(self, constants: Iterable[Constant], first_id: int) -> None:
        ranked = sorted(dict.fromkeys(constants), key=_rank)
        self.ids = ids = {one: one.symbol_id for one in ranked if not one.record}
        defined = ranked[len(ids) :]
        self.count = len(defined)
        ids.update(zip(defined, count(first_id)))
        self.records: list[Token] = []
        type = ""
        for constant in defined:
            if constant.type != type:
                type = constant.type
                self.records += _SET_TYPE, type
            for piece in constant.record:
                self.records.append(piece if isinstance(piece, str) else ids[piece])


def with_parts(constants: Iterable[Constant]) -> list[Constant]:
    return [one for constant in constants for one in (*constant.within, constant)]


class BlockAddresses:
    """A `blockaddress` that another function takes is a constant of the module, numbered after
    the symbols. A linker that has moved the block's function away could not make a second one."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self._numbers: Memo[str, dict[str, int]] = Memo(self._number_blocks)
        foreign = dict.fromkeys(_taken_by_other_functions(encoding.module))
        shared = [(owner, block) for owner, block in foreign if self._numbers[owner].get(block)]
        self.shared_ids = dict(zip(shared, count(len(encoding.module.symbols))))

    def fields(self, function: str, block: str, offset: int = 0) -> list[Token]:
        """The fields of the record of `blockaddress(function, block)`."""
        encoding, number = self._encoding, self._numbers[function].get(block)
        if number is None:
            raise Mistake(f"`{function}` has no block `{block}`", offset)
        if number == 0:
            raise Mistake(f"`{block}` is the entry of `{function}`, and so has no address", offset)
        type = encoding.type(encoding.address_types[function])
        return [type, encoding.symbol_ids[function], number]

    def shared_records(self) -> list[Token]:
        encoding, records = self._encoding, list[Token]()
        for function, block in self.shared_ids:
            type = encoding.pointer(integer(8), encoding.address_types[function].address_space)
            records += CONSTANTS.record(ConstantCode.SET_TYPE, [encoding.type(type)])
            records += CONSTANTS.record(ConstantCode.BLOCKADDRESS, self.fields(function, block))
        return records

    def _number_blocks(self, name: str) -> dict[str, int]:
        function = self._encoding.module.symbols.get(name)
        if function is None or function.kind != "function" or function.is_declaration:
            return {}
        if (section := self._encoding.layout.section(name)) and section.labels:
            return dict(zip(section.labels, count()))
        from linkplan.ir.body.reader import open_function

        try:
            blocks = open_function(self._encoding.layout.definition(function)).blocks
        except LinkplanError as failed:
            with placing_errors(name, self._encoding):
                raise Mistake(failed.diagnostics[0].message, 0) from None
        return dict(zip(blocks, count()))


def _taken_by_other_functions(module: Module) -> Iterator[tuple[str, str]]:
    for user in module.symbols.values():
        if user.kind == "function" and "blockaddress" in user.body:
            found = BLOCK_ADDRESS.findall(user.body)
            yield from (pair for pair in found if pair[0] not in ("", user.name))


_Field = Token | Constant
_Record = tuple[int, Sequence[_Field]]


class Constants:
    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self.blocks = BlockAddresses(encoding)
        self.block_owners: dict[Constant, str] = {}  # the function of each `blockaddress`
        self._encoded: dict[tuple[str, str], Constant] = {}
        self._by_record: dict[tuple[str | Constant, ...], Constant] = {}

    def written(self, type: str, text: str) -> Constant:
        """Checks and encodes the constant with this text. `type` is a token."""
        if (type, text) not in self._encoded:
            self._encoded[type, text] = self._plain_array(type, text) or self._parsed(type, text)
        return self._encoded[type, text]

    def _plain_array(self, token: str, text: str) -> Constant | None:
        """Most of a module's data is strings and arrays of integers, which need no parser."""
        if _STRING.fullmatch(text):
            raw = unescape(text[2:-1])
            return self._string(token, raw) if token[1:] == f"[{len(raw)} x i8]" else None
        if not (found := _INTEGERS.fullmatch(text)) or found[1] not in PLAIN_ELEMENTS:
            return None
        numbers = text[found.end(1) + 1 : -1].split(f", {found[1]} ")
        modulus = 1 << int(found[1][1:])
        if token[1:] != f"[{len(numbers)} x {found[1]}]":
            return None
        fields = [int(number) % modulus for number in numbers]
        return self._unique(token, CONSTANTS.record(ConstantCode.DATA, fields))

    def _string(self, type: str, raw: str) -> Constant:
        if len(raw) > 1 and raw.find("\0") == len(raw) - 1:
            return self._unique(type, CONSTANTS.text(ConstantCode.C_STRING, raw[:-1]))
        return self._unique(type, CONSTANTS.text(ConstantCode.STRING, raw))

    def _unique(self, type: str, record: Sequence[str | Constant]) -> Constant:
        """Equal constants are one object, or a pool would depend on what was encoded before."""
        key = type, *record
        return self._by_record.get(key) or self._by_record.setdefault(key, Constant(type, record))

    def _parsed(self, token: str, text: str) -> Constant:
        type = self._encoding.named_types[token]
        if TOKEN.fullmatch(text) and (kind := leaf_kind(text, type)):
            return self.checked(Value(kind, type, text, 0))
        return self.checked(parsed(partial(read_value, type=type), text))

    def checked(self, value: Value) -> Constant:
        check_constant(value, self._encoding.context)
        return self.of(value)

    def of(self, value: Value) -> Constant:
        """Encodes a value that the verifier has passed."""
        key = self._encoding.type(value.type), value.text
        constant = self._encoded.get(key)
        if constant is None:
            constant = self._encoded[key] = self._encode(value)
        return constant

    def _encode(self, value: Value) -> Constant:
        encoding = self._encoding
        type = encoding.type(value.type)
        if value.kind in CONSTANTS_SINCE:
            encoding.need(CONSTANTS_SINCE[value.kind], f"`{value.kind}`")
        if value.kind == "global":
            if not same(value.type, encoding.address_types[value.text]):
                raise Mistake(f"`{value.text}` is no `{value.type}`", value.start)
            encoding.expect(value.type, encoding.address_types[value.text])
            return Constant(type, (), encoding.symbol_ids[value.text])
        if value.kind == "string":
            if raw := unescape(value.text[2:-1]):
                return self._string(type, raw)
        elif value.kind == "splat":
            return self.of(_without_splat(value))
        elif value.expression and value.expression.indices:
            return self.of(_without_members(value.expression, encoding.module.types))
        constant = self._unique(type, CONSTANTS.record(*self._record(value)))
        if value.kind == "blockaddress":
            function, block = (part.text for part in value.parts)
            if shared_id := self.blocks.shared_ids.get((function, block)):
                constant = self._by_record.setdefault((constant,), Constant(type, (), shared_id))
            self.block_owners[constant] = function
        return constant

    def _record(self, value: Value) -> _Record:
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
            return CONSTANT_CODES.get(value.kind, ConstantCode.NULL), ()
        if value.kind == "aggregate":
            return self._aggregate(value)
        if value.kind == "blockaddress":
            return self._block_address(value)
        if value.kind == "ptrauth":
            return self._ptrauth(value.parts)
        return CONSTANT_CODES[value.kind], self._typed(value.parts[0])

    def _typed(self, *values: Value) -> list[_Field]:
        return [one for v in values for one in (self._encoding.type(v.type), self.of(v))]

    def _aggregate(self, value: Value) -> _Record:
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
        return ConstantCode.AGGREGATE, list(map(self.of, parts))

    def _block_address(self, value: Value) -> _Record:
        function, block = value.parts
        if value.type.parts:
            self._encoding.expect_pointee(value.type, integer(8))
        return ConstantCode.BLOCKADDRESS, self.blocks.fields(function.text, block.text, block.start)

    def _ptrauth(self, parts: Sequence[Value]) -> _Record:
        defaults = map(parse_constant, _PTRAUTH_DEFAULTS[len(parts) - 2 :])
        operands = list(map(self.of, (*parts, *defaults)))
        if len(operands) == 4:
            return ConstantCode.PTRAUTH, operands
        self._encoding.need(CONSTANTS_SINCE["deactivation"], "a `ptrauth` with five operands")
        return ConstantCode.PTRAUTH_WITH_DEACTIVATION, operands

    def _assembly(self, assembly: Assembly, signature: Type) -> _Record:
        encoding = self._encoding
        fields: list[_Field] = [encoding.bits(ASM_FLAGS, assembly.flags)]
        for escaped in (assembly.code, assembly.constraints):
            raw = unescape(escaped).encode("latin-1")
            fields += len(raw), *raw
        is_old = (encoding.module.version or 0) < TYPED_ASM_SINCE
        if is_old and encoding.typed_pointers and not encoding.may_turn_opaque:
            return ConstantCode.UNTYPED_ASM, fields
        encoding.need(TYPED_ASM_SINCE, "inline assembly")
        return ConstantCode.ASM, [encoding.type(signature), *fields]

    def _expression(self, expression: Operation) -> _Record:
        encoding, operands, row = self._encoding, expression.operands, OPCODES[expression.opcode]
        encoding.need(row.since, f"`{row.name}`")
        encoding.until = min(encoding.until, row.constant_until)
        if row.form == "getelementptr":
            return self._element_pointer(expression)
        code, first, parts = CONSTANT_CODES[row.form], operands[0], list(map(self.of, operands))
        numbers = operator_fields(expression, encoding)
        if row.form in ("compare", "select", "shufflevector"):
            encoding.expect(operands[1].type, operands[2 * (row.form == "select")].type)
        elif row.form == "insertelement":
            encoding.expect(operands[1].type, first.type.scalar)
        if row.form == "shufflevector" and first.type.length != operands[2].type.length:
            code = ConstantCode.RESIZING_SHUFFLEVECTOR
        fields: list[_Field] = []
        for letter in layouts.EXPRESSIONS[code]:
            if letter == "T":
                fields.append(parts[0].type)
            elif letter == "a":
                fields.append(parts.pop(0))
            elif letter == "n" and numbers:
                fields.append(numbers.pop(0))
        return code, fields

    def _element_pointer(self, expression: Operation) -> _Record:
        encoding, base, inrange = self._encoding, expression.operands[0], expression.inrange
        source_type = expression.stated_type or base.type
        encoding.expect_pointee(base.type, source_type)
        source, operands = encoding.type(source_type), self._typed(*expression.operands)
        flags = sum(flag_fields(expression, encoding))
        if len(inrange) == 1:
            packed = inrange[0] - 1 << 1 | flags & 1
            return ConstantCode.GEP_WITH_INRANGE_INDEX, [source, packed, *operands]
        if inrange:
            encoding.need(INRANGE_OFFSETS_SINCE, "`inrange` with offsets")
            width = encoding.context.layout.pointer_bits(base.type.scalar.address_space)
            bounds = range_fields(inrange, width)
            return ConstantCode.GEP_WITH_INRANGE, [source, flags, width, *bounds, *operands]
        if flags > 1:
            return ConstantCode.GEP_WITH_FLAGS, [source, flags, *operands]
        return ConstantCode.INBOUNDS_GEP if flags else ConstantCode.GEP, [source, *operands]


def _integer(number: int, width: int) -> _Record:
    if not number:
        return ConstantCode.NULL, ()
    if width <= 64:
        return ConstantCode.INTEGER, [encode_signed(number, width)]
    return ConstantCode.WIDE_INTEGER, signed_words(number, width)


def _float_words(bits: int, width: int) -> list[int]:
    if width == 80:
        return [bits >> 16, bits & 0xFFFF]
    return [bits % (1 << 64), bits >> 64] if width == 128 else [bits]


# LLVM's parser turns the following constants into others, so they have no record.


def _without_members(expression: Operation, structs: Mapping[str, str]) -> Value:
    """What an `extractvalue` or an `insertvalue` comes to."""
    value = expression.operands[0]
    if expression.opcode == "insertvalue":
        return _inserted(value, expression.indices, expression.operands[1], structs)
    for index in expression.indices:
        value = _members(value, structs)[index]
    return value


def _inserted(
    whole: Value, indices: Sequence[int], new: Value, structs: Mapping[str, str]
) -> Value:
    if not indices:
        return new
    members = _members(whole, structs)
    members[indices[0]] = _inserted(members[indices[0]], indices[1:], new, structs)
    return Value("aggregate", whole.type, ", ".join(map(str, members)), 0, tuple(members))


def _members(whole: Value, structs: Mapping[str, str]) -> list[Value]:
    if whole.expression and whole.expression.indices:
        return _members(_without_members(whole.expression, structs), structs)
    if whole.expression:
        raise Mistake(f"bitcode cannot hold a member of `{whole.text[:60]}`", whole.start)
    if whole.kind == "aggregate":
        return list(whole.parts)
    if whole.kind == "string":
        return [parse_constant(f"i8 {ord(byte)}") for byte in unescape(whole.text[2:-1])]
    type = whole.type.opened(structs)  # it is `undef`, `poison` or zero, and so is each member
    members = [whole._replace(type=member) for member in type.parts]
    return members * type.length if type.kind == "array" else members


def _without_splat(splat: Value) -> Value:
    """As LLVM holds it, and as those from before the keyword write it."""
    type, element = splat.type, splat.parts[0]
    if not type.is_scalable:
        return splat._replace(
            kind="aggregate", text=f"all {element}", parts=(element,) * type.length
        )
    first = f"{type} insertelement ({type} poison, {element}, i64 0)"
    mask = f"<vscale x {type.length} x i32> zeroinitializer"
    return parse_constant(f"shufflevector ({first}, {type} poison, {mask})", type)
