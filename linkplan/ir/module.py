"""A module as an immutable value: its top level is parsed, and the rest stays LLVM's own text.

All text in a module keeps three rules, so that a regular expression can find its references:

- It has no comments.
- Strings and names are written as LLVM prints them (`@f`, never `@"\\66"`), so compare as text.
- A struct type's name starts with `§` instead of `%`, since a local value may have the same name.
  The writer turns it back.

Every table is keyed by the name as the text has it: `@main`, `§struct.t`, `$c`, `#0`, `!7`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

from linkplan.diagnostics import Place
from linkplan.ir.names import plain
from linkplan.ir.scanning.syntax import function_type

Kind = Literal["function", "variable", "alias", "ifunc"]
SYMBOL_TABLE_ORDER = ("function", "variable", "alias", "ifunc")  # as LLVM lists a module's symbols

AVAILABLE_EXTERNALLY = "available_externally"  # a copy, for which no code is generated
LOCAL_LINKAGES = frozenset({"private", "internal"})
LINKONCE_LINKAGES = frozenset({"linkonce", "linkonce_odr"})
WEAK_LINKAGES = frozenset({"weak", "weak_odr"})
INTERPOSABLE_LINKAGES = frozenset({"weak", "linkonce", "common", "extern_weak"})
DISCARDABLE_LINKAGES = LOCAL_LINKAGES | LINKONCE_LINKAGES | {AVAILABLE_EXTERNALLY}
RESERVED = ("@llvm.", '@"llvm.')  # how the names of LLVM's own symbols start


class Symbol(NamedTuple):
    """A function, variable, alias or ifunc. Text fields are "" when the IR does not say."""

    name: str
    kind: Kind
    origin: Place  # where it was first written; links and passes keep it
    # A function's body between the braces, a variable's initializer without its type, or an
    # alias's target as written (`ptr @f`). It is None for a declaration, and may be "" in an
    # `InputFile` that has not read it yet.
    content: str | None = None
    type: str = ""  # a function's is its calling convention, return attributes and return type
    linkage: str = "external"
    dso_local: bool = False  # as written; local linkage and hidden visibility imply it too
    visibility: str = ""  # hidden, protected
    dll_storage: str = ""  # dllimport, dllexport
    thread_local: str = ""  # thread_local, thread_local(initialexec), ...
    unnamed_addr: str = ""  # unnamed_addr, local_unnamed_addr
    address_space: int | None = None
    externally_initialized: bool = False
    constant: bool = False
    parameters: str = ""  # between the parentheses: `ptr noundef %0, ...`
    attributes: str = ""  # of the function or variable: `#0`, `nounwind "key"="value"`
    section: str = ""  # with its quotes
    partition: str = ""  # with its quotes
    comdat: str = ""  # `$name`, also where the IR says a bare `comdat`
    alignment: int = 0
    # A function's `gc "g" prefix T V prologue T V personality T V`, or a variable's
    # `code_model "large", no_sanitize_address`.
    extras: str = ""
    attachments: str = ""  # `!dbg !3 !type !4`, without commas

    @property
    def body(self) -> str:
        """The content as text; "" for a declaration."""
        return self.content or ""

    @property
    def value_type(self) -> str:
        """The type of what the symbol points at: `i32 (ptr, ...)` for a function."""
        return function_type(self.type, self.parameters) if self.kind == "function" else self.type

    @property
    def is_declaration(self) -> bool:
        return self.content is None

    @property
    def is_emitted(self) -> bool:
        """Whether the object file defines it. An `available_externally` body gets no code."""
        return self.content is not None and self.linkage != AVAILABLE_EXTERNALLY

    @property
    def is_local(self) -> bool:
        return self.linkage in LOCAL_LINKAGES

    @property
    def is_implicitly_dso_local(self) -> bool:
        return self.is_local or (bool(self.visibility) and self.linkage != "extern_weak")

    @property
    def is_reserved(self) -> bool:
        """Whether it is an intrinsic, or one of LLVM's own arrays such as `llvm.used`."""
        return self.name.startswith(RESERVED)

    @property
    def is_intrinsic(self) -> bool:
        return self.content is None and self.kind == "function" and self.is_reserved

    @property
    def is_plain_string(self) -> bool:
        """Whether it is a string constant that mentions nothing, as most symbols are."""
        is_string = self.content is not None and self.content.startswith('c"')
        return is_string and not self.attachments and not self.attributes

    @property
    def modifiers(self) -> tuple[Any, ...]:
        """The fields after `type`."""
        return self[_TYPE + 1 :]

    def texts(self) -> tuple[str, ...]:
        """All the text that can mention something else in the module."""
        return self.type, self.parameters, self.attributes, self.extras, self.attachments, self.body

    def called(self, name: str) -> "Symbol":
        """The symbol under another name."""
        return self if name == self.name else tuple.__new__(Symbol, (name, *self[1:]))

    def with_content(self, content: str | None) -> "Symbol":
        """Like `called`, this does what `_replace` does in a third of the time."""
        return tuple.__new__(Symbol, (*self[:_CONTENT], content, *self[_CONTENT + 1 :]))

    def with_texts(
        self,
        name: str,
        type: str,
        parameters: str,
        attributes: str,
        extras: str,
        attachments: str,
        content: str | None,
    ) -> "Symbol":
        """Does what `_replace` does, several times faster. A link calls it for every symbol."""
        values = list(self)
        values[_NAME], values[_TYPE], values[_PARAMETERS] = name, type, parameters
        values[_ATTRIBUTES], values[_EXTRAS] = attributes, extras
        values[_ATTACHMENTS], values[_CONTENT] = attachments, content
        return tuple.__new__(Symbol, values)


