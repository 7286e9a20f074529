"""Attributes. A *group* is the set at one position; a *list* is all those of a function or call."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.faults import Unknown, known
from linkplan.bitcode.reading.keywords import numbered, set_bits
from linkplan.bitcode.reading.stream import characters, signed, wide_integer
from linkplan.bitcode.reading.types import Type
from linkplan.ir.names import escape

_LIST, _GROUP = 2, 3
_RESULT, _FUNCTION = 0, 0xFFFFFFFF
_WORD, _NUMBER, _KEY, _KEY_AND_VALUE, _TYPE, _RANGE, _RANGES = 0, 1, 3, 4, 6, 7, 8

_NAMES = numbered("""
    1 align alwaysinline byval inlinehint inreg minsize naked nest noalias
    10 nobuiltin nocapture noduplicate noimplicitfloat noinline nonlazybind noredzone noreturn
    nounwind optsize
    20 readnone readonly returned returns_twice signext alignstack ssp sspreq sspstrong sret
    30 sanitize_address sanitize_thread sanitize_memory uwtable zeroext builtin cold optnone
    inalloca nonnull
    40 jumptable dereferenceable dereferenceable_or_null convergent safestack argmemonly swiftself
    swifterror norecurse inaccessiblememonly
    50 inaccessiblemem_or_argmemonly allocsize writeonly speculatable strictfp sanitize_hwaddress
    nocf_check optforfuzzing shadowcallstack speculative_load_hardening
    60 immarg willreturn nofree nosync sanitize_memtag preallocated nomerge null_pointer_is_valid
    noundef byref
    70 mustprogress nocallback hot noprofile vscale_range swiftasync nosanitize_coverage elementtype
    disable_sanitizer_instrumentation nosanitize_bounds
    80 allocalign allocptr allockind presplitcoroutine fn_ret_thunk_extern skipprofile memory
    nofpclass optdebug writable
    90 coro_only_destroy_when_complete dead_on_unwind range sanitize_numerical_stability initializes
    hybrid_patchable sanitize_realtime sanitize_realtime_blocking coro_elide_safe noext
    100 nodivergencesource sanitize_type captures dead_on_return sanitize_alloc_token
    nocreateundeforpoison
