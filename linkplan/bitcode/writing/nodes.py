"""Encodes metadata nodes from their text, by the rows of `ir/tables/debug_info.py`.

Nodes that differ only in their numbers and strings share a template, which is parsed and checked
once. That of `!DILabel(scope: !7, name: "end", line: 3)` has holes for two numbers and a string. An
encoded node is one text: its bits, and among them its other tokens, each between two separators.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import call
from typing import Any, NamedTuple

from linkplan.bitcode.records import NAMED_LANGUAGE, FunctionCode, MetadataCode
from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.bitstream import FUNCTION, METADATA, Token, number_bits, signed_words
from linkplan.bitcode.writing.encoding import Encoding, placing_errors
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.fields import expression_numbers, field_value, subprogram_flags
from linkplan.ir.grammar.metadata import read_metadata
from linkplan.ir.grammar.values import Metadata, Node, Value
from linkplan.ir.scanning.references import SEPARATOR
from linkplan.ir.tables import dwarf
from linkplan.ir.tables.debug_info import NODE_KINDS, NODE_SIZES_SINCE, Field, NodeKind
from linkplan.ir.tables.keywords import OLDEST
from linkplan.memo import Memo
from linkplan.regexes import regex
from linkplan.verify.context import parsed
from linkplan.verify.operations import check_metadata

# A node's number or a field's, short enough for 63 bits. To start with a digit makes it quick.
_NUMBER = regex(r"([0-9](?:(?<=!.)|(?<=: .))[0-9]{0,17}+)(?=[,)}])")
_MAY_VARY = regex(r'(!?)(?:([0-9]{1,18})|"([^"]+)")')

_Record = list[Any]  # indexed as the table's positions are: the code comes first

_LOW_WORD = (1 << 64) - 1


class _Hole(NamedTuple):
    token: str  # with `{}` for what varies; that alone stands for bits, or for a marked token
    place: int  # among the node's numbers, which its strings follow


class _NodeTemplate(NamedTuple):
    encode: Callable[..., str]  # from the node's numbers and then its strings
    conversions: list[Callable[[str], str]]  # for each number


class NodeEncoder:
    def __init__(self, encoding: Encoding) -> None:
        self._encoding, self._metadata = encoding, encoding.module.metadata
        self._templates: dict[str, _NodeTemplate] = {}
        self._field_numbers: Memo[Field, Memo[str, str]] = Memo(
            lambda field: Memo(partial(self._number, field))
        )

    def encode(self, name: str) -> str:
        """`name` is such as `!7`, or else a node in place."""
        text = bare = self._metadata[name] if name[1].isdigit() else name
        strings: Sequence[str] = ()
        if '"' in text:
            pieces = text.replace('""', "\1").split('"')  # an empty one is part of the template
            bare, strings = '"'.join(pieces[::2]), pieces[1::2]
        pieces = _NUMBER.split(bare)
        key, numbers = SEPARATOR.join(pieces[::2]), pieces[1::2]
        try:
            if template := self._templates.get(key):
                return template[0](*map(call, template[1], numbers), *strings)
            node = self._checked(text)
            if template := self._template(node, numbers, strings):
                self._templates[key] = template
                return self.encode(name)
            return self._format(_node_record(node, self._encoding, {})).format()
        except Mistake:
            with placing_errors(name, self._encoding):
                raise

    def _checked(self, text: str) -> Node:
        node = parsed(read_metadata, text)
        if not isinstance(node, Node):
            raise Mistake("it is not a node", 0)
        check_metadata(node, self._encoding.context)
        return node

    def _template(
        self, node: Node, numbers: list[str], strings: Sequence[str]
    ) -> _NodeTemplate | None:
        """None if one of the numbers or strings is no field of the record by itself: it lies in a
        nested node, or shares its place with other fields."""
        holes: dict[str | int, _Hole] = {}
        conversions: list[Callable[[str], str]] = []
        own_numbers: list[str] = []
        own_strings: list[str] = []
        conversion: Callable[[str], str]
        for key, field, written in _separately_stored(node):
            if not isinstance(written, str) or not (found := _MAY_VARY.fullmatch(written)):
                continue
            sigil, number, string = found.groups()
            token = str(_stored(field, written, self._encoding)) if field else written
            if string:
                token = token.replace(f'"{string}"', '"{}"')
                holes[key] = _Hole(token, len(numbers) + len(own_strings))
                own_strings.append(string)
                continue
            if field and not sigil:
                token, conversion = "{}", self._field_numbers[field].__getitem__
            else:
                token, conversion = token.replace(number, "{}"), str
            holes[key] = _Hole(token, len(own_numbers))
            conversions.append(conversion)
            own_numbers.append(number)
        if own_numbers != numbers or own_strings != list(strings):
            return None
        record = _node_record(node, self._encoding, holes)
        return _NodeTemplate(self._format(record).format, conversions)

    def _format(self, record: list[Token | _Hole]) -> str:
        """The encoded node as a format string, with a replacement field for each hole."""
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
        token = _stored(field, written, self._encoding)
        return number_bits[token] if isinstance(token, int) else _marked(token)


class LocationEncoder(NodeEncoder):
    """An instruction's `!dbg` is no node in bitcode, but a record that follows the instruction."""

    def record(self, name: str) -> Sequence[Token]:
        return [*filter(None, self.encode(name).split(SEPARATOR))]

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
    if node.kind in _NOT_FIELD_BY_FIELD or _has_size_nodes(node):
        return []
    fields = NODE_KINDS[node.kind].fields
    listed = node.fields.items()
    return [(name, fields[name], written) for name, written in listed if fields[name].shift is None]


