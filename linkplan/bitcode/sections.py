"""Makes a function's records relocatable, so that a link can copy them and never print them.

A record stays as it is, except that each field which numbers something of the module becomes a
*hole*. A hole is a token (`writing/tokens.py`) that names the thing as the input's text would.
With type 7 being `§node*` and `@f` being 41 values back:

    load [2, 7, 4, 0]          becomes    bits, 2, "T§node*", bits
    call [0, 32768, 9, 41]     becomes    bits, "Tvoid ()", and a distance to "Wvoid ()*\\0@f"

The function's own values and blocks keep their numbers. The names in the holes are all that the
link needs to know, and `writing/relocation.py` fills the holes in.

Each layout of record (`layouts.py`) is compiled to a function that does this. For the load:

    def relocate(record, body):
        stack = body.stack
        _, field1, field2, field3, field4 = record
        value1 = stack[-field1]
        key = "20 tTnn", value1[0].text, field2, field3, field4
        result = body.results.get(key) or body.check(key, record, [value1])
        own = "00100", field1, body.types[field2], width3[field3], width1[field4]
        ...

Damage must not be copied into the output. So the first instruction with each combination of fields
and operand types goes through the reader, which also gives the type of its result. If anything is
wrong or unusual, the function has no section and is decoded as text, which reports the error.
"""

import marshal
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import chain, count
from operator import itemgetter
from sys import intern
from typing import Any

from linkplan.bitcode import layouts
from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.constants import Value
from linkplan.bitcode.reading.faults import FAULTS, MISREAD, Malformed, TooLarge, Unknown
from linkplan.bitcode.reading.frame import Frame, absolute
from linkplan.bitcode.reading.function import Function
from linkplan.bitcode.reading.instructions import PRINTERS
from linkplan.bitcode.reading.operands import characters
from linkplan.bitcode.reading.outline import TERMINATORS
from linkplan.bitcode.reading.tables import Tables
from linkplan.bitcode.reading.types import expect_type
from linkplan.bitcode.records import (
    FUNCTION_POSITION,
    RESULT_POSITION,
    ConstantCode,
    FunctionCode,
    MetadataCode,
    NameCode,
)
from linkplan.bitcode.typing_rules import is_well_typed, is_well_typed_constant
from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.bits import fixed
from linkplan.bitcode.writing.layouts import (
    ATTACHMENTS,
    CONSTANTS,
    FUNCTION,
    METADATA,
    NAMES,
    Layouts,
    ValueId,
)
from linkplan.bitcode.writing.tokens import Token
from linkplan.ir.scanning.references import SEPARATOR, references
from linkplan.ir.tables.keywords import CURRENT
from linkplan.ir.tables.opcodes import OPCODES
from linkplan.ir.template import Section, needs_rewriting
from linkplan.ir.types import VOID, Type
from linkplan.memo import Memo

Relocator = Callable[[Record, "_Body"], None]

_LOCAL = "%"  # stands for the name of every local value, which nothing here depends on
_NO_RESULT = VOID, _LOCAL
_RETIRED = tuple(f"{row.name} " for row in OPCODES.values() if row.constant_until < CURRENT)
_NOT_INSTRUCTIONS = bytes(layouts.BETWEEN_INSTRUCTIONS)
_NOT_TERMINATORS = bytes(set(range(256)) - TERMINATORS)
_MOST_FIELDS = 20_000  # a longer record would take too long to compile