""")
_ALLOCATION_KINDS = ("alloc", "realloc", "free", "uninitialized", "zeroed", "aligned")
_ACCESS = ("none", "read", "write", "readwrite")
_FLOAT_CLASSES = {
    "all": 1023, "nan": 3, "snan": 1, "qnan": 2, "inf": 516, "ninf": 4, "pinf": 512, "zero": 96,
    "nzero": 32, "pzero": 64, "sub": 144, "nsub": 16, "psub": 128, "norm": 264, "nnorm": 8,
    "pnorm": 256,
}  # fmt: skip


class AttributeList(NamedTuple):
    """Each text comes with a space before it, or is empty."""

    function: str  # ` #3`
    result: str
    parameters: dict[int, str]  # counted from 0


class AttributeTable:
    def __init__(
        self, groups: list[Record], lists: list[Record], types: list[Type], version: int
    ) -> None:
        self._types, self._version = types, version
        self.function_groups: dict[str, str] = {}
        self._group_names: dict[str, str] = {}
        self._groups: dict[int, tuple[int, str]] = {}
        for record in groups:
            code, group_id, position = record[:3]
            if code != _GROUP:
                raise Unknown(f"attribute group record {code}")
            text = " ".join(self._attributes(record, position == _FUNCTION))
            if position == _FUNCTION:
                text = self._intern(text)
            self._groups[group_id] = position, f" {text}"
        self.lists = [AttributeList("", "", {}), *map(self._list, lists)]

    def of_intrinsic(self, group: str) -> str:
        """LLVM resets an intrinsic's attributes on reading, and so drops what `opt` inferred.

        It infers `mustprogress` from `willreturn`, and `nofree nosync` from not writing memory. An
        intrinsic that has the last two in its own right is `willreturn` or `nocallback` too.
        """
        words = self.function_groups[group].split(" ")
        inferred = ["mustprogress"]
        if "willreturn" not in words and "nocallback" not in words:
            inferred += ["nofree", "nosync"]
        return self._intern(" ".join(word for word in words if word not in inferred))

    def _intern(self, text: str) -> str:
        name = self._group_names.setdefault(text, f"#{len(self._group_names)}")
        self.function_groups[name] = text
        return name

    def _list(self, record: Record) -> AttributeList:
        if record[0] != _LIST:
            raise Unknown(f"attribute record {record[0]}")
        texts = dict(map(self._groups.__getitem__, record[1:]))
        function, result = texts.pop(_FUNCTION, ""), texts.pop(_RESULT, "")
        return AttributeList(function, result, {at - 1: text for at, text in texts.items()})

    def _attributes(self, record: Record, of_function: bool) -> Iterator[str]:
        at = 3
        while at < len(record):
            form = record[at]
            if form in (_KEY, _KEY_AND_VALUE):
                end = record.index(0, at)
                if form == _KEY_AND_VALUE:
                    end = record.index(0, end + 1)
                yield _string_attribute(record[at + 1 : end])
                at = end + 1
                continue
            name = known(_NAMES, record[at + 1], "attribute")
            at += 2
            if form == _WORD:
                yield name
            elif form == _NUMBER:
                yield self._with_number(name, record[at], of_function)
                at += 1
            elif form == _TYPE:
                yield f"{name}({self._types[record[at]].text})"
                at += 1
            elif form == _RANGE:
                width = record[at]
                bounds, at = read_range(record, at + 1, width)
                yield f"{name}(i{width} {bounds})"
            elif form == _RANGES:
                count, width, at = record[at], record[at + 1], at + 2
                ranges = []
                for _ in range(count):
                    bounds, at = read_range(record, at, width)
                    ranges.append(f"({bounds})")
                yield f"{name}({', '.join(ranges)})"
            else:
                raise Unknown(f"form {form} of the attribute `{name}`")

    def _with_number(self, name: str, value: int, of_function: bool) -> str:
        if name in ("align", "alignstack") and of_function:
            return f"{name}={value}"
        if name == "align":
            return f"align {value}"
        if name == "uwtable":
            return known({1: "uwtable(sync)", 2: "uwtable"}, value, "kind of `uwtable`")
        if name == "memory":
            return f"memory({_memory(value, self._version)})"
        if name not in _ARGUMENTS:
            raise Unknown(f"argument of the attribute `{name}`")
        return f"{name}({_ARGUMENTS[name](value)})"


def read_range(record: Sequence[int], at: int, width: int) -> tuple[str, int]:
    """`low, high`, and the index after them."""
    if width <= 64:
        return f"{signed(record[at])}, {signed(record[at + 1])}", at + 2
    high_words, low_words = divmod(record[at], 1 << 32)
    middle = at + 1 + low_words
    low = wide_integer(record[at + 1 : middle], width)
    high = wide_integer(record[middle : middle + high_words], width)
    return f"{low}, {high}", middle + high_words


@lru_cache(maxsize=256)
def _string_attribute(operands: Record) -> str:
    key, _, value = characters(operands).partition("\0")
    return f'"{escape(key)}"="{escape(value)}"' if value else f'"{escape(key)}"'


def _memory(value: int, version: int) -> str:
    places = ["argmem", "inaccessiblemem", "errnomem", "other", "target_mem0", "target_mem1"]
    if version < 21:
        places = ["argmem", "inaccessiblemem", "other"]
    elif version == 21:
        places = places[:4]
    effects = value & (1 << 56) - 1  # the top byte numbers the encoding
    if effects >> 2 * len(places):
        raise Unknown(f"memory effects {value:#x}")
    access = {place: _ACCESS[effects >> 2 * index & 3] for index, place in enumerate(places)}
    default = access["other"]
    words = [default] if default != "none" or not effects else []
    return ", ".join(words + [f"{place}: {how}" for place, how in access.items() if how != default])


def _captured(components: int) -> str:
    address = known({0: "", 1: "address_is_null", 3: "address"}, components & 3, "capture")
    provenance = known({0: "", 1: "read_provenance", 3: "provenance"}, components >> 2, "capture")
    return ", ".join(filter(None, (address, provenance))) or "none"


def _captures(value: int) -> str:
    other, returned = divmod(value, 16)
    if other == returned:
        return _captured(other)
    return f"{_captured(other)}, " * bool(other) + f"ret: {_captured(returned)}"


def _float_classes(mask: int) -> str:
    words = []
    for word, bits in _FLOAT_CLASSES.items():
        if mask & bits == bits:
            words.append(word)
            mask ^= bits
    if mask:
        raise Unknown(f"floating-point class {mask:#x}")
    return " ".join(words)


def _allocation_size(value: int) -> str:
    size, count = divmod(value, 1 << 32)
    return str(size) if count == 0xFFFFFFFF else f"{size},{count}"


_ARGUMENTS: dict[str, Callable[[int], str]] = {
    "alignstack": str,
    "dereferenceable": str,
    "dereferenceable_or_null": str,
    "allocsize": _allocation_size,
    "allockind": lambda value: f'"{",".join(set_bits(value, _ALLOCATION_KINDS, "allockind"))}"',
    "vscale_range": lambda value: f"{value >> 32},{value & 0xFFFFFFFF}",
    "captures": _captures,
    "nofpclass": _float_classes,
}
