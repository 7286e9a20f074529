"""Finding and replacing the module-level names that text mentions."""

import re
from collections.abc import Callable, Iterable, Mapping

from linkplan.ir.module import Symbol
from linkplan.ir.names import NAME, STRING

# Strings are matched too, so that what they contain is never taken for a name.
_REFERENCE_OR_STRING = re.compile(rf"([@§]{NAME}|[#!][0-9]+|{STRING})")
# A pattern that starts with one literal scans several times faster than one with a choice.
_BY_SIGIL = {
    "#": re.compile(r"(#[0-9]+)"),
    "!": re.compile(r"(![0-9]+)"),
    "§": re.compile(rf"(§{NAME})"),
    "@": re.compile(rf"(@{NAME})"),  # last, since it may become a cast, which mentions types
}
_GLOBAL_OR_STRING = re.compile(rf"(@{NAME}|{STRING})")


def references(text: str, sigils: str = "@§#!") -> list[str]:
    """The names with these sigils that `text` mentions, with repeats; each sigil's in order."""
    present = [sigil for sigil in sigils if sigil in text]
    if present and '"' in text:
        return [name for name in _REFERENCE_OR_STRING.findall(text) if name[0] in sigils]
    return [name for sigil in present for name in _BY_SIGIL[sigil].findall(text)]


def candidate_references(text: str) -> set[str]:
    """Quicker than `references` on a long text, but also finds look-alikes inside strings."""
    if '@"' in text or '§"' in text:  # a string that ends in a sigil would hide the next name
        return set(references(text))
    return {name for pattern in _BY_SIGIL.values() for name in set(pattern.findall(text))}


def symbol_references(symbol: Symbol, sigils: str = "@§#!") -> Iterable[str]:
    """The names that a symbol's header and body mention, once each."""
    return dict.fromkeys(references(" ".join(symbol.texts()), sigils))


def substitute(text: str, replacement: Callable[[str], str]) -> str:
    """`text` with each reference replaced, all at once. A global may become any constant.

    `replacement` also sees the strings, which start with `"`, and must return them as they are.
    """
    if '"' in text:
        return _replace_matches(_REFERENCE_OR_STRING, text, replacement)
    for sigil, pattern in _BY_SIGIL.items():
        if sigil in text:
            has_gained_strings = '"' in text
            text = _replace_matches(
                _GLOBAL_OR_STRING if has_gained_strings else pattern, text, replacement
            )
    return text


def _replace_matches(pattern: re.Pattern[str], text: str, replacement: Callable[[str], str]) -> str:
    parts = pattern.split(text)
    parts[1::2] = map(replacement, parts[1::2])
    return "".join(parts)


def rebind(text: str, names: Mapping[str, str]) -> str:
    """`text` with the references that are keys of `names` replaced."""
    return substitute(text, lambda name: names.get(name, name))


def rewrite_symbol(symbol: Symbol, rewrite: Callable[[str], str]) -> Symbol:
    """`symbol` with each of its texts rewritten. Its own name and comdat stay."""
    return symbol._replace(
        type=rewrite(symbol.type),
        parameters=symbol.parameters and rewrite(symbol.parameters),
        attributes=symbol.attributes and rewrite(symbol.attributes),
        extras=symbol.extras and rewrite(symbol.extras),
        attachments=symbol.attachments and rewrite(symbol.attachments),
        content=None if symbol.is_declaration else rewrite(symbol.body),
    )
