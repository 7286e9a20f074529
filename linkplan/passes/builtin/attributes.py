"""Sets target attributes, and adds and removes function attributes, after the edges are linked."""

from dataclasses import dataclass

from linkplan.ir.attributes import attribute_key
from linkplan.ir.module import Module
from linkplan.passes.base import ModuleContext
from linkplan.passes.properties import CFG, LCSSA, Contract
from linkplan.passes.symbol_pass import SymbolPass
from linkplan.patterns import NamePatterns
from linkplan.target.attributes import (
    Attributes,
    check_version,
    edit_attributes,
    spell_attribute,
    with_attribute,
    write_attributes,
)
from linkplan.target.missing_features import check_feature_loss

_CAME_FROM = "the `attributes` pass"


@dataclass(frozen=True)
class SetAttributes(SymbolPass, Attributes):
    name = "attributes"
    contract = Contract(preserves=(CFG, LCSSA))  # a new `sspreq` calls for a new guard
    needs_only_headers = False  # it looks for intrinsics that need a feature

    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        Attributes.__post_init__(self)
        SymbolPass.__post_init__(self)
        object.__setattr__(self, "add", tuple(map(spell_attribute, self.add)))

    def run(self, module: Module, context: ModuleContext) -> Module:
        has_only = self.only is not None  # with it, a pattern reaches declarations too
        symbols = self.select(module, context.log, lambda s: has_only or not s.is_declaration)
        check_version(self.add, module)
        names = {symbol.name for symbol in symbols}
        functions = [symbol for symbol in symbols if symbol.kind == "function"]
        edited = edit_attributes(module, functions, self._edit)
        result = write_attributes(edited, self, names, context.log, _CAME_FROM)
        check_feature_loss(module, result, context.log, _CAME_FROM)
        return result

    def _edit(self, old: list[str]) -> list[str]:
        removed = NamePatterns(attribute.split("=")[0].strip('"') for attribute in self.remove)
        new = [item for item in old if attribute_key(item).strip('"') not in removed]
        if "noinline" not in new:  # which `optnone` cannot do without
            new = [item for item in new if item != "optnone"]
        for attribute in self.add:
            new = with_attribute(new, attribute)
        return new
