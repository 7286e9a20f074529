"""Cutting a body's text into labels and instructions.

A body that is laid out as LLVM prints it is cut by one regular expression, a line at a time. Any
other is cut token by token: a statement starts at `name:`, at `%name =`, or at an opcode that is
not part of the statement before it.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from linkplan.ir.body.errors import malformed
from linkplan.ir.body.opcodes import CALLS, EXPRESSIONS, OPCODES, WITHOUT_RESULT
from linkplan.ir.names import NAME, STRING
from linkplan.ir.syntax import CLOSING, OPENING, TOKEN

# An instruction's name (or ""), text and opcode, then ""; or three times "", then a block's label.
# The opcode of a debug record is its keyword, `#dbg_value`.
Statement = tuple[str, str, str, str]

_STRAY_LINE = ("", "", "", "")
# Grouped by first letter, `a(?:dd|lloca|...)|b(?:...)`, the choice is made twice as fast.
_OPCODE = "|".join(
    f"{letter}(?:{'|'.join(opcode[1:] for opcode in opcodes)})"
    for letter, opcodes in groupby(sorted(OPCODES), itemgetter(0))
)
_TAIL_MARKERS = ("tail", "musttail", "notail")
_MAY_BE_UNNAMED = "|".join([*sorted(WITHOUT_RESULT | CALLS), *_TAIL_MARKERS])
_PRINTED = re.compile(
    rf"""\n(?:
        \ \ (?: (%{NAME})\ =\  | \ \ (?=\#) | (?=(?:{_MAY_BE_UNNAMED})\b) )
        (
            (?:(?:must|no)?tail\ )? ([a-z_]+|\#dbg_[a-z_]+) .*
            (?:\n(?:\ \ \ \ (?:i\d|\ +(?:to|cleanup|catch|filter)\b)|\ \ \]).*)*+
        )
        | ({NAME}):\ *$
        | [^\S\n]*+\S
    )""",
    re.VERBOSE | re.MULTILINE,
)
# The rest finds what a printed line never has: the start of a second statement.
_INNER_OPCODE = re.compile(
    rf"[ )\]}}>](?=[a-z][a-z])(?:{_OPCODE})\b(?<!tail call)"
    r"(?! (?:inbounds |nuw |nusw )*(?:\(|inrange))"
)
_INNER_RECORD = re.compile(r"#(?<=.#)dbg_")
_HAS_NO_STATEMENT = re.compile(rf"{STRING}|!DI\w+\([^()]*\)|(?<=atomicrmw )(?:volatile )?\w+")

# No type starts with a parenthesis, so after an opcode and its flags one opens a constant.
_CONSTANT_EXPRESSION = re.compile(
    r"(?:\s+(?!(?:void|ptr|half|b?float|double|token|target)\b)[a-z]+\b){0,4}\s*\("
)
_LABEL = re.compile(NAME)
_COLON = re.compile(r"\s*:")
_EQUALS = re.compile(r"\s*=")


def split_statements(body: str) -> list[Statement]:
    return _split_printed(body) or list(_split_typed(body))


def _split_printed(body: str) -> list[Statement]:
    """No statements, unless each line is surely one."""
    statements: list[Statement] = _PRINTED.findall("\n" + body)
    if not statements or _STRAY_LINE in statements:
        return []
    if any(opcode[:1] not in "#" for opcode in set(map(itemgetter(2), statements)) - OPCODES):
        return []
    texts = "\n".join(map(itemgetter(1), statements))
    if '"' in texts or "!DI" in texts or "atomicrmw" in texts:
        texts = _HAS_NO_STATEMENT.sub("_", texts)
    has_inner_name = ":" in texts or ("=" in texts and "=" in texts.replace("_=_", ""))
    is_crowded = has_inner_name or "\t" in texts or _INNER_RECORD.search(texts)
    return [] if is_crowded or _INNER_OPCODE.search(texts) else statements


def _split_typed(body: str) -> Iterator[Statement]:
    name = opcode = previous = ""
    start, end, depth = -1, 0, 0  # `start` is that of the text being gathered, if any
    for found in TOKEN.finditer(body):
        token = found[0]
        role = "" if depth else _role(token, previous, body, found.end())
        if role and start >= 0 and not (role == "opcode" and previous in _TAIL_MARKERS):
            yield _instruction(name, body[start:end], opcode)
            name, opcode, start = "", "", -1
        if name and role in ("label", "result"):
            raise malformed(f"{name} =", "is not followed by an instruction")
        if role == "label":
            yield "", "", "", token
        elif role == "result":
            name = token
        elif role:
            start = found.start() if start < 0 else start
            opcode = token
        elif start < 0 and token not in (":", "="):
            raise malformed(body[found.start() :].partition("\n")[0])
        depth += (token in OPENING) - (token in CLOSING)
        if not (previous == "atomicrmw" and token == "volatile"):
            previous = token
        end = found.end()
    if depth:
        raise malformed(body[max(start, 0) :], "has unbalanced brackets")
    if name or start >= 0:
        yield _instruction(name, body[start:end], opcode)


def _role(token: str, previous: str, body: str, end: int) -> str:
    """What the token starts, if anything."""
    if token[0] == "%":
        return "result" if _EQUALS.match(body, end) else ""
    if _COLON.match(body, end) and _LABEL.fullmatch(token):
        return "label"
    if token in OPCODES:
        is_operation = previous == "atomicrmw"
        is_constant = token in EXPRESSIONS and _CONSTANT_EXPRESSION.match(body, end)
        return "" if is_operation or is_constant else "opcode"
    return "opcode" if token in _TAIL_MARKERS or token.startswith("#dbg_") else ""


def _instruction(name: str, text: str, opcode: str) -> Statement:
    if not opcode or opcode in _TAIL_MARKERS:
        raise malformed(f"{name} = {text}" if name else text)
    return name, text, opcode, ""
