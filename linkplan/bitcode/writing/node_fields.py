"""The fields of a metadata node's record, by the rows of `tables/debug_info.py`."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from linkplan.bitcode.records import MetadataCode
from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.bits import signed_words
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.tokens import Token
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.fields import expression_numbers, field_value, subprogram_flags
from linkplan.ir.grammar.values import Metadata, Node, Value
from linkplan.ir.tables import dwarf
from linkplan.ir.tables.debug_info import NODE_KINDS, NODE_SIZES_SINCE, Field, NodeKind
from linkplan.ir.tables.keywords import OLDEST

Hole = TypeVar("Hole")
Record = list[Any]  # indexed as the table's positions are: the code comes first

LONGER_ANNOTATED_TYPES_SINCE = NODE_KINDS["DIDerivedType"].fields["ptrAuthKey"].since

_LOW_WORD = (1 << 64) - 1
_NAMED_LANGUAGE = 1 << 63


def metadata_token(metadata: Metadata) -> str:
    return tokens.METADATA_VALUE + str(metadata) if isinstance(metadata, Value) else str(metadata)


def operand_token(metadata: Metadata) -> Token:
    return 0 if metadata == "null" else metadata_token(metadata)


def node_record(
    node: Node, encoding: Encoding, holes: Mapping[str | int, Hole]
) -> list[Token | Hole]:
    """Its code and fields. Each of `holes` stands for the field or operand that is its key."""
    if not node.kind:
        code = MetadataCode.DISTINCT_NODE if node.distinct else MetadataCode.NODE
        operands = enumerate(node.operands)
        return [code, *(holes.get(place, operand_token(one)) for place, one in operands)]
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
            record[field.position] |= int(stored(field, written, encoding)) << field.shift
        else:
            record[field.position] = stored(field, written, encoding, has_size_nodes(node))
    if irregular := _IRREGULAR.get(kind.name):
        irregular(node, record, encoding)
    return record


def stored(field: Field, written: Metadata, encoding: Encoding, size_nodes: bool = False) -> Token:
    value = field_value(field, written)
    if not isinstance(value, int):
        if value == '""':
            return '!""' if field.name == "source" else 0
        return tokens.METADATA_ID + str(value) if field.form == "node id" else operand_token(value)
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


def has_size_nodes(node: Node) -> bool:
    fields = NODE_KINDS[node.kind].fields
    sizes = (written for name, written in node.fields.items() if fields[name].form == "size")
    return any(not isinstance(size, str) or size[0] in "!n" for size in sizes)


def _defaults(node: Node, kind: NodeKind, encoding: Encoding) -> Record:
    """As long as the record is in the oldest LLVM that has all the fields which are given."""
    since = max(OLDEST, kind.since)
    for name in node.fields:
        encoding.need(kind.fields[name].since, f"the field `{name}` of `!{kind.name}`")
        since = max(since, kind.fields[name].since)
    known = [field for field in kind.fields.values() if field.since <= since]
    record: Record = [0] * (1 + max([1, *(field.position for field in known)]))
    for field in known:
        if field.position and field.shift is None:
            record[field.position] = field.default
    record[:2] = kind.code, kind.marks | node.distinct
    if has_size_nodes(node):
        encoding.need(NODE_SIZES_SINCE, f"a `!{kind.name}` whose size or offset is a node")
        record[1] |= kind.sizes_mark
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


def _generic(node: Node, record: Record, encoding: Encoding) -> None:
    listed = node.fields.get("operands")
    operands = listed.operands if isinstance(listed, Node) else ()
    record[_position(node, "operands") :] = map(operand_token, operands)


def _derived_type(node: Node, record: Record, encoding: Encoding) -> None:
    """An LLVM that has the field after `annotations` ignores those without it. Others refuse it."""
    lacks_next = len(record) == _position(node, "ptrAuthKey")
    if lacks_next and encoding.oldest_reader >= LONGER_ANNOTATED_TYPES_SINCE:
        record.append(0)


def _enumerator(node: Node, record: Record, encoding: Encoding) -> None:
    """LLVM emits only the whole bytes of a wide value, which must be as many as its type has."""
    width = encoding.enumerator_widths.get((node.field("name"), node.field("value")), 64)
    if (needed := _wide(node, "value")[0]) > width:
        width = -(-needed // 64) * 64
    record[2], words = _wide(node, "value", least_width=width)
    if record[2] > 64:
        record[_position(node, "value") :] = words


def _file(node: Node, record: Record, encoding: Encoding) -> None:
    if "source" not in node.fields:
        del record[_position(node, "source")]


def _compile_unit(node: Node, record: Record, encoding: Encoding) -> None:
    if "sourceLanguageName" in node.fields:
        record[_position(node, "sourceLanguageName")] |= _NAMED_LANGUAGE


def _subprogram(node: Node, record: Record, encoding: Encoding) -> None:
    if "spFlags" not in node.fields:
        record[_position(node, "spFlags")] = subprogram_flags(node)


def _expression(node: Node, record: Record, encoding: Encoding) -> None:
    record += expression_numbers(node)
    for word in map(str, node.operands):
        if word in dwarf.OPERATIONS:
            encoding.code(dwarf.OPERATIONS, word)


def _string_type(node: Node, record: Record, encoding: Encoding) -> None:
    if "stringLocationExpression" not in node.fields:
        del record[_position(node, "stringLocationExpression")]


def _fixed_point(node: Node, record: Record, encoding: Encoding) -> None:
    del record[_position(node, "numerator") :]
    for name in ("numerator", "denominator"):
        width, words = _wide(node, name)
        record += len(words) << 32 | width, *words


_IRREGULAR: dict[str, Callable[[Node, Record, Encoding], None]] = {
    "GenericDINode": _generic,
    "DIDerivedType": _derived_type,
    "DIEnumerator": _enumerator,
    "DIFile": _file,
    "DICompileUnit": _compile_unit,
    "DISubprogram": _subprogram,
    "DIExpression": _expression,
    "DIStringType": _string_type,
    "DIFixedPointType": _fixed_point,
}
# In these, what is stored for a field depends on more than the field.
NOT_FIELD_BY_FIELD = ("DICompileUnit", "DIFixedPointType")
