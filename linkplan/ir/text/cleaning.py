"""Removes comments, and writes strings, names and floats in one form. Lines stay in place.

The work is done on the file's *code*: its text with a lone `"` standing in for each string.
Patterns then need not step over strings, which would make them several times slower.
"""

import re
from collections.abc import Callable
from itertools import repeat
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError, Place, failure
from linkplan.ir.names import STRING, escape, shown, spell_bytes, unescape
from linkplan.ir.tables.keywords import FLOAT_WIDTHS
from linkplan.regexes import regex

EXCERPT_LENGTH = 160

STAND_IN = '"'

_LINE_COMMENT = regex(r";[^\n]*")
_STRING_OR_COMMENT = regex(r'([";/](?:(?<=")[^"]*"|(?<=;)[^\n]*|(?<=/)\*[\s\S]*?\*/))')
_ESCAPED_AS_PRINTED = regex(r"(?:[ -\[\]-~]++|\\[0189A-F][0-9A-F]|\\22|\\\\)*+")
_LEGAL_CHARACTERS = bytes(range(32, 127)).translate(None, b"&'/?`~") + b"\n\t"
_DOLLAR_INSIDE_NAME = regex(r"\$(?<=[-\w$.@%]\$)")
_LOOSE_NUMBER = regex(r"!\s+0*(?=[0-9])|[!#@%]0+(?=[0-9])")  # `! 7`, `#07`
_BARE_NAME = regex(rf"{STRING}|([@%]|(?<![-\w$.!])\$)([-\w$.]+)", re.ASCII)
NAMED_ADDRESS_SPACE = regex(r'addrspace *\( *"')  # only the data layout says what it means
_ADDRESS_SPACE_NAME = regex(rf'addrspace *\( *"([^"]*)" *\)|{STRING}')
_NAME_IN_LAYOUT = regex(r"(?:^|-)(?:([AGP])(\d+)|p[ue]*(\d*)\(([^()]+)\))")
_OPAQUE_POINTER = regex(r"ptr(?<![-\w$.%@!]ptr)(?![-\w$.:])")
_DATA_LAYOUT = regex(r'target\s+datalayout\s*=\s*"([^"]*)"')
_USE_LIST_ORDER = regex(
    rf"{STRING}|(?<![-\w$.%@!])(uselistorder(?:_bb)?\s[\s\S]*?,\s*\{{[\d\s,]*\}})"
)

# Signs of the float literals of LLVMs after 22. Every file is searched for them, so each starts
# with a fixed string, which is quick to find.
_SIGNS_OF_NEW_FORMS = (
    regex(r"0x(?:(?<=f0x)|[0-9A-Fa-f]++\.)"),
    regex(r"-(?:inf|[qs]?nan)"),
    regex(r"\+(?:inf|[qs]?nan)"),
)
# A line from `float`, `bfloat`, `half`, `fp80` or `fp128` on. Every LLVM rounds a `double`.
_ROUNDED_TYPE_TO_LINE_END = regex(r"f(?:loat|p80|p128|(?<=half)).*")
_DECIMAL_POINT = regex(r"\.(?<=\d\.)\d")

_TYPE_OR_LITERAL = regex(
    rf"""(?<![-+\w$.%@!\#])(?:
        (?P<type>{"|".join(FLOAT_WIDTHS)})
        | (?P<literal>f0x\w+ | [-+]?\d\w*+\.[-+\w]* | [-+](?:inf|qnan|s?nan\(\w+\)))
    )(?![-\w$.:])""",
    re.VERBOSE,
)