class SectionMaker:
    """Holds what the functions of one file have in common."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        # The hole for each number in the file.
        self.types = _holes(lambda number: tokens.TYPE + tables.types[number].text)
        self.values = _holes(lambda number: tokens.value(*tables.values[number]))
        self.attributes = _holes(self._attribute_list)
        self.kinds = _holes(lambda number: tokens.ATTACHMENT_KIND + tables.metadata_kinds[number])
        self.tags = _holes(lambda number: tokens.BUNDLE_TAG + tables.bundle_tags[number])
        self.sync_scopes = _holes(lambda number: tokens.SYNC_SCOPE + tables.sync_scopes[number])
        self.results: dict[tuple[object, ...], Value] = {}  # of the instructions that have passed
        self.calls: Memo[tuple[int, int, int, int], Relocator] = Memo(self._call_relocator)

    def section(self, name: str, function: Function) -> Section | None:
        """None if the function has to be linked as text."""
        try:
            return _Body(self, function).section(name)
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
        return _relocator(FUNCTION, code, _letters(layout, length))


def _holes(make: Callable[[int], str]) -> Memo[int, str]:
    return Memo(lambda number: intern(make(number)))


class _Body:
    """One function while its section is made. The compiled functions use its attributes."""

    def __init__(self, file: SectionMaker, function: Function) -> None:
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
        results, labels = [_LOCAL] * len(self._instructions), [_LOCAL] * block_count
        self._frame = Frame(
            file.tables,
            function.signature,
            self._first_result - 1,
            results,
            labels,
            defaultdict(str),
        )

        self.tokens: list[Token] = []
        self.distances: list[tokens.Distance] = []
        self.operands: list[str] = []  # the text of each value that is used, in order
        self.metadata = _holes(self._metadata)
        node = function.metadata.node_mention
        self.nodes = _holes(lambda number: tokens.METADATA_ID + node(number))
        self.scopes = _holes(lambda number: node(number - 1))
        self._own_metadata: list[Sequence[Token]] = []
        # These can be checked only when all the function's values are known.
        self._stated_types: list[tuple[int, Type]] = []
        self._looking_ahead: list[tuple[Record, int]] = []

    def section(self, name: str) -> Section | None:
        constants = self._constants()
        instructions = self._relocated_instructions()
        codes = bytes(map(itemgetter(0), self._instructions))
        attachments = self._attachments(self._checked_count(codes))
        metadata = list(chain.from_iterable(self._own_metadata))
        runs = constants, metadata, instructions, self._names(), attachments

        used = dict.fromkeys(chain(*runs, map(itemgetter(2), self.distances)))
        holes = tuple([each for each in used if type(each) is str and each[0] not in "01"])
        # Results are listed as well, since the text of the body would mention their types.
        results = {type.text: None for type, _ in self.stack[self._first_result :]}
        text = " ".join([*dict.fromkeys(self.operands), *filter(tokens.has_names, holes), *results])
        if needs_rewriting(text):
            return None
        return Section(
            name,
            marshal.dumps((len(self.blocks), runs, self.distances)),
            holes,
            tuple(map(intern, dict.fromkeys(references(text)))),
            codes.count(FunctionCode.LOCATION),
        )

    def check(self, key: tuple[object, ...], record: Record, operands: list[Value] | None) -> Value:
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
        """For a field that has the value's own ID."""
        local = value_id + 1 - self.first_local
        return self.file.values[value_id] if local < 0 else ~local

    def incoming(self, operand: int, type_id: int, position: int) -> None:
        """Notes a value of a `phi`, which is signed with the sign in its lowest bit."""
        next_id = len(self.stack) - 1
        value_id = next_id + (operand >> 1) if operand & 1 else next_id - (operand >> 1)
        if value_id < 0 or operand == 1:
            raise Malformed("an operand is not a value")
        self._stated_types.append((value_id, self._frame.types[type_id]))
        if value_id < self._first_result - 1:
            self.operands.append(self._values.text(value_id))
            if value_id < self.first_local - 1:
                depth = len(self.stack) - self.first_local
                self.distances.append((position, depth, self.file.values[value_id], 2))

    def _constants(self) -> list[Token]:
        self.tokens, values = [], iter(self.stack[self._first_constant :])
        for record in self._records.constants:
            _CONSTANT_RELOCATORS[record[0], len(record)](record, self)
            if record[0] == ConstantCode.SET_TYPE:
                continue
            type, text = next(values)
            if record[0] == ConstantCode.INTEGER:
                continue
            if text.startswith(_RETIRED):  # the writer has to know which LLVMs can read it
                raise Unknown("constant expression")
            if not is_well_typed_constant(self.file.tables, record, type):
                raise Malformed("a constant has the wrong type")
        return self.tokens

    def _relocated_instructions(self) -> list[Token]:
        self.tokens, relocators = [], _INSTRUCTION_RELOCATORS
        for record in self._instructions:
            try:
                relocators[record[0], len(record)](record, self)
            except MISREAD:
                self._relocate_unusual(record)
        return self.tokens

    def _relocate_unusual(self, record: Record) -> None:
        """It uses a later value or an undecoded constant, or it does not fit its abbreviation."""
        code, next_id = record[0], len(self.stack) - 1
        letters = self._frame.letters(record, next_id)
        self._frame.looking_ahead(record, next_id)  # this decodes the constants
        if "f" not in letters.lower() or code in layouts.BETWEEN_INSTRUCTIONS:
            letters = _letters(self._frame.layout(record), len(record))
        else:
            self._looking_ahead.append((record, next_id))
        try:
            _relocator(FUNCTION, code, letters)(record, self)
        except KeyError:
            _relocator(FUNCTION, code, letters, is_abbreviated=False)(record, self)

    def _result_of(self, record: Record, stack: list[Value], operands: list[Value]) -> Value:
        type = PRINTERS[record[0]](self._frame, record, stack)[0]
        if not is_well_typed(self._frame, record, operands, type or VOID):
            raise Malformed("an operand has the wrong type")
        return (type, _LOCAL) if type else _NO_RESULT

    def _checked_count(self, codes: bytes) -> int:
        """Makes the checks that need the whole function, and gives its number of instructions."""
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
        return len(instructions)

    def _attachments(self, instruction_count: int) -> list[Token]:
        self.tokens = []
        for record in self._records.attachments:
            if len(record) & 1:  # the function's own, which the writer takes from its header
                self._function.metadata.attachments(record[1:])
            elif record[0] == MetadataCode.ATTACHMENT and record[1] < instruction_count:
                _ATTACHMENT_RELOCATORS[len(record)](record, self)
            else:
                raise Malformed("an attachment belongs to no instruction")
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

    def _metadata(self, metadata_id: int) -> str:
        """Metadata that holds a local value stays in the function. All else is the module's."""
        scope = self._function.metadata
        code, *fields = scope.record(metadata_id)
        if code == MetadataCode.ARGUMENT_LIST:
            if any(scope.record(member)[0] != MetadataCode.VALUE for member in fields):
                raise Malformed("an argument list holds more than values")
            record = METADATA.drafted(code, [self.metadata[member] for member in fields])
        elif code != MetadataCode.VALUE:
            return tokens.METADATA_ID + scope.mentions[metadata_id + 1].replace(SEPARATOR, "")
        elif self._is_constant(fields[1]):
            return tokens.METADATA_ID + tokens.METADATA_VALUE + self._values.typed(fields[1])
        else:
            self._stated_types.append((fields[1], self._frame.types[fields[0]]))
            record = METADATA.drafted(
                code, [self.types[fields[0]], ValueId(~(fields[1] + 1 - self.first_local))]
            )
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
    """For a record of this length, which counts its code."""
    if not layouts.fits(layout, length - 1):
        raise ValueError("the record does not fit its layout")
    return layouts.letters(layout, length - 1)


