"""A module as an immutable value: its top level is parsed, and the rest stays LLVM's own text.

All text in a module keeps three rules, so that a regular expression can find its references:

- It has no comments.
- Strings and names are spelled as LLVM prints them (`@f`, never `@"\\66"`), so equal means equal.
- A struct type's name starts with `§` instead of `%`, since a local value may have the same name.
  The writer turns it back.

Every table is keyed by the name as the text spells it: `@main`, `§struct.t`, `$c`, `#0`, `!7`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from linkplan.diagnostics import Place
from linkplan.ir.names import plain
from linkplan.ir.scanning.types import function_type

Kind = Literal["function", "variable", "alias", "ifunc"]

LOCAL_LINKAGES = frozenset({"private", "internal"})
LINKONCE_LINKAGES = frozenset({"linkonce", "linkonce_odr"})
WEAK_LINKAGES = frozenset({"weak", "weak_odr"})
INTERPOSABLE_LINKAGES = frozenset({"weak", "linkonce", "common", "extern_weak"})
DISCARDABLE_LINKAGES = LOCAL_LINKAGES | LINKONCE_LINKAGES | {"available_externally"}
RESERVED = ("@llvm.", '@"llvm.')  # how the names of LLVM's own symbols start


class Symbol(NamedTuple):
    """A function, variable, alias or ifunc. Text fields are "" when the IR does not say."""

    name: str
    kind: Kind
    origin: Place  # where it was first written; links and passes keep it
    # A function's body between the braces, a variable's initializer without its type, or an
    # alias's target as written (`ptr @f`). None declares. A callable decodes the text when asked.
    content: str | Callable[[], str] | None = None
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
        content = self.content
        return content() if callable(content) else content or ""

    @property
    def value_type(self) -> str:
        """The type of what the symbol points at: `i32 (ptr, ...)` for a function."""
        return function_type(self.type, self.parameters) if self.kind == "function" else self.type

    @property
    def is_declaration(self) -> bool:
        return self.content is None

    @property
    def is_local(self) -> bool:
        return self.linkage in LOCAL_LINKAGES

    @property
    def is_implicitly_dso_local(self) -> bool:
        return self.is_local or (bool(self.visibility) and self.linkage != "extern_weak")

    @property
    def is_reserved(self) -> bool:
        """An intrinsic, or one of LLVM's own arrays such as `llvm.used`."""
        return self.name.startswith(RESERVED)

    @property
    def is_intrinsic(self) -> bool:
        return self.content is None and self.kind == "function" and self.is_reserved

    @property
    def is_plain_string(self) -> bool:
        """Most symbols are, and so are known to mention nothing."""
        content = self.content
        is_string = isinstance(content, str) and content.startswith('c"')
        return is_string and not self.attachments and not self.attributes

    @property
    def modifiers(self) -> tuple[object, ...]:
        """The fields after `type`."""
        return self[_TYPE + 1 :]

    def texts(self) -> tuple[str, ...]:
        """All the text that can mention something else in the module."""
        return self.type, self.parameters, self.attributes, self.extras, self.attachments, self.body

    def called(self, name: str) -> "Symbol":
        return self if name == self.name else tuple.__new__(Symbol, (name, *self[1:]))

    def with_texts(
        self,
        name: str,
        type: str,
        parameters: str,
        attributes: str,
        extras: str,
        attachments: str,
        content: str | Callable[[], str] | None,
    ) -> "Symbol":
        """What `_replace` gives, several times sooner. A link does this to every symbol."""
        fields = list(self)
        fields[_NAME], fields[_TYPE], fields[_PARAMETERS] = name, type, parameters
        fields[_ATTRIBUTES], fields[_EXTRAS] = attributes, extras
        fields[_ATTACHMENTS], fields[_CONTENT] = attachments, content
        return tuple.__new__(Symbol, fields)


_NAME, _TYPE, _PARAMETERS, _ATTRIBUTES, _EXTRAS, _ATTACHMENTS, _CONTENT = map(
    Symbol._fields.index,
    ("name", "type", "parameters", "attributes", "extras", "attachments", "content"),
)


@dataclass(frozen=True)
class Module:
    """Never changed once made: `dataclasses.replace` gives a variant that shares the rest."""

    name: str  # what messages call it: a path, `archive.a(member.bc)` or a plan's module
    source_filename: str = ""  # these three are without quotes, and escaped as in the text
    triple: str = ""
    datalayout: str = ""
    asm: tuple[str, ...] = ()  # `module asm` lines, likewise
    types: Mapping[str, str] = field(default_factory=dict)  # `{ i32, ptr }`, `<{ i8 }>`, `opaque`
    comdats: Mapping[str, str] = field(default_factory=dict)  # `any`, `largest`, ...
    symbols: Mapping[str, Symbol] = field(default_factory=dict)
    attribute_groups: Mapping[str, str] = field(default_factory=dict)  # between the braces
    # `!{i32 1}`, `distinct !DISubprogram(...)`. It may decode on demand: look up, don't iterate.
    metadata: Mapping[str, str] = field(default_factory=dict)
    named_metadata: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # `!llvm.ident`
    # Where the triple, the layout, each comdat and each module flag (`!"PIC Level"`) was first
    # written, under `triple`, `datalayout` or its name. Read it through `origin_of`.
    origins: Mapping[str, Place] = field(default_factory=dict)
    typed_pointers: bool | None = None  # None when it spells no pointer type, and so fits both
    version: int | None = None  # the major version of LLVM whose dialect this is, if known
    # Whether its tables hold nothing unused. `replace` does not copy it, so it cannot go stale.
    is_pruned: bool = field(default=False, init=False, compare=False)

    def known_to_be_pruned(self) -> "Module":
        """Spares the writer a search of every body."""
        pruned = replace(self)
        object.__setattr__(pruned, "is_pruned", True)
        return pruned

    def called(self, name: str) -> "Module":
        renamed = replace(self, name=name)
        return renamed.known_to_be_pruned() if self.is_pruned else renamed

    def symbol_names(self, *, defined: bool | None = None) -> list[str]:
        """Plain names, in order: of all symbols, or of just the definitions or the declarations."""
        return [
            plain(name)
            for name in self.symbols
            if defined is None or defined != self.symbols[name].is_declaration
        ]

    def origin_of(self, key: str) -> Place:
        return self.origins.get(key) or Place(self.name)
