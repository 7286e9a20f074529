"""A function's block: its shapes' records, with their slots filled in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from linkplan.bitcode.records import FunctionCode, MetadataCode, NameCode
from linkplan.bitcode.writing import operands as modes
from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.attributes import Attributes
from linkplan.bitcode.writing.bits import Block, signed, vbr6
from linkplan.bitcode.writing.constants import Constants
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.layouts import (
    ATTACHMENTS,
    CONSTANTS,
    FUNCTION,
    METADATA,
    NAMES,
    ValueId,
)
from linkplan.bitcode.writing.nodes import Locations
from linkplan.bitcode.writing.operands import (
    LOCAL,
    RELATIVE_CONSTANT,
    RELATIVE_LOCAL,
    MetadataSource,
    WrappedLocal,
)
from linkplan.bitcode.writing.outline import Outline
from linkplan.bitcode.writing.shapes import Attachments, Shapes
from linkplan.bitcode.writing.tokens import Token
from linkplan.ir.module import Symbol
from linkplan.ir.names import raw_name
from linkplan.ir.scanning.references import substitute
from linkplan.memo import Memo
from linkplan.verify.bodies import Body
from linkplan.verify.context import check_name
from linkplan.verify.lines import DEBUG_RECORD, LABEL, CheckedLine

_SAME_LOCATION = FUNCTION.record(FunctionCode.SAME_LOCATION, ())
_NOT_COUNTED = (LABEL, DEBUG_RECORD)  # in the positions of instructions


class DraftedBody(NamedTuple):
    symbol_id: int
    block: Block
    block_owners: list[int]  # the other functions in which it takes the address of a block


def function_block(
    block_count: int,
    constants: list[Token],
    metadata: list[Token],
    instructions: list[Token],
    names: list[Token],
    attachments: list[Token],
) -> Block:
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
        self.shapes = Shapes(encoding, constants, attributes)
        self.locations: Memo[str, Sequence[Token]] = Memo(Locations(encoding).record)
        self._names: Memo[tuple[int, str], tuple[str, str]] = Memo(_around_name)

    def draft(self, function: Symbol, attachments: list[Token]) -> DraftedBody:
        """`attachments` is the record of the function's own."""
        body = Body(function, function.body, self.shapes.templates)
        for mistake in body.use_faults(typed_pointers=self.encoding.typed_pointers):
            raise mistake
        outline = Outline(body, self.shapes)
        draft = _Draft(self, outline)
        draft.attachments += attachments
        instructions = draft.instructions()
        block = function_block(
            len(outline.labels),
            outline.constants.records,
            draft.metadata_records,
            instructions,
            self._name_records(outline),
            draft.attachments,
        )
        own_id, owners = self.encoding.symbol_ids[function.name], self._constants.block_owners
        others = {owners[one] for one in owners.keys() & outline.constants.ids.keys()} - {own_id}
        return DraftedBody(own_id, block, sorted(others))

    def _name_records(self, outline: Outline) -> list[Token]:
        records: list[Token] = []
        blocks = {label: number for number, label in enumerate(outline.labels)}
        for code, numbers in ((NameCode.VALUE, outline.values), (NameCode.BLOCK, blocks)):
            for name in [name for name in numbers if name[1] not in "0123456789"]:
                before, after = self._names[code, name]
                records += before, numbers[name], after
        return records


def _around_name(code_and_name: tuple[int, str]) -> tuple[str, str]:
    code, name = code_and_name
    check_name(name)
    return NAMES.around_text(code, raw_name(name))


