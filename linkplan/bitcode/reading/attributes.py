"""Attributes. A *group* is the set at one position; a *list* is all those of a function or call."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from linkplan.bitcode.reading.container import Producer
from linkplan.bitcode.reading.faults import Unknown, known
from linkplan.bitcode.reading.fields import characters, read_range, split_masks, word
from linkplan.bitcode.records import (
    FUNCTION_POSITION,
    MEMORY_ENCODINGS,
    RESULT_POSITION,
    AttributeCode,
    AttributeForm,
    Record,
)
from linkplan.ir.names import STRING, escape
from linkplan.ir.tables.attributes import (
    ALLOCATION_KINDS,
    ATTRIBUTES,
    CAPTURES,
    FLOAT_CLASSES,
    MEMORY_ACCESS,
    MEMORY_LOCATIONS,
    UNWIND_TABLES,
    AttributeKind,
)
from linkplan.ir.tables.keywords import CALLING_CONVENTIONS, Enumeration
from linkplan.ir.types import Type
from linkplan.memo import Memo
from linkplan.regexes import regex

_KINDS = {kind.code: kind for kind in ATTRIBUTES.values()}
_STRING_FORMS = (AttributeForm.KEY, AttributeForm.KEY_AND_VALUE)
_BARE_FORMS = (AttributeForm.WORD, AttributeForm.TYPE_LEFT_OUT)
_POINTEE = "(\0)"  # stands for the type that older LLVMs left out, as in `byval(T)`
_INTERRUPT = CALLING_CONVENTIONS.codes["x86_intrcc"]
_TYPED_SINCE = 15  # from then on, each attribute is known to suit its value's type
_WORD = regex(rf"{STRING}|\([^)]*\)| (\w+)(?:\(\d+\)| \d+)?")
# In order of precedence, where several become one attribute.
_REPLACED = {
    '"no-frame-pointer-elim"="true"': '"frame-pointer"="all"',
    '"no-frame-pointer-elim-non-leaf"': '"frame-pointer"="non-leaf"',
    '"no-frame-pointer-elim-non-leaf"="true"': '"frame-pointer"="non-leaf"',
    '"no-frame-pointer-elim-non-leaf"="false"': '"frame-pointer"="non-leaf"',
    '"no-frame-pointer-elim"="false"': '"frame-pointer"="none"',
    '"null-pointer-is-valid"="true"': "null_pointer_is_valid",
    '"null-pointer-is-valid"="false"': "",
}

_NO_SECOND = 0xFFFFFFFF


class AttributeList(NamedTuple):
    """Each text comes with a space before it, or is empty."""

    function: str  # ` #3`
    result: str
    parameters: dict[int, str]  # counted from 0
    may_not_suit: bool = False  # old LLVMs let an attribute stand on a value of any type

    def on_result(self, type: Type) -> str:
        if type.kind == "void":
            return ""
        return _suiting(self.result, type.scalar.kind) if self.may_not_suit else self.result

    def on_parameter(self, index: int, type: Type) -> str:
        text = self.parameters.get(index, "")
        if text and self.may_not_suit:
            text = _suiting(text, type.scalar.kind)
        return text.replace(_POINTEE, f"({type.parts[0].text})") if _POINTEE in text else text

    def suits(self, result: Type, parameters: Sequence[Type]) -> bool:
        """Whether each attribute stands on a value that can have it, and is complete."""
        typed = [(text, parameters[index]) for index, text in self.parameters.items()]
        return not (self.result and result.kind == "void") and all(
            _suiting(text, type.scalar.kind) == text and _POINTEE not in text
            for text, type in (*typed, (self.result, result))
        )

    def for_convention(self, convention: int) -> "AttributeList":
        """Before LLVM 12, an interrupt handler's first parameter was `byval` without saying so."""
        if convention != _INTERRUPT or "byval(" in (first := self.parameters.get(0, "")):
            return self
        return self._replace(parameters={**self.parameters, 0: f"{first} byval{_POINTEE}"})


