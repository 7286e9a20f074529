"""Makes records relocatable, so that a link can copy them and never print them.

A record stays as it is, except that each field which numbers something of the module becomes a
*hole*. A hole is a token (`writing/tokens.py`) that names the thing as the input's text would.
With type 7 being `§node*` and `@f` being 41 values back:

    load [2, 7, 4, 0]          becomes    bits, 2, "T§node*", bits
    call [0, 32768, 9, 41]     becomes    bits, "Tvoid ()", and a distance to "Wvoid ()*\\0@f"

The function's own values and blocks keep their numbers. The names in the holes are all that the
link needs to know, and `writing/relocation.py` fills the holes in.

Damage must not be copied into the output. So the first instruction with each combination of fields
and operand types goes through the reader, which also gives the type of its result. If anything is
wrong or unusual, the symbol has no section and is decoded as text, which reports the error.
"""

import marshal
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, count
from operator import itemgetter
from sys import intern
from typing import Any

from linkplan.bitcode import layouts
from linkplan.bitcode.reading.constants import LONG_RECORD, TypedText
from linkplan.bitcode.reading.faults import FAULTS, MISREAD, Malformed, TooLarge, Unknown
from linkplan.bitcode.reading.fields import characters
from linkplan.bitcode.reading.frame import Frame
from linkplan.bitcode.reading.function import TERMINATORS, FunctionBlock
from linkplan.bitcode.reading.instructions import PRINTERS
from linkplan.bitcode.reading.tables import Tables
from linkplan.bitcode.reading.types import expect_type
from linkplan.bitcode.records import (
    FUNCTION_POSITION,
    RESULT_POSITION,
    ConstantCode,
    FunctionCode,
    MetadataCode,
    NameCode,
    Record,
)
from linkplan.bitcode.relocators import NO_RESULT, Relocator, relocator
from linkplan.bitcode.typing_rules import can_carry, is_well_typed, is_well_typed_constant
from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.bitstream import (
    ATTACHMENTS,
    CONSTANTS,
    FUNCTION,
    METADATA,
    NAMES,
    Abbreviations,
    Packed,
    Token,
    ValueId,
    fixed,
    packed,
)
from linkplan.ir.scanning.references import SEPARATOR, references
from linkplan.ir.scanning.syntax import MAX_NESTING
from linkplan.ir.tables.keywords import CURRENT
from linkplan.ir.tables.opcodes import OPCODES
from linkplan.ir.template import Section, needs_rewriting
from linkplan.ir.types import VOID, Type
from linkplan.memo import Memo

_LOCAL = "%"  # stands for the name of every local value, which nothing here depends on
_RETIRED = tuple(f"{row.name} " for row in OPCODES.values() if row.constant_until < CURRENT)
_PHI = FUNCTION.arrangement(FunctionCode.PHI, 0, is_abbreviated=True)[0]
_INDIRECTBR = OPCODES["indirectbr"].record
_NOT_INSTRUCTIONS = bytes(layouts.BETWEEN_INSTRUCTIONS)
_NOT_TERMINATORS = bytes(set(range(256)) - TERMINATORS)


