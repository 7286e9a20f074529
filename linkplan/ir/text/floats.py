"""Rewrites the floating-point literals of LLVMs after 22 into those that every LLVM reads.

    float f0x3E99999B     the bits themselves
    float -inf            also +qnan, +nan(0x1) and +snan(0x1)
    float 0x1.8p1         hexadecimal, as in C
    float 3.000000e-01    a decimal that has to be rounded; earlier LLVMs refuse it

A literal does not say its type, but the last floating-point type before it always does.
"""

import re

from linkplan.ir.names import STRING
from linkplan.ir.tables.keywords import FLOAT_WIDTHS
from linkplan.ir.text.cleaning import is_printed
from linkplan.regexes import regex

# Every file is searched for these. Each starts with a fixed string, which makes that quick.
_SIGNS_OF_NEW_FORMS = (
    regex(r"0x(?:(?<=f0x)|[0-9A-Fa-f]++\.)"),
    regex(r"inf(?<=[-+]inf)"),
    regex(r"nan(?:(?<=[-+]nan)|(?<=[-+][qs]nan))"),
)
_DECIMAL_TO_LINE_END = regex(r"\.(?<=\d\.)\d.*")
_MAY_BE_ROUNDED = regex(r"float|half|fp80|fp128")  # every LLVM rounds a `double`

_TYPE_OR_LITERAL = regex(
    rf"""{STRING} | ;.* | /\*[\s\S]*?\*/ | (?<![-+\w$.%@!\#])(?:
        (?P<type>{"|".join(FLOAT_WIDTHS)})
        | (?P<literal>f0x\w+ | [-+]?\d\w*+\.[-+\w]* | [-+](?:inf|qnan|s?nan\(\w+\)))
    )(?![-\w$.:])""",
    re.VERBOSE,
)


def with_portable_floats(text: str) -> str:
    """Each line stays in its place. A literal that no LLVM reads is left for the verifier.

    In a file that a person typed, a decimal such as `float 0.1` stays the error that it is in LLVM
    13 to 22, unless the file has one of the other new forms too.
    """
    has_new_forms = any(sign.search(text) for sign in _SIGNS_OF_NEW_FORMS)
    if has_new_forms or (is_printed(text) and _has_inexact_decimal(text)):
        return _rewritten(text)
    return text


def _has_inexact_decimal(text: str) -> bool:
    for found in _DECIMAL_TO_LINE_END.finditer(text):
        line = text[text.rfind("\n", 0, found.start()) + 1 : found.end()]
        if _MAY_BE_ROUNDED.search(line) and _rewritten(line) != line:
            return True
    return False


def _rewritten(text: str) -> str:
    from linkplan.ir.grammar.numbers import portable_literal

    type = ""

    def rewritten(found: re.Match[str]) -> str:
        nonlocal type
        type = found["type"] or type
        return portable_literal(found["literal"], type) if found["literal"] and type else found[0]

    return _TYPE_OR_LITERAL.sub(rewritten, text)
