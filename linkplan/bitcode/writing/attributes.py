"""Attributes. A *group* is the set at one position; a *list* is all those of a function or call."""

from collections.abc import Iterable, Mapping, Sequence

from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.records import (
    FUNCTION_POSITION,
    MEMORY_ENCODINGS,
    RESULT_POSITION,
    AttributeCode,
    AttributeForm,
)
from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.bitstream import (
    Abbreviations,
    EncodedBlock,
    Token,
    encode_signed,
    signed_words,
)
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.ir.grammar.attributes import read_attributes
from linkplan.ir.grammar.values import Attribute, Value
from linkplan.ir.names import unescape
from linkplan.ir.tables.attributes import ATTRIBUTES, MEMORY_ACCESS, MEMORY_LOCATIONS, UNWIND_TABLES
from linkplan.ir.tables.keywords import NEWEST
from linkplan.memo import Memo
from linkplan.verify.context import parsed

_GROUPS, _LISTS = Abbreviations(BlockId.ATTRIBUTE_GROUPS), Abbreviations(BlockId.ATTRIBUTE_LISTS)
_FRAME_POINTERS_SINCE = {"reserved": 19, "non-leaf-no-reserve": 22}
_INITIALIZED_BITS = 64  # the width of each range of an `initializes`


class AttributeEncoder:
    """Makes the token of each list (`tokens.attribute_list`), and later the tables of them all."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self.opened: Memo[str, list[Attribute]] = Memo(self._open)
        self._groups: Memo[str, tuple[Token, ...]] = Memo(self._group)

    def list_of(
        self,
        function: Sequence[Attribute],
        result: Sequence[Attribute] = (),
        parameters: Sequence[Value] = (),
    ) -> Token:
        groups = {FUNCTION_POSITION: function, RESULT_POSITION: result}
        for position, parameter in enumerate(parameters, 1):
            groups[position] = parameter.attributes
            for attribute in parameter.attributes:
                if attribute.type and not attribute.ranges:
                    self._encoding.expect_pointee(parameter.type, attribute.type)
        texts = {at: " ".join([one.text for one in group]) for at, group in groups.items() if group}
        return tokens.attribute_list(each for each in texts.items() if self._groups[each[1]]) or 0

    def tables(self, names: Iterable[str]) -> tuple[list[EncodedBlock], dict[str, int]]:
        """The blocks that define these lists, and the number of each."""
        groups: dict[tuple[Token, ...], int] = {}
        lists: dict[tuple[int, ...], int] = {}
        numbers = {}
        for name in names:
            members = []
            for line in name[1:].split("\0"):
                position, _, text = line.partition(" ")
                if fields := self._groups[text]:
                    members.append(groups.setdefault((int(position), *fields), len(groups) + 1))
            numbers[name] = lists.setdefault(tuple(members), len(lists) + 1) if members else 0
        of_groups, of_lists = list[Token](), list[Token]()
        for group, number in groups.items():
            of_groups += _GROUPS.record(AttributeCode.GROUP, [number, *group])
        for listed in lists:
            of_lists += _LISTS.record(AttributeCode.LIST, listed)
        return [_GROUPS.block(of_groups), _LISTS.block(of_lists)] if lists else [], numbers

    def _open(self, text: str) -> list[Attribute]:
        """Parses attributes, and replaces each `#0` among them by the contents of that group."""
        groups, opened = self._encoding.module.attribute_groups, list[Attribute]()
        for attribute in parsed(read_attributes, text.replace("\n", " ")):
            if attribute.name[0] == "#":
                opened += parsed(read_attributes, groups[attribute.name].replace("\n", " "))
            else:
                opened.append(attribute)
        return opened

    def _group(self, text: str) -> tuple[Token, ...]:
        by_name = {attribute.name: attribute for attribute in self.opened[text]}
        return tuple([field for one in by_name.values() for field in self._fields(one)])

    def _fields(self, attribute: Attribute) -> list[Token]:
        encoding = self._encoding
        if attribute.name == '"frame-pointer"' and attribute.string in _FRAME_POINTERS_SINCE:
            encoding.need(_FRAME_POINTERS_SINCE[attribute.string], f"`{attribute.text}`")
        if attribute.name == "range" and attribute.ranges == ((0, 0),):
            encoding.need(20, "an empty `range`")
        if attribute.name[0] == '"':
            key = _terminated(attribute.name[1:-1])
            if attribute.string:
                return [AttributeForm.KEY_AND_VALUE, *key, *_terminated(attribute.string)]
            return [AttributeForm.KEY, *key]
        row = ATTRIBUTES[attribute.name]
        encoding.need(row.since, f"the attribute `{row.name}`")
        if row.argument == "unwind table":
            if attribute.number == UNWIND_TABLES.codes["async"]:
                return [AttributeForm.WORD, row.code]
            encoding.code(UNWIND_TABLES, UNWIND_TABLES.names[attribute.number or 0])
        if attribute.accesses:
            return [AttributeForm.NUMBER, row.code, self._memory(attribute.accesses)]
        if row.argument == "ranges":
            bounds = [n for one in attribute.ranges for n in range_fields(one, _INITIALIZED_BITS)]
            count = len(attribute.ranges)
            return [AttributeForm.RANGES, row.code, count, _INITIALIZED_BITS, *bounds]
        if attribute.type and attribute.ranges:
            width = attribute.type.width
            return [AttributeForm.RANGE, row.code, width, *range_fields(attribute.ranges[0], width)]
        if attribute.type:
            return [AttributeForm.TYPE, row.code, encoding.type(attribute.type)]
        if attribute.number is None:
            return [AttributeForm.WORD, row.code]
        return [AttributeForm.NUMBER, row.code, attribute.number]

    def _memory(self, accesses: Mapping[str, str]) -> int:
        """In text, the access without a location goes for all that the reading LLVM knows.

        In bitcode, a later LLVM takes a location that is missing for `none`. So unless the reader
        is known, such an access is given for all that any LLVM knows. An older one finds it where
        it looks for `other`, and ignores the rest.
        """
        encoding, default = self._encoding, accesses["other"]
        for location in accesses:
            encoding.code(MEMORY_LOCATIONS, location)
        needed = max(MEMORY_LOCATIONS.words[location].since for location in accesses)
        reader = encoding.llvm or (needed if default == "none" else NEWEST)
        known = [word.name for word in MEMORY_LOCATIONS.words.values() if word.since <= reader]
        codes = (MEMORY_ACCESS.codes[accesses.get(location, default)] for location in known)
        effects = sum(code << 2 * position for position, code in enumerate(codes))
        numbers = [number for number, (first, _) in MEMORY_ENCODINGS.items() if first <= reader]
        return max(numbers, default=0) << 56 | effects


def range_fields(bounds: Sequence[int], width: int) -> list[int]:
    if width <= 64:
        return [encode_signed(bound, width) for bound in bounds]
    low, high = (signed_words(bound, width) for bound in bounds)
    return [len(low) | len(high) << 32, *low, *high]


def _terminated(escaped: str) -> bytes:
    return unescape(escaped).encode("latin-1") + b"\0"