def _marked(token: str) -> str:
    return token if token[:1] in "01" else f"{SEPARATOR}{token}{SEPARATOR}"


def metadata_token(metadata: Metadata) -> str:
    return tokens.METADATA_VALUE + str(metadata) if isinstance(metadata, Value) else str(metadata)


def _operand_token(metadata: Metadata) -> Token:
    return 0 if metadata == "null" else metadata_token(metadata)


def _node_record(
    node: Node, encoding: Encoding, holes: Mapping[str | int, _Hole]
) -> list[Token | _Hole]:
    """Its code and fields. Each of `holes` stands for the field or operand that is its key."""
    if not node.kind:
        code = MetadataCode.DISTINCT_NODE if node.distinct else MetadataCode.NODE
        operands = enumerate(node.operands)
        return [code, *(holes.get(place, _operand_token(one)) for place, one in operands)]
    kind = NODE_KINDS[node.kind]
    encoding.need(kind.since, f"`!{kind.name}`")
    if kind.name == "DIArgList":
        raise Mistake("a `!DIArgList` can only be an operand of an instruction", 0)
    record = _defaults(node, kind, encoding)
    for name, written in node.fields.items():
        field = kind.fields[name]
        if name in holes:
            record[field.position] = holes[name]
        elif field.form == "nodes" or not field.position:
            continue
        elif field.shift is not None:
            record[field.position] |= int(_stored(field, written, encoding)) << field.shift
        else:
            record[field.position] = _stored(field, written, encoding, _has_size_nodes(node))
    if irregular := _IRREGULAR.get(kind.name):
        irregular(node, record, encoding)
    return record


def _stored(field: Field, written: Metadata, encoding: Encoding, size_nodes: bool = False) -> Token:
    """What the record holds for a field that is written so."""
    value = field_value(field, written)
    if not isinstance(value, int):
        if value == '""':
            return '!""' if field.name == "source" else 0
        return tokens.METADATA_ID + str(value) if field.form == "node id" else _operand_token(value)
    for word in str(written).split(" | "):
        if field.words and word in field.words:
            encoding.code(field.words, word)
    if field.form == "bound" or (field.form == "size" and size_nodes):
        return f"{tokens.METADATA_VALUE}i64 {value}"
    if field.form == "expression bound":
        return f"!DIExpression(DW_OP_consts, {value & _LOW_WORD})"
    if field.form == "wide":
        return signed_words(value, 64)[0]
    return value + 1 if field.form == "optional" else value & _LOW_WORD


