"""Function attributes as a plan writes them: `nounwind`, `memory(none)`, `frame-pointer=all`."""

import re
from collections.abc import Iterable

from linkplan.diagnostics import did_you_mean, failure
from linkplan.ir.attributes import attribute_key
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.attributes import parse_attributes
from linkplan.ir.module import Module
from linkplan.ir.names import quote
from linkplan.ir.tables.attributes import ATTRIBUTES, FUNCTION, STACK_GUARDS

# These stand only on a call, or are written apart from the attributes.
_NOT_FOR_PLANS = ("align", "builtin", "coro_elide_safe", "preallocated")
_KEYWORDS = {
    name: row
    for name, row in ATTRIBUTES.items()
    if row.places & FUNCTION and name not in _NOT_FOR_PLANS
}
_KEYWORD = re.compile(r'(\w+)(\((?:[\w ,:]+|"[\w,]+")\))?', re.ASCII)
_EXCLUSIVE = [
    {"alwaysinline", "noinline"},
    {"alwaysinline", "optnone"},
    {"optnone", "optsize"},
    {"optnone", "minsize"},
    {"optnone", "optdebug"},
    {"hot", "cold"},
    set(STACK_GUARDS),
    {"readnone", "readonly", "writeonly"},
]


def spell_attribute(written: str) -> str:
    """The attribute as the IR spells it. Raises ValueError for a keyword that LLVM lacks."""
    keyword = _KEYWORD.fullmatch(written)
    if keyword is None:
        key, equals, value = (part.strip().strip('"') for part in written.partition("="))
        if not key or "(" in key or key in _KEYWORDS:
            raise ValueError(f"`{written}` is neither `keyword`, `keyword(...)` nor `key=value`")
        return f"{quote(key)}={quote(value)}" if equals else quote(key)
    if keyword[1] not in _KEYWORDS:
        hint = did_you_mean(keyword[1], _KEYWORDS) or f"for a string one, write `{written}=`"
        raise ValueError(f"`{keyword[1]}` is not a function attribute; {hint}")
    try:
        parse_attributes(written)
    except Mistake as mistake:
        if _KEYWORDS[keyword[1]].argument and keyword[2]:
            raise ValueError(f"in `{written}`: {mistake.message}") from None
        raise ValueError(f"`{keyword[1]}` takes {'no ' if keyword[2] else ''}arguments") from None
    return written


def with_attribute(attributes: list[str], added: str) -> list[str]:
    """`added` displaces its earlier value, and what LLVM does not allow beside it."""
    key = attribute_key(added)
    displaced = {key}.union(*(group for group in _EXCLUSIVE if key in group))
    result = [*(item for item in attributes if attribute_key(item) not in displaced), added]
    return with_attribute(result, "noinline") if key == "optnone" else result


def check_version(attributes: Iterable[str], module: Module) -> None:
    """No LLVM reads typed pointers beside the newest keywords."""
    for attribute in attributes:
        first = row.since if (row := _KEYWORDS.get(attribute_key(attribute))) else 0
        if module.typed_pointers and first > 15:
            message = f"`{attribute}` is new in LLVM {first}, and this module has typed pointers"
            raise failure("invalid-pass-option", message)