class SourceText:
    """The text at the current stage of reading. Every stage keeps the lines where they were."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text
        self._counted_to = 0
        self._line = 1

    def line_of(self, position: int) -> Place:
        """The line at `position`. It is cheap when positions are asked for in rising order."""
        if position < self._counted_to:
            self._counted_to, self._line = 0, 1
        self._line += self.text.count("\n", self._counted_to, position)
        self._counted_to = position
        return Place(self.name, self._line)

    def failure(self, code: str, message: str, position: int, help: str = "") -> LinkplanError:
        start = self.text.rfind("\n", 0, position) + 1
        place = self.line_of(position)._replace(column=position - start + 1)
        excerpt = shown(self.text[start : start + EXCERPT_LENGTH].partition("\n")[0])
        return failure(code, message, place, excerpt=excerpt, help=help)

    def expected(self, what: str, position: int) -> LinkplanError:
        rest = self.text[position:]
        found = rest.split(maxsplit=1)[:1]
        instead = f"`{shown(found[0][:40])}`" if found else "the end of the file"
        skipped = len(rest) - len(rest.lstrip()) if found else 0
        return self.failure("invalid-ir", f"expected {what}, found {instead}", position + skipped)


class Cleaned(NamedTuple):
    code: str
    strings: list[str]  # without their quotes
    quoted_names: set[str]
    typed_pointers: bool | None = None  # as in a Module

    def text(self, code: str) -> str:
        """`code`, a variant of `self.code` or of its start, with the strings put back."""
        pieces = code.split(STAND_IN)
        parts = [""] * (2 * len(pieces) - 1)
        parts[0::2], parts[1::2] = pieces, self.strings[: len(pieces) - 1]
        return '"'.join(parts)


def is_printed(text: str) -> bool:
    """Whether a file starts as those that LLVM prints do."""
    return text.startswith("; ModuleID")


def clean(source: SourceText, *, printed: bool) -> Cleaned:
    code, strings = _split_off_strings(source)
    if "$" in code and _DOLLAR_INSIDE_NAME.search(code):  # LLVM prints such a name in quotes
        code, strings = _edited(source, code, strings, _with_dollar_names_quoted)
    if "addrspace" in code and NAMED_ADDRESS_SPACE.search(code):
        code, strings = _edited(source, code, strings, _with_numbered_address_spaces)
    if not printed:  # LLVM prints none, and the search is slow
        code = _LOOSE_NUMBER.sub(lambda found: _line_breaks(found[0]) + found[0][0], code)
    typed_pointers = False if _OPAQUE_POINTER.search(code) else "*" in code or None
    if not (printed and typed_pointers):  # an LLVM that prints those has only the old literals
        code = _with_portable_floats(code, printed)
    cleaned = _respelled(code, strings)
    if illegal := cleaned.code.encode("latin-1").translate(None, _LEGAL_CHARACTERS):
        before = cleaned.text(cleaned.code.partition(chr(illegal[0]))[0])
        message = f"the byte 0x{illegal[0]:02X} cannot stand outside a string or a comment"
        shown = SourceText(source.name, before + escape(chr(illegal[0])))
        raise shown.failure("invalid-ir", message, len(before))
    if "uselistorder" in cleaned.code:
        edited = _edited(source, cleaned.code, cleaned.strings, _without_use_list_orders)
        cleaned = _respelled(*edited)
    return cleaned._replace(typed_pointers=typed_pointers)


def _split_off_strings(source: SourceText) -> tuple[str, list[str]]:
    parts = source.text.split('"')
    pieces = _LINE_COMMENT.split(STAND_IN.join(parts[0::2]))
    code, strings = "".join(map(str.rstrip, pieces, repeat(" \t"))), parts[1::2]
    if code.count(STAND_IN) == len(strings) and "/" not in code:
        return code, strings
    # A comment has a quote in it, so strings and comments must be told apart from left to right.
    parts = _STRING_OR_COMMENT.split(source.text)
    strings = [part[1:-1] for part in parts[1::2] if part[0] == '"']
    for index in range(1, len(parts), 2):
        part = parts[index]
        if part[0] == ";":
            parts[index - 1] = parts[index - 1].rstrip(" \t")
        parts[index] = {'"': STAND_IN, ";": ""}.get(part[0], _line_breaks(part) or " ")
    code = "".join(parts)
    if code.count(STAND_IN) > len(strings):
        raise source.failure("invalid-ir", "this string is never closed", source.text.rfind('"'))
    return code, strings


def _respelled(code: str, strings: list[str]) -> Cleaned:
    """Escapes strings as LLVM prints them, and unquotes the names that need no quotes."""
    pieces = code.split(STAND_IN)
    is_regular = _ESCAPED_AS_PRINTED.fullmatch(" ".join(strings))
    if is_regular and not any(piece[-1:] in ("@", "%", "$") for piece in pieces):
        return Cleaned(code, strings, set())
    kept, quoted_names = [], set()
    for index, written in enumerate(strings):
        string = written if is_regular else escape(unescape(written))
        sigil, stand_in = pieces[index][-1:], STAND_IN
        if sigil in ("@", "%", "$"):
            name = spell_bytes(sigil, unescape(string))
            if name[1] == '"':
                quoted_names.add(name)
            else:
                stand_in = name[1:]
        if stand_in == STAND_IN:
            kept.append(string)
        pieces[index] += stand_in + _line_breaks(written)
    return Cleaned("".join(pieces), kept, quoted_names)


def _edited(
    source: SourceText, code: str, strings: list[str], edit: Callable[[str], str]
) -> tuple[str, list[str]]:
    """Applies one of the rare edits that add or remove strings, and so need the whole text."""
    return _split_off_strings(
        SourceText(source.name, edit(Cleaned(code, strings, set()).text(code)))
    )


def _without_use_list_orders(text: str) -> str:
    """Use-list orders would be stale after any change, and LLVM refuses stale ones."""
    return _USE_LIST_ORDER.sub(lambda found: _line_breaks(found[1]) if found[1] else found[0], text)


def _with_numbered_address_spaces(text: str) -> str:
    """`addrspace("A")` is the data layout's `A5`, and `addrspace("global")` its `p1(global)`.

    The destination's layout may have neither. A name that this one lacks is left for the verifier.
    """
    layout = _DATA_LAYOUT.search(text)
    numbers = dict.fromkeys("AGP", "0")
    for letter, its_number, number, name in _NAME_IN_LAYOUT.findall(layout[1] if layout else ""):
        numbers[letter or name] = its_number or number or "0"
    return _ADDRESS_SPACE_NAME.sub(
        lambda found: f"addrspace({numbers[found[1]]})" if found[1] in numbers else found[0], text
    )


def _with_dollar_names_quoted(text: str) -> str:
    return _BARE_NAME.sub(
        lambda found: f'{found[1]}"{found[2]}"' if found[1] and "$" in found[2] else found[0], text
    )


def _line_breaks(text: str) -> str:
    return "\n" * text.count("\n")


def _with_portable_floats(code: str, printed: bool) -> str:
    """Rewrites the floating-point literals of LLVMs after 22 into those that every LLVM reads.

        float f0x3E99999B     the bits themselves
        float -inf            also +qnan, +nan(0x1) and +snan(0x1)
        float 0x1.8p1         hexadecimal, as in C
        float 3.000000e-01    a decimal that has to be rounded; earlier LLVMs refuse it

    In a file that a person typed, a decimal such as `float 0.1` stays the error that it is in LLVM
    13 to 22, unless the file has one of the other new forms too. A literal that no LLVM reads is
    left for the verifier.
    """
    has_new_forms = any(sign.search(code) for sign in _SIGNS_OF_NEW_FORMS)
    if has_new_forms or (printed and _has_inexact_decimal(code)):
        return _with_floats_rewritten(code)
    return code


def _has_inexact_decimal(text: str) -> bool:
    for found in _ROUNDED_TYPE_TO_LINE_END.finditer(text):
        line = text[text.rfind("\n", 0, found.start()) + 1 : found.end()]
        if _DECIMAL_POINT.search(line) and _with_floats_rewritten(line) != line:
            return True
    return False


def _with_floats_rewritten(text: str) -> str:
    """A literal does not say its type, but the last floating-point type before it always does."""
    from linkplan.ir.grammar.numbers import portable_literal

    type = ""

    def rewritten(found: re.Match[str]) -> str:
        nonlocal type
        type = found["type"] or type
        return portable_literal(found["literal"], type) if found["literal"] and type else found[0]

    return _TYPE_OR_LITERAL.sub(rewritten, text)
