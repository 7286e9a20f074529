"""Encodes a function from its text.

The verifier parses and checks each distinct line once, with holes for its names, as in
`% = add i32 %, 1`. Each such line is encoded just once too, as a template of a record with slots
for its operands. A function then only numbers its values, and fills those slots in.
"""

from collections.abc import Container, Iterable, Sequence
from itertools import chain, count, filterfalse
from typing import Any, NamedTuple

from linkplan.bitcode.records import FunctionCode, MetadataCode, NameCode
from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.attributes import AttributeEncoder
from linkplan.bitcode.writing.bitstream import (
    ATTACHMENTS,
    CONSTANTS,
    FUNCTION,
    METADATA,
    NAMES,
    EncodedBlock,
    Token,
    ValueId,
    encode_signed,
    vbr6,
)
from linkplan.bitcode.writing.constants import Constant, ConstantPool, Constants
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.instructions import (
    LineEncoder,
    LineTemplate,
    MetadataSource,
    Segment,
    WrappedLocal,
)
from linkplan.bitcode.writing.nodes import LocationEncoder
from linkplan.bitcode.writing.tokens import PROVISIONAL
from linkplan.ir.cursor import Mistake
from linkplan.ir.module import Symbol
from linkplan.ir.names import raw_name
from linkplan.ir.scanning.references import substitute
from linkplan.memo import Memo
from linkplan.verify.bodies import Body
from linkplan.verify.context import IllTyped, check_name
from linkplan.verify.lines import (
    DEBUG_RECORD,
    LABEL,
    LOCAL_HOLE,
    MOST_LINES,
    CheckedLine,
    CheckedLines,
    split_operands,
    statement_of,
)

_SAME_LOCATION = FUNCTION.record(FunctionCode.SAME_LOCATION, ())
_NOT_COUNTED = (LABEL, DEBUG_RECORD)  # in the positions of instructions


class LineTemplates(dict[str, LineTemplate]):
    """The template of each line that `lines` has checked, by its text.

    That of a line with constants is derived from the general line, which has holes in their place.
    """

    def __init__(
        self, encoding: Encoding, constants: Constants, attributes: AttributeEncoder
    ) -> None:
        self._encoding, self._constants, self._attributes = encoding, constants, attributes
        self._general: Memo[str, LineTemplate | None] = Memo(self._if_sound)
        # A constant is checked as it is encoded.
        self.lines = CheckedLines(
            encoding.context, typed_pointers=encoding.typed_pointers, constants_too=False
        )

    def of(self, body: Body) -> list[LineTemplate]:
        """The template of each of the body's lines."""
        texts, encoding = body.columns.text, self._encoding
        if len(self) > MOST_LINES:
            self.clear()
        for text in dict.fromkeys(filterfalse(self.__contains__, texts)):
            try:
                self[text] = self._new(text)
            except Mistake as mistake:
                mistake.offset = body.offset(texts.index(text))
                raise
            if encoding.disagreement and not encoding.disagreement.offset:
                encoding.disagreement.offset = body.offset(texts.index(text))
        return list(map(self.__getitem__, texts))

    def _new(self, text: str) -> LineTemplate:
        general_text, operands = split_operands(text)
        general = self._general[general_text]
        if general is None:
            return self.make(text)
        return general if general_text == text else self._derived(general, operands)

    def make(self, text: str, later: Container[int] = ()) -> LineTemplate:
        """`later` are the holes whose values are defined further down."""
        statement = statement_of(text)
        if statement is None or statement.operation is None:
            return LineTemplate()
        encoder = LineEncoder(self._encoding, self._constants, self._attributes, later)
        return encoder.template(statement.operation)

    def _if_sound(self, text: str) -> LineTemplate | None:
        try:
            return self.make(text) if self.lines.is_general(text) else None
        except Mistake:
            return None

    def _derived(self, general: LineTemplate, operands: list[str]) -> LineTemplate:
        """`operands` are what the line has in each hole of the general one."""
        local_types, constants = list[str](), list(general.constants)
        sources: list[int | Constant] = []
        for type, text in zip(general.local_types, operands, strict=True):
            if text == LOCAL_HOLE:
                sources.append(len(local_types))
                local_types.append(type)
            else:
                sources.append(constant := self._constants.written(type, text))
                constants += *constant.within, constant
        segments: list[Segment] = [
            (run, letter, sources[hole] if isinstance(hole, int) and letter not in "Mm" else hole)
            for run, letter, hole in general.segments
        ]
        return LineTemplate(local_types, constants, segments, *general[3:])


