"""The oldest LLVM that can read a text module, judged by syntax that earlier ones lack.

This is asked of every input, so it looks at declarations and attribute groups first, and at bodies
only while that can still raise the answer. It gives a floor, never the exact producer.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from linkplan.ir.module import Module, TopLevel
from linkplan.ir.names import STRING
from linkplan.ir.tables.attributes import ATTRIBUTES, MEMORY_LOCATIONS, UNWIND_TABLES
from linkplan.ir.tables.enumeration import Enumeration
from linkplan.ir.tables.keywords import CALLING_CONVENTIONS, OPAQUE_POINTERS_SINCE
from linkplan.ir.tables.opcodes import (
    ATOMIC_OPERATIONS,
    DEBUG_INTRINSICS,
    INRANGE_OFFSETS_SINCE,
    OPCODES,
)

DEBUG_RECORDS_SINCE = OPCODES["#dbg_value"].since
SIZELESS_LIFETIMES_SINCE = 22
LIFETIME_MARKERS = "@llvm.lifetime."


class _Mark(NamedTuple):
    since: int
    word: str
    after: str = ""  # a pattern for what must follow, where the word alone proves nothing


def version_from_marks(module: Module) -> int | None:
    """None if LLVM 13 and 14 could have printed it, as far as the marks tell."""
    if lifetime_arity(module) == 1:
        return SIZELESS_LIFETIMES_SINCE
    version = OPAQUE_POINTERS_SINCE if module.typed_pointers is False else 0
    version = _newest_mark(module.attribute_groups.values(), _header_marks(), version)
    if not module.typed_pointers:  # every other mark came after typed pointers had gone
        symbols = module.symbols.values()
        headers = {f"{s.type} {s.parameters} {s.attributes}" for s in symbols}
        version = _newest_mark(headers, _header_marks(), version)
        bodies = (s.body for s in symbols)
        version = _newest_mark(bodies, _body_marks(), version)
    return version or None


def calls_debug_intrinsics(module: TopLevel) -> bool:
    return any(name in module.symbols for name in DEBUG_INTRINSICS)


def lifetime_arity(module: TopLevel) -> int | None:
    """How many arguments the module's lifetime markers take, if it has any."""
    for name in ("@llvm.lifetime.start.p0", "@llvm.lifetime.end.p0", "@llvm.lifetime.start.p5"):
        if marker := module.symbols.get(name) or module.symbols.get(f"{name}i8"):
            return 2 if marker.parameters.startswith("i64") else 1
    return None


def mentions(text: str, pattern: str) -> bool:
    """Whether `pattern` starts at a keyword, as opposed to inside a name or a string."""
    if not re.search(pattern, text):  # many times quicker than the scan below
        return False
    found = re.finditer(rf"{STRING}|(?<![-\w$.@%§!])(?P<mark>{pattern})", text)
    return any(match["mark"] for match in found)


def _newest_mark(texts: Iterable[str], marks: list[_Mark], known: int) -> int:
    text = " ".join(texts)
    for since, word, after in marks:
        if since > known and word in text and mentions(text, re.escape(word) + after):
            return since
    return known


def _newest_first(marks: Iterable[_Mark]) -> list[_Mark]:
    return sorted((mark for mark in marks if mark.since >= OPAQUE_POINTERS_SINCE), reverse=True)


@cache
def _header_marks() -> list[_Mark]:
    return _newest_first(
        [
            *(
                _Mark(row.since, name + "(" * bool(row.argument))
                for name, row in ATTRIBUTES.items()
            ),
            *(_Mark(word.since, f"{name}:") for name, word in MEMORY_LOCATIONS.words.items()),
            *(_Mark(word.since, f"uwtable({name}") for name, word in UNWIND_TABLES.words.items()),
            *(_Mark(word.since, f"{name} ") for name, word in CALLING_CONVENTIONS.words.items()),
        ]
    )


@cache
def _body_marks() -> list[_Mark]:
    return _newest_first(_instruction_marks())


def _instruction_marks() -> Iterator[_Mark]:
    yield _Mark(INRANGE_OFFSETS_SINCE, "inrange(")
    yield from _followed_by("atomicrmw", ATOMIC_OPERATIONS)
    for opcode, row in OPCODES.items():
        yield _Mark(row.since, opcode, "[ (]")
        yield from _followed_by(opcode, row.flags)


def _followed_by(opcode: str, words: Enumeration) -> Iterator[_Mark]:
    for since in {word.since for word in words.words.values()}:
        names = "|".join(word.name for word in words.words.values() if word.since == since)
        yield _Mark(since, f"{opcode} ", f"(?:[a-z]+ )*?(?:{names}) ")
