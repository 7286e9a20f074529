"""Metadata nodes as records. As with instructions, each shape is parsed and checked only once.

The shape of `!DILabel(scope: !7, name: "end", line: 3)` has holes for two numbers and a string. A
drafted record is one text: its bits, and among them its other tokens, each between two separators.
"""

from collections.abc import Callable, Sequence
from functools import partial
from operator import call
from typing import NamedTuple

from linkplan.bitcode.records import FunctionCode, MetadataCode
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.faults import blaming
from linkplan.bitcode.writing.layouts import FUNCTION, METADATA, number_bits
from linkplan.bitcode.writing.node_fields import (
    NOT_FIELD_BY_FIELD,
    has_size_nodes,
    node_record,
    stored,
)
from linkplan.bitcode.writing.tokens import Token
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.metadata import read_metadata
from linkplan.ir.grammar.values import Metadata, Node
from linkplan.ir.scanning.references import SEPARATOR
from linkplan.ir.tables.debug_info import NODE_KINDS, Field
from linkplan.memo import Memo
from linkplan.regexes import regex
from linkplan.verify.context import parsed
from linkplan.verify.operations import check_metadata

# A node's number or a field's, short enough for 63 bits. To start with a digit makes it quick.
_NUMBER = regex(r"([0-9](?:(?<=!.)|(?<=: .))[0-9]{0,17}+)(?=[,)}])")
_MAY_VARY = regex(r'(!?)(?:([0-9]{1,18})|"([^"]+)")')


class _Hole(NamedTuple):
    token: str  # with `{}` for what varies; that alone stands for bits, or for a marked token
    place: int  # among the node's numbers, which its strings follow


class _Shape(NamedTuple):
    draft: Callable[..., str]  # from the node's numbers and then its strings
    conversions: list[Callable[[str], str]]  # for each number


class Nodes:
    def __init__(self, encoding: Encoding) -> None:
        self._encoding, self._metadata = encoding, encoding.module.metadata
        self._shapes: dict[str, _Shape] = {}
        self._field_numbers: Memo[Field, Memo[str, str]] = Memo(
            lambda field: Memo(partial(self._number, field))
        )

    def draft(self, name: str) -> str:
        """`name` is such as `!7`, or else a node in place."""
        text = bare = self._metadata[name] if name[1].isdigit() else name
        strings: Sequence[str] = ()
        if '"' in text:
            pieces = text.replace('""', "\1").split('"')  # an empty one is part of the shape
            bare, strings = '"'.join(pieces[::2]), pieces[1::2]
        pieces = _NUMBER.split(bare)
        skeleton, numbers = SEPARATOR.join(pieces[::2]), pieces[1::2]
        try:
            if shape := self._shapes.get(skeleton):
                return shape[0](*map(call, shape[1], numbers), *strings)
            node = self._checked(text)
            if shape := self._shape(node, numbers, strings):
                self._shapes[skeleton] = shape
                return self.draft(name)
            return self._template(node_record(node, self._encoding, {})).format()
        except Mistake:
            with blaming(name, self._encoding):
                raise

    def _checked(self, text: str) -> Node:
        node = parsed(read_metadata, text)
        if not isinstance(node, Node):
            raise Mistake("it is not a node", 0)
        check_metadata(node, self._encoding.context)
        return node

    def _shape(self, node: Node, numbers: list[str], strings: Sequence[str]) -> _Shape | None:
        """None if some of these lie deeper in the node, or share their place in the record."""
        holes: dict[str | int, _Hole] = {}
        conversions: list[Callable[[str], str]] = []
        own_numbers: list[str] = []
        own_strings: list[str] = []
        conversion: Callable[[str], str]
        for key, field, written in _separately_stored(node):
            if not isinstance(written, str) or not (found := _MAY_VARY.fullmatch(written)):
                continue
            mark, number, string = found.groups()
            token = str(stored(field, written, self._encoding)) if field else written
            if string:
                token = token.replace(f'"{string}"', '"{}"')
                holes[key] = _Hole(token, len(numbers) + len(own_strings))
                own_strings.append(string)
                continue
            if field and not mark:
                token, conversion = "{}", self._field_numbers[field].__getitem__
            else:
                token, conversion = token.replace(number, "{}"), str
            holes[key] = _Hole(token, len(own_numbers))
            conversions.append(conversion)
            own_numbers.append(number)
        if own_numbers != numbers or own_strings != list(strings):
            return None
        return _Shape(self._template(node_record(node, self._encoding, holes)).format, conversions)

    def _template(self, record: list[Token | _Hole]) -> str:
        """For `str.format`."""
        template = ""
        for piece in self._laid_out(record):
            if not isinstance(piece, _Hole):
                template += _marked(piece).replace("{", "{{").replace("}", "}}")
            else:
                token = piece.token if piece.token == "{}" else _marked(piece.token)
                template += token.format(f"{{{piece.place}}}")
        return template

    def _laid_out(self, record: list[Token | _Hole]) -> list[str | _Hole]:
        code, *fields = record
        assert isinstance(code, int)
        return METADATA.record(code, fields)

    def _number(self, field: Field, written: str) -> str:
        token = stored(field, written, self._encoding)
        return number_bits[token] if isinstance(token, int) else _marked(token)


class Locations(Nodes):
    """An instruction's `!dbg` is no node in bitcode, but a record that follows the instruction."""

    def record(self, name: str) -> Sequence[Token]:
        return [*filter(None, self.draft(name).split(SEPARATOR))]

    def _laid_out(self, record: list[Token | _Hole]) -> list[str | _Hole]:
        if record[0] != MetadataCode.LOCATION:
            raise Mistake("an instruction's `!dbg` must be a `!DILocation`", 0)
        line, column, scope, *others = record[2:]
        # Here the scope could be null, so it is stored as other references are.
        scope = _Hole(scope.token[1:], scope.place) if isinstance(scope, _Hole) else str(scope)[1:]
        return FUNCTION.record(FunctionCode.LOCATION, [line, column, scope, *others])


def _separately_stored(node: Node) -> list[tuple[str | int, Field | None, Metadata]]:
    """Its operands by their places, or else its fields by their names."""
    if not node.kind:
        return [(place, None, operand) for place, operand in enumerate(node.operands)]
    if node.kind in NOT_FIELD_BY_FIELD or has_size_nodes(node):
        return []
    fields = NODE_KINDS[node.kind].fields
    listed = node.fields.items()
    return [(name, fields[name], written) for name, written in listed if fields[name].shift is None]


def _marked(token: str) -> str:
    return token if token[:1] in "01" else f"{SEPARATOR}{token}{SEPARATOR}"
