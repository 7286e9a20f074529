"""Decides which of one source's symbols come into the destination.

The edge asks for some definitions. Any other symbol comes in only when something that came in uses
it: as a definition if it is local, or if it is discardable and the destination has none; otherwise
as a declaration. Uses are followed breadth first, so the chain of users that the journal records
for a symbol is a shortest one. With `only-needed`, a use also brings in any other definition that
the destination lacks.

A symbol is *bound* when it is paired with the destination's entry of the same name. A struct is
*mapped* when the destination's type for it has been chosen, as in LLVM's IRMover.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import filterfalse

from linkplan.ir.constants import STRUCTOR_ARRAYS, array_elements, element_type
from linkplan.ir.edit import as_declaration
from linkplan.ir.metadata.nodes import MetadataWalk
from linkplan.ir.module import AVAILABLE_EXTERNALLY, DISCARDABLE_LINKAGES, LOCAL_LINKAGES, Symbol
from linkplan.ir.names import plain
from linkplan.ir.scanning.references import references
from linkplan.link.comdats import ComdatChoice, as_losing_member, keep_unnamed, resolve_comdat
from linkplan.link.destination import Destination, Entry, Input
from linkplan.link.options import LinkOptions
from linkplan.link.recorder import Recorder
from linkplan.link.resolution import Clash, Keep, Replace, is_strong, reconcile, resolve

_USED = "something that came in uses it"


class Selection:
    """Selects from one input, for one edge. The `take` methods and `supply` add to the
    destination."""

    def __init__(self, destination: Destination, input: Input, options: LinkOptions) -> None:
        self._destination, self.input, self._options = destination, input, options
        self._recorder = Recorder(destination, input)
        self._symbols = input.file.symbols
        self._takes_only_needed = options.only_needed and options.take == "symbols"
        self._binder = Binder(destination, input, self._takes_only_needed)
        self._decided = input.taken()  # and then each definition that wins or loses on this edge
        self._completed_comdats: set[str] = set()
        # The symbols whose uses have yet to be followed, each with the names that it mentions.
        self._worklist: deque[tuple[Entry, Symbol, Sequence[str]]] = deque()
        self._is_whole = False  # if so, all symbols were bound and all structs mapped at the start
        self._uses = UseFinder(destination, input)
        self.defined: list[Entry] = []  # the definitions that came in
        self._has_unscanned_assembly = bool(input.file.asm)

    def take_everything(self) -> None:
        """Takes what llvm-link would: all but the discardable definitions that nothing uses."""
        takes_all = self._options.duplicates == "override" or self._options.keep_unused
        self._binder.bind(self._symbols.values())
        self.input.structs.map_structs(self.input.file.types)  # cheaper than finding those in use
        self._is_whole = True
        for symbol in self._symbols.values():
            if symbol.content is None or symbol.linkage == "appending":
                continue
            is_wanted = symbol.name in self.input.entries or takes_all
            if symbol.name in self._destination.used_by_name and not symbol.is_local:
                is_wanted = True
            if is_wanted or symbol.linkage not in DISCARDABLE_LINKAGES:
                self._offer(symbol, "the whole source is linked")
        self._follow_uses_and_take_arrays(self._symbols.values())

    def take_needed(self) -> None:
        """Takes the definitions that the destination lacks, and the appending arrays."""
        entries, symbols = self._destination.entries, self._symbols
        for name in self.input.file.comdats:
            if name in self._destination.comdats:
                self._binder.resolve_comdat(name)
        self._binder.bind(symbols[name] for name in symbols if name in entries)
        for name, entry in list(self.input.entries.items()):
            if self._destination.lacks(name):
                self._offer_for(entry, symbols[name])
        for name, stand_in in list(self._destination.used_by_name.items()):
            if name in symbols and not symbols[name].is_local and self._destination.lacks(name):
                self._offer_for(stand_in, symbols[name])
        self.take_arrays()

    def supply(self, name: str) -> None:
        """Takes one definition that the destination lacks. The appending arrays come along."""
        symbol, declaration = self._symbols.get(name), self._destination.external(name)
        if symbol and declaration and symbol.linkage != "appending":
            self._binder.bind([symbol])
            self._offer_for(declaration, symbol)
        self.take_arrays()

    def take_arrays(self) -> None:
        self._follow_uses_and_take_arrays(self.input.arrays)

    def take_listed(self, names: Iterable[str], reason: str) -> None:
        symbols = [self._symbols[name] for name in names]
        self._binder.bind(symbols)
        for symbol in symbols:
            if symbol.linkage != "appending":
                self._offer(symbol, reason)
        self._follow_uses_and_take_arrays(symbols)

    def close(self) -> None:
        """Records which definitions were left behind because nothing used them."""
        if self._options.symbols is None and not self._options.only_needed:
            self._recorder.note_passed_over()

    def note_unneeded(self) -> None:
        self._recorder.note_unneeded(self._decided)

    def _offer_for(self, declaration: Entry, symbol: Symbol) -> None:
        """Offers a definition because the destination has this declaration of it."""
        user = declaration.first_user
        reason = _USED if user else "the destination lacks it"
        self._offer(symbol, reason, user or self._destination.own_users.get(declaration.name))

    def _offer(self, symbol: Symbol, reason: str, needed_by: Entry | None = None) -> None:
        """Takes the definition, unless the destination's comdat or definition prevails over it."""
        if symbol.content is None or symbol.name in self._decided:
            return
        self._decided.add(symbol.name)
        existing = self.input.entries.get(symbol.name)
        choice = self._binder.resolve_comdat(self.input.comdat_of(symbol))
        if choice.side == "destination":
            self._recorder.lost(symbol, existing.symbol if existing else None, choice.reason)
        elif existing is None or self._wins(symbol, existing, keep_both=choice.side == "both"):
            self._define(symbol, reason, needed_by)

    def _wins(self, symbol: Symbol, existing: Entry, *, keep_both: bool) -> bool:
        """Whether `symbol` replaces `existing`. `keep_both` is for a `nodeduplicate` comdat."""
        first, input = existing.symbol, self.input

        def is_larger() -> bool:
            return input.data_layout.size(symbol.type) > existing.input.data_layout.size(first.type)

        if first.is_declaration:
            return True
        if first.linkage == "appending":
            self._take_array(symbol)  # which reports that the linkages differ
            return False
        is_forced_copy = (
            symbol.linkage == AVAILABLE_EXTERNALLY and self._options.duplicates == "override"
        )
        if is_forced_copy and existing.input.is_aliased(first):
            self._recorder.lost(symbol, first, "an alias needs the real definition")
            return False
        if first.comdat and symbol.comdat and first.comdat != symbol.comdat:
            self._recorder.warn_of_two_comdats(first, symbol)
        match resolve(first, symbol, self._options.duplicates, is_larger):
            case Replace(reason):
                Recorder(self._destination, existing.input).lost(first, symbol, reason)
                if keep_both and first.kind == "variable":
                    keep_unnamed(self._destination, existing.input, first)
                return True
            case Keep(reason):
                self._recorder.lost(symbol, first, reason)
                if keep_both and symbol.kind == "variable":
                    self._queue_uses(keep_unnamed(self._destination, input, symbol))
            case Clash():
                self._recorder.refuse_duplicate(existing, symbol)
        return False

    def _define(self, symbol: Symbol, reason: str, needed_by: Entry | None) -> None:
        input, symbol = self.input, self._binder.reconciled.get(symbol.name, symbol)
        if entry := input.entries.get(symbol.name):
            self._destination.replace(entry, symbol, input)
        else:
            entry = input.entries[symbol.name] = self._destination.add(symbol, input)
        self._decided.add(symbol.name)
        self._note_definition(entry, reason, needed_by)

    def _note_definition(self, entry: Entry, reason: str, needed_by: Entry | None) -> None:
        self._recorder.linked(entry.name, entry.symbol, reason, needed_by)
        self.defined.append(entry)
        self._queue_uses(entry)

    def _follow_uses_and_take_arrays(self, symbols: Iterable[Symbol]) -> None:
        """Appending arrays go last, so the journal blames one only for what nothing else uses."""
        self._follow_uses()
        for symbol in symbols:
            if symbol.linkage == "appending" and symbol.name not in self._decided:
                self._decided.add(symbol.name)
                self._take_array(symbol)
        self._follow_uses()

    def _take_array(self, array: Symbol) -> None:
        from linkplan.link.appending import append, associated_symbol

        input = self.input
        if array.name in STRUCTOR_ARRAYS and self._options.ctors == "drop":
            self._recorder.left_behind(array, "the edge says `ctors: drop`")
            return
        listed = array_elements(array) if array.linkage == "appending" else []
        elements = [
            each for each in listed if self._associate_comes_in(associated_symbol(array, each))
        ]
        entry = input.entries[array.name] = append(self._destination, input, array, elements)
        self._recorder.linked(entry.name, array, "an appending array always comes with its source")
        mentions = references(" ".join([array.attachments, *elements]))
        self._worklist.append((entry, array, mentions))

    def _associate_comes_in(self, name: str | None) -> bool:
        if name is None:
            return True
        self._binder.bind([self._symbols[name]])
        entry = self.input.entries.get(name)
        is_ours = entry and entry.input is self.input and not entry.symbol.is_declaration
        return bool(is_ours) or self._comes_when_used(self._symbols[name], entry)

    def _queue_uses(self, entry: Entry) -> None:
        symbol = entry.symbol
        if not symbol.is_plain_string or symbol.comdat:
            self._worklist.append((entry, symbol, self.input.file.references(symbol)))

    def _follow_uses(self) -> None:
        if self._has_unscanned_assembly:
            self._has_unscanned_assembly = False
            self._use_by_name(None)
        while self._worklist:
            user, symbol, mentions = self._worklist.popleft()
            globals_, structs = self._uses.new_in(mentions)
            if structs and not self._is_whole:
                self.input.structs.map_structs(structs)
            for name in globals_:
                self._use(self._symbols[name], user)
            if user.input is self.input:
                self._use_by_name(user)
            for name in mentions if symbol.kind in ("alias", "ifunc") else ():
                if name[0] == "@":
                    self._keep_alias_target(self._symbols[name], user)
            comdat = self.input.comdat_of(symbol)
            if comdat and (not symbol.is_local or self._options.duplicates == "override"):
                self._complete_comdat(comdat, user)

    def _complete_comdat(self, name: str, user: Entry) -> None:
        """Takes the comdat's other linkonce members, now that `user` has come in.

        If the destination's copy of the comdat won, only the members that it lacks are taken.
        """
        if name in self._completed_comdats:
            return
        self._completed_comdats.add(name)
        reason = f"it is in comdat `{plain(name)}` too"
        for member in map(self._symbols.__getitem__, self.input.linkonce_members.get(name, ())):
            self._binder.bind([member])
            entry = self.input.entries.get(member.name)
            if entry is None or entry.symbol.is_declaration:
                self._define(member, reason, user)
            else:
                self._offer(member, reason, user)

    def _use_by_name(self, user: Entry | None) -> None:
        """Follows the uses that are no references in the IR, such as a name in assembly."""
        for symbol in self._destination.note_uses_by_name(self.input, user):
            self._use(symbol, user)

    def _use(self, symbol: Symbol, user: Entry | None) -> None:
        """Gives a symbol that `user` mentions an entry, as a definition or else a declaration."""
        input = self.input
        if symbol.linkage in LOCAL_LINKAGES and not symbol.comdat:  # the usual case: no conflict
            if symbol.name not in input.entries:
                self._define(symbol, _USED, user)
            return
        if symbol.comdat and self._binder.resolve_comdat(symbol.comdat).side == "destination":
            symbol = as_losing_member(input, symbol)
            self._binder.bind([symbol])
        if symbol.name not in input.entries and not self._is_whole:
            self._binder.bind([symbol])
        entry = input.entries.get(symbol.name)
        if symbol.content is not None and self._comes_when_used(symbol, entry):
            if symbol.linkage != "appending":
                self._define(symbol, _USED, user)
            elif symbol.name not in self._decided:
                self._decided.add(symbol.name)
                self._take_array(symbol)
            entry = input.entries.get(symbol.name)
        if entry is None:
            self._declare(symbol, user)
        elif self._options.symbols is not None and entry.input is not input:
            self._redeclare(symbol, entry)

    def _redeclare(self, function: Symbol, entry: Entry) -> None:
        """Declares a function as this source defines it, since its callers here may rely on that.

        An optimiser passes `poison` for an argument that the definition ignores, and removes its
        `noundef`. Under the destination's declaration, that call would be undefined.
        """
        ours = entry.symbol
        if ours.kind == function.kind == "function" and ours.is_declaration and is_strong(function):
            theirs = as_declaration(function)
            texts = theirs.type, theirs.parameters, theirs.attributes, theirs.extras
            declaration = ours.with_texts(ours.name, *texts, "", None)
            space = function.address_space
            self._destination.replace(entry, declaration._replace(address_space=space), self.input)
            self._queue_uses(entry)

    def _comes_when_used(self, symbol: Symbol, entry: Entry | None) -> bool:
        """Whether a use is enough to link this definition. `entry` has its name, if any does."""
        if symbol.content is None:
            return False
        if entry and entry.symbol.content is not None:
            is_copy = entry.symbol.linkage == "available_externally"
            if not is_copy or entry.input is self.input:
                return False
        return symbol.linkage in DISCARDABLE_LINKAGES or self._takes_only_needed

    def _declare(self, symbol: Symbol, user: Entry | None) -> None:
        declaration = as_declaration(symbol)
        if symbol.is_intrinsic:  # its name may change with its types, so it is resolved last
            entry = Entry(symbol.name, symbol, self.input)
            self.input.contributed.append(entry)
        else:
            if symbol.kind == "function" and symbol.content is not None:
                declaration = declaration._replace(attachments="")
            entry = self._destination.add(declaration, self.input)
            entry.first_user = user
        self.input.entries[symbol.name] = entry
        self._queue_uses(entry)

    def _keep_alias_target(self, target: Symbol, alias: Entry) -> None:
        """An alias must point at its own module's definition. If that lost, this copies it."""
        input = self.input
        entry = input.entries[target.name]
        if target.content is None or target.name in input.alias_targets:
            return
        if entry.symbol.content is None and self._options.symbols is not None:
            self._define(target, "an alias that came in points at it", alias)
        elif entry.input is not input or entry.symbol.content is None:
            copy = target._replace(linkage="internal", visibility="", dll_storage="")
            entry = input.alias_targets[target.name] = self._destination.add(copy, input)
            self._note_definition(entry, "an alias points at it, and it lost its name", alias)


