"""Small tools for cutting a module's text, all of which skip strings and nested brackets."""

import re

from linkplan.ir.names import NAME, STRING

TOKEN = re.compile(rf'[@%§$]{NAME}|[!c]?{STRING}|[!#^]?[-+a-zA-Z0-9_$.\\]+|\S')
OPENING, CLOSING = "([{<", ")]}>"

_BRACKET = re.compile(rf"{STRING}|[][(){{}}<>]")
_BRACKET_OR_COMMA = re.compile(rf"{STRING}|[][(){{}}<>,]")


def tokens(text: str) -> list[str]:
    return TOKEN.findall(text)


def bracket_end(text: str, start: int) -> int:
    """The index just past the bracket that closes the one at `start`, or -1 if none does."""
    depth = 0
    for found in _BRACKET.finditer(text, start):
        mark = text[found.start()]
        if mark in OPENING:
            depth += 1
        elif mark in CLOSING:
            depth -= 1
            if not depth:
                return found.end()
    return -1


def split_commas(text: str) -> list[str]:
    """The stripped items of a comma-separated list; none for blank text."""
    if not _BRACKET.search(text):
        return [item.strip() for item in text.split(",")] if text.strip() else []
    items, depth, start = [], 0, 0
    for found in _BRACKET_OR_COMMA.finditer(text):
        mark = text[found.start()]
        if mark in OPENING:
            depth += 1
        elif mark in CLOSING:
            depth -= 1
        elif mark == "," and not depth:
            items.append(text[start : found.start()].strip())
            start = found.end()
    return [*items, text[start:].strip()]
