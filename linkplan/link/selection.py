"""Decides which of one source's symbols come in.

A root is a definition that the edge asks for. Everything else comes in only when something that
came in uses it: as a definition if it is local, or if it is one that may be discarded and the
destination has none; otherwise as a declaration. Uses are followed breadth first, so the chain
that the journal records is a shortest one.
"""

from collections import deque
from collections.abc import Iterable, Sequence

from linkplan.ir.contents.constants import STRUCTOR_ARRAYS, array_elements
from linkplan.ir.edit import as_declaration
from linkplan.ir.module import DISCARDABLE_LINKAGES, LOCAL_LINKAGES, Symbol
from linkplan.ir.names import plain
from linkplan.ir.scanning.references import references
from linkplan.link.account import Account
from linkplan.link.appending import append, structor_key
from linkplan.link.comdats import as_losing_member, keep_unnamed
from linkplan.link.destination import Arrival, Destination, Entry
from linkplan.link.linkage import COPY
from linkplan.link.namesakes import Namesakes
from linkplan.link.options import LinkOptions
from linkplan.link.resolution import Clash, Keep, Take, is_strong, resolve
from linkplan.link.uses import Uses

_USED = "something that came in uses it"


class Selection:
    def __init__(self, destination: Destination, arrival: Arrival, options: LinkOptions) -> None:
        self._destination, self._arrival, self._options = destination, arrival, options
        self._account = Account(destination, arrival)
        self._symbols = arrival.module.symbols
        self._only_fills_gaps = options.only_needed and options.take == "symbols"
        self._namesakes = Namesakes(destination, arrival, self._only_fills_gaps)
        self._decided: set[str] = set()
        self._completed_comdats: set[str] = set()
        self._unexplored: deque[tuple[Entry, Symbol, Sequence[str]]] = deque()  # and its mentions
        self._is_whole = False  # then every symbol is tied, and every struct brought, at once
        self._uses = Uses(destination, arrival)
        self.defined: list[Entry] = []
        self._has_unexplored_assembly = bool(arrival.module.asm)

    def take_everything(self) -> None:
        """What llvm-link takes: all but the discardable definitions that nothing asks for."""
        overrides = self._options.duplicates == "override"
        self._namesakes.tie(self._symbols.values())
        self._arrival.structs.bring(self._arrival.module.types)  # cheaper than finding the used
        self._is_whole = True
        for symbol in self._symbols.values():
            if symbol.content is None or symbol.linkage == "appending":
                continue
            is_wanted = symbol.name in self._arrival.entries or overrides
            if symbol.name in self._destination.used_by_name and not symbol.is_local:
                is_wanted = True
            if is_wanted or symbol.linkage not in DISCARDABLE_LINKAGES:
                self._offer(symbol, "the whole source is linked")
        self._take_arrays(self._symbols.values())

    def take_needed(self) -> None:
        """The definitions that the destination lacks, and the appending arrays."""
        entries, symbols = self._destination.entries, self._symbols
        for name in self._arrival.module.comdats:
            if name in self._destination.comdats:
                self._namesakes.settle_comdat(name)
        self._namesakes.tie(symbols[name] for name in symbols if name in entries)
        for name, entry in list(self._arrival.entries.items()):
            if self._destination.lacks(name):
                self._offer_for(entry, symbols[name])
        for name, stand_in in list(self._destination.used_by_name.items()):
            if name in symbols and not symbols[name].is_local and self._destination.lacks(name):
                self._offer_for(stand_in, symbols[name])
        self.take_arrays()

    def supply(self, name: str) -> None:
        """One definition that the destination lacks, and the first time, the appending arrays."""
        symbol, declaration = self._symbols.get(name), self._destination.external(name)
        if symbol and declaration and symbol.linkage != "appending":
            self._namesakes.tie([symbol])
            self._offer_for(declaration, symbol)
        self.take_arrays()

    def take_arrays(self) -> None:
        self._take_arrays(self._arrival.arrays)

    def take(self, names: Iterable[str], reason: str) -> None:
        symbols = [self._symbols[name] for name in names]
        self._namesakes.tie(symbols)
        for symbol in symbols:
            if symbol.linkage != "appending":
                self._offer(symbol, reason)
        self._take_arrays(symbols)

    def close(self) -> None:
        """Notes what nothing asked for."""
        if self._options.symbols is None and not self._options.only_needed:
            self._account.note_passed_over()

    def note_unneeded(self) -> None:
        self._account.note_unneeded(self._decided)

    def _offer_for(self, declaration: Entry, symbol: Symbol) -> None:
        user = declaration.first_user
        reason = _USED if user else "the destination lacks it"
        self._offer(symbol, reason, user or self._destination.own_users.get(declaration.name))

    def _offer(self, symbol: Symbol, reason: str, needed_by: Entry | None = None) -> None:
        """Takes the definition unless it loses, to its comdat's other copy or to its namesake."""
        if symbol.content is None or symbol.name in self._decided:
            return
        self._decided.add(symbol.name)
        existing = self._arrival.entries.get(symbol.name)
        choice = self._namesakes.settle_comdat(self._arrival.comdat_of(symbol))
        if choice.side == "destination":
            self._account.lost(symbol, existing.symbol if existing else None, choice.reason)
        elif existing is None or self._wins(symbol, existing, keep_both=choice.side == "both"):
            self._define(symbol, reason, needed_by)

    def _wins(self, symbol: Symbol, existing: Entry, *, keep_both: bool) -> bool:
        first, arrival = existing.symbol, self._arrival

        def is_larger() -> bool:
            return arrival.layout.size(symbol.type) > existing.arrival.layout.size(first.type)

        if first.is_declaration:
            return True
        if first.linkage == "appending":
            self._take_array(symbol)  # which refuses it
            return False
        is_forced_copy = symbol.linkage == COPY and self._options.duplicates == "override"
        if is_forced_copy and existing.arrival.is_aliased(first):
            self._account.lost(symbol, first, "an alias needs the real definition")
            return False
        if first.comdat and symbol.comdat and first.comdat != symbol.comdat:
            self._account.warn_of_two_comdats(first, symbol)
        match resolve(first, symbol, self._options.duplicates, is_larger):
            case Take(reason):
                Account(self._destination, existing.arrival).lost(first, symbol, reason)
                if keep_both and first.kind == "variable":
                    keep_unnamed(self._destination, existing.arrival, first)
                return True
            case Keep(reason):
                self._account.lost(symbol, first, reason)
                if keep_both and symbol.kind == "variable":
                    self._explore(keep_unnamed(self._destination, arrival, symbol))
            case Clash():
                self._account.refuse_duplicate(existing, symbol)
        return False

    def _define(self, symbol: Symbol, reason: str, needed_by: Entry | None) -> None:
        arrival, symbol = self._arrival, self._namesakes.reconciled.get(symbol.name, symbol)
        if entry := arrival.entries.get(symbol.name):
            self._destination.replace(entry, symbol, arrival)
        else:
            entry = arrival.entries[symbol.name] = self._destination.add(symbol, arrival)
        self._decided.add(symbol.name)
        self._note_definition(entry, reason, needed_by)

    def _note_definition(self, entry: Entry, reason: str, needed_by: Entry | None) -> None:
        self._account.linked(entry.name, entry.symbol, reason, needed_by)
        self.defined.append(entry)
        self._explore(entry)

    def _take_arrays(self, symbols: Iterable[Symbol]) -> None:
        """Arrays go last, so that a symbol's chain leads to one only if nothing else uses it."""
        self._follow_uses()
        for symbol in symbols:
            if symbol.linkage == "appending" and symbol.name not in self._decided:
                self._decided.add(symbol.name)
                self._take_array(symbol)
        self._follow_uses()

    def _take_array(self, array: Symbol) -> None:
        arrival = self._arrival
        if array.name in STRUCTOR_ARRAYS and self._options.ctors == "drop":
            self._account.left_behind(array, "the edge says `ctors: drop`")
            return
        listed = array_elements(array) if array.linkage == "appending" else []
        elements = [each for each in listed if self._key_comes_in(structor_key(array, each))]
        entry = arrival.entries[array.name] = append(self._destination, arrival, array, elements)
        self._account.linked(entry.name, array, "an appending array always comes with its source")
        mentions = references(" ".join([array.attachments, *elements]))
        self._unexplored.append((entry, array, mentions))

    def _key_comes_in(self, key: str | None) -> bool:
        if key is None:
            return True
        self._namesakes.tie([self._symbols[key]])
        entry = self._arrival.entries.get(key)
        is_ours = entry and entry.arrival is self._arrival and not entry.symbol.is_declaration
        return bool(is_ours) or self._comes_when_used(self._symbols[key], entry)

    def _explore(self, entry: Entry) -> None:
        symbol = entry.symbol
        if not symbol.is_plain_string or symbol.comdat:
            self._unexplored.append((entry, symbol, self._arrival.module.references(symbol)))

    def _follow_uses(self) -> None:
        if self._has_unexplored_assembly:
            self._has_unexplored_assembly = False
            self._use_by_name(None)
        while self._unexplored:
            user, symbol, mentions = self._unexplored.popleft()
            globals_, structs = self._uses.new_in(mentions)
            if structs and not self._is_whole:
                self._arrival.structs.bring(structs)
            for name in globals_:
                self._use(self._symbols[name], user)
            if user.arrival is self._arrival:
                self._use_by_name(user)
            for name in mentions if symbol.kind in ("alias", "ifunc") else ():
                if name[0] == "@":
                    self._secure_target(self._symbols[name], user)
            comdat = self._arrival.comdat_of(symbol)
            if comdat and (not symbol.is_local or self._options.duplicates == "override"):
                self._complete_comdat(comdat, user)

    def _complete_comdat(self, name: str, user: Entry) -> None:
        """One member brings the linkonce others; of a losing copy, those that the winner lacks."""
        if name in self._completed_comdats:
            return
        self._completed_comdats.add(name)
        reason = f"it is in comdat `{plain(name)}` too"
        for member in map(self._symbols.__getitem__, self._arrival.linkonce_members.get(name, ())):
            self._namesakes.tie([member])
            entry = self._arrival.entries.get(member.name)
            if entry is None or entry.symbol.is_declaration:
                self._define(member, reason, user)
            else:
                self._offer(member, reason, user)

    def _use_by_name(self, user: Entry | None) -> None:
        for symbol in self._destination.note_uses_by_name(self._arrival, user):
            self._use(symbol, user)

    def _use(self, symbol: Symbol, user: Entry | None) -> None:
        arrival = self._arrival
        if symbol.linkage in LOCAL_LINKAGES and not symbol.comdat:  # most are, and have no rival
            if symbol.name not in arrival.entries:
                self._define(symbol, _USED, user)
            return
        if symbol.comdat and self._namesakes.settle_comdat(symbol.comdat).side == "destination":
            symbol = as_losing_member(arrival, symbol)
            self._namesakes.tie([symbol])
        if symbol.name not in arrival.entries and not self._is_whole:
            self._namesakes.tie([symbol])
        entry = arrival.entries.get(symbol.name)
        if symbol.content is not None and self._comes_when_used(symbol, entry):
            if symbol.linkage != "appending":
                self._define(symbol, _USED, user)
            elif symbol.name not in self._decided:
                self._decided.add(symbol.name)
                self._take_array(symbol)
            entry = arrival.entries.get(symbol.name)
        if entry is None:
            self._declare(symbol, user)
        elif self._options.symbols is not None and entry.arrival is not arrival:
            self._redeclare(symbol, entry)

    def _redeclare(self, function: Symbol, entry: Entry) -> None:
        """Code that came in calls a function that stays behind, and may rely on its definition.

        An optimiser passes `poison` for an argument that the definition ignores, and removes its
        `noundef`. Under the destination's declaration, that call would be undefined.
        """
        ours = entry.symbol
        if ours.kind == function.kind == "function" and ours.is_declaration and is_strong(function):
            theirs = as_declaration(function)
            texts = theirs.type, theirs.parameters, theirs.attributes, theirs.extras
            declaration = ours.with_texts(ours.name, *texts, "", None)
            space = function.address_space
            self._destination.replace(
                entry, declaration._replace(address_space=space), self._arrival
            )
            self._explore(entry)

    def _comes_when_used(self, symbol: Symbol, entry: Entry | None) -> bool:
        if symbol.content is None:
            return False
        if entry and entry.symbol.content is not None:
            is_copy = entry.symbol.linkage == "available_externally"
            if not is_copy or entry.arrival is self._arrival:
                return False
        return symbol.linkage in DISCARDABLE_LINKAGES or self._only_fills_gaps

    def _declare(self, symbol: Symbol, user: Entry | None) -> None:
        declaration = as_declaration(symbol)
        if symbol.is_intrinsic:  # its name may change with its types, so it is resolved last
            entry = Entry(symbol.name, symbol, self._arrival)
            self._arrival.held.append(entry)
        else:
            if symbol.kind == "function" and symbol.content is not None:
                declaration = declaration._replace(attachments="")
            entry = self._destination.add(declaration, self._arrival)
            entry.first_user = user
        self._arrival.entries[symbol.name] = entry
        self._explore(entry)

    def _secure_target(self, target: Symbol, alias: Entry) -> None:
        """An alias means its own module's definition, even where another has won the name."""
        arrival = self._arrival
        entry = arrival.entries[target.name]
        if target.content is None or target.name in arrival.alias_targets:
            return
        if entry.symbol.content is None and self._options.symbols is not None:
            self._define(target, "an alias that came in points at it", alias)
        elif entry.arrival is not arrival or entry.symbol.content is None:
            copy = target._replace(linkage="internal", visibility="", dll_storage="")
            entry = arrival.alias_targets[target.name] = self._destination.add(copy, arrival)
            self._note_definition(entry, "an alias points at it, and it lost its name", alias)
