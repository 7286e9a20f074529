"""A dialect says which form of LLVM's text a module is written in.

LLVM has changed its syntax several times so that no version reads the old and the new form in one
module: typed pointers became opaque, for one. A dialect records, for each such change, whether a
module has the old form, the new one, or nothing that tells.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from linkplan.ir.metadata.table import operands_of
from linkplan.ir.module import TopLevel
from linkplan.ir.tables.enumeration import OLDEST
from linkplan.ir.tables.keywords import TYPED_POINTERS_UNTIL
from linkplan.load.dialects.flags import MINIMUM_FLAGS_SINCE, has_minimum_flags, version_from_flags
from linkplan.load.dialects.layouts import layouts_asked_by
from linkplan.load.dialects.marks import (
    DEBUG_RECORDS_SINCE,
    SIZELESS_LIFETIMES_SINCE,
    calls_debug_intrinsics,
    lifetime_arity,
)
from linkplan.regexes import regex

_CLANG_IDENT = regex(r'!"(?!Apple)[\w ]*clang version (\d\d)\.')


@dataclass(frozen=True)
class Dialect:
    """For each change, True is the new form, False the old one, and None fits both."""

    version: int = 0  # a floor; 0 if nothing shows the age
    opaque_pointers: bool | None = None
    debug_records: bool | None = None
    sizeless_lifetimes: bool | None = None
    minimum_flags: bool = False  # `PIC Level` and its like merge to the least value
    layouts: frozenset[str] = frozenset()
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
    calls_debug = calls_debug_intrinsics(module)
    has_sized_lifetimes = lifetime_arity(module) == 2
    version = max(module.version or 0, 0 if module.typed_pointers else version_from_flags(module))
    # A newer LLVM keeps an older `llvm.ident`, and an edited file may keep a newer one. So it can
    # only raise the floor, and only as far as the rest of the module agrees.
    if module.typed_pointers is False:
        claimed = _clang_version(module)
        is_belied = (calls_debug and claimed >= DEBUG_RECORDS_SINCE) or (
            has_sized_lifetimes and claimed >= SIZELESS_LIFETIMES_SINCE
        )
        version = version if is_belied else max(version, claimed)
    is_opaque = module.typed_pointers is False or version > TYPED_POINTERS_UNTIL
    return Dialect(
        version,
        False if module.typed_pointers else is_opaque or None,
        False if calls_debug else version >= DEBUG_RECORDS_SINCE or None,
        False if has_sized_lifetimes else version >= SIZELESS_LIFETIMES_SINCE or None,
        version >= MINIMUM_FLAGS_SINCE or has_minimum_flags(module),
        layouts_asked_by(module),
        module.name,
    )


def newest(dialects: Sequence[Dialect]) -> Dialect:
    """The dialect that all of these can be brought to."""
    latest = max(dialects, key=lambda dialect: dialect.version, default=Dialect())
    return Dialect(
        latest.version,
        _newer_form(dialect.opaque_pointers for dialect in dialects),
        _newer_form(dialect.debug_records for dialect in dialects),
        _newer_form(dialect.sizeless_lifetimes for dialect in dialects),
        any(dialect.minimum_flags for dialect in dialects),
        frozenset(layout for dialect in dialects for layout in dialect.layouts),
        latest.witness,
    )


def _newer_form(forms: Iterable[bool | None]) -> bool | None:
    return max((form for form in forms if form is not None), default=None)


def _clang_version(module: TopLevel) -> int:
    idents = module.named_metadata.get("!llvm.ident", ())
    texts = (text for node in idents for text in operands_of(module.metadata, node))
    return max((int(found[1]) for text in texts if (found := _CLANG_IDENT.match(text))), default=0)
