"""A line of a function without its names, parsed, checked and laid out as a record.

Many skeletons differ only in their constants, as the calls of one function do. Each of those is
derived from the *general* shape, which has a local in the place of every constant.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

from linkplan.bitcode.writing import novelties, tokens
from linkplan.bitcode.writing import operands as modes
from linkplan.bitcode.writing.attributes import Attributes
from linkplan.bitcode.writing.constants import Constants
from linkplan.bitcode.writing.encoding import Encoding, parsed
from linkplan.bitcode.writing.instructions import instruction_records
from linkplan.bitcode.writing.layouts import FUNCTION
from linkplan.bitcode.writing.lines import (
    LOCAL_HOLE,
    NODE_HOLE,
    split_operands,
    with_numbered_holes,
)
from linkplan.bitcode.writing.operands import MetadataSource, Operands, Slot
from linkplan.bitcode.writing.pools import Constant
from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.grammar.bodies import Statement, read_body
from linkplan.ir.grammar.values import Operation
from linkplan.ir.tables.opcodes import DEBUG_RECORDS, TERMINATORS
from linkplan.ir.types import VOID
from linkplan.memo import Memo
from linkplan.verify.instructions import check_instruction

# What a line is, as one letter, so that a pattern can check a whole function.
LABEL, PHI, INSTRUCTION, TERMINATOR, DEBUG_RECORD = "L", "P", "I", "T", "D"
INSTRUCTION_KINDS = frozenset({PHI, INSTRUCTION, TERMINATOR})
_KINDS = {
    "phi": PHI,
    **dict.fromkeys(TERMINATORS, TERMINATOR),
    **dict.fromkeys(DEBUG_RECORDS, DEBUG_RECORD),
}
_FOR_A_CONSTANT = {
    modes.RELATIVE_LOCAL: modes.RELATIVE_CONSTANT,
    modes.SIGNED_LOCAL: modes.SIGNED_CONSTANT,
    modes.LOCAL: modes.CONSTANT,
}

# Most calls are met once, and what is common is soon derived again. General shapes are all kept.
_MOST_SHAPES = 8000

Step = tuple[Sequence[str], int, Constant | MetadataSource]  # some tokens, and then a slot


class Attachments(NamedTuple):
    location: MetadataSource | None
    others: Sequence[tuple[str, MetadataSource]]
    carrier: Operation


class Shape(NamedTuple):
    skeleton: str
    # For each hole of a local, the type that it must have. The result's name is the first.
    local_types: Sequence[str] = ()
    constants: Sequence[Constant] = ()  # with all their parts
    steps: Sequence[Step] = ()
    ending: Sequence[str] = ()  # the tokens after the last slot
    kind: str = ""  # a blank line has none
    label: str = ""
    node_count: int = 0
    result: str = ""  # its type, if it has one
    returned: str = ""  # the type that a `ret` gives back
    attachments: Attachments | None = None


class Shapes(dict[str, Shape]):
    """By skeleton."""

    def __init__(self, encoding: Encoding, constants: Constants, attributes: Attributes) -> None:
        self._encoding, self._constants, self._attributes = encoding, constants, attributes
        self._general: Memo[str, Shape | None] = Memo(self._if_sound)

    def __missing__(self, skeleton: str) -> Shape:
        general_skeleton, operands = split_operands(skeleton)
        general = self._general[general_skeleton]
        if general is None:
            shape = self.make(skeleton)
        else:
            is_general = general_skeleton == skeleton
            shape = general if is_general else self._derived(skeleton, general, operands)
        if len(self) == _MOST_SHAPES:
            self.clear()
        self[skeleton] = shape
        return shape

    def make(self, skeleton: str, later: Container[int] = ()) -> Shape:
        """`later` are the holes whose values are defined further down."""
        statements = parsed(_all_statements, with_numbered_holes(skeleton))
        if not statements:
            return Shape(skeleton)
        (name, operation, _), *others = statements
        if others:
            raise Mistake("a line has several statements", 0)
        if operation is None:
            return Shape(skeleton, kind=LABEL, label=name)
        if bool(name) != operation.has_result:
            raise Mistake("just what has a result has a name", 0)
        operands = Operands(self._encoding, self._constants, self._attributes, later)
        return self._instruction(skeleton, operation, operands)

    def _if_sound(self, skeleton: str) -> Shape | None:
        """Some operands must be constants, and what looked like one may be no operand at all."""
        try:
            shape = self.make(skeleton)
        except Mistake:
            return None
        return shape if all(shape.local_types) else None

    def _derived(self, skeleton: str, general: Shape, operands: list[str]) -> Shape:
        """`operands` are what the skeleton has in each hole of the general shape."""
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
        return Shape(skeleton, local_types, constants, steps, *general[4:])

    def _instruction(self, skeleton: str, operation: Operation, operands: Operands) -> Shape:
        encoding, result, returned = self._encoding, "", ""
        attached, operation.attachments = dict(operation.attachments), ()
        check_instruction(operation, encoding.context)
        result_type = encoding.result_type(operation)
        encoding.need_all(novelties.of_instruction(operation, result_type, encoding.module.types))
        if operation.has_result:
            result = operands.local_types[0] = encoding.type(result_type)
        elif operation.opcode == "ret":
            returned = encoding.type(operation.operands[0].type if operation.operands else VOID)

        steps: list[Step] = []
        run: list[str] = []
        for code, fields in instruction_records(operation, operands):
            for piece in FUNCTION.record(code, fields):
                if isinstance(piece, Slot):
                    steps.append((run, *piece))
                    run = []
                else:
                    run.append(piece)

        attachments = None
        if attached:
            sources = {kind: operands.metadata_source(node) for kind, node in attached.items()}
            location = sources.pop("!dbg", None)
            others = [(tokens.ATTACHMENT_KIND + kind, node) for kind, node in sources.items()]
            attachments = Attachments(location, others, operation)
        holes = range(skeleton.count(LOCAL_HOLE))
        return Shape(
            skeleton,
            local_types=[operands.local_types.get(hole, "") for hole in holes],
            constants=operands.constants,
            steps=steps,
            ending=run,
            kind=_KINDS.get(operation.opcode, INSTRUCTION),
            node_count=skeleton.count(NODE_HOLE),
            result=result,
            returned=returned,
            attachments=attachments,
        )


def _all_statements(cursor: Cursor) -> list[Statement]:
    return list(read_body(cursor))
