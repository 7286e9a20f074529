"""A dialect says which form of LLVM's text a module is written in.

LLVM has changed its syntax several times so that no version reads the old and the new form in one
module: typed pointers became opaque, for one. A dialect records, for each such change, whether a
module has the old form, the new one, or nothing that tells.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from linkplan.ir.metadata.nodes import operands_of
from linkplan.ir.module import Module, TopLevel
from linkplan.ir.scanning.syntax import has_keyword
from linkplan.ir.tables.attributes import ATTRIBUTES, MEMORY_LOCATIONS, UNWIND_TABLES
from linkplan.ir.tables.keywords import (
    CALLING_CONVENTIONS,
    OLDEST,
    OPAQUE_POINTERS_SINCE,
    TYPED_POINTERS_UNTIL,
    Enumeration,
)
from linkplan.ir.tables.opcodes import (
    ATOMIC_OPERATIONS,
    DEBUG_INTRINSICS,
    INRANGE_OFFSETS_SINCE,
    OPCODES,
)
from linkplan.load.dialects.flags import (
    MINIMUM_FLAGS_SINCE,
    has_arc_flag,
    has_minimum_flags,
    version_from_flags,
)
from linkplan.regexes import regex
from linkplan.target.triple import is_unknown

_CLANG_IDENT = regex(r'!"(?!Apple)[\w ]*clang version (\d\d)\.')

DEBUG_RECORDS_SINCE = OPCODES["#dbg_value"].since
SIZELESS_LIFETIMES_SINCE = 22
LIFETIME_MARKERS = "@llvm.lifetime."
LATEST_LAYOUT = "latest"  # stands for whichever data layout is the latest for each module's target


@dataclass(frozen=True)
class Dialect:
    """For each change, True is the new form, False the old one, and None fits both."""

    version: int = 0  # the module is at least this new; 0 if nothing shows its age
    opaque_pointers: bool | None = None
    debug_records: bool | None = None
    sizeless_lifetimes: bool | None = None
    minimum_flags: bool = False  # `PIC Level` and its like merge to the least value
    arc_flag: bool = False  # Objective-C's marker instruction is a module flag
    layouts: frozenset[str] = frozenset()  # the data layouts that older inputs are brought up to
    witness: str = field(default="", compare=False)  # the input that sets the version

    def __str__(self) -> str:
        if self.version == OLDEST:  # older bitcode is brought up to it
            return f"LLVM {OLDEST} or earlier"
        return f"LLVM {self.version} or later" if self.version else "LLVM 14 or earlier"

    def changes(self) -> dict[str, bool | None]:
        return {
            "opaque pointers": self.opaque_pointers,
            "debug records": self.debug_records,
            "lifetime markers without a size": self.sizeless_lifetimes,
        }


def dialect_of(module: TopLevel) -> Dialect:
    """Looks at no function body."""
    calls_debug = any(name in module.symbols for name in DEBUG_INTRINSICS)
    has_sized_lifetimes = lifetime_arity(module) == 2
    version = max(module.version or 0, 0 if module.typed_pointers else version_from_flags(module))
    # A newer LLVM keeps an older `llvm.ident`, and an edited file may keep a newer one. So it can
    # only raise the version, and only as far as the rest of the module agrees.
    if module.typed_pointers is False:
        claimed = clang_version(module)
        too_new_for_calls = calls_debug and claimed >= DEBUG_RECORDS_SINCE
        too_new_for_sizes = has_sized_lifetimes and claimed >= SIZELESS_LIFETIMES_SINCE
        if not (too_new_for_calls or too_new_for_sizes):
            version = max(version, claimed)
    is_opaque = module.typed_pointers is False or version > TYPED_POINTERS_UNTIL
    return Dialect(
        version,
        False if module.typed_pointers else is_opaque or None,
        False if calls_debug else version >= DEBUG_RECORDS_SINCE or None,
        False if has_sized_lifetimes else version >= SIZELESS_LIFETIMES_SINCE or None,
        version >= MINIMUM_FLAGS_SINCE or has_minimum_flags(module),
        has_arc_flag(module),
        _layouts_asked_by(module),
        module.name,
    )


def _layouts_asked_by(module: TopLevel) -> frozenset[str]:
    """A module with llvmlite's defaults is for a JIT that aborts on any layout but its LLVM's."""
    if module.datalayout:
        return frozenset({module.datalayout})
    return frozenset({LATEST_LAYOUT} if is_unknown(module.triple) else ())


def newest(dialects: Sequence[Dialect]) -> Dialect:
    """The dialect that all of these can be brought to."""
    latest = max(dialects, key=lambda dialect: dialect.version, default=Dialect())
    pointers = {dialect.opaque_pointers for dialect in dialects}
    return Dialect(
        max(latest.version, OPAQUE_POINTERS_SINCE if {True, False} <= pointers else 0),
        _newer_form(pointers),
        _newer_form(dialect.debug_records for dialect in dialects),
        _newer_form(dialect.sizeless_lifetimes for dialect in dialects),
        any(dialect.minimum_flags for dialect in dialects),
        any(dialect.arc_flag for dialect in dialects),
        frozenset(layout for dialect in dialects for layout in dialect.layouts),
        latest.witness,
    )


def _newer_form(forms: Iterable[bool | None]) -> bool | None:
    return max((form for form in forms if form is not None), default=None)


def clang_version(module: TopLevel) -> int:
    idents = module.named_metadata.get("!llvm.ident", ())
    texts = (text for node in idents for text in operands_of(module.metadata, node))
    return max((int(found[1]) for text in texts if (found := _CLANG_IDENT.match(text))), default=0)


class _Syntax(NamedTuple):
    since: int
    word: str
    after: str = ""  # a pattern for what must follow, where the word alone proves nothing


def version_from_syntax(module: Module) -> int | None:
    """The oldest LLVM that can read a text module, judged by syntax that earlier ones lack.

    None if LLVM 13 and 14 could have printed it. This is asked of every input, so it looks at
    headers and attribute groups first, and at bodies only while that can still raise the answer.
    """
    if lifetime_arity(module) == 1:
        return SIZELESS_LIFETIMES_SINCE
    version = OPAQUE_POINTERS_SINCE if module.typed_pointers is False else 0
    version = _newest_in(module.attribute_groups.values(), _header_syntax(), version)
    if not module.typed_pointers:  # all other new syntax came after typed pointers had gone
        symbols = module.symbols.values()
        headers = {f"{s.type} {s.parameters} {s.attributes}" for s in symbols}
        version = _newest_in(headers, _header_syntax(), version)
        bodies = (s.body for s in symbols)
        version = _newest_in(bodies, _body_syntax(), version)
    return version or None


def lifetime_arity(module: TopLevel) -> int | None:
    """How many arguments the module's lifetime markers take, if it has any."""
    for name in ("@llvm.lifetime.start.p0", "@llvm.lifetime.end.p0", "@llvm.lifetime.start.p5"):
        if marker := module.symbols.get(name) or module.symbols.get(f"{name}i8"):
            return 2 if marker.parameters.startswith("i64") else 1
    return None


