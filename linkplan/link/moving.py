"""Turns the entries that were selected into the destination's symbols, one input after another.

A header is rewritten at once. A body is not: the names that it mentions are only entered in its
input's map of names. That has to be done in order, since the numbers of attribute groups and nodes
depend on all earlier inputs. Each map is then frozen, and the `Layout` fills the bodies in from it.
The rare body that needs more than new names (see `needs_rewriting`) is rewritten here.
"""

import re
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import chain, filterfalse

from linkplan.diagnostics import failure
from linkplan.ir.attributes import AttributeGroups, attribute_list, with_stack_probe
from linkplan.ir.constants import with_elements
from linkplan.ir.data_layout import DataLayout
from linkplan.ir.edit import without_block_addresses, without_globals
from linkplan.ir.input_file import keeps_content
from linkplan.ir.layout import DeferredBody
from linkplan.ir.module import Symbol
from linkplan.ir.names import STRING, UniqueNames, is_numbered, plain, raw_name, shown, spell_bytes
from linkplan.ir.scanning.references import (
    SEPARATOR,
    references,
    rewrite_symbol,
    substitute,
    with_casts_outside,
)
from linkplan.ir.template import Template
from linkplan.ir.types import parse_type, pointer_to
from linkplan.journal.events import Renamed
from linkplan.link.destination import Destination, Entry, Input
from linkplan.link.metadata import MetadataMover, MetadataTable
from linkplan.regexes import regex

_NOCALLBACK = regex(rf"({STRING})|(?<![-\w$.%@§])nocallback\b(?!:) ?")


class Mover:
    """`typed_pointers` is None while no input has shown which kind it has."""

    def __init__(
        self, destination: Destination, datalayout: str, typed_pointers: bool | None
    ) -> None:
        self.destination, self.datalayout = destination, datalayout
        self.typed_pointers = typed_pointers
        self.groups = AttributeGroups({})
        self.metadata = MetadataTable()
        self.used: set[Entry] = set()  # the `only_if_used` entries that something mentions
        self.used_structs: set[str] = set()
        self.deferred_bodies: dict[str, DeferredBody] = {}
        self._value_types: dict[Entry, str] = {}
        self._by_input = {input: _entries_in_order(input) for input in destination.inputs}
        self._entries = list(chain.from_iterable(self._by_input.values()))
        self._duplicates = self._name_intrinsics(self._entries)
        self._translations = {each: Translation(self, each) for each in destination.inputs}

    @cached_property
    def program_address_space(self) -> int:
        return DataLayout(self.datalayout, {}).program_address_space

    def move_symbols(self) -> dict[str, Symbol]:
        """Returns the destination's symbols, by input and then in each input's own order."""
        entries, duplicates = self._entries, self._duplicates
        moved: dict[Entry, Symbol] = {}
        for input, own in self._by_input.items():
            moved |= {e: self._move(e) for e in own if not e.only_if_used and e not in duplicates}
            # Before the next source's symbols, since the first definition of a debug type is kept.
            self._translations[input].metadata.flush()
            for unit in input.file.named_metadata.get("!llvm.dbg.cu", ()):
                self.move_operand(input, unit)
        optional = [entry for entry in entries if entry.only_if_used]
        while wanted := [entry for entry in optional if entry in self.used and entry not in moved]:
            for entry in wanted:
                moved[entry] = self._move(entry)
                self._translations[entry.input].metadata.flush()
        return {entry.name: moved[entry] for entry in entries if entry in moved}

    def move_operand(self, input: Input, operand: str) -> str:
        """Moves an operand of named metadata, and returns its text in the destination."""
        translation = self._translations[input]
        text = translation.rewrite(translation.rewrite_node(f"!{{{operand}}}"), "!")[2:-1]
        translation.metadata.flush()
        return text

    def freeze(self) -> None:
        """Completes the metadata and the maps of names. Nothing can be moved afterwards."""
        for translation in self._translations.values():
            translation.metadata.flush()
        self.metadata.complete_declarations(
            [
                translation.metadata
                for input, translation in self._translations.items()
                if "!llvm.dbg.cu" in input.file.named_metadata
            ]
        )
        for translation in self._translations.values():
            translation.names.freeze()

    def value_type(self, entry: Entry) -> str:
        if entry not in self._value_types:
            symbol = entry.symbol
            if entry.elements is not None:
                symbol = with_elements(symbol, [""] * len(entry.elements))
            self._value_types[entry] = entry.input.structs.in_destination(symbol.value_type)
        return self._value_types[entry]

    def _move(self, entry: Entry) -> Symbol:
        symbol, name = entry.symbol, entry.name
        if symbol.is_plain_string:
            return symbol.called(name)
        translation = self._translations[entry.input]
        if entry.elements is None:
            return translation.move(symbol, name)
        elements = [self._translations[each].rewrite(text) for each, text in entry.elements]
        return with_elements(
            translation.move(symbol.with_content("zeroinitializer"), name), elements
        )

    def _name_intrinsics(self, entries: list[Entry]) -> set[Entry]:
        """Renames each overloaded intrinsic after its mapped types. Returns the duplicates."""
        first: dict[tuple[str, str], Entry] = {}
        by_name: dict[str, Entry] = {}
        names, duplicates = UniqueNames(by_name), set()
        for entry in entries:
            symbol = entry.symbol
            if symbol.content is not None or not symbol.is_intrinsic:
                continue
            mapped = entry.input.structs.mapped
            structs = {name: mapped[name].name for name in references(symbol.value_type, "§")}
            wanted = _remangled(symbol.name, structs)
            twin = first.setdefault((wanted, parse_type(self.value_type(entry)).text), entry)
            if twin is not entry:
                duplicates.add(entry)
                entry.name = twin.name
                continue
            if wanted in by_name and not structs:
                raise _intrinsic_mismatch(by_name[wanted].symbol, symbol)
            entry.name = names.fresh(wanted)
            by_name[entry.name] = entry
            if entry.name != symbol.name:
                reason = "an overloaded intrinsic is named after its types"
                renamed = plain(entry.name), plain(symbol.name), str(symbol.origin), reason
                self.destination.log.record(Renamed(*renamed))
        return duplicates


