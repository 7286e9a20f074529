"""Replacing the calls of an intrinsic that returns nothing, in a body's text."""

import re
from collections.abc import Callable
from typing import NamedTuple

from linkplan.ir.names import STRING
from linkplan.ir.syntax import bracket_end, split_commas

_ATTRIBUTES = re.compile(r"(?:[ \t]+(?:#[0-9]+|nounwind))*")
_ATTACHMENT = re.compile(r"\s*,\s*(![\w.]+)\s*(![0-9]+|!\w*\s*(?=[({]))")


class Call(NamedTuple):
    callee: str
    arguments: list[str]
    attachments: dict[str, str]


def replace_calls(body: str, prefix: str, replacement: Callable[[Call], str]) -> str:
    """`body` with a new instruction for each call of a function whose name starts with `prefix`."""
    if prefix not in body:
        return body
    head = re.compile(
        rf"{STRING}|\b(?:(?:no)?tail\s+)?call\s[^@=\n\"]*({re.escape(prefix)}[\w.]*)\s*(?=\()"
    )
    parts, kept_from, position = list[str](), 0, 0
    while found := head.search(body, position):
        position = found.end()
        if found[1] and (end := bracket_end(body, position)) > 0:
            arguments = split_commas(body[position + 1 : end - 1])
            attachments, position = _attachments(body, end)
            parts += (
                body[kept_from : found.start()],
                replacement(Call(found[1], arguments, attachments)),
            )
            kept_from = position
    return "".join([*parts, body[kept_from:]])


def _attachments(body: str, position: int) -> tuple[dict[str, str], int]:
    """What follows a call's arguments, and where that ends."""
    attachments = {}
    if attributes := _ATTRIBUTES.match(body, position):
        position = attributes.end()
    while found := _ATTACHMENT.match(body, position):
        is_numbered = found[2][1:].isdigit()
        position = found.end() if is_numbered else max(bracket_end(body, found.end()), found.end())
        attachments[found[1]] = body[found.start(2) : position]
    return attachments, position
