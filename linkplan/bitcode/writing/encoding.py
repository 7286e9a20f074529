"""What all drafting shares: the module, its kind of pointers, and the LLVM that it needs.

Each record is written in the oldest form that holds it, since every later LLVM reads that too.
"""

from collections.abc import Iterable
from functools import cached_property

from linkplan.bitcode.writing import novelties, tokens
from linkplan.ir import types
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.bodies import result_type
from linkplan.ir.grammar.symbols import parse_target
from linkplan.ir.grammar.values import Operation, Value
from linkplan.ir.layout import Layout
from linkplan.ir.metadata.table import wide_enumerators
from linkplan.ir.tables.keywords import (
    CURRENT,
    OLDEST,
    OPAQUE_POINTERS_SINCE,
    TARGET_TYPES_SINCE,
    Enumeration,
)
from linkplan.ir.types import Type, parse_type
from linkplan.memo import Memo
from linkplan.verify.context import Context, IllTyped, not_known, with_opaque_pointers

_LARGE_ALIGNMENT, _LARGE_ALIGNMENTS_SINCE = 1 << 30, 14


class TooNew(Mistake):
    """The LLVM that was asked for lacks this."""


class Encoding:
    def __init__(
        self, layout: Layout, llvm: int | None, *, typed_pointers: bool, at_least: int = OLDEST
    ) -> None:
        self.layout = layout
        self.module = module = layout.headers()
        self.llvm = llvm  # the one that was asked for
        self.oldest_reader = llvm or max(at_least, module.version or 0)  # as far as is known yet
        self.typed_pointers = typed_pointers
        self.context = Context(module)
        self.symbol_ids = {name: number for number, name in enumerate(module.symbols)}
        # The first and the last LLVM that have all that this process has drafted.
        self.since, self.until = OLDEST, CURRENT
        self.address_types: Memo[str, Type] = Memo(self._address_type)
        self.named_types: dict[str, Type] = {}  # by token
        self._type_tokens: dict[str, str] = {}

    @cached_property
    def enumerator_widths(self) -> dict[tuple[str | None, str | None], int]:
        return wide_enumerators(self.module.metadata)

    def need(self, since: int, what: str) -> None:
        if since > self.since:
            if self.llvm and since > self.llvm:
                raise TooNew(f"{what} needs LLVM {since} or later", 0)
            self.since = since

    def need_all(self, found: Iterable[novelties.Novelty]) -> None:
        for since, what in found:
            self.need(since, what)

    def code(self, words: Enumeration, word: str) -> int:
        """0 for no word."""
        if not word:
            return 0
        if word not in words.words:
            raise not_known(word)
        _, code, since, _ = words.words[word]
        self.need(since, f"the {words.what} `{word}`")
        return code

    def bits(self, words: Enumeration, flags: Iterable[str]) -> int:
        """A mask of the `flags` that are in `words`, where a word's code is its bit's number."""
        return sum({1 << self.code(words, flag) for flag in flags if flag in words.words})

    def alignment(self, size: int) -> int:
        """Its logarithm plus one, and 0 for none."""
        if size >= _LARGE_ALIGNMENT:
            self.need(_LARGE_ALIGNMENTS_SINCE, f"the alignment {size}")
        return size.bit_length()

    def type(self, type: Type) -> str:
        """Its token."""
        token = self._type_tokens.get(type.text)
        if token is None:
            self.context.types.check(type)
            written = type if self.typed_pointers else with_opaque_pointers(type)
            self._admit(written)
            token = self._type_tokens[type.text] = tokens.TYPE + written.text
            self.named_types[token] = written
        return token

    def pointer(self, pointee: Type, address_space: int) -> Type:
        return types.pointer(address_space, pointee if self.typed_pointers else None)

    def result_type(self, operation: Operation) -> Type:
        return result_type(operation, self.module.types, typed_pointers=self.typed_pointers)

    def expect(self, found: Type, wanted: Type) -> None:
        """The verifier's rules leave pointees out of account, and so this has to compare them."""
        if self.typed_pointers and found.text != wanted.text:
            raise IllTyped(f"expected the type `{wanted.text[:60]}`, found `{found.text[:60]}`", 0)

    def expect_pointee(self, pointer: Type, wanted: Type) -> None:
        pointer = pointer.scalar
        if self.typed_pointers and not (pointer.parts and pointer.parts[0].text == wanted.text):
            raise IllTyped(f"`{pointer.text[:60]}` does not point to `{wanted.text[:60]}`", 0)

    def with_its_type(self, target: Value) -> Value:
        """An alias's target, whose type need not be written if it is an expression."""
        expression = target.expression
        return target._replace(type=self.result_type(expression)) if expression else target

    def _admit(self, type: Type) -> None:
        if type.kind == "pointer" and not type.parts:
            if self.typed_pointers:
                raise IllTyped("it has both typed pointers and `ptr`", 0)
            self.need(OPAQUE_POINTERS_SINCE, "the type `ptr`")
        elif type.kind == "target":
            self.need(TARGET_TYPES_SINCE, f"the type `{type.text[:60]}`")
        elif type.kind == "named" and type.text not in self.module.types:
            raise KeyError(type.text)
        elif type.length:
            self.need_all(novelties.of_type(type))
        for part in type.parts:
            self.type(part)

    def _address_type(self, name: str) -> Type:
        symbol = self.module.symbols[name]
        if symbol.kind in ("alias", "ifunc"):
            space = self.with_its_type(parse_target(symbol)).type.address_space
        else:
            space = self.context.address_space(symbol)
        if not self.typed_pointers:
            return types.pointer(space)
        return types.pointer(space, parse_type(symbol.value_type))
