"""Gives each type's name its own sigil, and lists the names that the file mentions."""

import re
from typing import NamedTuple

from linkplan.ir.names import BARE_CHARACTER, NAME, STRING, TYPE_SIGIL
from linkplan.ir.text.cleaning import Cleaned
from linkplan.regexes import regex

_BARE = f"{BARE_CHARACTER}++"
_NAMED = regex(r"%(?![0-9])")
# A name before `=`, or at the end of a phi's pair, is a local's.
_TYPE_OR_LOCAL = regex(rf'§(?:{_BARE}|")(?: *+=| \])?')
_TYPE = regex(f"§{_BARE}")
_LABEL = regex(r"label §")
_NUMBERED_TYPE = regex(r"%[0-9]+\s*=\s*type\b")
_TYPE_KEYWORD = regex(r"=\s*type\b")
_TYPE_DEFINITION = regex(rf"{STRING}|(%{NAME})\s*=\s*type\b")
_NAME_OR_STRING = regex(rf'([%"](?:(?<=")[^"]*"|(?<=%)(?![0-9]){NAME}))')
_ANY_NAME_OR_STRING = regex(rf'([%"](?:(?<=")[^"]*"|(?<=%){NAME}))')
_OPAQUE_POINTER = regex(r"ptr(?<![-\w$.%@!]ptr)(?![-\w$.:])")
_MENTIONS = [re.compile(each) for each in (f"@{_BARE}", "#[0-9]+", "![0-9]+")]


class Marked(NamedTuple):
    text: str
    mentioned: set[str]  # globals, types, attribute groups and metadata nodes
    named_locals: set[str]  # each `%name` that is not a type's
    typed_pointers: bool | None  # as in a Module


def mark_all_names(cleaned: Cleaned) -> Marked | None:
    """The short cut for a file whose locals are all numbered. None if that is plainly not so."""
    code = cleaned.code
    first_function = code.find("define ")
    if first_function < 0 or _NUMBERED_TYPE.search(code, 0, first_function):
        return None
    code = _NAMED.sub(TYPE_SIGIL, code)
    in_bodies = set(_TYPE_OR_LOCAL.findall(code, first_function))
    if any(name[-1] in "=]" for name in in_bodies) or _LABEL.search(code, first_function):
        return None
    types = in_bodies.union(_TYPE.findall(code, 0, first_function)) - {'§"'}
    quoted = {name.replace("%", TYPE_SIGIL, name[0] == "%") for name in cleaned.quoted_names}
    return Marked(
        cleaned.text(code),
        _mentions(code, quoted) | types,
        set(),
        _has_typed_pointers(cleaned.code),
    )


def mark_type_names(cleaned: Cleaned) -> Marked:
    """A local that has a type's name is marked too; `locals.py` tells the two apart."""
    text = cleaned.text(cleaned.code)
    types_end = max((found.end() for found in _TYPE_KEYWORD.finditer(text)), default=0)
    types = set(_TYPE_DEFINITION.findall(text, 0, types_end))
    has_numbered_types = any(name[1:].isdigit() for name in types)
    parts = (_ANY_NAME_OR_STRING if has_numbered_types else _NAME_OR_STRING).split(text)
    marked = {name: TYPE_SIGIL + name[1:] for name in types}
    names = parts[1::2]
    parts[1::2] = map(marked.get, names, names)
    named_locals = {name for name in set(names) - types if name[0] == "%" and not name[1].isdigit()}
    quoted = {name for name in cleaned.quoted_names if name[0] != "%"}
    mentioned = _mentions(cleaned.code, quoted)
    return Marked("".join(parts), mentioned, named_locals, _has_typed_pointers(cleaned.code))


def _has_typed_pointers(code: str) -> bool | None:
    if _OPAQUE_POINTER.search(code):
        return False
    return True if "*" in code else None


def _mentions(code: str, quoted: set[str]) -> set[str]:
    names = {name for name in quoted if name[0] != "$" and name != '@""'}
    return names.union(*(pattern.findall(code) for pattern in _MENTIONS))
