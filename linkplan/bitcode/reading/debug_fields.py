"""The ways in which a field of a debug info node is printed. Each gives "" to leave it out."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Protocol

from linkplan.bitcode.reading import dwarf
from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.faults import known

EXPRESSION = 29

_CONSTS = 0x11


class Scope(Protocol):
    version: int

    def entry(self, metadata_id: int) -> str | Record: ...
    def reference(self, reference: int) -> str: ...
    def string(self, reference: int) -> str: ...


Show = Callable[[Scope, int], str]


def as_signed(value: int, width: int = 64) -> int:
    sign = 1 << width - 1
    return (value % (2 * sign) ^ sign) - sign


def number(scope: Scope, value: int) -> str:
    return str(value) if value else ""


def always_number(scope: Scope, value: int) -> str:
    return str(value)


def signed_number(scope: Scope, value: int) -> str:
    return number(scope, as_signed(value, 32))


def number_plus_one(scope: Scope, value: int) -> str:
    return str(value - 1) if value else ""


def node(scope: Scope, value: int) -> str:
    return scope.reference(value) if value else ""


def always_node(scope: Scope, value: int) -> str:
    return scope.reference(value)


def node_by_id(scope: Scope, value: int) -> str:
    return scope.reference(value + 1)


def string(scope: Scope, value: int) -> str:
    text = scope.string(value) if value else ""
    return "" if text == '""' else text


def always_string(scope: Scope, value: int) -> str:
    return scope.string(value)


def string_if_present(scope: Scope, value: int) -> str:
    return scope.string(value) if value else ""


def boolean(scope: Scope, value: int) -> str:
    return "true" if value else "false"


def if_true(scope: Scope, value: int) -> str:
    return "true" if value else ""


def if_false(scope: Scope, value: int) -> str:
    return "" if value else "false"


def bound(scope: Scope, value: int) -> str:
    """A node, but an integer constant is printed as its bare number."""
    text = node(scope, value)
    return text.partition(" ")[2] if text.startswith("i") else text


def size(scope: Scope, value: int) -> str:
    text = node(scope, value)
    return number(scope, int(text.partition(" ")[2]) % (1 << 64)) if text.startswith("i") else text


def expression_bound(scope: Scope, value: int) -> str:
    """A node, but an expression that is one signed constant is printed as its bare number."""
    entry = scope.entry(value - 1) if value else ""
    if isinstance(entry, tuple) and entry[0] == EXPRESSION and entry[2:-1] == (_CONSTS,):
        return str(as_signed(entry[-1]))
    return node(scope, value)


def dwarf_name(prefix: str, names: Mapping[int, str], omit: int | None = 0) -> Show:
    """As in LLVM, a number that has no name is printed as a number."""

    def show(scope: Scope, value: int) -> str:
        return "" if value == omit else prefix + names[value] if value in names else str(value)

    return show


def keyword(*words: str) -> Show:
    return lambda scope, value: known(words, value, "kind of debug info")


def _flag_set(prefix: str, names: Mapping[str, int], if_none: str) -> Show:
    @lru_cache(maxsize=256)
    def spell(value: int) -> str:
        words = []
        for name, bits in names.items():
            if value & bits == bits:
                words.append(prefix + name)
                value ^= bits
        return " | ".join([*words, str(value)] if value else words) or if_none

    return lambda scope, value: spell(value)


flags = _flag_set("DIFlag", dwarf.FLAGS, "")
subprogram_flags = _flag_set("DISPFlag", dwarf.SUBPROGRAM_FLAGS, "0")
tag = dwarf_name("DW_TAG_", dwarf.TAGS, omit=None)
encoding = dwarf_name("DW_ATE_", dwarf.ENCODINGS)
macro_kind = dwarf_name("DW_MACINFO_", dwarf.MACRO_KINDS, omit=None)


def tag_unless(usual: int) -> Show:
    return dwarf_name("DW_TAG_", dwarf.TAGS, omit=usual)
