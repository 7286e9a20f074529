"""The comma-separated parts of an instruction: typed operands, then metadata attachments."""

import re
from typing import NamedTuple

from linkplan.ir.body.errors import malformed
from linkplan.ir.body.opcodes import EXPRESSIONS
from linkplan.ir.names import STRING
from linkplan.ir.syntax import bracket_end, split_commas
from linkplan.ir.types import split_type, type_start

_CONSTANT_WORDS = "|".join(sorted(EXPRESSIONS)) + (
    "|true|false|null|none|undef|poison|zeroinitializer|splat|ptrauth|blockaddress"
    "|dso_local_equivalent|no_cfi"
)
_ATTRIBUTE = re.compile(
    rf"\s*(?:align\s+\d+|{STRING}(?:\s*=\s*{STRING})?"
    rf'|(?!(?:{_CONSTANT_WORDS})\b|c")[a-z_]+\b(?P<arguments>\s*\()?)'
)
_ATTACHMENT = re.compile(r"(![-\w$.\\]+)\s*(.*)", re.DOTALL)


class Operand(NamedTuple):
    type: str
    attributes: str  # only a call's arguments have any
    value: str

    def __str__(self) -> str:
        return " ".join(filter(None, self))


def parse_operand(text: str) -> Operand:
    """`ptr byval(§t) align 8 %p` in its three parts."""
    type, rest = split_type(text)
    end = 0
    while type != "metadata" and end >= 0 and (found := _ATTRIBUTE.match(rest, end)):
        end = bracket_end(rest, found.end() - 1) if found["arguments"] else found.end()
    if not type or end < 0:
        raise malformed(text, "is not a type and a value")
    return Operand(type, rest[:end], rest[end:].lstrip())


def split_items(text: str, at_least: int = 1) -> list[str]:
    """What an instruction lists between commas, from its first type on and without attachments."""
    start = type_start(text)
    items = [item for item in split_commas(text[start:]) if item[:1] != "!"]
    if start < 0 or len(items) < at_least:
        raise malformed(text)
    return items


def split_attachments(text: str) -> tuple[str, dict[str, str]]:
    """`ret void, !dbg !7` as `ret void` and `{"!dbg": "!7"}`."""
    if "!" not in text:
        return text, {}
    items = split_commas(text)
    attached = [found for item in items if (found := _ATTACHMENT.fullmatch(item))]
    return ", ".join(items[: len(items) - len(attached)]), {
        found[1]: found[2] for found in attached
    }


def with_attachments(text: str, attachments: dict[str, str]) -> str:
    return text + "".join(f", {kind} {node}" for kind, node in attachments.items())


def location_of(text: str) -> str:
    """An instruction's `, !dbg !7`, ready to append to another; "" if it has none."""
    location = split_attachments(text)[1].get("!dbg")
    return f", !dbg {location}" if location else ""
