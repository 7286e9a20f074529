"""Checks a whole module, and words each fault as a diagnostic."""

from collections.abc import Iterator
from itertools import islice

from linkplan.diagnostics import Diagnostic, LinkplanError, Place, error
from linkplan.ir.body.errors import blaming
from linkplan.ir.body.reader import open_function
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain, shown
from linkplan.ir.references import references, symbol_references
from linkplan.passes.verification.bodies import body_faults
from linkplan.passes.verification.debug_info import DebugInfoRules
from linkplan.passes.verification.symbols import SymbolRules

MAX_FAULTS = 20


class Verifier:
    """It remembers the bodies that it found sound, so a later call opens only what changed."""

    def __init__(self) -> None:
        self._sound: set[Symbol] = set()

    def faults(self, module: Module) -> list[Diagnostic]:
        # The other rules follow references, and so need them all to lead somewhere.
        dangling = list(islice(_dangling_references(module), MAX_FAULTS))
        return dangling or list(islice(self._broken_rules(module), MAX_FAULTS))

    def _broken_rules(self, module: Module) -> Iterator[Diagnostic]:
        symbol_rules, debug_rules = SymbolRules(module), DebugInfoRules(module)
        for symbol in module.symbols.values():
            faults = [*symbol_rules.faults(symbol), *debug_rules.header_faults(symbol)]
            if (
                symbol.kind == "function"
                and not symbol.is_declaration
                and symbol not in self._sound
            ):
                try:
                    with blaming(symbol):
                        function = open_function(symbol)
                        faults += [*body_faults(function), *debug_rules.body_faults(function)]
                except LinkplanError as malformed:
                    yield from malformed.diagnostics
                    continue
                if not faults:
                    self._sound.add(symbol)
            for fault in dict.fromkeys(faults):
                message = f"in {symbol.kind} `{plain(symbol.name)}`: {fault}"
                yield error("invalid-ir", message, symbol.origin)


def _dangling_references(module: Module) -> Iterator[Diagnostic]:
    """Follows types, groups and metadata from their users: what nothing uses is never written."""
    tables = {"§": module.types, "#": module.attribute_groups, "!": module.metadata}
    users = [
        *((plain(name), Place(module.name), nodes) for name, nodes in _named_metadata(module)),
        *((plain(s.name), s.origin, symbol_references(s)) for s in module.symbols.values()),
    ]
    seen = set(module.symbols)
    for user, place, mentioned in users:
        pending = list(mentioned)
        while pending:
            name = pending.pop()
            if name in seen:
                continue
            seen.add(name)
            if name in tables.get(name[0], ()):
                pending += references(tables[name[0]][name])
            else:
                message = f"`{user}` refers to `{shown(name)}`, which the module does not have"
                yield error("undefined-reference", message, place)


def _named_metadata(module: Module) -> Iterator[tuple[str, list[str]]]:
    return ((name, references(" ".join(nodes))) for name, nodes in module.named_metadata.items())