def _has_size_nodes(node: Node) -> bool:
    fields = NODE_KINDS[node.kind].fields
    sizes = (written for name, written in node.fields.items() if fields[name].form == "size")
    return any(not isinstance(size, str) or size[0] in "!n" for size in sizes)


def _defaults(node: Node, kind: NodeKind, encoding: Encoding) -> _Record:
    """A record of default values. Its length is that in the oldest LLVM that has all the fields
    which the node gives."""
    since = max(OLDEST, kind.since)
    for name in node.fields:
        encoding.need(kind.fields[name].since, f"the field `{name}` of `!{kind.name}`")
        since = max(since, kind.fields[name].since)
    known = [field for field in kind.fields.values() if field.since <= since]
    record: _Record = [0] * (1 + max([1, *(field.position for field in known)]))
    for field in known:
        if field.position and field.shift is None:
            record[field.position] = field.default
    record[:2] = kind.code, kind.version_bits | node.distinct
    if _has_size_nodes(node):
        encoding.need(NODE_SIZES_SINCE, f"a `!{kind.name}` whose size or offset is a node")
        record[1] |= kind.sizes_bit
    return record


def _position(node: Node, name: str) -> int:
    return NODE_KINDS[node.kind].fields[name].position


def _wide(node: Node, name: str, least_width: int = 1) -> tuple[int, list[int]]:
    """A field's width and words. Text has no width, so any that holds the number will do."""
    number = field_value(NODE_KINDS[node.kind].fields[name], node.fields.get(name, "0"))
    assert isinstance(number, int)
    sign_bits = node.fields.get("isUnsigned") != "true"
    width = max(least_width, (~number if number < 0 else number).bit_length() + sign_bits)
    return width, signed_words(number, width)


def _generic(node: Node, record: _Record, encoding: Encoding) -> None:
    listed = node.fields.get("operands")
    operands = listed.operands if isinstance(listed, Node) else ()
    record[_position(node, "operands") :] = map(_operand_token, operands)


def _enumerator(node: Node, record: _Record, encoding: Encoding) -> None:
    """LLVM emits only the whole bytes of a wide value, which must be as many as its type has."""
    width = encoding.enumerator_widths.get((node.field("name"), node.field("value")), 64)
    if (needed := _wide(node, "value")[0]) > width:
        width = -(-needed // 64) * 64
    record[2], words = _wide(node, "value", least_width=width)
    if record[2] > 64:
        record[_position(node, "value") :] = words


def _file(node: Node, record: _Record, encoding: Encoding) -> None:
    if "source" not in node.fields:
        del record[_position(node, "source")]


def _compile_unit(node: Node, record: _Record, encoding: Encoding) -> None:
    if "sourceLanguageName" in node.fields:
        record[_position(node, "sourceLanguageName")] |= NAMED_LANGUAGE


def _subprogram(node: Node, record: _Record, encoding: Encoding) -> None:
    if "spFlags" not in node.fields:
        record[_position(node, "spFlags")] = subprogram_flags(node)


def _expression(node: Node, record: _Record, encoding: Encoding) -> None:
    record += expression_numbers(node)
    for word in map(str, node.operands):
        if word in dwarf.OPERATIONS:
            encoding.code(dwarf.OPERATIONS, word)


def _string_type(node: Node, record: _Record, encoding: Encoding) -> None:
    if "stringLocationExpression" not in node.fields:
        del record[_position(node, "stringLocationExpression")]


def _fixed_point(node: Node, record: _Record, encoding: Encoding) -> None:
    del record[_position(node, "numerator") :]
    for name in ("numerator", "denominator"):
        width, words = _wide(node, name)
        record += len(words) << 32 | width, *words


_IRREGULAR: dict[str, Callable[[Node, _Record, Encoding], None]] = {
    "GenericDINode": _generic,
    "DIEnumerator": _enumerator,
    "DIFile": _file,
    "DICompileUnit": _compile_unit,
    "DISubprogram": _subprogram,
    "DIExpression": _expression,
    "DIStringType": _string_type,
    "DIFixedPointType": _fixed_point,
}
# In these, what is stored for a field depends on more than the field.
_NOT_FIELD_BY_FIELD = ("DICompileUnit", "DIFixedPointType")