# The source of the compiled functions, by a field's letter. `#` stands for the field's number.
# First comes what the soundness and the result of an instruction depend on.
_KEYS = dict.fromkeys("nTAY", "field#") | dict.fromkeys("vt", "value#[0].text")
_KEYS["a"] = "stack[field# + 1][0].text, stack[field# + 1][1]"
# Then the field's token, unless that is the field itself.
_TOKENS = {
    "a": "body.value(field#)",
    "b": "body.blocks[field#]",
    "T": "body.types[field#]",
    "A": "body.file.attributes[field#]",
    "M": "body.metadata[field#]",
    "D": "body.nodes[field#]",
    "S": "body.scopes[field#]",
    "N": "field# and body.scopes[field#]",
    "B": "body.file.tags[field#]",
    "K": "body.file.kinds[field#]",
    "Y": "body.file.sync_scopes[field#]",
}
# Last, the note for a token that the writer must replace. `AT` is the token's position.
_DISTANCES = dict.fromkeys(
    "vt",
    "if field# > depth: body.distances.append"
    "((AT, depth, body.file.values[len(stack) - 1 - field#], 1))",
) | {
    "m": "body.distances.append((AT, depth, body.metadata[absolute(len(stack) - 1, field#)], 1))",
    "s": "body.incoming(field#, field1, AT)",
}