class EncodedBody(NamedTuple):
    name: str
    block: EncodedBlock
    block_owners: list[str]  # the other functions in which it takes the address of a block


def function_block(block_count: int, runs: Sequence[list[Token]]) -> EncodedBlock:
    """Inner blocks that would be empty are left out."""
    constants, metadata, instructions, names, attachments = runs
    parts: list[list[Token] | EncodedBlock] = [
        [*FUNCTION.record(FunctionCode.DECLARE_BLOCKS, [block_count])],
        CONSTANTS.block(constants),
        METADATA.block(metadata),
        instructions,
        NAMES.block(names),
        ATTACHMENTS.block(attachments),
    ]
    return FUNCTION.block(*(one for one in parts if isinstance(one, list) or one.parts[0]))


def with_block_users(function: EncodedBlock, users: Sequence[int]) -> EncodedBlock:
    """A reader that loads functions one by one must know who takes its blocks' addresses."""
    first, *rest = function.parts
    listed: list[Token] = [*FUNCTION.record(FunctionCode.BLOCKADDRESS_USERS, users)]
    return FUNCTION.block(first, listed, *rest)


class FunctionEncoder:
    """What one process keeps from one function to the next."""

    def __init__(
        self, encoding: Encoding, constants: Constants, attributes: AttributeEncoder
    ) -> None:
        self.encoding, self._constants = encoding, constants
        self.templates = LineTemplates(encoding, constants, attributes)
        self.locations: Memo[str, Sequence[Token]] = Memo(LocationEncoder(encoding).record)
        self.names: Memo[tuple[int, str], tuple[str, str]] = Memo(_around_name)

    def encode(self, function: Symbol, attachments: list[Token]) -> EncodedBody:
        """`attachments` is the record of the attachments in the function's header."""
        body = Body(function, function.body, self.templates.lines)
        for mistake in body.use_faults(typed_pointers=self.encoding.typed_pointers):
            if not isinstance(mistake, IllTyped):
                raise mistake
            self.encoding.disagree(mistake)
        encoder = _BodyEncoder(self, body, attachments)
        owners = self._constants.block_owners
        used = {owners[one] for one in owners.keys() & encoder.constants.ids.keys()}
        return EncodedBody(function.name, encoder.block(), sorted(used - {function.name}))


def _around_name(code_and_name: tuple[int, str]) -> tuple[str, str]:
    code, name = code_and_name
    check_name(name)
    return NAMES.around_text(code, raw_name(name))


