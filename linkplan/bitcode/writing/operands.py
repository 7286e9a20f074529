"""The fields of an instruction's record that differ from one use of its shape to the next."""

from collections.abc import Container
from typing import NamedTuple

from linkplan.bitcode.writing.attributes import Attributes
from linkplan.bitcode.writing.constants import Constants
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.node_fields import metadata_token
from linkplan.bitcode.writing.pools import Constant
from linkplan.bitcode.writing.tokens import Token
from linkplan.ir.grammar.metadata import is_reference
from linkplan.ir.grammar.values import Metadata, Node, Value
from linkplan.ir.types import Type

# How a slot is filled. Most operands are *relative*: they count back from the next value's ID.
(
    RELATIVE_LOCAL,
    RELATIVE_CONSTANT,
    LOCAL,  # the number of a block, or a value's own ID
    CONSTANT,
    SIGNED_LOCAL,  # relative, and a phi's
    SIGNED_CONSTANT,
    LATER_LOCAL,  # relative, and not yet defined
    METADATA,  # its ID
    METADATA_ARGUMENT,  # relative
) = range(9)


class WrappedLocal(NamedTuple):
    """A local value as metadata."""

    type: str
    hole: int


class ArgumentList(NamedTuple):
    members: tuple["MetadataSource", ...]


# A number is that of a node's hole. A string is a token, in which a node may still be a hole.
MetadataSource = int | str | WrappedLocal | ArgumentList


class Slot(NamedTuple):
    mode: int
    source: Constant | MetadataSource  # for a local, the number of its hole


Field = Token | Slot


class Operands:
    """Makes the slots of one shape, and notes what they need. `later` are the holes whose values
    are defined further down."""

    def __init__(
        self,
        encoding: Encoding,
        constants: Constants,
        attributes: Attributes,
        later: Container[int],
    ) -> None:
        self.encoding, self.attributes, self._constants = encoding, attributes, constants
        self._later = later
        self.local_types: dict[int, str] = {}
        self.constants: list[Constant] = []

    def relative(self, value: Value, expected: Type | None = None) -> Slot:
        """An operand whose type the reader knows."""
        if expected:
            self.encoding.expect(value.type, expected)
        if value.kind == "local":
            hole = self._hole(value)
            if value.type.kind == "label":
                return Slot(LOCAL, hole)
            return Slot(LATER_LOCAL if hole in self._later else RELATIVE_LOCAL, hole)
        if value.metadata:
            return Slot(METADATA_ARGUMENT, self.metadata_source(value.metadata))
        return Slot(RELATIVE_CONSTANT, self._constant(value))

    def typed(self, *values: Value) -> list[Field]:
        """Operands whose types the reader must be told if it has not met them."""
        fields: list[Field] = []
        for value in values:
            fields.append(slot := self.relative(value))
            if slot.mode == LATER_LOCAL:
                fields.append(self.encoding.type(value.type))
        return fields

    def absolute(self, value: Value) -> Slot:
        if value.kind == "local":
            return Slot(LOCAL, self._hole(value))
        return Slot(CONSTANT, self._constant(value))

    def signed(self, value: Value) -> Slot:
        if value.kind == "local":
            return Slot(SIGNED_LOCAL, self._hole(value))
        return Slot(SIGNED_CONSTANT, self._constant(value))

    def metadata(self, value: Value) -> Slot:
        return Slot(METADATA, self.metadata_source(value.metadata or value))

    def metadata_source(self, metadata: Metadata) -> MetadataSource:
        if isinstance(metadata, Value) and metadata.kind == "local":
            return WrappedLocal(self.encoding.type(metadata.type), self._hole(metadata))
        if isinstance(metadata, Node) and metadata.kind == "DIArgList":
            return ArgumentList(tuple(map(self.metadata_source, metadata.operands)))
        if isinstance(metadata, str) and is_reference(metadata):
            return int(metadata[1:])
        return metadata_token(metadata)

    def _hole(self, local: Value) -> int:
        hole = int(local.text[1:])
        self.local_types[hole] = self.encoding.type(local.type)
        return hole

    def _constant(self, value: Value) -> Constant:
        constant = self._constants.of(value)
        self.constants += *constant.within, constant
        return constant
