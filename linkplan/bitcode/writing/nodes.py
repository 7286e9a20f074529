"""Metadata nodes as records. As with instructions, each shape is parsed and checked only once.

The shape of `!DILocation(line: 3, scope: !7)` has one hole for a number, and one for a name.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

from linkplan.bitcode.records import FunctionCode, MetadataCode
from linkplan.bitcode.writing.encoding import Encoding, parsed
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
from linkplan.ir.grammar.values import Node
from linkplan.ir.tables.debug_info import NODE_KINDS, Field
from linkplan.memo import Memo
from linkplan.regexes import regex
from linkplan.verify.metadata import check_metadata

_MOST_DIGITS = 18  # so that a number fits 63 bits
_NAME = regex(r'(![0-9]++|!"[^"]*+"|"[^"]*+")')
_NUMBER = regex(rf": ([0-9]{{1,{_MOST_DIGITS}}}+)(?=[,)])")


class _Hole(NamedTuple):
    place: int  # among the node's names, which its numbers follow
    token: Callable[[str], str]


class Nodes:
    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self._shapes: dict[str, list[str | _Hole]] = {}
        self._number_tokens: dict[Field, Memo[str, str]] = {}

    def record(self, name: str) -> Sequence[Token]:
        """`name` is such as `!7`, or else a node in place."""
        try:
            return self._record(self._encoding.module.metadata[name] if name[1].isdigit() else name)
        except Mistake:
            with blaming(name, self._encoding):
                raise

    def _record(self, text: str) -> list[str]:
        around_names = _NAME.split(text)
        around_numbers = _NUMBER.split("\0".join(around_names[::2]))
        skeleton, names = "\1".join(around_numbers[::2]), around_names[1::2]
        written = names + around_numbers[1::2]
        shape = self._shapes.get(skeleton)
        if shape is None:
            node = self._checked(text)
            holes = self._holes(node, len(names))
            # Otherwise some lie deeper in the node, or share their place in the record.
            is_reusable = len(holes) == len(written)
            shape = self._laid_out(node_record(node, self._encoding, holes if is_reusable else {}))
            if is_reusable:
                self._shapes[skeleton] = shape
        return [one if isinstance(one, str) else one[1](written[one[0]]) for one in shape]

    def _checked(self, text: str) -> Node:
        node = parsed(read_metadata, text)
        if not isinstance(node, Node):
            raise Mistake("it is not a node", 0)
        check_metadata(node, self._encoding.context)
        return node

    def _laid_out(self, record: list[Token | _Hole]) -> list[str | _Hole]:
        code, *fields = record
        assert isinstance(code, int)
        return METADATA.record(code, fields)

    def _holes(self, node: Node, name_count: int) -> dict[str | int, _Hole]:
        """By the name of the field, or the place of the operand."""
        names, numbers = count(), count(name_count)
        holes: dict[str | int, _Hole] = {}
        if not node.kind:
            for place, operand in enumerate(node.operands):
                if isinstance(operand, str) and _NAME.fullmatch(operand):
                    holes[place] = _Hole(next(names), _operand)
        elif node.kind not in NOT_FIELD_BY_FIELD and not has_size_nodes(node):
            for name, written in node.fields.items():
                field = NODE_KINDS[node.kind].fields[name]
                if not isinstance(written, str) or field.shift is not None:
                    continue
                if _NAME.fullmatch(written):
                    holes[name] = _Hole(next(names), self._name_token(field))
                elif written.isdecimal() and len(written) <= _MOST_DIGITS:
                    memo = self._number_tokens.setdefault(field, Memo(partial(self._token, field)))
                    holes[name] = _Hole(next(numbers), memo.__getitem__)
        return holes

    def _name_token(self, field: Field) -> Callable[[str], str]:
        """Most names are their own tokens."""
        in_general = partial(self._token, field)
        if field.form == "string":
            return lambda name: name if name[0] == '"' and name != '""' else in_general(name)
        if field.form == "node":
            return lambda name: name if name[0] == "!" else in_general(name)
        return in_general

    def _token(self, field: Field, written: str) -> str:
        token = stored(field, written, self._encoding)
        return number_bits[token] if isinstance(token, int) else token


class Locations(Nodes):
    """An instruction's `!dbg` is no node in bitcode, but a record that follows the instruction."""

    def _laid_out(self, record: list[Token | _Hole]) -> list[str | _Hole]:
        if record[0] != MetadataCode.LOCATION:
            raise Mistake("an instruction's `!dbg` must be a `!DILocation`", 0)
        line, column, scope, *others = record[2:]
        # Here the scope could be null, so it is stored as other references are.
        scope = scope._replace(token=_operand) if isinstance(scope, _Hole) else str(scope)[1:]
        return FUNCTION.record(FunctionCode.LOCATION, [line, column, scope, *others])


def _operand(name: str) -> str:
    if name[0] != "!":
        raise Mistake(f"expected metadata, found `{name[:40]}`", 0)
    return name
