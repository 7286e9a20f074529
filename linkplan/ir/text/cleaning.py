"""Brings a file's text to the three rules of `ir/module.py`, keeping every line where it is."""

import re
from collections.abc import Collection
from typing import NamedTuple

from linkplan.ir.names import NAME, STRING, TYPE_SIGIL, escape, spell_bytes, unescape
from linkplan.ir.text.source import Source

_STRING_OR_COMMENT = re.compile(rf"({STRING}|;[^\n]*)")
_STRING_OR_ANY_COMMENT = re.compile(rf"({STRING}|;[^\n]*|/\*[\s\S]*?\*/)")
_ALREADY_ESCAPED = re.compile(r'"(?:[ -\[\]-~]++|\\[0189A-F][0-9A-F]|\\22|\\\\)*+"')
_LEGAL_CHARACTERS = bytes(range(32, 127)).translate(None, b"&'/?`~") + b"\n\t\r"
_NAME_OR_STRING = re.compile(rf"([@%$]{NAME}|{STRING}|\w[-\w.]*\$[-\w$.]*)", re.ASCII)
_QUOTED_OR_NAMED = re.compile(rf"(%(?![0-9]){NAME}|[@$]{STRING}|{STRING})")
_USE_LIST_ORDER = re.compile(
    rf"{STRING}|(?<![-\w$.%@!])(uselistorder(?:_bb)?\s[\s\S]*?,\s*\{{[\d\s,]*\}})"
)
_TYPE_KEYWORD = re.compile(r"=\s*type\b")
_TYPE_DEFINITION = re.compile(rf"{STRING}|(%{NAME})\s*=\s*type\b")
_NAMED_LOCAL = re.compile(r"%[^0-9]")
_OPAQUE_POINTER = re.compile(r"ptr(?<![-\w$.%@!]ptr)(?![-\w$.:])")
_CLANG_TYPE_PREFIXES = ("%struct.", "%union.", "%class.")
_STRING_STAND_IN = '"'


class Cleaned(NamedTuple):
    typed_pointers: bool | None
    named_locals: Collection[str]  # each `%name` that is not a type's


def clean(source: Source) -> Cleaned:
    """Rewrites `source.text`. A local that has a type's name is still marked as that type."""
    code, strings = _split_off_strings(source)
    typed_pointers = False if _OPAQUE_POINTER.search(code) else True if "*" in code else None
    if marked := _mark_clang_types(code):
        source.text, named_locals = _join(marked, strings), list[str]()
    else:
        source.text = _join(code, strings)
        named_locals = _respell_names(source, every_name="$" in code)
    if "uselistorder" in code:  # the orders would be stale after any change, which LLVM refuses
        source.text = _USE_LIST_ORDER.sub(
            lambda found: _line_breaks(found[1]) if found[1] else found[0], source.text
        )
    return Cleaned(typed_pointers, named_locals)


def _split_off_strings(source: Source) -> tuple[str, list[str]]:
    """The text without comments, and with a stand-in for each string; and the strings."""
    pattern = _STRING_OR_ANY_COMMENT if "/*" in source.text else _STRING_OR_COMMENT
    parts = pattern.split(source.text)
    strings = []
    for index in range(1, len(parts), 2):
        part = parts[index]
        if part[0] == ";":
            parts[index - 1 : index + 1] = parts[index - 1].rstrip(" \t"), ""
        elif part[0] == "/":
            parts[index] = _line_breaks(part) or " "
        elif _ALREADY_ESCAPED.fullmatch(part):
            strings.append(part)
            parts[index] = _STRING_STAND_IN
        else:
            strings.append(f'"{escape(unescape(part[1:-1]))}"')
            parts[index] = _STRING_STAND_IN + _line_breaks(part)
    code = "".join(parts)
    if code.count(_STRING_STAND_IN) > len(strings):
        raise source.failure("invalid-ir", "this string is never closed", source.text.rfind('"'))
    if illegal := code.encode("latin-1").translate(None, _LEGAL_CHARACTERS):
        source.text = _join(code[: code.index(chr(illegal[0]))], strings)
        position = len(source.text)
        source.text += escape(chr(illegal[0]))
        message = f"the byte 0x{illegal[0]:02X} cannot stand outside a string or a comment"
        raise source.failure("invalid-ir", message, position)
    return code, strings


def _join(code: str, strings: list[str]) -> str:
    pieces = code.split(_STRING_STAND_IN)
    parts = [""] * (2 * len(pieces) - 1)
    parts[0::2], parts[1::2] = pieces, strings[: len(pieces) - 1]
    return "".join(parts)


def _mark_clang_types(code: str) -> str:
    """The short cut for a C compiler's output, whose only named `%` are types; else ""."""
    if "$" in code or '@"' in code or "%0 = type" in code or not code.startswith("\nsource_f"):
        return ""
    for prefix in _CLANG_TYPE_PREFIXES:
        code = code.replace(prefix, TYPE_SIGIL + prefix[1:])
    return "" if _NAMED_LOCAL.search(code) else code


def _respell_names(source: Source, *, every_name: bool) -> list[str]:
    """Gives names their one spelling, and marks those of types. Returns the named locals."""
    text = source.text
    types_end = max((found.end() for found in _TYPE_KEYWORD.finditer(text)), default=0)
    types = {_respelled(name) for name in _TYPE_DEFINITION.findall(text, 0, types_end) if name}
    every_name |= any(name[1:].isdigit() for name in types)
    parts = (_NAME_OR_STRING if every_name else _QUOTED_OR_NAMED).split(text)
    spellings = {}
    for token in dict.fromkeys(parts[1::2]):
        name = _respelled(token) if token[0] in "@%$" else token
        spellings[token] = TYPE_SIGIL + name[1:] if name in types else name
    parts[1::2] = map(spellings.__getitem__, parts[1::2])
    source.text = "".join(parts)
    return [name for name in spellings.values() if name[0] == "%" and not name[1:].isdigit()]


def _respelled(name: str) -> str:
    if name[1] == '"':
        return spell_bytes(name[0], unescape(name[2:-1]))
    return name if name[1:].isdigit() else spell_bytes(name[0], name[1:])


def _line_breaks(text: str) -> str:
    return "\n" * text.count("\n")
