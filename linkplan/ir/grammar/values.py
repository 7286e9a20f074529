"""What the grammar returns."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, TypeAlias

from linkplan.ir.tables.opcodes import CALLS, OPCODES, WITHOUT_RESULT
from linkplan.ir.types import Type


class Attribute(NamedTuple):
    """A keyword such as `align`, a quoted key such as `"target-cpu"`, or a group such as `#0`."""

    name: str
    text: str  # all of it, as written
    # The argument. Except for that of `memory`, it has the form that bitcode stores.
    number: int | None = None  # bytes, a mask, or a pair in 64 bits
    type: Type | None = None  # of `byval` and its like, and of a `range`
    ranges: tuple[tuple[int, int], ...] = ()
    string: str | None = None  # a quoted key's value, still escaped
    accesses: Mapping[str, str] | None = None  # of `memory`, by location; `other` is always there


ValueKind = Literal[
    "local", "global", "integer", "float", "string", "null", "none", "undef", "poison",
    "zeroinitializer", "aggregate", "splat", "ptrauth", "expression", "blockaddress",
    "dso_local_equivalent", "no_cfi", "asm", "metadata",
]  # fmt: skip


class Value(NamedTuple):
    """An operand or a constant. A block is a local of the type `label`."""

    kind: ValueKind
    type: Type
    text: str  # as written, without its type and attributes
    start: int  # where `text` is in what was parsed
    # An aggregate's elements, or the operands of a splat, `ptrauth`, `no_cfi` and their like. A
    # `blockaddress` has its function and its block, which is not a local of the function at hand.
    parts: tuple["Value", ...] = ()
    expression: "Operation | None" = None
    assembly: "Assembly | None" = None
    metadata: "Metadata | None" = None
    attributes: tuple[Attribute, ...] = ()  # of an argument or a parameter

    def __str__(self) -> str:
        return " ".join([self.type.text, *(one.text for one in self.attributes), self.text])

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def with_parts(self, *replacements: "tuple[Value, str]") -> str:
        """The text, with other values of the same types in the place of some of its parts."""
        return _spliced(self.text, self.start, replacements)


def _spliced(text: str, start: int, replacements: Iterable[tuple[Value, str]]) -> str:
    for value, new in sorted(replacements, key=lambda pair: -pair[0].start):
        text = text[: value.start - start] + new + text[value.end - start :]
    return text


class Assembly(NamedTuple):
    flags: tuple[str, ...]
    code: str  # both are still escaped
    constraints: str


class Node(NamedTuple):
    """`!{...}`, whose kind is "", or a node such as `!DILocation(...)`."""

    distinct: bool
    kind: str
    operands: tuple["Metadata", ...]  # of `!{...}`, `!DIExpression` and `!DIArgList`
    fields: Mapping[str, "Metadata"]

    def __str__(self) -> str:
        listed = [*map(str, self.operands)]
        listed += [f"{name}: {_field_text(self, name)}" for name in self.fields]
        node = f"!{self.kind}({', '.join(listed)})" if self.kind else f"!{{{', '.join(listed)}}}"
        return f"distinct {node}" if self.distinct else node

    def field(self, name: str) -> str | None:
        """As text."""
        return _field_text(self, name) if name in self.fields else None

    def with_field(self, name: str, value: "Metadata | None") -> "Node":
        """None removes the field. A new field goes last."""
        fields = {**self.fields, name: value}.items()
        return self._replace(fields={key: one for key, one in fields if one is not None})


def _field_text(node: Node, name: str) -> str:
    text = str(node.fields[name])
    return text.removeprefix("!") if name == "operands" else text


# A typed value, a node in place, or anything else as it is written: `!7`, `!"text"`, `null`, and in
# a field also `12`, `"name"`, `true`, `DW_TAG_member` or `DIFlagPublic | DIFlagVirtual`.
Metadata: TypeAlias = str | Value | Node


class Bundle(NamedTuple):
    tag: str  # still escaped
    operands: tuple[Value, ...]


class Call(NamedTuple):
    """What a `call`, an `invoke` or a `callbr` has beside its blocks."""

    convention: str  # `fastcc` or `cc 10`; "" for C's
    result_attributes: tuple[Attribute, ...]
    signature: Type  # the function type, which the text may leave to be inferred
    callee: Value  # its type is `ptr`, whatever the dialect and the address space
    arguments: tuple[Value, ...]
    attributes: tuple[Attribute, ...]  # of the function, at this call
    bundles: tuple[Bundle, ...]


class Operation:
    """An instruction without its result's name, or a constant expression.

    `operands` are in the order of the text. So a phi's values and blocks alternate, and a call's
    are its callee, its arguments, those of its bundles, and its blocks. `result_type`, in
    `result_types.py`, gives the type of the result.
    """

    # Most operations have few of these, so they are defaults of the class.
    text = ""
    operands: tuple[Value, ...] = ()
    flags: tuple[str, ...] = ()  # also `tail`, `atomic`, `volatile`, `cleanup` and their like
    variant = ""  # a comparison's predicate, or what an `atomicrmw` does
    # The type that is written by itself: what is allocated, loaded, indexed or cast to, and that of
    # a `phi`, a `landingpad` or a `va_arg`.
    stated_type: Type | None = None
    indices: tuple[int, ...] = ()  # of `extractvalue` and `insertvalue`
    alignment = 0
    address_space: int | None = None  # of an `alloca` or a callee, where it is written
    orderings: tuple[str, ...] = ()
    sync_scope = ""  # still escaped
    inrange: tuple[int, ...] = ()  # two offsets, or before LLVM 19 the place of one operand
    call: Call | None = None
    attachments: tuple[tuple[str, Metadata], ...] = ()  # `("!dbg", "!7")`
    attachments_start = 0  # where the rest of the text ends

    def __init__(self, opcode: str, start: int) -> None:
        self.opcode = opcode
        self.start = start  # where `text` is in what was parsed

    def __repr__(self) -> str:
        return f"<Operation {self.text}>"

    @property
    def is_known(self) -> bool:
        """If not, its operands are the names that it mentions, and it may do anything."""
        return self.opcode in OPCODES

    @property
    def has_result(self) -> bool:
        """One that is not known has a result only if the text gives that a name."""
        if self.opcode in CALLS and self.call:
            return self.call.signature.parts[0].kind != "void"
        return self.opcode not in WITHOUT_RESULT and self.is_known

    @property
    def labels(self) -> list[str]:
        """The blocks among its operands, with repeats."""
        return [operand.text for operand in self.operands if operand.type.kind == "label"]

    def attachment(self, kind: str) -> Metadata | None:
        return next((node for name, node in self.attachments if name == kind), None)

    def with_operands(self, *replacements: tuple[Value, str]) -> str:
        """The text, with other values of the same types in the place of some of its own."""
        return _spliced(self.text, self.start, replacements)

    def with_attachments(self, attachments: Mapping[str, Metadata]) -> str:
        """The text, with these in the place of all that it has."""
        bare = self.text[: self.attachments_start - self.start]
        return bare + "".join([f", {kind} {node}" for kind, node in attachments.items()])