_NAME, _TYPE, _PARAMETERS, _ATTRIBUTES, _EXTRAS, _ATTACHMENTS, _CONTENT = map(
    Symbol._fields.index,
    ("name", "type", "parameters", "attributes", "extras", "attachments", "content"),
)


@dataclass(frozen=True, eq=False)
class TopLevel:
    """What a Module and an InputFile have in common. Code that takes one reads no body."""

    name: str  # what messages call it: a path, `archive.a(member.bc)` or a plan's module
    source_filename: str = ""  # these three are without quotes, and escaped as in the text
    triple: str = ""
    datalayout: str = ""
    asm: tuple[str, ...] = ()  # the lines of `module asm`, in that form too
    types: Mapping[str, str] = field(default_factory=dict)  # `{ i32, ptr }`, `<{ i8 }>`, `opaque`
    comdats: Mapping[str, str] = field(default_factory=dict)  # `any`, `largest`, ...
    symbols: Mapping[str, Symbol] = field(default_factory=dict)
    attribute_groups: Mapping[str, str] = field(default_factory=dict)  # between the braces
    metadata: Mapping[str, str] = field(default_factory=dict)  # `!{i32 1}`, `distinct !DILabel(..)`
    named_metadata: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # `!llvm.ident`
    # Where the triple, the layout, each comdat and each module flag (`!"PIC Level"`) was first
    # written, under `triple`, `datalayout` or its name. Read it through `origin_of`.
    origins: Mapping[str, Place] = field(default_factory=dict)
    typed_pointers: bool | None = None  # None if it has no pointer type, and so fits both kinds
    version: int | None = None  # the major version of the LLVM whose syntax it has, if known

    def called(self, name: str) -> Self:
        return self if name == self.name else replace(self, name=name)

    def origin_of(self, key: str) -> Place:
        """Where `key` was first written. The origin under "" serves every key that has none."""
        return self.origins.get(key) or self.origins.get("") or Place(self.name)

    def parts(self) -> dict[str, Any]:
        """The fields above, by name."""
        return {name: getattr(self, name) for name in TopLevel.__annotations__}


@dataclass(frozen=True)
class Module(TopLevel):
    """Plain data that never changes: `dataclasses.replace` gives a variant that shares the rest."""

    def symbol_names(self, *, defined: bool | None = None) -> list[str]:
        """Names without `@`, in order: of all symbols, or of just definitions or declarations."""
        return [
            plain(name)
            for name, symbol in self.symbols.items()
            if defined is None or defined != symbol.is_declaration
        ]