class Binder:
    """Binds an input's symbols and comdats to those of the same name in the destination.

    Whichever of the two wins, their struct types merge and their properties are reconciled.
    """

    def __init__(self, destination: Destination, input: Input, takes_only_needed: bool) -> None:
        self._destination, self._input = destination, input
        self._takes_only_needed = takes_only_needed
        self.reconciled: dict[str, Symbol] = {}  # the source's symbols, after `reconcile`
        self._comdats: dict[str, ComdatChoice] = {}

    def bind(self, symbols: Iterable[Symbol]) -> None:
        """Binds each symbol whose name the destination has, after resolving its comdat."""
        entries, find = self._input.entries, self._destination.find
        for symbol in symbols:
            if symbol.comdat:
                self.resolve_comdat(symbol.comdat)
            entry = None if symbol.linkage in LOCAL_LINKAGES else find(symbol)
            if entry is None or symbol.name in entries or symbol.is_intrinsic:
                continue
            entries[symbol.name] = entry
            if "§" in symbol.parameters or "§" in symbol.type:
                self._unify_types(symbol, entry)
            is_unneeded = self._takes_only_needed and entry.symbol.content is not None
            if symbol.linkage != "appending" and not is_unneeded:
                self.reconcile(symbol, entry)

    def resolve_comdat(self, name: str) -> ComdatChoice:
        if name not in self._comdats:
            self._comdats[name] = resolve_comdat(self._destination, self._input, name)
        return self._comdats[name]

    def reconcile(self, symbol: Symbol, entry: Entry) -> None:
        entry.symbol, self.reconciled[symbol.name] = reconcile(entry.symbol, symbol)

    def _unify_types(self, symbol: Symbol, entry: Entry) -> None:
        structs, ours, theirs = self._input.structs, symbol.value_type, entry.symbol
        if structs.is_mapped(ours):
            return
        if symbol.linkage == theirs.linkage == "appending":  # lengths may differ
            types = element_type(symbol), element_type(theirs)
        else:
            types = ours, theirs.value_type
        structs.unify(*types, entry.input.structs, symbol.name)


class UseFinder:
    """Finds the globals and structs that an input's symbols use, directly or indirectly."""

    def __init__(self, destination: Destination, input: Input) -> None:
        self._input = input
        self._metadata = MetadataWalk(input.file.metadata, destination.debug_types)
        self._seen: set[str] = set()

    def new_in(self, mentions: Sequence[str]) -> tuple[list[str], list[str]]:
        """Returns the globals and the structs that no earlier call has returned.

        It looks in `mentions`, and in the attribute groups and metadata nodes that those name.
        """
        seen, groups = self._seen, self._input.file.attribute_groups
        globals_, structs, batches = [], [], [[name for name in mentions if name[0] != "!"]]
        if len(batches[0]) < len(mentions) and not self._input.file.metadata.is_self_contained:
            behind = self._metadata.texts_from([name for name in mentions if name[0] == "!"])
            batches += [references(text, "@§") for text in behind]
        for batch in batches:
            for name in filterfalse(seen.__contains__, batch):
                seen.add(name)
                sigil = name[0]
                if sigil == "@":
                    globals_.append(name)
                elif sigil == "§":
                    structs.append(name)
                elif "§" in groups[name]:
                    batches.append(references(groups[name], "§"))
        return globals_, structs
