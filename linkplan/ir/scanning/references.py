"""Finding and replacing the module-level names that text mentions.

A pattern that starts with one literal scans ten times faster than one with a choice. So each sigil
has a pass of its own, and steps over strings only where some string holds that sigil.
"""

from collections.abc import Callable, Container, Iterable, Mapping
from functools import lru_cache

from linkplan.ir.module import Symbol
from linkplan.ir.names import NAME, STRING
from linkplan.regexes import regex

# Globals go last, since one may become a cast, which mentions types.
_AFTER_SIGIL = {"#": "[0-9]+", "!": "[0-9]+", "§": NAME, "@": NAME}
_NAMES = {sigil: regex(f"({sigil}{rest})") for sigil, rest in _AFTER_SIGIL.items()}
_NAMES_OR_STRINGS = {
    sigil: regex(f'([{sigil}"](?:(?<=")[^"]*"|(?<={sigil}){rest}))')
    for sigil, rest in _AFTER_SIGIL.items()
}
_WRAPPED_CAST = regex(
    r"\b(dso_local_equivalent|no_cfi)\s*"
    rf'((?:bitcast|addrspacecast) \((?:[^@"]|{STRING})*)(@{NAME})'
)
SEPARATOR = "\0"  # no module's text has it


def references(text: str, sigils: str = "@§#!") -> list[str]:
    """The names with these sigils that `text` mentions, with repeats; each sigil's in order."""
    names: list[str] = []
    for sigil in sigils:
        if sigil not in text:
            continue
        if _has_lookalike(sigil, text):
            names += [name for name in _NAMES_OR_STRINGS[sigil].findall(text) if name[0] != '"']
        else:
            names += _NAMES[sigil].findall(text)
    return names


def symbol_references(symbol: Symbol, sigils: str = "@§#!") -> Iterable[str]:
    """The names that a symbol's header and body mention, once each."""
    return dict.fromkeys(references(" ".join(symbol.texts()), sigils))


def header_references(symbol: Symbol) -> tuple[str, ...]:
    """The names that a symbol mentions outside its content."""
    return _references_in_header(
        f"{symbol.type} {symbol.parameters} {symbol.attributes} "
        f"{symbol.extras} {symbol.attachments}"
    )


@lru_cache(maxsize=4096)
def _references_in_header(text: str) -> tuple[str, ...]:
    """It is cached, since many functions have the same header."""
    return tuple(references(text))


def split_at(text: str, sigil: str) -> list[str]:
    """`text` in pieces. Every second one is a name with this sigil, or else a whole string."""
    return (_NAMES_OR_STRINGS if _has_lookalike(sigil, text) else _NAMES)[sigil].split(text)


def with_references_marked(text: str) -> tuple[str, list[str]]:
    """`text` with a separator on each side of each reference, and the list of those references.

    To split marked text is several times quicker than to search it again.
    """
    names: list[str] = []
    strings = _strings(text) if '"' in text else ""
    for sigil in "@§#!":
        if sigil not in text:
            continue
        if _is_lookalike_in(sigil, strings):
            parts = _NAMES_OR_STRINGS[sigil].split(text)
            found = parts[1::2]
            names += [name for name in found if name[0] != '"']
            parts[1::2] = [f"{SEPARATOR}{n}{SEPARATOR}" if n[0] != '"' else n for n in found]
            text = "".join(parts)
        else:
            parts = _NAMES[sigil].split(text)
            names += parts[1::2]
            text = SEPARATOR.join(parts)
    return text, names


def substitute(
    text: str, replacement: Callable[[str], str], sigils: Container[str] = "@§#!"
) -> str:
    """`text` with each reference replaced, all at once. A global may become any constant.

    `replacement` may also see strings, which start with `"`, and must return them as they are.
    """
    for sigil in _NAMES:
        if sigil in text and sigil in sigils:
            parts = split_at(text, sigil)
            parts[1::2] = map(replacement, parts[1::2])
            text = "".join(parts)
    return text


def rebind(text: str, names: Mapping[str, str]) -> str:
    """`text` with the references that are keys of `names` replaced."""
    return substitute(text, lambda name: names.get(name, name))


def with_casts_outside(text: str) -> str:
    """Moves a cast out of `no_cfi` and `dso_local_equivalent`, which take only a bare global."""
    is_wrapped = "dso_local_equivalent" in text or "no_cfi" in text
    return _WRAPPED_CAST.sub(r"\2\1 \3", text) if is_wrapped else text


def without_names(text: str) -> str:
    """`text` with only the sigil of each reference."""
    return substitute(text, lambda name: name if name[0] == '"' else name[0])


def rewrite_symbol(symbol: Symbol, rewrite: Callable[[str], str]) -> Symbol:
    """`symbol` with its texts rewritten, in one call of `rewrite`. Its name and comdat stay."""
    before = SEPARATOR.join(symbol.texts())
    after = rewrite(before)
    if after == before:
        return symbol
    type, parameters, attributes, extras, attachments, body = after.split(SEPARATOR)
    content = None if symbol.content is None else body
    return symbol.with_texts(
        symbol.name, type, parameters, attributes.strip(), extras, attachments, content
    )


def is_quoted(sigil: str, text: str) -> bool:
    return '"' in text and sigil in _strings(text)


def _has_lookalike(sigil: str, text: str) -> bool:
    return '"' in text and _is_lookalike_in(sigil, _strings(text))


def _is_lookalike_in(sigil: str, strings: str) -> bool:
    """Whether a string has what could be taken for a name. In `"operator!="`, nothing can."""
    return sigil in strings and (sigil not in "!#" or bool(_NAMES[sigil].search(strings)))


def _strings(text: str) -> str:
    return '"'.join(text.split('"')[1::2])