@lru_cache(maxsize=2048)
def _relocator(block: Layouts, code: int, letters: str, is_abbreviated: bool = True) -> Relocator:
    """It changes nothing if it fails with a LookupError, and so another can be tried."""
    if len(letters) > _MOST_FIELDS:
        raise TooLarge("record")
    fields = list(enumerate(letters, 1))
    values = [number for number, letter in fields if letter in "vt"]
    is_instruction = block is FUNCTION and code not in layouts.BETWEEN_INSTRUCTIONS

    def source(table: dict[str, str], number: int, otherwise: str = "") -> str:
        return table.get(letters[number - 1], otherwise).replace("#", str(number))

    lines = ["def relocate(record, body):", "stack = body.stack"]
    lines.append(f"_, {''.join(f'field{number}, ' for number, _ in fields)}= record")
    lines += [f"value{number} = stack[-field{number}]" for number in values]
    if is_instruction:
        key = [repr(f"{code} {letters}"), *(source(_KEYS, number) for number, _ in fields)]
        if code == FunctionCode.GETELEMENTPTR:  # its type depends on the indices into structs
            key += [f"value{number}[1]" for number in values[2 - letters.count("F", 0, 5) :]]
        key.append("body.returns" * (code == FunctionCode.RET))
        operands = (
            "None" if "f" in letters.lower() else f"[{', '.join(map('value{}'.format, values))}]"
        )
        lines.append(f"key = {', '.join(filter(None, key))},")
        lines.append(f"result = body.results.get(key) or body.check(key, record, {operands})")

    pieces, distances, numbers = list[str](), list[str](), count(1)
    for piece in block.arrangement(code, len(letters), is_abbreviated):
        if isinstance(piece, str):
            pieces.append(repr(piece))
            continue
        number = next(numbers)
        distances.append(source(_DISTANCES, number).replace("AT", f"len(tokens) + {len(pieces)}"))
        token = source(_TOKENS, number, "field#")
        pieces.append(f"width{piece}[{token}]" if piece else token)
    lines += ["tokens = body.tokens", f"own = {', '.join(pieces)},"]
    if values:  # in the order of the text, in which a `store` has its address last
        in_order = (
            values[::-1] if code in (FunctionCode.STORE, FunctionCode.STORE_ATOMIC) else values
        )
        lines.append(f"body.operands += {''.join(map('value{}[1], '.format, in_order))}")
    if values or "m" in letters:
        lines.append("depth = len(stack) - body.first_local")
    lines += [*filter(None, distances), "tokens += own"]
    if is_instruction:
        lines.append("if result is not NO_RESULT: stack.append(result)")
    namespace = _NAMESPACE.copy()
    exec("\n ".join(lines), namespace)
    relocator: Relocator = namespace["relocate"]
    return relocator


def _in_width(width: int, number: int) -> str:
    if number >> width:
        raise KeyError(number)
    return fixed(number, width)


_NAMESPACE: dict[str, Any] = {"absolute": absolute, "NO_RESULT": _NO_RESULT}
_NAMESPACE |= {f"width{width}": Memo(partial(_in_width, width)) for width in range(1, 17)}


def _relocate_call(record: Record, body: _Body) -> None:
    at = layouts.signature_index(record)
    body.file.calls[record[0], at, record[at], len(record)](record, body)


def _instruction_relocator(key: tuple[int, int]) -> Relocator:
    code, length = key
    if code in layouts.CALLS:
        return _relocate_call
    return _relocator(FUNCTION, code, _letters(layouts.IN_FUNCTIONS[code], length))


_INSTRUCTION_RELOCATORS = Memo(_instruction_relocator)
_CONSTANT_RELOCATORS: Memo[tuple[int, int], Relocator] = Memo(
    lambda key: _relocator(CONSTANTS, key[0], _letters(layouts.CONSTANTS[key[0]], key[1]))
)
_ATTACHMENT_RELOCATORS: Memo[int, Relocator] = Memo(
    lambda length: _relocator(
        ATTACHMENTS, MetadataCode.ATTACHMENT, _letters(layouts.ATTACHMENTS, length)
    )
)
