"""The values in debug info nodes that take more than a lookup to spell."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Protocol

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.faults import TooLarge, Unknown
from linkplan.bitcode.reading.literals import MAX_INTEGER_BITS
from linkplan.bitcode.reading.operands import as_signed, wide_integer
from linkplan.bitcode.reading.spelling import split_masks, word
from linkplan.ir.tables import dwarf
from linkplan.ir.tables.debug_info import NODE_KINDS
from linkplan.ir.tables.keywords import Enumeration
from linkplan.memo import Memo

_EXPRESSION_VERSION = 3
_NAMED_LANGUAGE = 1 << 63
_VIRTUALITY = 3
_RATIONAL = dwarf.FIXED_POINT_KINDS.codes["Rational"]
_SIGNED_FIXED = dwarf.ENCODINGS.codes["DW_ATE_signed_fixed"]
_ONE_CONSTANT = "!DIExpression(DW_OP_consts, "


class Scope(Protocol):
    """Both tables are by reference, which is an id plus one."""

    version: int
    mentions: Memo[int, str]  # `null`, `!"text"`, `i32 1`, or `!7` between two separators
    strings: Memo[int, str]  # `"text"`


Printer = Callable[[Record, Scope], str]


@cache
def word_names(words: Enumeration, version: int) -> Mapping[int, str]:
    """As in LLVM, a number that has no name is printed as a number."""
    return Memo(lambda code: words.name_in(version, code) or str(code))


@cache
def flag_names(words: Enumeration, version: int) -> Mapping[int, str]:
    masks = {name: each.code for name, each in words.words.items() if each.since <= version}

    def spell(flags: int) -> str:
        names, rest = split_masks(masks, flags)
        return " | ".join([*names, str(rest)] if rest or not names else names)

    return Memo(spell)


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


def _enumerator_value(record: Record, scope: Scope) -> str:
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


def _factor(record: Record, scope: Scope) -> str:
    return str(as_signed(record[9], 32)) if record[9] and record[8] != _RATIONAL else ""


def _language(record: Record, scope: Scope) -> str:
    is_named = record[2] & _NAMED_LANGUAGE
    return "" if is_named else word_names(dwarf.LANGUAGES, scope.version)[record[2]]


def _language_name(record: Record, scope: Scope) -> str:
    names = word_names(dwarf.LANGUAGE_NAMES, scope.version)
    return names[record[2] ^ _NAMED_LANGUAGE] if record[2] & _NAMED_LANGUAGE else ""


def _virtual_index(record: Record, scope: Scope) -> str:
    return str(record[11]) if record[11] or record[10] & _VIRTUALITY else ""


def _as_node(index: int) -> Printer:
    """A bound that LLVM reads as a bare number, but prints with its type."""
    return lambda record, scope: scope.mentions[record[index]] if record[index] else ""


def _checksum_kind(record: Record, scope: Scope) -> str:
    return word(dwarf.CHECKSUM_KINDS, record[4]) if record[4] and record[5] else ""


def _checksum(record: Record, scope: Scope) -> str:
    return scope.strings[record[5]] if record[4] and record[5] else ""


def _operands(record: Record, scope: Scope) -> str:
    return f"{{{', '.join(map(scope.mentions.__getitem__, record[5:]))}}}"


# The fields that depend on more than their own operand. Each gives "" to be left out.
IRREGULAR: dict[tuple[str, str], Printer] = {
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