class AttributeTable:
    def __init__(
        self, groups: list[Record], lists: list[Record], types: list[Type], producer: Producer
    ) -> None:
        self._types, self._producer = types, producer
        self.function_groups: dict[str, str] = {}
        self._group_names: dict[str, str] = {}
        self._groups = {record[1]: self._group(record) for record in groups}
        # What each group becomes on an intrinsic. Those groups are all numbered now, so that no
        # number depends on what is looked up first.
        self.on_intrinsic = {name: self._without_inferred(name) for name in [*self.function_groups]}
        self.lists: Memo[int, AttributeList] = Memo(lambda number: self._list(lists[number - 1]))
        self.lists[0] = AttributeList("", "", {})

    def _without_inferred(self, group: str) -> str:
        """LLVM resets an intrinsic's attributes on reading, and so drops what `opt` inferred.

        It infers `mustprogress` from `willreturn`, and `nofree nosync` from not writing memory. An
        intrinsic that has the last two in its own right is `willreturn` or `nocallback` too.
        """
        words = self.function_groups[group].split(" ")
        inferred = ["mustprogress"]
        if "willreturn" not in words and "nocallback" not in words:
            inferred += ["nofree", "nosync"]
        return self._intern(" ".join([word for word in words if word not in inferred]))

    def _intern(self, text: str) -> str:
        if not text:
            return ""
        name = self._group_names.setdefault(text, f"#{len(self._group_names)}")
        self.function_groups[name] = text
        return name

    def _list(self, record: Record) -> AttributeList:
        if record[0] != AttributeCode.LIST:
            raise Unknown(f"attribute record {record[0]}")
        texts = dict(map(self._groups.__getitem__, record[1:]))
        function, result = texts.pop(FUNCTION_POSITION - 1, ""), texts.pop(RESULT_POSITION - 1, "")
        return AttributeList(function, result, texts, self._producer.version < _TYPED_SINCE)

    def _group(self, record: Record) -> tuple[int, str]:
        """A group's position less one, which for a parameter is its index, and its text."""
        if record[0] != AttributeCode.GROUP:
            raise Unknown(f"attribute group record {record[0]}")
        position = record[2]
        attributes = list(self._attributes(record, position == FUNCTION_POSITION))
        if not _REPLACED.keys().isdisjoint(attributes):
            attributes = with_newer_spellings(attributes)
        text = " ".join(attributes)
        if position == FUNCTION_POSITION:
            text = self._intern(text)
        return position - 1, text and f" {text}"

    def _attributes(self, record: Record, of_function: bool) -> Iterator[str]:
        at = 3
        while at < len(record):
            form = record[at]
            if form in _STRING_FORMS:
                end = record.index(0, at)
                if form == AttributeForm.KEY_AND_VALUE:
                    end = record.index(0, end + 1)
                yield _string_attribute(record[at + 1 : end])
                at = end + 1
                continue
            kind = known(_KINDS, record[at + 1], "attribute")
            name, at = kind.name, at + 2
            if form in _BARE_FORMS:
                yield name + _POINTEE if kind.argument == "type" else name
            elif form == AttributeForm.NUMBER:
                if record[at] or kind.argument not in ("alignment", "bytes"):  # 0 says nothing
                    yield with_number(kind, record[at], self._producer.dialect, of_function)
                at += 1
            elif form == AttributeForm.TYPE:
                yield f"{name}({self._types[record[at]].text})"
                at += 1
            elif form == AttributeForm.RANGE:
                width = record[at]
                bounds, at = read_range(record, at + 1, width)
                yield f"{name}(i{width} {bounds})"
            elif form == AttributeForm.RANGES:
                count, width, at = record[at], record[at + 1], at + 2
                ranges = []
                for _ in range(count):
                    bounds, at = read_range(record, at, width)
                    ranges.append(f"({bounds})")
                yield f"{name}({', '.join(ranges)})"
            else:
                raise Unknown(f"form {form} of the attribute `{name}`")


@lru_cache(maxsize=256)
def _string_attribute(operands: Record) -> str:
    key, _, value = characters(operands).partition("\0")
    return f'"{escape(key)}"="{escape(value)}"' if value else f'"{escape(key)}"'


@lru_cache(maxsize=1024)
def _suiting(attributes: str, kind: str) -> str:
    """The attributes that suit this kind of type. LLVM drops others, as `align` on an integer."""

    def kept(found: re.Match[str]) -> str:
        row = ATTRIBUTES.get(found[1])
        if not row or row.argument == "type" or row.suits in ("", "floats"):
            return found[0]
        return found[0] if kind == row.suits.removesuffix("s") else ""

    return _WORD.sub(kept, attributes)


def with_newer_spellings(attributes: list[str]) -> list[str]:
    """Replaces the string attributes that LLVM 10 and 11 retired.

    LLVM does that only when it reads bitcode. In text it ignores the old ones.
    """
    new: dict[str, str] = {}
    for old, attribute in _REPLACED.items():
        if old in attributes and attribute:
            new.setdefault(attribute.partition("=")[0], attribute)
    kept = [each for each in attributes if each not in _REPLACED] + list(new.values())
    return sorted(kept, key=lambda each: each if each[0] == '"' else "")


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
    first, last = known(MEMORY_ENCODINGS, encoding, "encoding of `memory`, number")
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
