"""The symbol table of the module that is being linked.

An `Entry` is one name in the table. It has the symbol as its input wrote it, and no text is
rewritten until the end. Each `Input` maps its own names to entries. So to rename a symbol, or to
replace a declaration by a definition, changes one entry however many bodies mention it.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from linkplan.analysis.assembly import (
    Mention,
    inline_asm_mentions,
    module_asm_mentions,
)
from linkplan.diagnostics import Diagnostic, Place
from linkplan.ir.attributes import stack_probe
from linkplan.ir.constants import Aliases
from linkplan.ir.data_layout import DataLayout
from linkplan.ir.edit import address_space_of
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import LINKONCE_LINKAGES, LOCAL_LINKAGES, Symbol
from linkplan.ir.names import (
    VERBATIM,
    UniqueNames,
    is_numbered,
    label_prefix,
    other_spelling,
    plain,
)
from linkplan.journal.events import Log, Renamed
from linkplan.link.structs import Provenance, StructMap, StructTable

_NAME_IS_TAKEN = "it is local, and another symbol has its name"
_ASM_NAMES_IT = "assembly names it, so it gets its own name back"


@dataclass(eq=False, repr=False)
class Input:
    """The link's state for one input file. The destination's own content is the first input."""

    file: InputFile
    edge: int | None  # the number of the latest edge that took from it
    structs: StructMap  # the destination's type for each of its struct types
    entries: dict[str, "Entry"] = field(default_factory=dict)  # what each of its names means
    # Private copies of what its aliases point at, where another definition won.
    alias_targets: dict[str, "Entry"] = field(default_factory=dict)
    # Each entry that it has given a symbol. Another input's symbol may have replaced that since.
    contributed: list["Entry"] = field(default_factory=list)
    _probes: dict[str, str | None] = field(default_factory=dict)  # by a function's attributes

    @cached_property
    def data_layout(self) -> DataLayout:
        return DataLayout(self.file.datalayout, self.file.types)

    @cached_property
    def aliases(self) -> Aliases:
        return Aliases(self.file)

    @cached_property
    def aliases_by_comdat(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name, symbol in self.file.index.items():
            if symbol.kind == "alias":
                names[self.comdat_of(self.file.symbols[name])].append(name)
        return names

    @cached_property
    def arrays(self) -> list[Symbol]:
        """Its arrays with appending linkage, such as `llvm.global_ctors`."""
        listed = self.file.index.items()
        return [self.file.symbols[name] for name, each in listed if each.linkage == "appending"]

    @cached_property
    def linkonce_members(self) -> dict[str, list[str]]:
        """The names of its linkonce symbols, by comdat."""
        members = defaultdict(list)
        for name, symbol in self.file.index.items():
            if symbol.linkage in LINKONCE_LINKAGES:
                is_alias = symbol.kind == "alias"
                comdat = self.comdat_of(self.file.symbols[name]) if is_alias else symbol.comdat
                members[comdat].append(name)
        return members

    @cached_property
    def asm_mentions(self) -> dict[str, Mention]:
        """The symbols that its module assembly defines or uses."""
        return module_asm_mentions(self.file)

    def stack_probe(self, function: Symbol) -> str | None:
        if function.attributes not in self._probes:
            self._probes[function.attributes] = stack_probe(self.file, function)
        return self._probes[function.attributes]

    def prevailing(self) -> Iterator["Entry"]:
        """The entries that still have a symbol of this input. One may come more than once."""
        return (entry for entry in self.contributed if entry.input is self)

    def uses(self, name: str, entry: "Entry") -> bool:
        """Whether `name` means `entry` here, and something that came in from here mentions it."""
        mentions = (self.file.references(each.symbol) for each in self.prevailing())
        return self.entries.get(name) is entry and any(name in names for names in mentions)

    def taken(self) -> set[str]:
        """The names of its definitions that are in the destination, appending arrays included."""
        return {
            name
            for name, entry in self.entries.items()
            if (entry.input is self and not entry.symbol.is_declaration)
            or any(input is self for input, _ in entry.elements or ())
        }

    def is_aliased(self, symbol: Symbol) -> bool:
        aliases = self.aliases_by_comdat.get(symbol.comdat, ())
        return any(self.aliases.base(alias).name == symbol.name for alias in aliases)

    def comdat_of(self, symbol: Symbol) -> str:
        """An alias is in the comdat of what it points at."""
        return (self.aliases.base(symbol.name) if symbol.kind == "alias" else symbol).comdat

    def address_space(self, symbol: Symbol) -> int:
        has_program_space = "P" in self.file.datalayout  # most links never parse a layout
        program_space = self.data_layout.program_address_space if has_program_space else 0
        return address_space_of(symbol, program_space)


@dataclass(slots=True, eq=False, repr=False)
class Entry:
    """A name of the destination, and the symbol that has it so far."""

    name: str  # in the destination
    symbol: Symbol  # its name and texts are still the input's
    input: Input
    elements: list[tuple[Input, str]] | None = None  # of an appending array
    only_if_used: bool = False  # it lost, and is written only if something still mentions it
    first_user: "Entry | None" = None  # for a declaration: the symbol whose use of it added it


class NameInAssembly(NamedTuple):
    name: str
    mention: Mention
    input: Input
    user: Entry | None  # the function, or None for module assembly


@dataclass(eq=False, repr=False)
class Comdat:
    """The copy of a comdat that the destination has so far."""

    kind: str
    origin: Place
    members: dict[Entry, None] = field(default_factory=dict)


class Destination:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.errors: list[Diagnostic] = []  # gathered, so that one run shows all of an edge's
        self.structs = StructTable()
        self.inputs: list[Input] = []
        self.entries: dict[str, Entry] = {}
        self.comdats: dict[str, Comdat] = {}
        self.declared: list[Entry] = []  # in order; some have been defined since
        self.names_in_assembly: list[NameInAssembly] = []
        self.defined_in_assembly: set[str] = set()  # by module assembly, for other inputs too
        # A symbol is "used by name" if assembly or an attribute names it, with no reference in the
        # IR. Each gets a stand-in for a declaration, which is never written. The stand-ins are in
        # `declared` too, so that a search of libraries finds their definitions.
        self.used_by_name: dict[str, Entry] = {}
        # Linkonce definitions dropped before their first use, to tell why a name stays undefined.
        self.passed_over: dict[str, Symbol] = {}
        # Each source of an `only-needed` edge, with its definitions that won or lost.
        self.unneeded: list[tuple[InputFile, frozenset[str]]] = []
        self.debug_types: set[str] = set()  # the ODR keys seen so far; see `ir/metadata/nodes.py`
        self.constructors: set[tuple[str, Place, str]] = set()  # array, origin and name
        self._verbatim_names: set[str] = set()
        self._spellings: dict[str, str] = {}  # pairs of names of one symbol, in both directions
        self._names = UniqueNames(self.entries)

    @cached_property
    def own_users(self) -> dict[str, Entry]:
        """For each name that the destination's own content mentions, the first symbol that does."""
        own = self.inputs[0]
        return {
            name: own.entries[user.name]
            for user in reversed(list(own.file.symbols.values()))
            for name in own.file.references(user)
        }

    def add_input(self, file: InputFile, edge: int | None) -> Input:
        provenance = Provenance(file.name if self.inputs else "", edge)
        input = Input(file, edge, StructMap(self.structs, file.types, provenance, self.log))
        self.inputs.append(input)
        return input

    def find(self, symbol: Symbol) -> Entry | None:
        """The entry that a source's symbol resolves against. Local names resolve against none."""
        name = symbol.name
        entry = self.entries.get(name)
        if entry is None or name[1].isdigit():
            return None
        is_local = symbol.linkage in LOCAL_LINKAGES or entry.symbol.linkage in LOCAL_LINKAGES
        return None if is_local else entry

    def external(self, name: str) -> Entry | None:
        """The non-local entry of this name, or else its stand-in in `used_by_name`."""
        entry = self.entries.get(name)
        return entry if entry and not entry.symbol.is_local else self.used_by_name.get(name)

    def externals_among(self, names: Iterable[str]) -> Iterator[str]:
        """The names that have an `external` entry. It is lazy, and sees entries added meanwhile."""
        entries, stand_ins = self.entries, self.used_by_name
        return filter(self.external, (n for n in names if n in entries or n in stand_ins))

    def strong_rivals(self, file: InputFile, excluded: Container[str]) -> Iterator[Symbol]:
        """The file's strong definitions of names that the destination has too."""
        for name in filter(self.entries.__contains__, file.index):
            listed = file.index[name]
            if listed.linkage == "external" and not listed.is_declaration and name not in excluded:
                yield file.symbols[name]

    def lacks(self, name: str) -> bool:
        entry = self.external(name)
        is_declared = entry is not None and entry.symbol.is_declaration
        return is_declared and not self.is_defined_otherwise(name)

    def is_defined_otherwise(self, name: str) -> bool:
        """Whether assembly defines the symbol, or the IR does under its other spelling."""
        twin = self.external(self._spellings[name]) if name in self._spellings else None
        return name in self.defined_in_assembly or bool(twin and not twin.symbol.is_declaration)

    def note_uses_by_name(self, input: Input, user: Entry | None) -> list[Symbol]:
        """Finds what a symbol, or else the module assembly, uses without a reference in the IR.

        Returns the symbols among them that `input` itself defines.
        """
        file, symbol = input.file, user.symbol if user else None
        mentions: dict[str, Mention] = {}
        others: list[str | None] = []
        if symbol is None:
            mentions = input.asm_mentions
        elif symbol.content is None:
            others.append(self._other_spelling(symbol.name, file))
        elif symbol.kind == "function":
            others.append(input.stack_probe(symbol))
            if assembly := file.template(symbol).assembly:
                mentions = inline_asm_mentions(file, symbol.with_content(assembly))
        if not mentions and not any(others):
            return []
        own = []
        for name, mention in (dict.fromkeys(filter(None, others), Mention.USE) | mentions).items():
            defined = file.symbols.get(name)
            if defined and defined.content is not None:
                own.append(defined)
            if name in mentions or defined not in own:  # an attribute can follow a renamed local
                self.names_in_assembly.append(NameInAssembly(name, mention, input, user))
            is_label = input.asm_mentions.get(name) is Mention.DEFINITION
            is_local = is_label or (defined is not None and defined.is_local)
            if mention is Mention.USE and not is_local and name not in self.used_by_name:
                stand_in = Symbol(name, "function", Place(file.name))
                self.used_by_name[name] = Entry(name, stand_in, input, first_user=user)
                self.declared.append(self.used_by_name[name])
        return own

    def note_verbatim_names(self, names: Collection[str]) -> None:
        """Notes a source's names that start with `\\01`. See `spellings.py` for why they matter."""
        if VERBATIM not in "".join(names):
            return
        new = {name for name in names if name.startswith(VERBATIM)} - self._verbatim_names
        self._verbatim_names |= new
        for entry in [each for each in self.entries.values() if new and each.symbol.is_declaration]:
            self.note_uses_by_name(entry.input, entry)

    def _other_spelling(self, name: str, file: InputFile) -> str | None:
        """The other name that a definition for this declaration may have. See `spellings.py`."""
        is_verbatim = name.startswith(VERBATIM)
        if not (is_verbatim or self._verbatim_names):
            return None
        other = other_spelling(name, label_prefix(file.datalayout, file.triple))
        if other is None or not (is_verbatim or other in self._verbatim_names):
            return None
        self._spellings |= {name: other, other: name}
        return other

    def give_name(self, name: str, entry: Entry | None) -> None:
        """Renames the local that has this name, and gives the name to `entry` if there is one."""
        self._rename(self.entries[name], "it is local, and assembly means another by its name")
        del self.entries[name]
        if entry:
            self.log.record(
                Renamed(plain(name), plain(entry.name), str(entry.symbol.origin), _ASM_NAMES_IT)
            )
            self.entries[name] = self.entries.pop(entry.name)
            entry.name = name

    def add(self, symbol: Symbol, input: Input) -> Entry:
        """Adds an entry. If the name is taken, the local one of the two symbols is renamed."""
        name = symbol.name
        entry = Entry(name, symbol, input)
        holder = self.entries.setdefault(name, entry)
        if holder is not entry:
            if symbol.linkage in LOCAL_LINKAGES or is_numbered(name):
                self._rename(entry)
            else:
                self.entries[name] = entry
                self._rename(holder)
        self._register(entry)
        return entry

    def replace(self, entry: Entry, symbol: Symbol, input: Input) -> None:
        if entry.symbol.comdat:
            del self.comdats[entry.symbol.comdat].members[entry]
        entry.symbol, entry.input, entry.only_if_used = symbol, input, False
        self._register(entry)

    def _register(self, entry: Entry) -> None:
        symbol = entry.symbol
        entry.input.contributed.append(entry)
        if symbol.content is None:
            self.declared.append(entry)
        if symbol.comdat:
            if symbol.comdat not in self.comdats:
                file = entry.input.file
                kind, origin = file.comdats[symbol.comdat], file.origin_of(symbol.comdat)
                self.comdats[symbol.comdat] = Comdat(kind, origin)
            self.comdats[symbol.comdat].members[entry] = None

    def _rename(self, entry: Entry, reason: str = _NAME_IS_TAKEN) -> None:
        old, entry.name = entry.name, self._names.fresh(entry.name)
        self.entries[entry.name] = entry
        if self.log.keeps_events and not is_numbered(old):
            self.log.record(
                Renamed(plain(entry.name), plain(old), str(entry.symbol.origin), reason)
            )
