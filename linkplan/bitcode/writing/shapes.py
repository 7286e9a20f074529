"""A template of the verifier's, laid out as a record.

One that is derived from a general template gets its shape from that template's shape.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

from linkplan.bitcode.writing import novelties, tokens
from linkplan.bitcode.writing import operands as modes
from linkplan.bitcode.writing.attributes import Attributes
from linkplan.bitcode.writing.constants import Constants
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.instructions import instruction_records
from linkplan.bitcode.writing.layouts import FUNCTION
from linkplan.bitcode.writing.operands import MetadataSource, Operands, Slot
from linkplan.bitcode.writing.pools import Constant
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.values import Operation
from linkplan.memo import Memo
from linkplan.verify.lines import (
    LOCAL_HOLE,
    MOST_LINES,
    CheckedLines,
    split_operands,
    statement_of,
)

_FOR_A_CONSTANT = {
    modes.RELATIVE_LOCAL: modes.RELATIVE_CONSTANT,
    modes.SIGNED_LOCAL: modes.SIGNED_CONSTANT,
    modes.LOCAL: modes.CONSTANT,
}

Step = tuple[Sequence[str], int, Constant | MetadataSource]  # some tokens, and then a slot


class Attachments(NamedTuple):
    location: MetadataSource | None
    others: Sequence[tuple[str, MetadataSource]]


class Shape(NamedTuple):
    local_types: Sequence[str] = ()  # for each hole of a local, as tokens
    constants: Sequence[Constant] = ()  # with all their parts
    steps: Sequence[Step] = ()
    ending: Sequence[str] = ()  # the tokens after the last slot
    attachments: Attachments | None = None


class Shapes(dict[str, Shape]):
    """By the text of a template that `templates` has checked."""

    def __init__(self, encoding: Encoding, constants: Constants, attributes: Attributes) -> None:
        self._encoding, self._constants, self._attributes = encoding, constants, attributes
        self._general: Memo[str, Shape | None] = Memo(self._if_sound)
        # A constant is checked as it is drafted.
        self.templates = CheckedLines(
            encoding.context, typed_pointers=encoding.typed_pointers, constants_too=False
        )

    def __missing__(self, text: str) -> Shape:
        general_text, operands = split_operands(text)
        general = self._general[general_text]
        if general is None:
            shape = self.make(text)
        else:
            shape = general if general_text == text else self._derived(general, operands)
        if len(self) == MOST_LINES:
            self.clear()
        self[text] = shape
        return shape

    def make(self, text: str, later: Container[int] = ()) -> Shape:
        """`later` are the holes whose values are defined further down."""
        statement = statement_of(text)
        if statement is None or statement.operation is None:
            return Shape()
        operands = Operands(self._encoding, self._constants, self._attributes, later)
        return self._instruction(text, statement.operation, operands)

    def _if_sound(self, text: str) -> Shape | None:
        try:
            return self.make(text) if self.templates.is_general(text) else None
        except Mistake:
            return None

    def _derived(self, general: Shape, operands: list[str]) -> Shape:
        """`operands` are what the template has in each hole of the general one."""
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
        return Shape(local_types, constants, steps, general.ending, general.attachments)

    def _instruction(self, text: str, operation: Operation, operands: Operands) -> Shape:
        encoding = self._encoding
        result_type = encoding.result_type(operation)
        encoding.need_all(novelties.of_instruction(operation, result_type, encoding.module.types))
        if operation.has_result:
            operands.local_types[0] = encoding.type(result_type)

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
        if attached := dict(operation.attachments):
            sources = {kind: operands.metadata_source(node) for kind, node in attached.items()}
            location = sources.pop("!dbg", None)
            others = [(tokens.ATTACHMENT_KIND + kind, node) for kind, node in sources.items()]
            attachments = Attachments(location, others)
        local_types = [operands.local_types[hole] for hole in range(text.count(LOCAL_HOLE))]
        return Shape(local_types, operands.constants, steps, run, attachments)