def _newest_in(texts: Iterable[str], syntax: list[_Syntax], known: int) -> int:
    """The version of the newest syntax in `texts`, or `known` if that is no older."""
    text = " ".join(texts)
    for since, word, after in syntax:
        if since > known and word in text and has_keyword(text, re.escape(word) + after):
            return since
    return known


def _newest_first(syntax: Iterable[_Syntax]) -> list[_Syntax]:
    return sorted((word for word in syntax if word.since >= OPAQUE_POINTERS_SINCE), reverse=True)


@cache
def _header_syntax() -> list[_Syntax]:
    syntax = [
        _Syntax(row.since, name + "(" * bool(row.argument)) for name, row in ATTRIBUTES.items()
    ]
    for form, words in (
        ("{}:", MEMORY_LOCATIONS),
        ("uwtable({}", UNWIND_TABLES),
        ("{} ", CALLING_CONVENTIONS),
    ):
        syntax += [_Syntax(word.since, form.format(word.name)) for word in words.words.values()]
    return _newest_first(syntax)


@cache
def _body_syntax() -> list[_Syntax]:
    syntax = [_Syntax(INRANGE_OFFSETS_SINCE, "inrange(")]
    syntax += _followed_by("atomicrmw", ATOMIC_OPERATIONS)
    for opcode, row in OPCODES.items():
        syntax += _Syntax(row.since, opcode, "[ (]"), *_followed_by(opcode, row.flags)
    return _newest_first(syntax)


def _followed_by(opcode: str, words: Enumeration) -> Iterator[_Syntax]:
    for since in {word.since for word in words.words.values()}:
        names = "|".join(word.name for word in words.words.values() if word.since == since)
        yield _Syntax(since, f"{opcode} ", f"(?:[a-z]+ )*?(?:{names}) ")
