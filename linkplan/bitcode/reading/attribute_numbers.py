"""The attributes whose argument is packed into one number."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from linkplan.bitcode.reading.faults import Unknown, known
from linkplan.bitcode.reading.spelling import split_masks, word
from linkplan.ir.tables.attributes import (
    ALLOCATION_KINDS,
    CAPTURES,
    FLOAT_CLASSES,
    MEMORY_ACCESS,
    MEMORY_LOCATIONS,
    UNWIND_TABLES,
    AttributeKind,
)
from linkplan.ir.tables.keywords import NEWEST, Enumeration

_NO_SECOND = 0xFFFFFFFF
# The top byte of `memory` numbers its encoding. For each, the LLVMs that write it.
_MEMORY_ENCODINGS = {0: (16, 20), 1: (21, NEWEST)}


@lru_cache(maxsize=1024)
def with_number(kind: AttributeKind, value: int, version: int, of_function: bool) -> str:
    name = kind.name
    if kind.argument == "alignment" and of_function:
        return f"{name}={value}"
    if name == "align":
        return f"align {value}"
    if kind.argument == "unwind table":
        table = word(UNWIND_TABLES, value)
        return name if table == "async" else f"{name}({table})"
    if kind.argument == "memory":
        return f"{name}({_memory(value, version)})"
    if kind.argument not in _ARGUMENTS:
        raise Unknown(f"argument of the attribute `{name}`")
    return f"{name}({_ARGUMENTS[kind.argument](value)})"


def _memory(value: int, version: int) -> str:
    encoding, effects = divmod(value, 1 << 56)
    first, last = known(_MEMORY_ENCODINGS, encoding, "encoding of `memory`, number")
    # Within one encoding, locations are only added at the end.
    for newest in range(min(max(version, first), last), last + 1):
        places = [place.name for place in MEMORY_LOCATIONS.words.values() if place.since <= newest]
        if not effects >> 2 * len(places):
            break
    else:
        raise Unknown(f"memory effects {value:#x}")
    codes = {place: effects >> 2 * at & 3 for at, place in enumerate(places)}
    return memory_text({place: word(MEMORY_ACCESS, code) for place, code in codes.items()})


def memory_text(accesses: Mapping[str, str]) -> str:
    """What stands in the parentheses of `memory`, given the access to each location."""
    default = accesses["other"]
    places = (place for place in MEMORY_LOCATIONS.words if accesses.get(place, default) != default)
    words = [f"{place}: {accesses[place]}" for place in places]
    return ", ".join(words if words and default == "none" else [default, *words])


def _captured(components: int) -> str:
    parts = [word(CAPTURES, part) for part in (components & 3, components & ~3) if part]
    return ", ".join(parts) or "none"


def _captures(value: int) -> str:
    other, returned = divmod(value, 16)
    if other == returned:
        return _captured(other)
    return f"{_captured(other)}, " * bool(other) + f"ret: {_captured(returned)}"


def _masks(words: Enumeration, value: int) -> list[str]:
    names, rest = split_masks(words.codes, value)
    if rest:
        raise Unknown(f"{words.what} {rest:#x}")
    return names


def _pair(value: int) -> str:
    first, second = divmod(value, 1 << 32)
    return str(first) if second == _NO_SECOND else f"{first},{second}"


_ARGUMENTS: dict[str, Callable[[int], str]] = {
    "alignment": str,
    "bytes": str,
    "pair": _pair,
    "captures": _captures,
    "float classes": lambda value: " ".join(_masks(FLOAT_CLASSES, value)),
    "allocation kinds": lambda value: f'"{",".join(_masks(ALLOCATION_KINDS, value))}"',
}
