"""Debug info nodes. Each layout of record is compiled, from the table of fields, to a function.

Most of a large module is such nodes, and a loop over the fields is several times slower.
A `DILexicalBlockFile` gets:

    def print_node(record, scope):
        mentions, strings = scope.mentions, scope.strings
        field0, field1, field2, field3, field4 = record
        text1 = f", file: {mentions[field3]}" if field3 else ""
        return f"!DILexicalBlockFile(scope: {mentions[field2]}{text1}, discriminator: {field4})"

A field that an older producer's record lacks is left out.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import Any, Protocol

from linkplan.bitcode.reading.constants import MAX_INTEGER_BITS
from linkplan.bitcode.reading.faults import TooLarge, Unknown, refuse_fields_past
from linkplan.bitcode.reading.fields import as_signed, split_masks, wide_integer, word
from linkplan.bitcode.records import NAMED_LANGUAGE, Record
from linkplan.ir.tables import dwarf
from linkplan.ir.tables.debug_info import NODE_KINDS, Field, NodeKind
from linkplan.ir.tables.dwarf import SUBPROGRAM_FLAGS
from linkplan.ir.tables.keywords import NEWEST, Enumeration
from linkplan.memo import Memo

KINDS = {kind.code: kind for kind in NODE_KINDS.values()}

NodeLayout = tuple[int, int, int]  # a record's code, its first field and its length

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

_EXPRESSION_VERSION = 3
_VIRTUALITY = 3
_RATIONAL = dwarf.FIXED_POINT_KINDS.codes["Rational"]
_SIGNED_FIXED = dwarf.ENCODINGS.codes["DW_ATE_signed_fixed"]
_ONE_CONSTANT = "!DIExpression(DW_OP_consts, "

_DISTINCT = 1
_OLD_MAIN_FLAG = 1 << 21


class ReferenceTables(Protocol):
    """Both tables are by reference, which is an id plus one."""

    version: int
    mentions: Memo[int, str]  # `null`, `!"text"`, `i32 1`, or `!7` between two separators
    strings: Memo[int, str]  # `"text"`


NodePrinter = Callable[[Record, ReferenceTables], str]


@cache
def printers(version: int) -> Memo[NodeLayout, NodePrinter]:
    """The function that prints each layout of record, in the dialect of this LLVM."""
    current: Memo[NodeLayout, NodePrinter] = Memo(partial(_node_printer, version))
    return Memo(lambda layout: _old_printer(layout, current) or current[layout])


@cache
def location_printer(length: int) -> NodePrinter:
    """An instruction's location has no `distinct` field, and its scope is a reference."""
    kind = NODE_KINDS["DILocation"]
    fields = {name: each._replace(position=each.position - 1) for name, each in kind.fields.items()}
    fields["scope"] = fields["scope"]._replace(form="node")
    return _compile(kind._replace(fields=fields), 0, length, NEWEST)


def _node_printer(version: int, layout: NodeLayout) -> NodePrinter:
    code, head, length = layout
    _check_version(KINDS[code], head)
    return _compile(KINDS[code], head, length, version)


def _compile(kind: NodeKind, head: int, length: int, version: int) -> NodePrinter:
    fields = [field for field in kind.fields.values() if 0 < field.position < length]
    namespace: dict[str, Any] = {
        each.__name__: each for each in (as_signed, size, bound, expression_bound)
    }
    lines = ["def print_node(record, scope):", "mentions, strings = scope.mentions, scope.strings"]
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
        if field.form == "size" and not head & kind.sizes_bit:
            field = field._replace(form="unsigned")
        shown, condition = _expressions(kind, field, version, namespace)
        text = f", {field.name}: {{{shown}}}"
        if condition:
            lines.append(f'text{number} = f"{text}" if {condition} else ""')
        listed += f"{{text{number}}}" if condition else text
    opening = f"{'distinct ' * (head & 1)}!{kind.name}("
    if listed.startswith(", "):
        lines.append(f'return f"{opening}{listed[2:]})"')
    else:  # which field comes first is not known yet
        lines += [f'listed = f"{listed}"[2:]', f'return f"{opening}{{listed}})"']
    exec("\n ".join(lines), namespace)
    printer: NodePrinter = namespace["print_node"]
    return printer


def _check_version(kind: NodeKind, head: int) -> None:
    flags = [1 << (field.shift or 0) for field in kind.fields.values() if field.position == 1]
    if head & ~sum([1, kind.sizes_bit, *flags]) != kind.version_bits:
        raise Unknown(f"layout {head >> 1} of `!{kind.name}`")


def _expressions(
    kind: NodeKind, field: Field, version: int, namespace: dict[str, Any]
) -> tuple[str, str]:
    """Two Python expressions: the field's value as it is shown, and whether to show the field.

    The second is "" for a field that is always shown.
    """
    name, operand = field.name, f"field{field.position}"
    irregular: Callable[..., str] | None = IRREGULAR.get((kind.name, name))
    if irregular:
        namespace[f"print_{name}"] = irregular
        return "shown", f"(shown := print_{name}(record, scope))"
    if field.words:
        names = flag_names if field.form == "flags" else word_names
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


