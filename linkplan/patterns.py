"""The names and `*` patterns of a plan's lists. Every other character stands for itself.

A pattern with `::`, `(` or a space, such as `geo::area` or `run(int)`, also matches the symbols
that demangle to it.
"""

import re
from collections.abc import Collection, Iterable
from fnmatch import translate
from itertools import groupby

from linkplan.demangling import compact, source_forms, untyped_forms, wildcard_pieces


class NamePatterns:
    """The plain names that a list selects. `!PATTERN` leaves names out, and the last match decides.

    A list that starts with such an exclusion selects all the other names.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        listed = list(patterns)
        if listed and _is_exclusion(listed[0]):
            listed.insert(0, "*")
        self._groups = [
            (not excludes, _AnyOf(pattern.removeprefix("!") for pattern in group))
            for excludes, group in groupby(listed, _is_exclusion)
        ][::-1]
        # What the list asks for: its patterns, and its exact names unless it leaves them out again.
        self.wanted = [
            pattern
            for pattern in listed
            if not _is_exclusion(pattern) and (not is_literal(pattern) or pattern in self)
        ]

    def __contains__(self, name: str) -> bool:
        for is_selected, patterns in self._groups:
            if name in patterns:
                return is_selected
        return False


class _AnyOf:
    def __init__(self, patterns: Iterable[str]) -> None:
        listed = list(patterns)
        self._exact = {pattern for pattern in listed if "*" not in pattern}
        self._wild = _any_of([pattern.split("*") for pattern in listed if "*" in pattern])
        split = map(wildcard_pieces, filter(_is_demangled, listed))
        demangled = [list(map(compact, pieces)) for pieces in split]
        self._demangled = {pieces[0] for pieces in demangled if len(pieces) == 1}
        self._wild_demangled = _any_of([pieces for pieces in demangled if len(pieces) > 1])

    def __contains__(self, name: str) -> bool:
        if name in self._exact or (self._wild and self._wild.match(name)):
            return True
        if self._demangled and not self._demangled.isdisjoint(source_forms(name)):
            return True
        # The return type is left out, or `std::*` would match all that returns a `std::string`.
        wild = self._wild_demangled
        return wild is not None and any(map(wild.match, untyped_forms(name)))


def is_literal(pattern: str) -> bool:
    """Whether it matches only itself."""
    return "*" not in pattern and not _is_demangled(pattern)


def matching(pattern: str, names: Collection[str]) -> list[str]:
    if is_literal(pattern):
        return [pattern] if pattern in names else []
    return list(filter(_AnyOf([pattern]).__contains__, names))


def wildcard_pattern(pattern: str) -> re.Pattern[str]:
    """The regular expression for a name in which only `*` is special."""
    return re.compile(_expression(pattern.split("*")))


def _is_exclusion(pattern: str) -> bool:
    return pattern.startswith("!")


def _is_demangled(pattern: str) -> bool:
    return "::" in pattern or "(" in pattern or " " in pattern


def _any_of(patterns: list[list[str]]) -> re.Pattern[str] | None:
    """Each pattern is the pieces between its wildcards."""
    return re.compile("|".join(map(_expression, patterns))) if patterns else None


def _expression(pieces: list[str]) -> str:
    return translate("*".join(re.sub(r"[*?[]", r"[\g<0>]", piece) for piece in pieces))