class _Draft:
    def __init__(self, functions: Functions, outline: Outline) -> None:
        self._functions, self._outline = functions, outline
        self.attachments: list[Token] = []
        self.metadata_records: list[Token] = []
        self._own_metadata: dict[tuple[object, ...], str] = {}

    def instructions(self) -> list[Token]:
        outline, locations = self._outline, self._functions.locations
        operands, constant_ids = outline.operands, outline.constants.ids
        next_id, position, last_location = outline.first_result, 0, ""
        draft: list[Token] = []
        source: Any  # each mode has its own kind
        for template, (_, _, steps, ending, attachments), at, node_at in outline.lines():
            start = len(draft)
            for run, mode, source in steps:
                draft += run
                if mode == RELATIVE_LOCAL:
                    distance = next_id - operands[at + source]
                    if distance <= 0:
                        draft[start:] = self._looking_ahead(template, at, node_at, next_id)
                        break
                    draft.append(distance)
                elif mode == RELATIVE_CONSTANT:
                    draft.append(next_id - constant_ids[source])
                elif mode == LOCAL:
                    draft.append(operands[at + source])
                else:
                    draft.append(self._field(mode, source, at, node_at, next_id))
            else:
                draft += ending
            if template.result:
                next_id += 1
            if attachments:
                if attachments.location is not None:
                    location = self._metadata(attachments.location, at, node_at)
                    draft += _SAME_LOCATION if location == last_location else locations[location]
                    last_location = location
                if attachments.others:
                    self._attach(attachments, at, node_at, position)
            if template.kind not in _NOT_COUNTED:
                position += 1
        return draft

    def _field(self, mode: int, source: Any, at: int, node_at: int, next_id: int) -> Token:
        """Of any slot. `instructions` has the three commonest modes in line."""
        if mode == modes.METADATA:
            return tokens.METADATA_ID + self._metadata(source, at, node_at)
        if mode == modes.METADATA_ARGUMENT:
            return f"{tokens.METADATA_DISTANCE}{next_id} {self._metadata(source, at, node_at)}"
        outline = self._outline
        is_local = isinstance(source, int)
        value_id = outline.operands[at + source] if is_local else outline.constants.ids[source]
        if mode in (modes.SIGNED_LOCAL, modes.SIGNED_CONSTANT):
            return signed(next_id - value_id)
        if mode == modes.LATER_LOCAL:
            return vbr6((next_id - value_id) % (1 << 32))
        return value_id if mode in (LOCAL, modes.CONSTANT) else next_id - value_id

    def _looking_ahead(
        self, template: CheckedLine, at: int, node_at: int, next_id: int
    ) -> list[Token]:
        """The records of an instruction that uses values which are defined further down."""
        operands = self._outline.operands[at : at + len(template.roles)]
        later = [hole for hole, value_id in enumerate(operands) if value_id >= next_id]
        shape = self._functions.shapes.make(template.text, later)
        draft: list[Token] = []
        for run, mode, source in shape.steps:
            draft += *run, self._field(mode, source, at, node_at, next_id)
        return [*draft, *shape.ending]

    def _metadata(self, source: MetadataSource, at: int, node_at: int) -> str:
        """The token of a metadata operand. One that holds locals is the function's own, and so
        gets a record in the function's block of metadata."""
        nodes = self._outline.nodes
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
            value_id = self._outline.operands[at + source.hole]
            code, fields = MetadataCode.VALUE, [source.type, ValueId(value_id)]
        else:
            members = (self._metadata(member, at, node_at) for member in source.members)
            code, fields = MetadataCode.ARGUMENT_LIST, [tokens.METADATA_ID + one for one in members]
        key = code, *fields
        if key not in self._own_metadata:
            self._own_metadata[key] = f"{tokens.LOCAL_METADATA}{len(self._own_metadata)}"
            self.metadata_records += METADATA.drafted(code, fields)
        return self._own_metadata[key]

    def _attach(self, attachments: Attachments, at: int, node_at: int, position: int) -> None:
        fields: list[Token] = [position]
        for kind, source in attachments.others:
            node = self._metadata(source, at, node_at)
            fields += kind, tokens.METADATA_ID + node
        self.attachments += ATTACHMENTS.record(MetadataCode.ATTACHMENT, fields)