# The values that take more than a lookup to print


@cache
def word_names(words: Enumeration, version: int) -> Mapping[int, str]:
    """As in LLVM, a number that has no name is printed as a number."""
    return Memo(lambda code: words.name_in(version, code) or str(code))


@cache
def flag_names(words: Enumeration, version: int) -> Mapping[int, str]:
    masks = {name: each.code for name, each in words.words.items() if each.since <= version}

    def text(flags: int) -> str:
        names, rest = split_masks(masks, flags)
        return " | ".join([*names, str(rest)] if rest or not names else names)

    return Memo(text)


def bound(mention: str) -> str:
    """An integer constant is printed as its bare number."""
    return mention.partition(" ")[2] if mention[0] == "i" else mention


@lru_cache(maxsize=4096)
def size(mention: str) -> str:
    if mention[0] != "i":
        return mention
    return str(int(bound(mention)) % (1 << 64) or "")


def expression_bound(mention: str) -> str:
    """An expression that is one signed constant is printed as its bare number."""
    number = mention.removeprefix(_ONE_CONSTANT)[:-1]
    return str(as_signed(int(number))) if number.isdecimal() and mention[1] == "D" else mention


@lru_cache(maxsize=4096)
def expression(record: Record) -> str:
    if record[1] >> 1 != _EXPRESSION_VERSION and record[2:]:
        raise Unknown(f"`!DIExpression` of version {record[1] >> 1}")
    return expression_text(record[2:])


def expression_text(numbers: Sequence[int]) -> str:
    words, at = [], 0
    while at < len(numbers):
        operation = dwarf.OPERATIONS.names.get(numbers[at], "")
        end = at + 1 + dwarf.ARGUMENT_COUNTS.get(operation, 0)
        if not operation or end > len(numbers):
            words = list(map(str, numbers))  # as LLVM prints one that it cannot follow
            break
        words += [operation, *map(str, numbers[at + 1 : end])]
        if operation == "DW_OP_LLVM_convert":
            words[-1] = word(dwarf.ENCODINGS, numbers[end - 1])
        at = end
    return f"!DIExpression({', '.join(words)})"


def _integer(words: Record, width: int, is_unsigned: int) -> str:
    if width > MAX_INTEGER_BITS:
        raise TooLarge(f"a number in debug info has more than {MAX_INTEGER_BITS:,} bits")
    value = wide_integer(words, width)
    return str(value % (1 << width) if is_unsigned else value)


def _enumerator_value(record: Record, scope: ReferenceTables) -> str:
    if len(record) == 5 and not record[4] & 1 and 0 < record[2] >= record[4].bit_length():
        return str(record[4] >> 1)
    return _integer(record[4:], record[2], record[1] & 2)


def _ratio(record: Record) -> list[str]:
    """A fixed-point type's numerator and denominator, if it is of the kind that has them."""
    at, parts = 10, []
    for _ in range(2):
        words, width = divmod(record[at], 1 << 32)
        parts.append(_integer(record[at + 1 : at + 1 + words], width, record[6] != _SIGNED_FIXED))
        at += 1 + words
    return parts if record[8] == _RATIONAL else ["", ""]


def _factor(record: Record, scope: ReferenceTables) -> str:
    return str(as_signed(record[9], 32)) if record[9] and record[8] != _RATIONAL else ""


def _language(record: Record, scope: ReferenceTables) -> str:
    is_named = record[2] & NAMED_LANGUAGE
    return "" if is_named else word_names(dwarf.LANGUAGES, scope.version)[record[2]]


def _language_name(record: Record, scope: ReferenceTables) -> str:
    names = word_names(dwarf.LANGUAGE_NAMES, scope.version)
    return names[record[2] ^ NAMED_LANGUAGE] if record[2] & NAMED_LANGUAGE else ""


def _virtual_index(record: Record, scope: ReferenceTables) -> str:
    return str(record[11]) if record[11] or record[10] & _VIRTUALITY else ""


def _as_node(index: int) -> NodePrinter:
    """A bound that LLVM reads as a bare number, but prints with its type."""
    return lambda record, scope: scope.mentions[record[index]] if record[index] else ""


def _checksum_kind(record: Record, scope: ReferenceTables) -> str:
    return word(dwarf.CHECKSUM_KINDS, record[4]) if record[4] and record[5] else ""


def _checksum(record: Record, scope: ReferenceTables) -> str:
    return scope.strings[record[5]] if record[4] and record[5] else ""


def _operands(record: Record, scope: ReferenceTables) -> str:
    return f"{{{', '.join(map(scope.mentions.__getitem__, record[5:]))}}}"


