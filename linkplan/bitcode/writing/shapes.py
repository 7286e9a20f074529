"""A line of a function without its names, parsed, checked and laid out as a record."""

from collections.abc import Container, Sequence

from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.attributes import Attributes
from linkplan.bitcode.writing.constants import Constant, Constants
from linkplan.bitcode.writing.encoding import Encoding, parsed
from linkplan.bitcode.writing.instructions import instruction_records
from linkplan.bitcode.writing.layouts import FUNCTION
from linkplan.bitcode.writing.lines import LOCAL_HOLE, NODE_HOLE, with_numbered_holes
from linkplan.bitcode.writing.operands import MetadataSource, Operands, Slot
from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.grammar.bodies import Statement, read_body
from linkplan.ir.grammar.values import Operation
from linkplan.ir.tables.opcodes import DEBUG_RECORDS, TERMINATORS
from linkplan.ir.types import VOID
from linkplan.verify.instructions import check_instruction

# What a line is, as one letter, so that a pattern can check a whole function.
LABEL, PHI, INSTRUCTION, TERMINATOR, DEBUG_RECORD = "LPITD"
_KINDS = {
    "phi": PHI,
    **dict.fromkeys(TERMINATORS, TERMINATOR),
    **dict.fromkeys(DEBUG_RECORDS, DEBUG_RECORD),
}

Step = tuple[Sequence[str], int, Constant | MetadataSource]  # some tokens, and then a slot


class Shape:
    """By default, a blank line's."""

    kind = ""
    label = ""
    # For each hole of a local, the type that it must have. The result's name is the first.
    local_types: Sequence[str] = ()
    node_count = 0
    result = ""  # its type, if it has one
    returned = ""  # the type that a `ret` gives back
    constants: Sequence[Constant] = ()  # with all their parts
    steps: Sequence[Step] = ()
    ending: Sequence[str] = ()  # the tokens after the last slot
    location: MetadataSource | None = None
    attachments: Sequence[tuple[str, MetadataSource]] = ()  # but for the location

    def __init__(self, skeleton: str) -> None:
        self.skeleton = skeleton
        self.operation: Operation | None = None  # kept only to check its attachments


class Shapes(dict[str, Shape]):
    """By skeleton."""

    def __init__(self, encoding: Encoding, constants: Constants, attributes: Attributes) -> None:
        self._encoding, self._constants, self._attributes = encoding, constants, attributes

    def __missing__(self, skeleton: str) -> Shape:
        shape = self[skeleton] = self.make(skeleton)
        return shape

    def make(self, skeleton: str, later: Container[int] = ()) -> Shape:
        """`later` are the holes whose values are defined further down."""
        shape = Shape(skeleton)
        statements = parsed(_all_statements, with_numbered_holes(skeleton))
        if len(statements) > 1:
            raise Mistake("a line has several statements", 0)
        for name, operation, _ in statements:
            if operation is None:
                shape.kind, shape.label = LABEL, name
            elif bool(name) != operation.has_result:
                raise Mistake("just what has a result has a name", 0)
            else:
                operands = Operands(self._encoding, self._constants, self._attributes, later)
                self._describe(shape, operation, operands)
        return shape

    def _describe(self, shape: Shape, operation: Operation, operands: Operands) -> None:
        encoding = self._encoding
        attachments, operation.attachments = dict(operation.attachments), ()
        check_instruction(operation, encoding.context)
        shape.kind = _KINDS.get(operation.opcode, INSTRUCTION)
        if operation.has_result:
            shape.result = operands.local_types[0] = encoding.type(encoding.result_type(operation))
        elif operation.opcode == "ret":
            shape.returned = encoding.type(
                operation.operands[0].type if operation.operands else VOID
            )

        steps: list[Step] = []
        run: list[str] = []
        for code, fields in instruction_records(operation, operands):
            for piece in FUNCTION.record(code, fields):
                if isinstance(piece, Slot):
                    steps.append((run, *piece))
                    run = []
                else:
                    run.append(piece)
        shape.steps, shape.ending, shape.constants = steps, run, operands.constants

        if attachments:
            sources = {kind: operands.metadata_source(one) for kind, one in attachments.items()}
            shape.location = sources.pop("!dbg", None)
            shape.attachments = [(tokens.ATTACHMENT_KIND + k, one) for k, one in sources.items()]
            shape.operation = operation if sources else None
        holes = range(shape.skeleton.count(LOCAL_HOLE))
        shape.local_types = [operands.local_types.get(hole, "") for hole in holes]
        shape.node_count = shape.skeleton.count(NODE_HOLE)


def _all_statements(cursor: Cursor) -> list[Statement]:
    return list(read_body(cursor))
