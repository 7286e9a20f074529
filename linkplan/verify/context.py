"""What the rules know about the module."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.data_layout import DataLayout
from linkplan.ir.grammar.attributes import parse_attributes
from linkplan.ir.grammar.metadata import is_reference, parse_metadata
from linkplan.ir.grammar.results import result_type
from linkplan.ir.grammar.symbols import Signature, parse_signature
from linkplan.ir.grammar.values import Attribute, Metadata, Node, Operation, Value
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import raw_name
from linkplan.ir.tables.enumeration import NEWEST, OLDEST
from linkplan.ir.types import Type
from linkplan.verify.types import TypeRules

Parsed = TypeVar("Parsed")


class NotKnown(Mistake):
    """Text that no LLVM in the tables takes, and that a later one may have printed."""


def require(condition: object, message: str, offset: int = 0) -> None:
    if not condition:
        raise Mistake(message, offset)


def check_name(name: str, offset: int = 0) -> None:
    if name[-1] == '"' and "\0" in raw_name(name):
        raise Mistake(f"the name `{name[:40]}` has a NUL byte", offset)


def parsed(read: Callable[[Cursor], Parsed], text: str) -> Parsed:
    """All of `text`, which may have no keyword that the tables lack."""
    cursor = Cursor(text)
    result = read(cursor)
    cursor.finish()
    if cursor.new_words:
        raise not_known(cursor.new_words[0][0])
    return result


def not_known(word: str) -> NotKnown:
    return NotKnown(f"`{word[:40]}` is not a keyword of LLVM {OLDEST} to {NEWEST}", 0, word)


class Context:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.version = module.version or 0  # a floor
        self.types = TypeRules(module.types)
        self.sound_attachments: set[tuple[object, ...]] = set()
        self._nodes: dict[str, Metadata] = {}
        self.signatures: dict[str, Signature] = {}

    @cached_property
    def layout(self) -> DataLayout:
        return DataLayout(self.module.datalayout, self.module.types)

    def address_space(self, symbol: Symbol) -> int:
        if symbol.address_space is None and symbol.kind == "function":
            return self.layout.program_address_space
        return symbol.address_space or 0

    def is_intrinsic(self, value: Value) -> bool:
        return value.kind == "global" and self.module.symbols[value.text].is_intrinsic

    def result_type(self, operation: Operation) -> Type:
        return result_type(operation, self.module.types, typed_pointers=False)

    def signature(self, function: Symbol) -> Signature:
        if function.name not in self.signatures:
            self.signatures[function.name] = parse_signature(function)
        return self.signatures[function.name]

    def opened(self, attributes: tuple[Attribute, ...]) -> list[Attribute]:
        """With the contents of each group in the place of its name."""
        groups = self.module.attribute_groups
        return [
            inner
            for one in attributes
            for inner in (parse_attributes(groups[one.name]) if one.name in groups else (one,))
        ]

    def node(self, metadata: Metadata | None) -> Node | None:
        """The node that `metadata` is or refers to."""
        if isinstance(metadata, str) and is_reference(metadata):
            if metadata not in self._nodes:
                self._nodes[metadata] = parse_metadata(self.module.metadata[metadata])
            metadata = self._nodes[metadata]
        return metadata if isinstance(metadata, Node) else None