class SectionMaker:
    """Holds what the sections of one file have in common."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        # The hole for each number in the file.
        self.types = _holes(lambda number: tokens.TYPE + tables.types[number].text)
        self.values = _holes(lambda number: tokens.value(*tables.values[number]))
        self.attributes = _holes(self._attribute_list)
        self.kinds = _holes(lambda n: tokens.ATTACHMENT_KIND + tables.blocks.attachment_kinds[n])
        self.tags = _holes(lambda number: tokens.BUNDLE_TAG + tables.bundle_tags[number])
        self.sync_scopes = _holes(lambda number: tokens.SYNC_SCOPE + tables.sync_scopes[number])
        # What has been checked: the result of each instruction by its key (see `relocators.py`),
        # and each instruction's code together with the kinds that are attached to it.
        self.results: dict[tuple[object, ...], TypedText] = {}
        self.sound_attachments: set[tuple[int, Record]] = set()
        self.calls: Memo[tuple[int, int, int, int], Relocator] = Memo(self._call_relocator)

    def of_initializer(self, name: str, type_id: int, value_id: int) -> Section | None:
        """None if the variable has to be linked as text."""
        try:
            expect_type(self.tables.values.type_of(value_id), self.tables.types[type_id])
            return _InitializerSection(self).section(name, value_id)
        except FAULTS:
            return None

    def of_function(self, name: str, function: FunctionBlock) -> Section | None:
        """None if the function has to be linked as text."""
        try:
            return FunctionSection(self, function).section(name)
        except FAULTS:
            return None
        finally:
            self.tables.values.leave_function()

    def _attribute_list(self, number: int) -> str:
        function, result, parameters, _ = self.tables.attributes.lists[number]
        groups = {FUNCTION_POSITION: function, RESULT_POSITION: result}
        groups.update((index + 1, text) for index, text in parameters.items())
        return tokens.attribute_list((at, text[1:]) for at, text in groups.items()) or fixed(0, 6)

    def _call_relocator(self, key: tuple[int, int, int, int]) -> Relocator:
        code, signature_index, signature, length = key
        layout = layouts.call_layout(code, signature_index, self.tables.types[signature])
        return relocator(FUNCTION, code, _letters(layout, length))


def _holes(make: Callable[[int], str]) -> Memo[int, str]:
    return Memo(lambda number: intern(make(number)))


def _section(name: str, records: Any, holes: Iterable[Token], texts: Iterable[str]) -> Section:
    """`holes` may have bits and numbers among them, which are ignored.

    `texts` are the IR of what the records mention, in the order in which their text would have it.
    The link then meets the names in the same order, whether it has a section or a template.
    """
    kept = [each for each in dict.fromkeys(holes) if type(each) is str and each[0] not in "01"]
    text = " ".join([*dict.fromkeys(texts), *filter(tokens.has_names, kept)])
    if needs_rewriting(text):
        raise Unknown("constant")
    mentioned = tuple(map(intern, dict.fromkeys(references(text))))
    return Section(name, marshal.dumps(records), tuple(kept), mentioned)


def _check_constant(tables: Tables, value_id: int, type: Type, record: Record) -> None:
    is_operator = record[0] in (ConstantCode.BINARY, ConstantCode.CAST)
    if is_operator and tables.values.text(value_id).startswith(_RETIRED):
        raise Unknown("expression")  # the writer has to know which LLVMs can read it
    if not is_well_typed_constant(tables, record, type):
        raise Malformed("a constant has the wrong type")


class _InitializerSection:
    """The constants that an initializer is made of, each after its own parts."""

    def __init__(self, file: SectionMaker) -> None:
        self._file, self._values = file, file.tables.values
        self._runs: list[list[Token] | Packed] = []
        self._tokens: list[Token] = []  # those after the last of `_runs`
        self._ids: dict[int, ValueId] = {}  # each constant's ID here, by its ID in the input
        self._symbols: list[str] = []
        self._type = ""  # the hole of the last SET_TYPE record

    def section(self, name: str, value_id: int) -> Section:
        self._add(value_id, 0)
        runs = [*self._runs, self._tokens]
        holes = chain.from_iterable(run for run in runs if isinstance(run, list))
        return _section(name, runs, holes, self._symbols)._replace(constant_count=len(self._ids))

    def _add(self, value_id: int, depth: int) -> str | ValueId:
        """Gives the field that stands for the value: a symbol's hole, or a constant's ID."""
        if value_id in self._ids:
            return self._ids[value_id]
        if value_id not in self._values.definitions:
            self._symbols.append(self._values.text(value_id))
            return self._file.values[value_id]
        if depth == MAX_NESTING:
            raise TooLarge("constant")
        type, record = self._values.definitions[value_id]
        _check_constant(self._file.tables, value_id, type, record)
        code, layout = record[0], layouts.RELOCATABLE_CONSTANTS[record[0]]
        fields: list[Token | ValueId] = []
        if has_holes := "T" in layout or "a" in layout:
            for letter, field in zip(_letters(layout, len(record)), record[1:], strict=True):
                hole = self._file.types[field] if letter == "T" else field
                fields.append(self._add(field, depth + 1) if letter == "a" else hole)
        if tokens.TYPE + type.text != self._type:
            self._type = intern(tokens.TYPE + type.text)
            self._tokens += CONSTANTS.encoded(ConstantCode.SET_TYPE, [self._type])
        if code in (ConstantCode.STRING, ConstantCode.C_STRING):
            self._add_bits(CONSTANTS.long_text(code, bytes(record[1:])))
        elif len(record) >= LONG_RECORD and not has_holes:
            self._add_bits(packed(*CONSTANTS.record(code, record[1:])))
        else:
            self._tokens += CONSTANTS.encoded(code, fields or record[1:])
        self._ids[value_id] = ValueId(~len(self._ids))
        return self._ids[value_id]

    def _add_bits(self, bits: Packed) -> None:
        self._runs += self._tokens, bits
        self._tokens = []


class FunctionSection:
    """One function while its section is made. The compiled functions use its attributes."""

    def __init__(self, file: SectionMaker, function: FunctionBlock) -> None:
        self.file, self.types, self.results = file, file.types, file.results
        self._function, self._values = function, file.tables.values
        self._records = function.records()
        declaration, *self._instructions = self._records.instructions
        code, block_count = declaration
        if code != FunctionCode.DECLARE_BLOCKS or block_count > len(self._instructions):
            raise Malformed("a function does not say how many blocks it has")
        self.blocks = range(block_count)
        self.returns = function.signature.parts[0].text

        self.stack = self._values.stack
        self.first_local = len(self.stack)
        self.stack += [(type, _LOCAL) for type in function.signature.parts[1:]]
        self._first_constant = len(self.stack)
        self._values.add_constants(self._records.constants)
        self._first_result = len(self.stack)
        names = [_LOCAL] * len(self._instructions), [_LOCAL] * block_count
        first_id, signature = self._first_result - 1, function.signature
        self._frame = Frame(file.tables, signature, first_id, *names, defaultdict(str))

        self.tokens: list[Token] = []  # those of the block whose records are being added
        self.distances: list[tokens.Distance] = []
        self.operands: list[str] = []  # the text of each value that is used, in order
        self._metadata: dict[int, str] = {}
        node = function.metadata.node_mention
        self.nodes = _holes(lambda number: tokens.METADATA_ID + node(number))
        self.scopes = _holes(lambda number: node(number - 1))
        self._own_metadata: list[Sequence[Token]] = []  # the records of its block of metadata
        # These can be checked only when all the function's values are known.
        self._stated_types: list[tuple[int, Type]] = []  # a value's ID, and the type that it needs
        self._looking_ahead: list[tuple[Record, int]] = []  # a record, and the next ID at its place

    def section(self, name: str) -> Section:
        constants = self._constants()
        instructions = self._relocated_instructions()
        codes = bytes(map(itemgetter(0), self._instructions))
        attachments = self._attachments(self._checked_codes(codes))
        metadata = list(chain.from_iterable(self._own_metadata))
        runs = constants, metadata, instructions, self._names(), attachments

        holes = chain(*runs, map(itemgetter(2), self.distances))
        # The types of results are listed too, since the text of the body would mention them.
        results = [type.text for type, _ in self.stack[self._first_result :]]
        records = len(self.blocks), runs, self.distances
        section = _section(name, records, holes, chain(self.operands, results))
        has_assembly = ConstantCode.ASM in map(itemgetter(0), self._records.constants)
        statements = [text for text in self.operands * has_assembly if text.startswith("asm ")]
        return section._replace(
            location_count=codes.count(FunctionCode.LOCATION),
            assembly="\n".join(statements),
            labels=tuple(self._function.labels if _INDIRECTBR in codes else ()),
        )

    def check(
        self, key: tuple[object, ...], record: Record, operands: list[TypedText] | None
    ) -> TypedText:
        """Gives the instruction's result, and remembers it for the others that have this `key`.

        `operands` is None if one of them is defined further down.
        """
        if operands is None:
            record, stack = self._frame.looking_ahead(record, len(self.stack) - 1)
            result = self._result_of(record, stack, stack[:0:-1])
        else:
            result = self._result_of(record, self.stack, operands)
        self.results[key] = result
        return result

    def value(self, value_id: int) -> Token:
        """The token for a field that has a value's own ID."""
        local = value_id + 1 - self.first_local
        return self.file.values[value_id] if local < 0 else ~local

    def metadata(self, metadata_id: int) -> str:
        if metadata_id not in self._metadata:
            self._metadata[metadata_id] = intern(self._metadata_hole(metadata_id))
        return self._metadata[metadata_id]

    def add_phi(self, record: Record) -> None:
        """Phis come in too many lengths to compile. Their values have a sign in the lowest bit."""
        key = record[0], record[1], record[-1] if len(record) & 1 else 0
        result = self.results.get(key) or self.check(key, record, [])
        stack, own, type = self.stack, self.tokens, result[0]
        own += _PHI, len(record) - 1, self.types[record[1]]
        for at in range(2, len(record) - 1, 2):
            operand = record[at]
            index = len(stack) + (operand >> 1 if operand & 1 else -(operand >> 1))
            if index >= len(stack):
                self._stated_types.append((index - 1, type))
            elif index > 0:
                actual, text = stack[index] or self._values[index - 1]
                expect_type(actual, type)
                self.operands.append(text)
                if index < self.first_local:
                    hole = self.file.values[index - 1]
                    self.distances.append((len(own), len(stack) - self.first_local, hole, 2))
            if index <= 0 or operand == 1 or record[at + 1] not in self.blocks:
                raise Malformed("a phi has an operand that does not exist")
            own += operand, record[at + 1]
        own += record[-1:] * (len(record) & 1)
        stack.append(result)

    def _constants(self) -> list[Token]:
        self.tokens, ids = [], count(self._first_constant - 1)
        for record in self._records.constants:
            _IN_CONSTANTS[record[0], len(record)](record, self)
            if record[0] == ConstantCode.INTEGER:  # most are, and the reader has checked those
                next(ids)
            elif record[0] != ConstantCode.SET_TYPE:
                value_id = next(ids)
                _check_constant(self.file.tables, value_id, self.stack[value_id + 1][0], record)
        return self.tokens

    def _relocated_instructions(self) -> list[Token]:
        self.tokens, relocators = [], _IN_FUNCTIONS
        for record in self._instructions:
            try:
                relocators[record[0], len(record)](record, self)
            except MISREAD:
                self._relocate_unusual(record)
        return self.tokens

    def _relocate_unusual(self, record: Record) -> None:
        """For a record on which its usual function has failed.

        It uses a later value or a constant that is not decoded yet, or a field is too wide for its
        abbreviation.
        """
        code, next_id = record[0], len(self.stack) - 1
        if code == FunctionCode.PHI:
            raise Malformed("a phi cannot be decoded")
        letters = self._frame.letters(record, next_id)
        self._frame.looking_ahead(record, next_id)  # this decodes the constants
        if "f" not in letters.lower() or code in layouts.BETWEEN_INSTRUCTIONS:
            letters = _letters(self._frame.layout(record), len(record))
        else:
            self._looking_ahead.append((record, next_id))
        try:
            relocator(FUNCTION, code, letters)(record, self)
        except KeyError:
            relocator(FUNCTION, code, letters, abbreviated=False)(record, self)

    def _result_of(
        self, record: Record, stack: list[TypedText], operands: list[TypedText]
    ) -> TypedText:
        type = PRINTERS[record[0]](self._frame, record, stack)[0]
        if not is_well_typed(self._frame, record, operands, type or VOID):
            raise Malformed("an operand has the wrong type")
        return (type, _LOCAL) if type else NO_RESULT

    def _checked_codes(self, codes: bytes) -> bytes:
        """Makes the checks that need the whole function, and gives its instructions' codes."""
        for value_id, type in self._stated_types:
            expect_type(self._values[value_id][0], type)
        del self._frame.results[len(self.stack) - self._first_result :]
        for record, next_id in self._looking_ahead:
            record, stack = self._frame.looking_ahead(record, next_id)
            self._result_of(record, stack, stack[:0:-1])
        instructions = codes.translate(None, _NOT_INSTRUCTIONS)
        ends = instructions.translate(None, _NOT_TERMINATORS)
        starts_well = codes[0] in (instructions[0], FunctionCode.BUNDLE)
        if len(ends) != len(self.blocks) or instructions[-1] not in ends or not starts_well:
            raise Malformed("a function does not have as many blocks as it says")
        return instructions

    def _attachments(self, instruction_codes: bytes) -> list[Token]:
        self.tokens, sound = [], self.file.sound_attachments
        for record in self._function.of_instructions(self._records.attachments):
            _IN_ATTACHMENTS[record[0], len(record)](record, self)
            if (key := (instruction_codes[record[1]], record[2::2])) not in sound:
                kinds = self.file.tables.blocks.attachment_kinds
                if not all(can_carry(key[0], kinds[kind]) for kind in key[1]):
                    raise Malformed("an attachment stands on the wrong instruction")
                sound.add(key)
        return self.tokens

    def _names(self) -> list[Token]:
        records: list[Token] = []
        for record in self._records.names:
            before, after = _around_name(record[0], record[2:])
            if record[0] == NameCode.BLOCK:
                records += before, self.blocks[record[1]], after
            elif self.stack[record[1] + 1][1] is _LOCAL:
                records += before, self.value(record[1]), after
            else:
                raise Malformed("a constant has a name")
        return records

    def _metadata_hole(self, metadata_id: int) -> str:
        """Metadata that holds a local value stays in the function. All else is the module's."""
        scope = self._function.metadata
        code, *fields = scope.record(metadata_id)
        if code == MetadataCode.ARGUMENT_LIST:
            if any(scope.record(member)[0] != MetadataCode.VALUE for member in fields):
                raise Malformed("an argument list holds more than values")
            record = METADATA.encoded(code, list(map(self.metadata, fields)))
        elif code != MetadataCode.VALUE:
            return tokens.METADATA_ID + scope.mentions[metadata_id + 1].replace(SEPARATOR, "")
        elif self._is_constant(fields[1]):
            return tokens.METADATA_ID + tokens.METADATA_VALUE + self._values.typed(fields[1])
        else:
            self._stated_types.append((fields[1], self._frame.types[fields[0]]))
            local = ValueId(~(fields[1] + 1 - self.first_local))
            record = METADATA.encoded(code, [self.types[fields[0]], local])
        self._own_metadata.append(record)
        return f"{tokens.METADATA_ID}{tokens.LOCAL_METADATA}{len(self._own_metadata) - 1}"

    def _is_constant(self, value_id: int) -> bool:
        at = value_id + 1
        return at < self.first_local or self._first_constant <= at < self._first_result


