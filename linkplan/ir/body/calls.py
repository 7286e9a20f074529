"""The parts of a `call`, an `invoke` or a `callbr`."""

import re
from typing import NamedTuple

from linkplan.ir.attributes import attribute_list
from linkplan.ir.body.errors import malformed
from linkplan.ir.body.operands import Operand, parse_operand, split_attachments, with_attachments
from linkplan.ir.body.values import label_names
from linkplan.ir.module import Module
from linkplan.ir.names import NAME, STRING
from linkplan.ir.syntax import bracket_end, split_commas
from linkplan.ir.types import parse_type, type_end, type_start

_PLAINLY_VOID = re.compile(r"[a-z ]+ void [@%]")
_SIMPLE_CALLEE = re.compile(
    rf"\s*(?:(?:(?:dso_local_equivalent|no_cfi)\s*)?[@%]{NAME}|(?:null|undef|poison|zeroinitializer)\b"
    rf"|asm\b[\sa-z]*{STRING}\s*,\s*{STRING})"
)
_EXPRESSION_CALLEE = re.compile(r"[\sa-z]+(?:(?<=inrange)\([^)]*\)\s*)?\(")
_AFTER_ARGUMENTS = re.compile(
    rf"(?P<attributes>(?:{STRING}|[^\"[])*?)(?P<bundles>\[\s*\".*?)?(?P<destinations>\bto\s+label\s*%.*)?",
    re.DOTALL,
)


class Call(NamedTuple):
    head: str  # `tail call fastcc noundef`
    type: str  # the result's, or the whole function type
    callee: str
    argument_text: str  # between the parentheses
    attributes: str  # of the function, at this call site
    bundles: str  # `[ "deopt"(i32 1) ]`
    destinations: str  # `to label %ok unwind label %pad`
    attachments: dict[str, str]

    @property
    def arguments(self) -> list[Operand]:
        return [parse_operand(item) for item in split_commas(self.argument_text) if item != "..."]

    @property
    def result_type(self) -> str:
        return _result_of(self.type)

    def __str__(self) -> str:
        called = f"{self.head} {self.type} {self.callee}({self.argument_text})"
        text = " ".join(filter(None, (called, self.attributes, self.bundles)))
        if self.destinations:
            text += "\n          " + self.destinations
        return with_attachments(text, self.attachments)


def parse_call(text: str) -> Call:
    start, end = _type_span(text)
    callee_end = _callee_end(text, end)
    opening = text.find("(", callee_end)
    closing = bracket_end(text, opening) if opening >= 0 else -1
    rest, attachments = split_attachments(text[closing:])
    parts = _AFTER_ARGUMENTS.fullmatch(rest)
    if closing < 0 or not parts:
        raise malformed(text)
    attributes, bundles, destinations = (part.strip() for part in parts.groups(""))
    expected_labels = 2 if text.startswith("invoke") else 0
    if len(label_names(destinations)) != expected_labels and not text.startswith("callbr"):
        raise malformed(text)
    return Call(
        text[:start].rstrip(),
        text[start:end],
        text[end:callee_end].lstrip(),
        text[opening + 1 : closing - 1],
        attributes,
        bundles,
        destinations,
        attachments,
    )


def call_attributes(call: Call, module: Module) -> list[str]:
    """The function attributes that hold for a call: its own, and its callee's."""
    callee = module.symbols.get(call.callee)
    inherited = callee.attributes if callee and callee.kind == "function" else ""
    return attribute_list(module.attribute_groups, f"{call.attributes} {inherited}")


def callee_of(text: str) -> str:
    """What is called: a name, a constant expression or inline assembly."""
    _, end = _type_span(text)
    return text[end : _callee_end(text, end)].lstrip()


def returns_value(text: str) -> bool:
    if _PLAINLY_VOID.match(text):
        return False
    start, end = _type_span(text)
    return _result_of(text[start:end]) != "void"


def _result_of(type: str) -> str:
    parsed = parse_type(type)
    return parsed.parts[0].text if parsed.kind == "function" else parsed.text


def _type_span(text: str) -> tuple[int, int]:
    start = type_start(text)
    end = type_end(text, start) if start >= 0 else -1
    if end < 0:
        raise malformed(text)
    return start, end


def _callee_end(text: str, start: int) -> int:
    if found := _SIMPLE_CALLEE.match(text, start):
        return found.end()
    found = _EXPRESSION_CALLEE.match(text, start)
    end = bracket_end(text, found.end() - 1) if found else -1
    if end < 0:
        raise malformed(text)
    return end
