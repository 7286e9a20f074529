"""Applies an edge's `linkage` option to the non-local definitions that the edge linked."""

from collections.abc import Sequence

from linkplan.diagnostics import warning
from linkplan.ir.module import AVAILABLE_EXTERNALLY, LOCAL_LINKAGES, Symbol
from linkplan.ir.names import is_numbered, plain
from linkplan.ir.scanning.references import references
from linkplan.link.appending import current_elements
from linkplan.link.destination import Destination, Entry
from linkplan.link.linkage import change_linkage, must_stay_visible, warn_of_copied_state
from linkplan.link.options import LinkOptions
from linkplan.target.triple import object_format


class EdgeLinkage:
    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        # The mutable variables that came in on an edge with a local linkage, by `_identity`.
        self._hidden_state: dict[object, Symbol] = {}
        self._used: set[Entry] = set()  # the entries that `llvm.used` lists
        self._used_elements_read = 0

    def apply(
        self, incoming: Sequence[Entry], options: LinkOptions, triple: str, reason: str
    ) -> None:
        incoming = [entry for entry in dict.fromkeys(incoming) if not entry.symbol.is_declaration]
        self._warn_of_split_state(incoming)
        if (linkage := options.linkage) is None:
            return
        destination = self._destination
        comdats = dict.fromkeys(entry.symbol.comdat for entry in incoming if entry.symbol.comdat)
        affected = [
            *incoming,
            *(member for name in comdats for member in destination.comdats[name].members),
        ]
        entries = {entry.name: entry for entry in affected}
        symbols = {name: entry.symbol.called(name) for name, entry in entries.items()}

        def target_of(alias: Symbol) -> str:
            input = entries[alias.name].input
            name = input.aliases.target(entries[alias.name].symbol).name
            return (input.alias_targets.get(name) or input.entries[name]).name

        names = [e.name for e in incoming if not e.symbol.is_local and not e.symbol.is_reserved]
        if options.undefined:
            from linkplan.patterns import NamePatterns

            kept = NamePatterns(options.undefined)
            names = [name for name in names if plain(name) not in kept]
        if linkage in LOCAL_LINKAGES:
            self._read_new_used_elements()
            # An optimiser deletes a local that only assembly or an attribute names.
            names = [n for n in names if n not in destination.used_by_name]
            names = [n for n in names if not (entries[n] in self._used or _is_ifunc(entries[n]))]
            names = _can_be_local(names, symbols)
            hidden = [*map(entries.__getitem__, names), *(e for e in incoming if e.symbol.is_local)]
            self._hidden_state.update(
                (_identity(e), e.symbol) for e in hidden if _is_state(e.symbol)
            )
        elif linkage == AVAILABLE_EXTERNALLY:
            warn_of_copied_state((entry.symbol for entry in incoming), destination.log)
        changes = change_linkage(symbols, names, linkage, target_of, destination.log, reason)
        for name, symbol in changes.symbols.items():
            entry = entries[name]
            destination.replace(entry, symbol.called(entry.symbol.name), entry.input)
        for name in changes.unshared_comdats if object_format(triple) != "Wasm" else ():
            destination.comdats[name].kind = "nodeduplicate"

    def _read_new_used_elements(self) -> None:
        """Updates `_used`. `llvm.used` only grows, so each element is read once for all edges."""
        array = self._destination.entries.get("@llvm.used")
        if array is None or array.symbol.linkage != "appending":
            return
        elements = current_elements(array)
        for input, text in elements[self._used_elements_read :]:
            self._used.update(input.entries[name] for name in references(text, "@"))
        self._used_elements_read = len(elements)

    def _warn_of_split_state(self, incoming: Sequence[Entry]) -> None:
        for entry in incoming if self._hidden_state else ():
            if first := self._hidden_state.get(_identity(entry)):
                self._destination.log.warn(
                    warning(
                        "duplicated-state",
                        f"there are now two copies of the mutable variable `{plain(first.name)}`",
                        entry.symbol.origin,
                        notes=[f"an earlier edge made the one from {first.origin} local"],
                        help="put both sources on one edge, so that they are internalized together",
                    )
                )


def _can_be_local(names: list[str], symbols: dict[str, Symbol]) -> list[str]:
    """The names that may get a local linkage. As in llvm-link, an unnamed symbol may not."""
    free = {name for name in names if not (is_numbered(name) or must_stay_visible(symbols[name]))}
    # Another object's copy of a comdat may replace this one, so it stays or goes as a whole.
    shared = {s.comdat for name, s in symbols.items() if name not in free and not s.is_local}
    shared.discard("")
    return [name for name in names if name in free and symbols[name].comdat not in shared]


def _is_ifunc(entry: Entry) -> bool:
    """Whether it is an ifunc or an alias of one. If such an alias were local, LLVM would call the
    resolver in place of the function."""
    return entry.input.aliases.base(entry.symbol.name).kind == "ifunc"


def _identity(entry: Entry) -> object:
    """A value that is equal for two copies of one symbol."""
    return (entry.input.file, entry.symbol.name) if entry.symbol.is_local else entry.symbol.name


def _is_state(symbol: Symbol) -> bool:
    return symbol.kind == "variable" and not symbol.constant