@lru_cache(maxsize=1 << 14)
def _around_name(code: int, name: Record) -> tuple[str, str]:
    if 0 in name or not name:
        raise Malformed("a name is empty or has a NUL byte")
    return NAMES.around_text(code, characters(name))


def _letters(layout: str, length: int) -> str:
    """The letters of a record's fields. Its `length` counts its code too."""
    if not layouts.fits(layout, length - 1):
        raise ValueError("the record does not fit its layout")
    return layouts.letters(layout, length - 1)


def _relocate_call(record: Record, body: FunctionSection) -> None:
    at = layouts.signature_index(record)
    body.file.calls[record[0], at, record[at], len(record)](record, body)


def _relocators(block: Abbreviations, table: Mapping[int, str]) -> Memo[tuple[int, int], Relocator]:
    """The function for each record of a block, by the record's code and length."""

    def make(key: tuple[int, int]) -> Relocator:
        code, length = key
        if block is FUNCTION and code in layouts.CALLS:
            return _relocate_call
        if block is FUNCTION and code == FunctionCode.PHI:
            return lambda record, body: body.add_phi(record)
        return relocator(block, code, _letters(table[code], length))

    return Memo(make)


_IN_FUNCTIONS = _relocators(FUNCTION, layouts.IN_FUNCTIONS)
_IN_CONSTANTS = _relocators(CONSTANTS, layouts.RELOCATABLE_CONSTANTS)
_IN_ATTACHMENTS = _relocators(ATTACHMENTS, {MetadataCode.ATTACHMENT: layouts.ATTACHMENTS})