# The fields that depend on more than their own operand. Each gives "" to be left out.
IRREGULAR: dict[tuple[str, str], NodePrinter] = {
    ("GenericDINode", "operands"): _operands,
    ("DIEnumerator", "value"): _enumerator_value,
    ("DIFile", "checksumkind"): _checksum_kind,
    ("DIFile", "checksum"): _checksum,
    ("DICompileUnit", "language"): _language,
    ("DICompileUnit", "sourceLanguageName"): _language_name,
    ("DISubprogram", "virtualIndex"): _virtual_index,
    **{
        ("DISubrangeType", field.name): _as_node(field.position)
        for field in NODE_KINDS["DISubrangeType"].fields.values()
        if field.form == "bound"
    },
    ("DIFixedPointType", "factor"): _factor,
    ("DIFixedPointType", "numerator"): lambda record, scope: _ratio(record)[0],
    ("DIFixedPointType", "denominator"): lambda record, scope: _ratio(record)[1],
}


def _old_printer(
    layout: NodeLayout, current: Mapping[NodeLayout, NodePrinter]
) -> NodePrinter | None:
    """What prints a layout that LLVM no longer writes, by rearranging it into the current one.

    Before LLVM 5 nodes were also connected differently. Where that shows, the layout is unknown.
    """
    code, head, length = layout
    name = KINDS[code].name
    if name == "DISubrange" and head < 4:
        return _subrange
    if name == "DIGlobalVariableExpression":  # LLVM 5 has null for an empty expression
        print_node = current[layout]
        return lambda record, scope: print_node(record, scope).replace("null)", "!DIExpression())")
    if name not in _UPGRADES or not _UPGRADES[name][0](head, length):
        return None
    upgrade = _UPGRADES[name][1]

    def print_upgraded(old: Record, scope: ReferenceTables) -> str:
        record = upgrade(old)
        return current[code, record[1], len(record)](record, scope)

    return print_upgraded


def _unrotated(operand: int) -> int:
    return ~(operand >> 1) if operand & 1 else operand >> 1


def _subrange(record: Record, scope: ReferenceTables) -> str:
    _, head, count, lower = record
    shown = bound(scope.mentions[count]) if head & 2 else as_signed(count)
    distinct = "distinct " * (head & _DISTINCT)
    return f"{distinct}!DISubrange(count: {shown}, lowerBound: {_unrotated(lower)})"


def _enumerator(record: Record) -> Record:
    code, head, operand, name = record
    value = _unrotated(operand)
    return code, head | 4, 64, name, abs(value) << 1 | (value < 0)


def _compile_unit(record: Record) -> Record:
    if record[12]:
        raise Unknown("list of subprograms in `!DICompileUnit`")
    return record[0], _DISTINCT, *record[2:]


def _subprogram(record: Record) -> Record:
    """LLVM 8 packed four fields into `spFlags`, and LLVM 9 moved one more flag there."""
    bit = {name.removeprefix("DISPFlag"): mask for name, mask in SUBPROGRAM_FLAGS.codes.items()}
    code, head, *names_and_type = record[:8]
    if head & 4:
        line, containing, packed, index, flags, *rest = record[8:]
    else:
        is_local, is_definition, line, containing, virtuality, index, flags, *rest = record[8:]
        packed = virtuality | is_local * bit["LocalToUnit"] | is_definition * bit["Definition"]
        packed |= rest.pop(0) * bit["Optimized"]
    if flags & _OLD_MAIN_FLAG:
        flags, packed = flags ^ _OLD_MAIN_FLAG, packed | bit["MainSubprogram"]
    head |= 4 | bool(packed & bit["Definition"])
    return code, head, *names_and_type, line, containing, packed, index, flags, *rest


def _global_variable(record: Record) -> Record:
    declaration, alignment = record[11:]
    return record[0], record[1] & _DISTINCT | 4, *record[2:10], declaration, 0, alignment


def _local_variable(record: Record) -> Record:
    has_tag = len(record) > 9
    return record[0], record[1] | 2, *record[2 + has_tag : 9 + has_tag]


def _without_field(index: int) -> Callable[[Record], Record]:
    return lambda record: (*record[:index], 0, *record[index:])


# For each kind: whether a record's first field and length are old, and what mends it.
_UPGRADES: dict[str, tuple[Callable[[int, int], bool], Callable[[Record], Record]]] = {
    "DIEnumerator": (lambda head, length: head < 4, _enumerator),
    "DICompileUnit": (lambda head, length: True, _compile_unit),
    "DISubprogram": (lambda head, length: head < 4 or length < 20, _subprogram),
    "DIGlobalVariable": (lambda head, length: head >> 1 == 1, _global_variable),
    "DILocalVariable": (lambda head, length: head < 2, _local_variable),
    "DINamespace": (lambda head, length: length == 6, lambda old: (*old[:3], old[4])),
    "DIImportedEntity": (lambda head, length: length == 7, lambda old: (*old[:5], 0, old[6])),
    "DIModule": (lambda head, length: length < 9, lambda old: (*old[:2], 0, *old[2:7])),
    "DITemplateValueParameter": (lambda head, length: length == 6, _without_field(5)),
    "DIStringType": (lambda head, length: length == 9, _without_field(6)),
}
