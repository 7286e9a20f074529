"""Small tools for cutting a module's text, all of which skip strings and nested brackets."""

import re
from functools import cache

from linkplan.diagnostics import failure
from linkplan.ir.names import NAME, STRING
from linkplan.regexes import regex

MAX_NESTING = 200
TOKEN = regex(rf"[@%§$]{NAME}|[!c]?{STRING}|[0-9]+(?=x\W)|[!#^]?[-+a-zA-Z0-9_$.\\]+|\S")
OPENING, CLOSING = "([{<", ")]}>"

_SPACE_OR_STRING = regex(rf"({STRING})|\s+")
_ATTACHMENT = regex(r"![-\w$.\\]+ ?(?:![0-9]+|(!\w* ?)(?=[({]))")
_BRACKET = regex(rf"{STRING}|[][(){{}}<>]")
_BRACKET_OR_COMMA = regex(rf"{STRING}|[][(){{}}<>,]")


def tokens(text: str) -> list[str]:
    return TOKEN.findall(text)


def squeeze(text: str) -> str:
    """`text` on one line, with single spaces outside its strings."""
    if "\n" in text or "\t" in text or "  " in text:
        text = _SPACE_OR_STRING.sub(lambda found: found[1] or " ", text)
    return text.strip()


def bracket_end(text: str, start: int) -> int:
    """The index just past the bracket that closes the one at `start`, or -1 if none does."""
    if text[start] in OPENING and (found := _shallow_group(text[start]).match(text, start)):
        return found.end()
    depth = 0
    for found in _BRACKET.finditer(text, start):
        mark = text[found.start()]
        if mark in OPENING:
            depth += 1
            if depth > MAX_NESTING:
                raise failure("limit-exceeded", f"brackets are nested more than {MAX_NESTING} deep")
        elif mark in CLOSING:
            depth -= 1
            if not depth:
                return found.end()
    return -1


@cache
def _shallow_group(opening: str) -> re.Pattern[str]:
    """Matches a bracketed group of ordinary depth without a Python step for each bracket."""
    left, right = re.escape(opening), re.escape(CLOSING[OPENING.index(opening)])
    group = rf'{left}(?:[^{left}{right}"]++|{STRING})*+{right}'
    for _ in range(4):
        group = rf'{left}(?:[^{left}{right}"]++|{STRING}|{group})*+{right}'
    return re.compile(group)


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


def split_attachments(text: str) -> list[str]:
    """`!dbg !3 !type !{i64 0}` as `!dbg !3` and `!type !{i64 0}`."""
    attachments, position = [], 0
    while found := _ATTACHMENT.search(text, position):
        position = max(bracket_end(text, found.end()), found.end()) if found[1] else found.end()
        attachments.append(text[found.start() : position])
    return attachments