def _entries_in_order(input: Input) -> list[Entry]:
    entries, order = dict.fromkeys(input.prevailing()), input.file.positions
    return sorted(entries, key=lambda entry: order.get(entry.symbol.name, 0))


def _intrinsic_mismatch(first: Symbol, second: Symbol) -> Exception:
    return failure(
        "intrinsic-mismatch",
        f"the intrinsic `{plain(second.name)}` is declared with two different types",
        second.origin,
        notes=[f"{each.origin} has `{shown(each.value_type)}`" for each in (first, second)],
        help="pass both files through one LLVM's llvm-as and llvm-dis, which upgrade old forms",
    )


class NameMap(dict[str, str]):
    """Maps an input's names to the destination's, translating each on its first lookup.

    A string literal maps to itself, since `substitute` looks those up too.
    """

    def __init__(self, translate: Callable[[str], str]) -> None:
        super().__init__()
        self._translate = translate

    def __missing__(self, name: str) -> str:
        if name[0] == '"':
            return name
        text = self[name] = self._translate(name)
        return text

    def freeze(self) -> None:
        """Drops the callback, so that the result of a link does not keep its inputs in memory."""
        del self._translate


class Translation:
    """Rewrites one input's symbols and texts with the destination's names."""

    def __init__(self, mover: Mover, input: Input) -> None:
        self._mover, self._input = mover, input
        self._is_source = input is not mover.destination.inputs[0]
        self._changes_data_layout = input.file.datalayout != mover.datalayout
        self._has_casts = False
        self.names = NameMap(self._translate)
        self.names.update(  # its own symbols need no cast
            (name, entry.name)
            for name, entry in input.entries.items()
            if entry.input is input and entry.elements is None and not entry.only_if_used
        )
        self.metadata = MetadataMover(
            mover.metadata, input.file.metadata, self.names, self.rewrite_node
        )

    def move(self, symbol: Symbol, name: str) -> Symbol:
        """Returns the symbol as the destination has it, where it is called `name`."""
        input = self._input
        if self._changes_data_layout and symbol.kind == "function":
            symbol = self._under_new_data_layout(symbol)
        if input.alias_targets and symbol.kind in ("alias", "ifunc"):
            moved = rewrite_symbol(symbol, lambda text: substitute(text, self._as_target))
            return moved._replace(name=name)
        header = SEPARATOR.join([symbol.type, symbol.parameters, symbol.extras, symbol.attachments])
        type, parameters, extras, attachments = self.rewrite(header).split(SEPARATOR)
        attributes, content = self._attributes(symbol), self._content(symbol, name)
        return symbol.with_texts(name, type, parameters, attributes, extras, attachments, content)

    def rewrite(self, text: str, sigils: str = "@§#!") -> str:
        if "blockaddress" in text:
            pointer = "ptr" if self._mover.typed_pointers is False else "i8*"
            text = without_block_addresses(text, self._lost_bodies, pointer)
        # `nocallback` promises not to call into the caller's module, which has now grown.
        if "nocallback" in text and self._is_source:
            text = _NOCALLBACK.sub(r"\1", text)
        if '"probe-stack"' in text:
            text = with_stack_probe(text, self._new_name)
        text = substitute(text, self.names.__getitem__, sigils)
        return with_casts_outside(text) if self._has_casts else text

    def rewrite_node(self, node: str) -> str:
        """Rewrites a node's globals and structs. A global that did not come in becomes `null`."""
        if "@" in node:
            node = without_globals(node, set(filter(self._is_left_behind, references(node, "@"))))
        elif "§" not in node:
            return node
        return self.rewrite(node, "@§")

    def _attributes(self, symbol: Symbol) -> str:
        attributes = symbol.attributes
        if symbol.content is None and symbol.is_intrinsic:  # it alone keeps `nocallback`
            listed = attribute_list(self._input.file.attribute_groups, attributes)
            return self._mover.groups.add(listed)
        return attributes and (self.names.get(attributes) or self.rewrite(attributes).strip())

    def _content(self, symbol: Symbol, name: str) -> str | None:
        """The rewritten body, or "" if it is deferred, to be filled in later."""
        if symbol.content is None:
            return None
        template = self._input.file.template(symbol)
        if isinstance(template, Template):
            if not template.needs_only_renaming or keeps_content(symbol):
                return self.rewrite(template.text)
            if not template.references:
                return template.text
        if template.references and template.references[-1][0] == "!":  # nodes come last
            self.metadata.move_all(template.references)
        for used in filterfalse(self.names.__contains__, template.references):
            self.names[used] = self._translate(used)
        file = None if isinstance(template, Template) else self._input.file
        self._mover.deferred_bodies[name] = DeferredBody(template, self.names, file)
        return ""

    def _translate(self, name: str) -> str:
        sigil = name[0]
        if sigil == "!":
            return self.metadata.move(name)
        if sigil == "@":
            return self._reference(name, self._input.entries[name])
        if sigil == "#":
            group = self.rewrite(self._input.file.attribute_groups[name])
            return self._mover.groups.add_text(group.strip())
        struct = self._input.structs.name_of(name)
        self._mover.used_structs.add(struct)
        return struct

    def _new_name(self, name: str) -> str:
        entry = self._input.entries.get(name)
        return entry.name if entry else name

    def _is_left_behind(self, name: str) -> bool:
        entry = self._input.entries.get(name)
        return entry is None or (entry.only_if_used and entry not in self._mover.used)

    @cached_property
    def _lost_bodies(self) -> set[str]:
        """The input's names whose definitions in the destination, if any, are not its own."""
        entries = self._input.entries.items()
        return {
            name
            for name, entry in entries
            if entry.input is not self._input or entry.symbol.is_declaration
        }

    def _as_target(self, name: str) -> str:
        copy = self._input.alias_targets.get(name)
        return copy.name if copy else self.names[name]

    def _reference(self, name: str, entry: Entry) -> str:
        """The entry's name, inside a cast if this input gives the symbol another type."""
        mover, input = self._mover, self._input
        if entry.only_if_used:
            mover.used.add(entry)
        if entry.input is input and entry.elements is None:
            return entry.name
        ours = input.file.symbols[name]
        our_space = input.address_space(ours)
        its_space = entry.input.address_space(entry.symbol)
        typed = mover.typed_pointers is not False
        if not typed and our_space == its_space:
            return entry.name
        our_type = input.structs.in_destination(ours.value_type)
        its_type = mover.value_type(entry)
        if our_space == its_space and (our_type == its_type or _are_alike(our_type, its_type)):
            return entry.name
        wanted = pointer_to(our_type, our_space, typed=typed)
        actual = pointer_to(its_type, its_space, typed=typed)
        mover.used_structs.update(references(wanted + actual, "§"))
        mover.typed_pointers, self._has_casts = typed, True
        cast = "bitcast" if our_space == its_space else "addrspacecast"
        return f"{cast} ({actual} {entry.name} to {wanted})"

    def _under_new_data_layout(self, function: Symbol) -> Symbol:
        from linkplan.link.alignment import with_explicit_alignments

        data_layout = self._input.data_layout
        space = self._mover.program_address_space
        if function.address_space is None and data_layout.program_address_space != space:
            raise failure(
                "target-mismatch",
                f"`{plain(function.name)}` is written for program address space "
                f"{data_layout.program_address_space}, "
                f"and the destination's data layout has {space}",
                function.origin,
                help="give its module the destination's data layout",
            )
        return with_explicit_alignments(self._input.file.definition(function), data_layout)


def _are_alike(first: str, second: str) -> bool:
    """Whether two texts are the same type, though they may be spaced differently."""
    have_same_structs = references(first, "§") == references(second, "§")
    return have_same_structs and parse_type(first) == parse_type(second)


def _remangled(intrinsic: str, new_struct_names: Mapping[str, str]) -> str:
    """The intrinsic's name once the structs in its signature have these names.

    An overloaded intrinsic's name includes its types, as in `llvm.ssa.copy.p0s_struct.ts`.
    """
    spellings = {_mangled(old): _mangled(new) for old, new in new_struct_names.items()}
    if all(old == new for old, new in spellings.items()):
        return intrinsic
    longest_first = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    return spell_bytes(
        "@", re.sub(longest_first, lambda found: spellings[found[0]], raw_name(intrinsic))
    )


def _mangled(struct: str) -> str:
    return f"s_{'' if is_numbered(struct) else raw_name(struct)}s"
