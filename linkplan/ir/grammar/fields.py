"""What the fields of debug info nodes stand for, by the forms in `tables/debug_info.py`."""

from typing import cast

from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.numbers import INTEGER, integer_of
from linkplan.ir.grammar.values import Metadata, Node
from linkplan.ir.tables import dwarf
from linkplan.ir.tables.debug_info import NODE_KINDS, Field

_MAY_BE_NODES = ("node", "node id", "nodes", "size", "bound", "expression bound")
_SIGNED = ("signed", "bound", "expression bound")


def field_value(field: Field, written: Metadata) -> int | Metadata:
    """Numbers, names and flags give a number. A string, a node or `null` stays as it is written."""
    form = field.form
    if not isinstance(written, str) or written[0] == "!" or written == "null":
        if form in _MAY_BE_NODES and (field.nullable or written != "null"):
            return written
    elif form == "string":
        if written[0] == '"':
            return written
    elif form == "boolean":
        if written in ("true", "false"):
            return int(written == "true")
    elif form == "flags":
        mask = 0
        for word in written.split(" | "):
            mask |= _number(field, word)
        return mask
    elif not form.startswith("node"):
        return _number(field, written)
    raise _unfit(field, written)


def expression_numbers(expression: Node) -> list[int]:
    """The operands of a `!DIExpression`."""
    numbers = []
    for operand in expression.operands:
        word = str(operand)
        number = dwarf.OPERATIONS.codes.get(word, dwarf.ENCODINGS.codes.get(word))
        if number is None and INTEGER.fullmatch(word):
            number = integer_of(word)
        if number is None or number >> 64:
            raise Mistake(f"`{word[:40]}` cannot stand in a `!DIExpression`", 0, word)
        numbers.append(number)
    return numbers


def _number(field: Field, word: str) -> int:
    if field.words and word in field.words:
        return field.words.codes[word]
    if not INTEGER.fullmatch(word):
        raise _unfit(field, word)
    number = integer_of(word)
    lowest = -(1 << field.bits - 1) if field.form in _SIGNED else 0
    if field.form != "wide" and not lowest <= number < lowest + (1 << field.bits):
        raise _unfit(field, word)
    return number


def _unfit(field: Field, written: Metadata) -> Mistake:
    return Mistake(f"the field `{field.name}` cannot be `{str(written)[:40]}`", 0, str(written))


def subprogram_flags(subprogram: Node) -> int:
    """Its `spFlags`, which older text spells as several fields."""
    fields, flags = NODE_KINDS["DISubprogram"].fields, 0
    if "spFlags" in subprogram.fields:
        return cast(int, field_value(fields["spFlags"], subprogram.fields["spFlags"]))
    for name, field in fields.items():
        if not field.position:
            written = subprogram.fields.get(name)
            bits = field.default if written is None else cast(int, field_value(field, written))
            flags |= bits << (field.shift or 0)
    return flags
