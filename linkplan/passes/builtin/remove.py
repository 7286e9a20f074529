"""Deletes definitions. One that is still used stays as a declaration."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from linkplan.analysis.assembly import named_in_asm
from linkplan.analysis.reachability import uses_of
from linkplan.graphs import reached_from
from linkplan.ir.edit import remove_bodies, remove_symbols, without_comdats
from linkplan.ir.module import Module
from linkplan.ir.scanning.references import references
from linkplan.passes.base import ModuleContext
from linkplan.passes.symbol_pass import SymbolPass


@dataclass(frozen=True)
class Remove(SymbolPass):
    name = "remove"

    @classmethod
    def from_options(cls, options: object) -> Self:
        is_short_form = options is not None and not isinstance(options, Mapping)
        remove = super().from_options({"only": options} if is_short_form else options)
        if remove.only is None and not remove.kind:
            raise ValueError("it needs to know what to remove, as in `{remove: [debug_*]}`")
        return remove

    def run(self, module: Module, context: ModuleContext) -> Module:
        selected = {s.name for s in self.select(module, context.log) if not s.is_declaration}
        removed = _with_their_aliases(module, selected)
        for name, symbol in module.symbols.items():
            if name in removed:
                what = "it" if name in selected else f"the definition behind this {symbol.kind}"
                reason = f"the `remove` pass selects {what}"
                context.record_dropped(symbol, reason)
        # What is left of a comdat must not replace another object's complete copy.
        module = without_comdats(module, {module.symbols[name].comdat for name in removed})
        module = remove_bodies(module, removed)
        used = set(named_in_asm(module))
        for symbol in module.symbols.values():
            used.update(uses_of(module, symbol))
        return remove_symbols(module, removed - used)


def _with_their_aliases(module: Module, names: set[str]) -> set[str]:
    """An alias or an ifunc cannot point at a declaration, so it goes with its target."""
    pointing_at: dict[str, list[str]] = {}
    for symbol in module.symbols.values():
        for target in references(symbol.body, "@") if symbol.kind in ("alias", "ifunc") else ():
            pointing_at.setdefault(target, []).append(symbol.name)
    return reached_from(names, lambda name: pointing_at.get(name, ()))
