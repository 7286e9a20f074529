"""The names and `*` patterns of a plan's lists. Every other character stands for itself.

One that no C programmer could write, such as `geo::area` or `run(int)`, also matches the symbols
that demangle to it.
"""

import re
from collections.abc import Collection, Iterable
from fnmatch import translate

from linkplan.demangling import compact, source_forms, untyped_forms, wildcard_pieces


class NamePatterns:
    """A set of plain names."""

    def __init__(self, patterns: Iterable[str]) -> None:
        listed = list(patterns)
        self._exact = {pattern for pattern in listed if "*" not in pattern}
        self._wild = _any_of([pattern.split("*") for pattern in listed if "*" in pattern])
        split = map(wildcard_pieces, filter(_is_as_in_source, listed))
        as_in_source = [list(map(compact, pieces)) for pieces in split]
        self._demangled = {pieces[0] for pieces in as_in_source if len(pieces) == 1}
        self._wild_demangled = _any_of([pieces for pieces in as_in_source if len(pieces) > 1])

    def __contains__(self, name: str) -> bool:
        if name in self._exact or (self._wild and self._wild.match(name)):
            return True
        if self._demangled and not self._demangled.isdisjoint(source_forms(name)):
            return True
        # `std::*` does not mean all that returns a `std::string`.
        wild = self._wild_demangled
        return wild is not None and any(map(wild.match, untyped_forms(name)))


def is_literal(pattern: str) -> bool:
    """Whether it matches only itself."""
    return "*" not in pattern and not _is_as_in_source(pattern)


def matching(pattern: str, names: Collection[str]) -> list[str]:
    if is_literal(pattern):
        return [pattern] if pattern in names else []
    return list(filter(NamePatterns([pattern]).__contains__, names))


def wildcard_pattern(pattern: str) -> re.Pattern[str]:
    """The regular expression for a name in which only `*` is special."""
    return re.compile(_expression(pattern.split("*")))


def _is_as_in_source(pattern: str) -> bool:
    return "::" in pattern or "(" in pattern or " " in pattern


def _any_of(patterns: list[list[str]]) -> re.Pattern[str] | None:
    """Each pattern is the pieces between its wildcards."""
    return re.compile("|".join(map(_expression, patterns))) if patterns else None


def _expression(pieces: list[str]) -> str:
    return translate("*".join(re.sub(r"[*?[]", r"[\g<0>]", piece) for piece in pieces))
