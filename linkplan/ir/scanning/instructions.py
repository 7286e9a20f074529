"""Quick answers about instructions, for the questions that passes ask of every one.

The grammar takes some 15 µs an instruction, and a scan a tenth of that. Each scan gives the
grammar's answer or none, and then its caller asks the grammar. Tests compare the two.
"""

import re
from collections.abc import Callable, Mapping
from itertools import groupby
from operator import itemgetter

from linkplan.ir.names import NAME, STRING
from linkplan.ir.scanning.syntax import ATTACHMENT_KIND, STRING_OR_BLOCK_ADDRESS
from linkplan.ir.tables.opcodes import CALLS, DEBUG_RECORDS, OPCODES, TAIL_MARKERS, WITHOUT_RESULT
from linkplan.regexes import regex

# Local names

_LOCAL = regex(r"(%[-a-zA-Z0-9_$.]+)")
# A `%` in a string is no name, and the block in a `blockaddress` may be another function's.
_LOCAL_OR_SKIPPED = regex(rf"(%{NAME}|{STRING_OR_BLOCK_ADDRESS})")
_LABEL = regex(r"label(?<![-\w$.§%@]label)\s*(%[-a-zA-Z0-9_$.]+)")
_LABEL_OR_STRING = regex(rf"(?<![-\w$.§%@])label\s*(%{NAME})|{STRING}")


def local_names(text: str) -> list[str]:
    """The names of the values and blocks in `text`, in order, with repeats."""
    if _is_plain(text):
        return _LOCAL.findall(text)
    return [name for name in _LOCAL_OR_SKIPPED.findall(text) if name[0] == "%"]


def label_names(terminator: str) -> list[str]:
    """The blocks that a terminator can go to, in order, with repeats."""
    if '"' not in terminator:
        return _LABEL.findall(terminator)
    return [name for name in _LABEL_OR_STRING.findall(terminator) if name]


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


def _is_plain(text: str) -> bool:
    return '"' not in text and "blockaddress" not in text


# Instructions as LLVM prints them

_VOID_CALL = regex(r"[a-z_ ]+ void(?: \([^()]*\))? [@%]")
_ATTACHMENTS = regex(rf"([^!]*)((?:, {ATTACHMENT_KIND} ![0-9]+)*)")
_PHI_ENTRY = regex(r"\[ ([-+\w%@.]+), (%[-\w.]+) \]")


def is_void_call(text: str) -> bool:
    """True for the likes of `call void @f(`. False means that the scan cannot tell."""
    return _VOID_CALL.match(text) is not None


def split_attachments(text: str) -> tuple[str, dict[str, str]] | None:
    """Splits `ret void, !dbg !7` into `ret void` and `{"!dbg": "!7"}`."""
    if not (found := _ATTACHMENTS.fullmatch(text)):
        return None
    words = found[2].replace(",", "").split()
    return found[1], dict(zip(words[::2], words[1::2], strict=True))


def split_phi(text: str) -> tuple[str, dict[str, str]] | None:
    """Splits `phi i32 [ 0, %a ], [ %n, %b ]` into `phi i32` and `{"%a": "0", "%b": "%n"}`."""
    entries = _PHI_ENTRY.findall(text)
    if not entries or len(entries) != text.count("[") or text[-1] != "]":
        return None
    return text[: text.index("[")].rstrip(), {label: value for value, label in entries}


# Bodies as LLVM prints them

# An instruction is `(name or "", text, opcode, "")`, and a block's label is `("", "", "", label)`.
ScannedLine = tuple[str, str, str, str]

_MAY_BE_UNNAMED = "|".join([*sorted(WITHOUT_RESULT - DEBUG_RECORDS | CALLS), *TAIL_MARKERS.words])
_LINE = regex(
    rf"""\n(?:
        \ \ (?: (%{NAME})\ =\  | \ \ (?=\#) | (?=(?:{_MAY_BE_UNNAMED})\b) )
        (
            (?:(?:must|no)?tail\ )? (\#?[a-z_]+) .*
            (?:\n(?:\ \ \ \ (?:i\d|\ +(?:to|cleanup|catch|filter)\b)|\ \ \]).*)*+  # its other lines
        )
        | ({NAME}):\ *$
        | [^\S\n]*+\S  # any other line matches no group
    )""",
    re.VERBOSE | re.MULTILINE,
)
# Grouped by first letter, `a(?:dd|lloca|...)|b(?:...)`, the choice is made twice as fast.
_OPCODE = "|".join(
    f"{letter}(?:{'|'.join(opcode[1:] for opcode in opcodes)})"
    for letter, opcodes in groupby(sorted(OPCODES.keys() - DEBUG_RECORDS), itemgetter(0))
)
# An opcode inside a line that does not start a constant expression, as in `%a = ... ret void`.
_INNER_OPCODE = regex(
    rf"[ )\]}}>](?=[a-z][a-z])(?:{_OPCODE})\b(?<!tail call)"
    r"(?! (?:inbounds |nuw |nusw )*(?:\(|inrange))"
)
_INNER_RECORD = regex(r"#(?<=.#)dbg_")
# What may hold an opcode, a `:` or a `=` and yet start nothing.
_HARMLESS = regex(rf"{STRING}|!DI\w+\([^()]*\)|(?<=atomicrmw )(?:volatile )?\w+")


def printed_lines(body: str) -> list[ScannedLine] | None:
    """A body's labels and instructions, or None unless each surely starts its own line."""
    lines: list[ScannedLine] = _LINE.findall("\n" + body)
    if ("", "", "", "") in lines or set(map(itemgetter(2), lines)) - OPCODES.keys() - {""}:
        return None
    texts = "\n".join(map(itemgetter(1), lines))
    if '"' in texts or "!DI" in texts or "atomicrmw" in texts:
        texts = _HARMLESS.sub("_", texts)
    has_inner_name = ":" in texts or ("=" in texts and "=" in texts.replace("_=_", ""))
    is_crowded = has_inner_name or "\t" in texts or _INNER_RECORD.search(texts)
    return None if is_crowded or _INNER_OPCODE.search(texts) else lines
