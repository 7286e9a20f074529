"""Encodes a function from its text.

The verifier parses and checks each distinct line once, with holes for its names, as in
`% = add i32 %, 1`. Each such line is encoded just once too, as a template of a record with slots
for its operands. A function then only numbers its values, and fills those slots in.
"""

from collections.abc import Container, Iterable, Sequence
from itertools import chain, count, filterfalse
from typing import Any, NamedTuple

from linkplan.bitcode.records import FunctionCode, MetadataCode, NameCode
from linkplan.bitcode.writing import minimum_versions, tokens
from linkplan.bitcode.writing.attributes import Attributes
from linkplan.bitcode.writing.bitstream import (
    ATTACHMENTS,
    CONSTANTS,
    FUNCTION,
    METADATA,
    NAMES,
    Block,
    Token,
    ValueId,
    signed,
    vbr6,
)
from linkplan.bitcode.writing.constants import Constants
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.instructions import MetadataSource, Mode, Operands, Slot, WrappedLocal
from linkplan.bitcode.writing.nodes import LocationEncoder
from linkplan.bitcode.writing.pools import Constant, Pool
from linkplan.bitcode.writing.tokens import PROVISIONAL
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.values import Operation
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

_FOR_A_CONSTANT = {
    Mode.RELATIVE_LOCAL: Mode.RELATIVE_CONSTANT,
    Mode.SIGNED_LOCAL: Mode.SIGNED_CONSTANT,
    Mode.LOCAL: Mode.CONSTANT,
}

Step = tuple[Sequence[str], int, Constant | MetadataSource]  # some tokens, and then a slot

_SAME_LOCATION = FUNCTION.record(FunctionCode.SAME_LOCATION, ())
_NOT_COUNTED = (LABEL, DEBUG_RECORD)  # in the positions of instructions


class Attachments(NamedTuple):
    location: MetadataSource | None
    others: Sequence[tuple[str, MetadataSource]]


class LineTemplate(NamedTuple):
    local_types: Sequence[str] = ()  # for each hole of a local, as tokens
    constants: Sequence[Constant] = ()  # with all their parts
    steps: Sequence[Step] = ()
    ending: Sequence[str] = ()  # the tokens after the last slot
    attachments: Attachments | None = None


class LineTemplates(dict[str, LineTemplate]):
    """By the text of a line that `lines` has checked.

    A line with constants is derived from the general one, which has holes in their place.
    """

    def __init__(self, encoding: Encoding, constants: Constants, attributes: Attributes) -> None:
        self._encoding, self._constants, self._attributes = encoding, constants, attributes
        self._general: Memo[str, LineTemplate | None] = Memo(self._if_sound)
        # A constant is checked as it is encoded.
        self.lines = CheckedLines(
            encoding.context, typed_pointers=encoding.typed_pointers, constants_too=False
        )

    def of(self, body: Body) -> list[LineTemplate]:
        """For each of its lines."""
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
        operands = Operands(self._encoding, self._constants, self._attributes, later)
        return self._instruction(text, statement.operation, operands)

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
        steps: list[Step] = []
        for run, mode, source in general.steps:
            if isinstance(source, int):
                source = sources[source]
                mode = mode if isinstance(source, int) else _FOR_A_CONSTANT[mode]
            steps.append((run, mode, source))
        return LineTemplate(local_types, constants, steps, general.ending, general.attachments)

    def _instruction(self, text: str, operation: Operation, operands: Operands) -> LineTemplate:
        encoding = self._encoding
        result_type = encoding.result_type(operation)
        encoding.need_all(
            minimum_versions.of_instruction(operation, result_type, encoding.module.types)
        )
        if operation.has_result:
            operands.local_types[0] = encoding.type(result_type)

        steps: list[Step] = []
        run: list[str] = []
        for code, fields in operands.records(operation):
            for piece in FUNCTION.record(code, fields):
                if isinstance(piece, Slot):
                    steps.append((run, *piece))
                    run = []
                else:
                    run.append(piece)

        attachments = None
        if attached := dict(operation.attachments):
            sources = {kind: operands.metadata_source(node) for kind, node in attached.items()}
            location = sources.pop("!dbg", None)
            others = [(tokens.ATTACHMENT_KIND + kind, node) for kind, node in sources.items()]
            attachments = Attachments(location, others)
        local_types = [operands.local_types[hole] for hole in range(text.count(LOCAL_HOLE))]
        return LineTemplate(local_types, operands.constants, steps, run, attachments)


class EncodedBody(NamedTuple):
    name: str
    block: Block
    block_owners: list[str]  # the other functions in which it takes the address of a block


def function_block(block_count: int, runs: Sequence[list[Token]]) -> Block:
    constants, metadata, instructions, names, attachments = runs
    parts: list[list[Token] | Block] = [
        [*FUNCTION.record(FunctionCode.DECLARE_BLOCKS, [block_count])],
        CONSTANTS.block(constants),
        METADATA.block(metadata),
        instructions,
        NAMES.block(names),
        ATTACHMENTS.block(attachments),
    ]
    return FUNCTION.block(*(one for one in parts if isinstance(one, list) or one.parts[0]))