class _BodyEncoder:
    def __init__(self, functions: FunctionEncoder, body: Body, attachments: list[Token]) -> None:
        """Numbers its values and blocks, on whole lists, which spares a Python step for each."""
        self._functions, self._body = functions, body
        self._templates = functions.templates.of(body)
        constants = chain.from_iterable([template.constants for template in self._templates])
        self.constants = ConstantPool(constants, PROVISIONAL + len(body.parameters))
        self._first_result = PROVISIONAL + len(body.parameters) + self.constants.count
        self._values = dict(zip(body.parameters, count(PROVISIONAL)))
        self._values.update(zip(body.results, count(self._first_result)))
        self._blocks = dict(zip(body.labels, count()))
        self._operands = list(map((self._blocks | self._values).__getitem__, body.locals))
        self._attachments = attachments
        self._own_records: list[Token] = []
        self._own_metadata: dict[tuple[object, ...], str] = {}

    def block(self) -> EncodedBlock:
        names: list[Token] = []
        for code, numbers in ((NameCode.VALUE, self._values), (NameCode.BLOCK, self._blocks)):
            for name in [name for name in numbers if name[1] not in "0123456789"]:
                before, after = self._functions.names[code, name]
                names += before, numbers[name], after
        instructions = self._instructions()
        runs = self.constants.records, self._own_records, instructions, names, self._attachments
        return function_block(len(self._blocks), runs)

    def _lines(self) -> Iterable[tuple[CheckedLine, LineTemplate, int, int]]:
        """In the order of their records, and each with where its locals and its nodes start."""
        body = self._body
        lines = zip(body.lines, self._templates, body.local_starts, body.node_starts, strict=False)
        if DEBUG_RECORD not in body.kinds:
            return lines
        ordered, first_waiting = [], 0
        for line in lines:  # a debug record follows the instruction that it stood before
            if line[0].kind == DEBUG_RECORD:
                ordered.append(line)
            elif line[0].kind != LABEL:
                ordered.insert(first_waiting, line)
                first_waiting = len(ordered)
        return ordered

    def _instructions(self) -> list[Token]:
        operands, constant_ids = self._operands, self.constants.ids
        locations, next_id = self._functions.locations, self._first_result
        position, last_location = 0, ""
        records: list[Token] = []
        source: Any  # each letter has its own kind
        for line, (_, _, segments, ending, location, attachments), at, node_at in self._lines():
            start = len(records)
            for run, letter, source in segments:
                records += run
                if letter not in "va":
                    records.append(self._field(letter, source, at, node_at, next_id))
                    continue
                value_id = operands[at + source] if type(source) is int else constant_ids[source]
                if letter == "v" and value_id >= next_id:
                    records[start:] = self._looking_ahead(line, at, node_at, next_id)
                    break
                records.append(next_id - value_id if letter == "v" else value_id)
            else:
                records += ending
            if line.result:
                next_id += 1
            if location is not None:
                node = self._metadata(location, at, node_at)
                records += _SAME_LOCATION if node == last_location else locations[node]
                last_location = node
            if attachments:
                fields: list[Token] = [position]
                for kind, source in attachments:
                    fields += kind, tokens.METADATA_ID + self._metadata(source, at, node_at)
                self._attachments += ATTACHMENTS.record(MetadataCode.ATTACHMENT, fields)
            if line.kind not in _NOT_COUNTED:
                position += 1
        return records

    def _field(self, letter: str, source: Any, at: int, node_at: int, next_id: int) -> Token:
        """What fills any slot. `_instructions` has the two commonest letters in line."""
        if letter == "M":
            return tokens.METADATA_ID + self._metadata(source, at, node_at)
        if letter == "m":
            return f"{tokens.METADATA_DISTANCE}{next_id} {self._metadata(source, at, node_at)}"
        is_local = isinstance(source, int)
        value_id = self._operands[at + source] if is_local else self.constants.ids[source]
        if letter == "s":
            return encode_signed(next_id - value_id)
        if letter == "f":
            return vbr6((next_id - value_id) % (1 << 32))
        return value_id if letter == "a" else next_id - value_id

    def _looking_ahead(self, line: CheckedLine, at: int, node_at: int, next_id: int) -> list[Token]:
        """The records of an instruction that uses values which are defined further down."""
        operands = self._operands[at : at + len(line.roles)]
        later = [hole for hole, value_id in enumerate(operands) if value_id >= next_id]
        template = self._functions.templates.make(line.text, later)
        records: list[Token] = []
        for run, letter, source in template.segments:
            records += *run, self._field(letter, source, at, node_at, next_id)
        return [*records, *template.ending]

    def _metadata(self, source: MetadataSource, at: int, node_at: int) -> str:
        """The token of a metadata operand. One that holds locals is the function's own, and so
        gets a record in the function's block of metadata."""
        nodes = self._body.nodes
        if isinstance(source, int):
            return nodes[node_at + source]
        if isinstance(source, str):
            if source.find("!", 1) < 0:
                return source
            return substitute(
                source, lambda one: one if one[0] == '"' else nodes[node_at + int(one[1:])], "!"
            )
        fields: list[str | ValueId]
        if isinstance(source, WrappedLocal):
            value_id = self._operands[at + source.hole]
            code, fields = MetadataCode.VALUE, [source.type, ValueId(value_id)]
        else:
            members = (self._metadata(member, at, node_at) for member in source.members)
            code, fields = MetadataCode.ARGUMENT_LIST, [tokens.METADATA_ID + one for one in members]
        key = code, *fields
        if key not in self._own_metadata:
            self._own_metadata[key] = f"{tokens.LOCAL_METADATA}{len(self._own_metadata)}"
            self._own_records += METADATA.encoded(code, fields)
        return self._own_metadata[key]
