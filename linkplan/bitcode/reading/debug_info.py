"""Debug info nodes. Each layout of record is compiled, from the table of fields, to a function.

Most of a large module is such nodes, and a loop over the fields is several times slower.
A `DILexicalBlockFile` gets:

    def spell(record, scope):
        mentions, strings = scope.mentions, scope.strings
        field0, field1, field2, field3, field4 = record
        text1 = f", file: {mentions[field3]}" if field3 else ""
        return f"!DILexicalBlockFile(scope: {mentions[field2]}{text1}, discriminator: {field4})"

A field that an older producer's record lacks is left out.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from linkplan.bitcode.reading import debug_fields
from linkplan.bitcode.reading.debug_fields import Printer
from linkplan.bitcode.reading.faults import Unknown, refuse_fields_past
from linkplan.bitcode.reading.old_debug_info import old_layout
from linkplan.bitcode.reading.operands import as_signed
from linkplan.ir.tables.debug_info import NODE_KINDS, Field, NodeKind
from linkplan.ir.tables.keywords import NEWEST
from linkplan.memo import Memo

KINDS = {kind.code: kind for kind in NODE_KINDS.values()}

Layout = tuple[int, int, int]  # a record's code, its marks and its length

# For each form, what a field is shown as. The capitals stand for its operand, name and width.
_SHOWN = {
    "unsigned": "VALUE",
    "signed": "as_signed(VALUE, BITS)",
    "optional": "VALUE - 1",
    "boolean": "'true' if VALUE else 'false'",
    "string": "strings[VALUE]",
    "node": "mentions[VALUE]",
    "node id": "mentions[VALUE + 1]",
    "word": "names_NAME[VALUE]",
    "flags": "names_NAME[VALUE]",
    "size": "size(mentions[VALUE])",
    "bound": "bound(mentions[VALUE])",
    "expression bound": "expression_bound(mentions[VALUE])",
}
_HELPERS = (as_signed, debug_fields.size, debug_fields.bound, debug_fields.expression_bound)


@cache
def printers(version: int) -> Memo[Layout, Printer]:
    """By layout, what gives a record's text in this dialect."""
    current: Memo[Layout, Printer] = Memo(partial(_node_printer, version))
    return Memo(lambda layout: old_layout(layout, current) or current[layout])


@cache
def location_printer(length: int) -> Printer:
    """For an instruction's location. Its record has no marks, and its scope is a reference."""
    kind = NODE_KINDS["DILocation"]
    fields = {name: each._replace(position=each.position - 1) for name, each in kind.fields.items()}
    fields["scope"] = fields["scope"]._replace(form="node")
    return _compile(kind._replace(fields=fields), 0, length, NEWEST)


def _node_printer(version: int, layout: Layout) -> Printer:
    code, marks, length = layout
    _check_marks(KINDS[code], marks)
    return _compile(KINDS[code], marks, length, version)


def _compile(kind: NodeKind, marks: int, length: int, version: int) -> Printer:
    fields = [field for field in kind.fields.values() if 0 < field.position < length]
    namespace: dict[str, Any] = {helper.__name__: helper for helper in _HELPERS}
    lines = ["def spell(record, scope):", "mentions, strings = scope.mentions, scope.strings"]
    known_length = 1 + max((field.position for field in kind.fields.values()), default=1)
    operands = ", ".join(f"field{index}" for index in range(min(length, known_length)))
    if length > known_length:
        operands += ", *_"
        if not any(field.form in ("wide", "nodes") for field in fields):
            namespace["check"] = partial(refuse_fields_past, known_length, what=f"`!{kind.name}`")
            lines.append("check(record)")
    lines.append(f"{operands} = record")
    listed = ""
    for number, field in enumerate(fields):
        if field.form == "size" and not marks & kind.sizes_mark:
            field = field._replace(form="unsigned")
        shown, condition = _expressions(kind, field, version, namespace)
        text = f", {field.name}: {{{shown}}}"
        if condition:
            lines.append(f'text{number} = f"{text}" if {condition} else ""')
        listed += f"{{text{number}}}" if condition else text
    head = f"{'distinct ' * (marks & 1)}!{kind.name}("
    if listed.startswith(", "):
        lines.append(f'return f"{head}{listed[2:]})"')
    else:  # which field comes first is not known yet
        lines += [f'listed = f"{listed}"[2:]', f'return f"{head}{{listed}})"']
    exec("\n ".join(lines), namespace)
    printer: Printer = namespace["spell"]
    return printer


def _check_marks(kind: NodeKind, marks: int) -> None:
    flags = [1 << (field.shift or 0) for field in kind.fields.values() if field.position == 1]
    if marks & ~sum([1, kind.sizes_mark, *flags]) != kind.marks:
        raise Unknown(f"layout {marks >> 1} of `!{kind.name}`")


def _expressions(
    kind: NodeKind, field: Field, version: int, namespace: dict[str, Any]
) -> tuple[str, str]:
    """Python for the field's value as it is shown, and for whether it is; "" if it always is."""
    name, operand = field.name, f"field{field.position}"
    irregular: Callable[..., str] | None = debug_fields.IRREGULAR.get((kind.name, name))
    if irregular:
        namespace[f"spell_{name}"] = irregular
        return "shown", f"(shown := spell_{name}(record, scope))"
    if field.words:
        names = debug_fields.flag_names if field.form == "flags" else debug_fields.word_names
        namespace[f"names_{name}"] = names(field.words, version)
    value = operand
    if field.shift is not None:
        mask = 1 if field.form == "boolean" else (1 << field.bits) - 1
        value = f"({operand} >> {field.shift} & {mask})"
    shown = (
        _SHOWN[field.form]
        .replace("VALUE", value)
        .replace("NAME", name)
        .replace("BITS", str(field.bits))
    )
    if field.required or field.printed:
        return shown, ""
    if field.form == "size":  # a node that is the number 0 is left out too
        return "shown", f"{value} and (shown := {shown})"
    if field.form == "boolean" and field.shift is not None and field.position > 1:
        return shown, operand  # with the others that share its operand
    return shown, f"{value} != {field.default}" if field.default else value
