"""The `*` patterns of a plan's name lists. Every other character stands for itself."""

import re
from collections.abc import Iterable
from fnmatch import translate


class NamePatterns:
    """A set of plain names, some of which have `*` in them."""

    def __init__(self, patterns: Iterable[str]) -> None:
        listed = list(patterns)
        self._exact = {pattern for pattern in listed if "*" not in pattern}
        wild = [re.sub(r"[?[]", r"[\g<0>]", pattern) for pattern in listed if "*" in pattern]
        self._wild = re.compile("|".join(map(translate, wild))) if wild else None

    def __contains__(self, name: str) -> bool:
        return name in self._exact or bool(self._wild and self._wild.match(name))
