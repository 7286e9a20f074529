"""Converts between names and strings as the IR writes them and as users or linkers do.

IR text is bytes, and is kept in a `str` as Latin-1. To *spell* a name is to write it as the IR
does, with its sigil and any quotes and escapes. A *raw* name is its bytes, and a *plain* name is
those decoded for people.
"""

from collections.abc import Container
from contextlib import suppress
from functools import lru_cache

from linkplan.regexes import regex

TYPE_SIGIL = "§"
STRING = r'"[^"]*"'
BARE_CHARACTER = "[-a-zA-Z0-9_$.]"
NAME = rf"(?:{BARE_CHARACTER}++|{STRING})"
VERBATIM = '@"\\01'  # the start of a name that gets no prefix in the object file

_NEEDS_NO_QUOTES = regex(r"[-a-zA-Z._][-a-zA-Z._0-9]*")
_ESCAPE = regex(r"\\(\\|[0-9a-fA-F]{2})")
_ESCAPED = {code: f"\\{code:02X}" for code in (*range(32), ord('"'), *range(127, 256))}
_ESCAPED[ord("\\")] = "\\\\"
_PREFIXED_TARGET = regex(r"-(?:apple-|darwin|macho)|^i[3-9]86-.*(?:win32|windows|mingw|cygwin)")
_SUFFIX = regex(r'(?:\.\d+)+(?="?$)')


def escape(raw: str) -> str:
    """Bytes, as Latin-1, the way LLVM prints them between quotes."""
    is_plain = raw.isascii() and raw.isprintable() and '"' not in raw and "\\" not in raw
    return raw if is_plain else raw.translate(_ESCAPED)  # the test is many times quicker


def unescape(text: str) -> str:
    if "\\" not in text:
        return text
    with suppress(UnicodeError):  # the codec is many times quicker, but takes no stray backslash
        pythonic = text.replace("\\\\", "\\5C").replace("\\", "\\x")
        return pythonic.encode("latin-1").decode("unicode_escape")
    return _ESCAPE.sub(lambda found: "\\" if found[1] == "\\" else chr(int(found[1], 16)), text)


def quote(text: str) -> str:
    """A user's text as an IR string."""
    return f'"{escape(_to_bytes(text))}"'


def unquote(string: str) -> str:
    """An IR string as text for people."""
    return unescape(string[1:-1]).encode("latin-1").decode(errors="backslashreplace")


def spell_bytes(sigil: str, raw: str) -> str:
    return sigil + raw if _NEEDS_NO_QUOTES.fullmatch(raw) else f'{sigil}"{escape(raw)}"'


def spell_all(sigil: str, raws: list[str]) -> list[str]:
    """`spell_bytes` of each, for the thousands of names in one table."""
    is_plain = _NEEDS_NO_QUOTES.fullmatch
    return [sigil + raw if is_plain(raw) else f'{sigil}"{escape(raw)}"' for raw in raws]


def spell(sigil: str, name: str) -> str:
    """A user's name as the IR spells it: `a b` is `@"a b"`."""
    return spell_bytes(sigil, _to_bytes(name))


def plain(name: str) -> str:
    """A name without its sigil, quotes and escapes, for people, plans and the journal."""
    return unquote(name[1:]) if name[1] == '"' else name[1:]


def raw_name(name: str) -> str:
    """The bytes that `spell_bytes` was given."""
    return unescape(name[2:-1]) if name[1] == '"' else name[1:]


def label_prefix(datalayout: str, triple: str) -> str:
    """The prefix of names in an object file: from the data layout, or else from the triple."""
    if datalayout:
        return "_" if "m:o" in datalayout or "m:x" in datalayout else ""
    return "_" if _PREFIXED_TARGET.search(triple) else ""


def object_name(name: str, prefix: str) -> str:
    """`_f` for `@f`. Windows' suffixes for calling conventions are left out."""
    raw = unescape(name[1:].strip('"'))
    return raw[1:] if name.startswith(VERBATIM) else prefix + raw


def other_spelling(name: str, prefix: str) -> str | None:
    """The other name in the IR that gives the same symbol, if there is one."""
    symbol = object_name(name, prefix)
    if not name.startswith(VERBATIM):
        return spell_bytes("@", f"\x01{symbol}")
    return spell_bytes("@", symbol[len(prefix) :]) if symbol.startswith(prefix) else None


def shown(text: str) -> str:
    """A module's text as users see it, with `%` for `§`."""
    return text.replace(TYPE_SIGIL, "%")


def is_numbered(name: str) -> bool:
    """Whether it is like `@0` or `§0`, which stand for things that have no name."""
    return name[1:].isdigit()


def stem(name: str) -> str:
    """`name` without the `.N` that LLVM adds on a clash."""
    return _SUFFIX.sub("", name)


def with_suffix(name: str, suffix: str) -> str:
    return f'{name[:-1]}{suffix}"' if name[-1] == '"' else name + suffix


class UniqueNames:
    """Finds free names in constant time each, however many clashes there are."""

    def __init__(self, taken: Container[str]) -> None:
        self._taken = taken
        self._last_number: dict[str, int] = {}

    def fresh(self, wanted: str) -> str:
        """`wanted`, or a variant of it that is not taken. The caller must add it to `taken`."""
        if wanted not in self._taken:
            return wanted
        before, after = _around_number(wanted)
        number = self._last_number.get(before, 0)
        while True:
            number += 1
            name = f"{before}{number}{after}"
            if name not in self._taken:
                self._last_number[before] = number
                return name


@lru_cache(maxsize=1 << 12)
def _around_number(name: str) -> tuple[str, str]:
    """What stands before and after the number in a variant of `name`."""
    if is_numbered(name):
        return name[0], ""
    base = stem(name) if len(stem(name)) > 3 else name
    return (f"{base[:-1]}.", '"') if base[-1] == '"' else (f"{base}.", "")


def _to_bytes(text: str) -> str:
    return text.encode(errors="surrogateescape").decode("latin-1")