def with_block_users(function: Block, users: Sequence[int]) -> Block:
    """A reader that loads functions one by one must know who takes its blocks' addresses."""
    first, *rest = function.parts
    listed: list[Token] = [*FUNCTION.record(FunctionCode.BLOCKADDRESS_USERS, users)]
    return FUNCTION.block(first, listed, *rest)


class Functions:
    """What one process keeps from one function to the next."""

    def __init__(self, encoding: Encoding, constants: Constants, attributes: Attributes) -> None:
        self.encoding, self._constants = encoding, constants
        self.templates = LineTemplates(encoding, constants, attributes)
        self.locations: Memo[str, Sequence[Token]] = Memo(LocationEncoder(encoding).record)
        self.names: Memo[tuple[int, str], tuple[str, str]] = Memo(_around_name)

    def encode(self, function: Symbol, attachments: list[Token]) -> EncodedBody:
        """`attachments` is the record of the function's own."""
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
    def __init__(self, functions: Functions, body: Body, attachments: list[Token]) -> None:
        """Numbers its values and blocks, on whole lists, which spares a Python step for each."""
        self._functions, self._body = functions, body
        self._templates = functions.templates.of(body)
        constants = chain.from_iterable([template.constants for template in self._templates])
        self.constants = Pool(constants, PROVISIONAL + len(body.parameters))
        self._first_result = PROVISIONAL + len(body.parameters) + self.constants.count
        self._values = dict(zip(body.parameters, count(PROVISIONAL)))
        self._values.update(zip(body.results, count(self._first_result)))
        self._blocks = dict(zip(body.labels, count()))
        self._operands = list(map((self._blocks | self._values).__getitem__, body.locals))
        self._attachments = attachments
        self._metadata_records: list[Token] = []
        self._own_metadata: dict[tuple[object, ...], str] = {}

    def block(self) -> Block:
        names: list[Token] = []
        for code, numbers in ((NameCode.VALUE, self._values), (NameCode.BLOCK, self._blocks)):
            for name in [name for name in numbers if name[1] not in "0123456789"]:
                before, after = self._functions.names[code, name]
                names += before, numbers[name], after
        instructions = self._instructions()
        runs = (
            self.constants.records,
            self._metadata_records,
            instructions,
            names,
            self._attachments,
        )
        return function_block(len(self._blocks), runs)

    def _lines(self) -> Iterable[tuple[CheckedLine, LineTemplate, int, int]]:
        """Each with the places of its first local and its first node."""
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
        source: Any  # each mode has its own kind
        for line, (_, _, steps, ending, attachments), at, node_at in self._lines():
            start = len(records)
            for run, mode, source in steps:
                records += run
                if mode == Mode.RELATIVE_LOCAL:
                    distance = next_id - operands[at + source]
                    if distance <= 0:
                        records[start:] = self._looking_ahead(line, at, node_at, next_id)
                        break
                    records.append(distance)
                elif mode == Mode.RELATIVE_CONSTANT:
                    records.append(next_id - constant_ids[source])
                elif mode == Mode.LOCAL:
                    records.append(operands[at + source])
                else:
                    records.append(self._field(mode, source, at, node_at, next_id))
            else:
                records += ending
            if line.result:
                next_id += 1
            if attachments:
                if attachments.location is not None:
                    location = self._metadata(attachments.location, at, node_at)
                    records += _SAME_LOCATION if location == last_location else locations[location]
                    last_location = location
                if attachments.others:
                    self._attach(attachments, at, node_at, position)
            if line.kind not in _NOT_COUNTED:
                position += 1
        return records

    def _field(self, mode: int, source: Any, at: int, node_at: int, next_id: int) -> Token:
        """Of any slot. `_instructions` has the three commonest modes in line."""
        if mode == Mode.METADATA_OPERAND:
            return tokens.METADATA_ID + self._metadata(source, at, node_at)
        if mode == Mode.METADATA_ARGUMENT:
            return f"{tokens.METADATA_DISTANCE}{next_id} {self._metadata(source, at, node_at)}"
        is_local = isinstance(source, int)
        value_id = self._operands[at + source] if is_local else self.constants.ids[source]
        if mode in (Mode.SIGNED_LOCAL, Mode.SIGNED_CONSTANT):
            return signed(next_id - value_id)
        if mode == Mode.LATER_LOCAL:
            return vbr6((next_id - value_id) % (1 << 32))
        return value_id if mode in (Mode.LOCAL, Mode.CONSTANT) else next_id - value_id

    def _looking_ahead(self, line: CheckedLine, at: int, node_at: int, next_id: int) -> list[Token]:
        """The records of an instruction that uses values which are defined further down."""
        operands = self._operands[at : at + len(line.roles)]
        later = [hole for hole, value_id in enumerate(operands) if value_id >= next_id]
        template = self._functions.templates.make(line.text, later)
        records: list[Token] = []
        for run, mode, source in template.steps:
            records += *run, self._field(mode, source, at, node_at, next_id)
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
            self._metadata_records += METADATA.encoded(code, fields)
        return self._own_metadata[key]

    def _attach(self, attachments: Attachments, at: int, node_at: int, position: int) -> None:
        fields: list[Token] = [position]
        for kind, source in attachments.others:
            node = self._metadata(source, at, node_at)
            fields += kind, tokens.METADATA_ID + node
        self._attachments += ATTACHMENTS.record(MetadataCode.ATTACHMENT, fields)
