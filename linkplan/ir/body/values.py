"""Finding and replacing the local names, of values and of blocks, that text mentions."""

import re
from collections.abc import Callable, Mapping

from linkplan.ir.names import NAME, STRING

_LOCAL = re.compile(r"(%[-a-zA-Z0-9_$.]+)")
# A `%` in a string is no name, and the block in a `blockaddress` may be another function's.
_LOCAL_OR_SKIPPED = re.compile(rf"(%{NAME}|{STRING}|blockaddress\s*\(\s*@{NAME}\s*,\s*%{NAME})")
_LABEL = re.compile(r"label(?<![-\w$.§%@]label)\s*(%[-a-zA-Z0-9_$.]+)")
_LABEL_OR_STRING = re.compile(rf"(?<![-\w$.§%@])label\s*(%{NAME})|{STRING}")


def local_names(text: str) -> list[str]:
    """In order, with repeats."""
    if _is_plain(text):
        return _LOCAL.findall(text)
    return [name for name in _LOCAL_OR_SKIPPED.findall(text) if name[0] == "%"]


def label_names(text: str) -> list[str]:
    """The operands of type `label`, in order, with repeats."""
    if '"' not in text:
        return _LABEL.findall(text)
    return [name for name in _LABEL_OR_STRING.findall(text) if name]


def substitute_locals(text: str, replacement: Callable[[str], str]) -> str:
    """`text` with each local name replaced by a name or a constant. New text is not rescanned."""
    if _is_plain(text):
        parts = _LOCAL.split(text)
        parts[1::2] = map(replacement, parts[1::2])
    else:
        parts = _LOCAL_OR_SKIPPED.split(text)
        parts[1::2] = (replacement(part) if part[0] == "%" else part for part in parts[1::2])
    return "".join(parts)


def rebind_locals(text: str, values: Mapping[str, str]) -> str:
    """`text` with the local names that are keys of `values` replaced."""
    return substitute_locals(text, lambda name: values.get(name, name))


class Replacements:
    """Names to be replaced, gathered for one sweep. A replacement may later be replaced in turn."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}

    def add(self, name: str, value: str) -> None:
        # Only code that never runs can define a value as itself.
        self._values[name] = "poison" if self.resolve(value) == name else value

    def resolve(self, value: str) -> str:
        path = []
        while value in self._values:
            path.append(value)
            value = self._values[value]
        for name in path:
            self._values[name] = value
        return value

    def resolved(self) -> dict[str, str]:
        return {name: self.resolve(name) for name in self._values}


def _is_plain(text: str) -> bool:
    return '"' not in text and "blockaddress" not in text
