"""The grammar of what instructions and initializers share: values, attributes and metadata."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from linkplan.ir.body.opcodes import CASTS, EXPRESSIONS
from linkplan.ir.names import STRING, unescape
from linkplan.ir.types import OPAQUE, Type, parse_type
from linkplan.passes.verification import vocabulary
from linkplan.passes.verification.cursor import Cursor, Mistake

NUMBER = re.compile(r"[0-9]{1,20}")
QUOTED = re.compile(STRING)
LOCAL = re.compile(r"%.+")

_GLOBAL = re.compile(r"@.+")
_INTEGER = re.compile(r"-?[0-9]+|[us]0x[0-9A-Fa-f]+")
_FLOAT = re.compile(
    r"[-+]?[0-9]+\.[0-9]*(?:[eE][-+]?[0-9]+)?|f?0x[KLMHR]?[0-9A-Fa-f]+"
    r"|[-+]?0x[0-9A-Fa-f.]+[pP][-+]?[0-9]+|[-+](?:inf|[qs]?nan)"
)
_GROUP = re.compile(r"#[0-9]+")
_NAMED_NODE = re.compile(rf"!(?:[0-9]+|{STRING})")
_ATTACHMENT_KIND = re.compile(r"![-a-zA-Z$._\\].*")
_BRACKETS = {"array": ("[", "]"), "vector": ("<", ">"), "struct": ("{", "}")}
_EXPRESSION_WORDS = EXPRESSIONS | {"splat", "ptrauth"}
_FOR_ANY_TYPE = ("undef", "poison", "zeroinitializer")
_BEFORE_OPERANDS = vocabulary.FLAGS.union(*vocabulary.PREDICATES.values())


class Use(NamedTuple):
    name: str
    type: Type
    offset: int


@lru_cache(maxsize=1 << 12)
def erased(type: Type) -> object:
    """What equal types share. All pointers are one, as a newer LLVM reads `i8*` as `ptr`."""
    if type.kind == "pointer":
        return "ptr"
    if not type.parts:
        return type.text
    return (
        type.kind,
        type.length,
        type.is_packed,
        type.is_scalable,
        type.is_variadic,
        *map(erased, type.parts),
    )


def is_integer(type: Type) -> bool:
    return type.kind == "integer"


class Operands(Cursor):
    """With `is_open`, kinds and fields of metadata that are not known here are let through."""

    def __init__(
        self, types: Mapping[str, str], text: str, *span: int, is_open: bool = False
    ) -> None:
        super().__init__(text, *span)
        self._types, self._is_open = types, is_open
        self.uses: list[Use] = []

    def typed(self) -> Type:
        type = self.type()
        self.value(type)
        return type

    def typed_as(self, wanted: Type) -> None:
        self.value(self.type_as(wanted))

    def type_as(self, wanted: Type) -> Type:
        offset, type = self.offset, self.type()
        if erased(type) != erased(wanted):
            raise Mistake(f"expected the type `{wanted.text}`, found `{type.text}`", offset)
        return type

    def value(self, type: Type) -> None:
        token = self.token
        if type.text == "metadata":
            self.metadata()
        elif token[:1] == "%":
            self.uses.append(Use(token, type, self.offset))
            self.take()
        elif token in ("[", "{", "<"):
            self._aggregate(type)
        elif token in _EXPRESSION_WORDS:
            self.expression()
        elif token == "blockaddress" and type.kind == "pointer":
            self.expect(token, "(")
            self.matching(_GLOBAL, "a function")
            self.expect(",")
            self.matching(LOCAL, "a block")
            self.expect(")")
        else:
            self.skip(("dso_local_equivalent", "no_cfi"))
            if not self._fits(self.token, type):
                self.expected(f"a value of type `{type.text[:60]}`")
            if self.take().endswith("nan") and token[0] in "+-":
                self.skip_group()

    def _fits(self, token: str, type: Type) -> bool:
        if token in _FOR_ANY_TYPE:
            return type.text not in ("void", "label")
        if type.kind == "pointer":
            return token == "null" or token[:1] == "@"
        if type.kind == "array":
            return token[:2] == 'c"' and type.text == f"[{len(unescape(token[2:-1]))} x i8]"
        if is_integer(type):
            return bool(_INTEGER.fullmatch(token)) or (
                type.text == "i1" and token in ("true", "false")
            )
        if type.text in vocabulary.FLOAT_TYPES:
            return bool(_FLOAT.fullmatch(token))
        return type.text == "token" and token == "none"

    def _aggregate(self, type: Type) -> None:
        offset, opened = self.offset, type
        if type.kind == "named" and self._types[type.text] != OPAQUE:
            opened = parse_type(self._types[type.text])
        is_struct = opened.kind == "struct"
        opening, closing = _BRACKETS.get(opened.kind, (" ", " "))
        is_packed = is_struct and opened.is_packed
        if (is_packed and not self.accept("<")) or not self.accept(opening):
            self.expected(f"a value of type `{type.text[:60]}`")
        length, count = len(opened.parts) if is_struct else opened.length, 0
        for count, _ in enumerate(self.items(closing), 1):
            self.require(count <= length, f"`{type.text[:60]}` has no more elements")
            self.typed_as(opened.parts[count - 1 if is_struct else 0])
        if count < length:
            raise Mistake(f"`{type.text[:60]}` has {length} elements, not {count}", offset)
        if is_packed:
            self.expect(">")

    def expression(self) -> None:
        """A constant expression. Which operands each opcode takes has changed too often to say."""
        opcode = self.token
        self.one_of(_EXPRESSION_WORDS, "a constant expression")
        self.skip(_BEFORE_OPERANDS)
        if self.accept("inrange"):
            self.skip_group()
        self.expect("(")
        if opcode == "getelementptr":
            self.type()
            self.expect(",")
        for _ in self.items(")"):
            self.accept("inrange")
            if opcode.endswith("value") and NUMBER.fullmatch(self.token):
                self.take()
            else:
                self.typed()
            if opcode in CASTS:
                self.expect("to")
                self.type()

    def attributes(self) -> None:
        while True:
            token = self.token
            if token in vocabulary.ATTRIBUTES:
                self.take()
                if self.accept("=") or (token == "align" and self.token != "("):
                    self.alignment()
                self.skip_group()
            elif QUOTED.fullmatch(token):
                self.take()
                if self.accept("="):
                    self.matching(QUOTED, "a string")
            elif _GROUP.fullmatch(token):
                self.take()
            else:
                return

    def result(self) -> Type:
        """A calling convention, attributes and a type, as before a function's name."""
        if vocabulary.CALLING_CONVENTION.fullmatch(self.token):
            if self.take() == "cc":
                self.matching(NUMBER, "the number of a calling convention")
            self.skip_group()
        self.attributes()
        if self.accept("addrspace"):
            self.skip_group()
        return self.type()

    def alignment(self) -> None:
        offset, number = self.offset, int(self.matching(NUMBER, "an alignment"))
        if number.bit_count() != 1:
            raise Mistake(f"the alignment {number} is not a power of two", offset)

    def attachment(self) -> None:
        self.matching(_ATTACHMENT_KIND, "a metadata attachment, such as `!dbg !1`")
        self.node()

    def node(self) -> None:
        if not self.token.startswith(("!", "distinct")):
            self.expected("a metadata node")
        self.metadata()

    def metadata(self) -> None:
        self.accept("distinct")
        if _NAMED_NODE.fullmatch(self.token) or self.token == "null":
            self.take()
        elif self.accept("!"):
            if QUOTED.fullmatch(self.token):
                self.take()
            else:
                self._tuple()
        elif self.token[:1] == "!":
            self._specialized_node()
        else:
            self.typed()

    def _tuple(self) -> None:
        self.expect("{")
        for _ in self.items("}"):
            self.metadata()

    def _specialized_node(self) -> None:
        kind = self.token[1:]
        if kind not in vocabulary.NODE_KINDS and not (self._is_open and kind.isidentifier()):
            self.expected("a metadata node")
        self.expect(self.token, "(")
        fields = set()
        for _ in self.items(")"):
            if kind not in ("DIExpression", "DIArgList") and (
                kind in vocabulary.NODE_KINDS or self.is_label()
            ):
                if not (self.token in vocabulary.NODE_FIELDS or self._is_open):
                    self.expected(f"a field of `{kind}`")
                self.require(self.token not in fields, f"the field `{self.token}` is given twice")
                fields.add(self.take())
                self.expect(":")
            self._field_value()
            while self.accept("|"):
                self._field_value()

    def _field_value(self) -> None:
        token = self.token
        is_word = vocabulary.NODE_ENUMERATOR.fullmatch(token) or (
            self._is_open and token.isidentifier() and token[0].isupper()
        )
        if is_word or _INTEGER.fullmatch(token) or QUOTED.fullmatch(token):
            self.take()
        elif token == "{":
            self._tuple()
        elif token[:1] == "!" or self.is_type():
            self.metadata()
        else:
            self.expected("the value of a field")
