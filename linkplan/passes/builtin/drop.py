"""Removes named metadata, module flags and LLVM's own arrays."""

from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import Self

from linkplan.diagnostics import did_you_mean, failure, warning
from linkplan.ir.edit import remove_symbols
from linkplan.ir.metadata.flags import DEBUG_INFO_VERSION, Behaviour, Flag, module_flags, with_flags
from linkplan.ir.metadata.nodes import operands_of
from linkplan.ir.metadata.stripping import strip_debug
from linkplan.ir.module import Module
from linkplan.ir.names import plain, spell
from linkplan.ir.scanning.references import symbol_references
from linkplan.journal.events import Dropped, Log
from linkplan.passes.base import ModuleContext, ModulePass
from linkplan.passes.options import convert
from linkplan.passes.properties import BODY_PROPERTIES, Contract
from linkplan.patterns import NamePatterns


@dataclass(frozen=True)
class Drop(ModulePass):
    name = "drop"
    contract = Contract(preserves=BODY_PROPERTIES)

    names: tuple[str, ...]

    @classmethod
    def from_options(cls, options: object) -> Self:
        if not options:
            raise ValueError("it needs a list of names, as in `{drop: [llvm.ident]}`")
        return cls(convert(options, tuple[str, ...], "drop"))

    def run(self, module: Module, context: ModuleContext) -> Module:
        flags = module_flags(module)
        variables = (symbol for symbol in module.symbols.values() if symbol.kind == "variable")
        arrays = {symbol.name: symbol.origin for symbol in variables if symbol.is_reserved}
        keys = (*module.named_metadata, *(flag.key for flag in flags))
        present = {key: module.origin_of(key) for key in keys} | arrays
        self._warn_of_mistakes(module, [plain(name) for name in present], context.log)
        # A leading `!llvm.ident` is a misspelled `llvm.ident`, and not a wish to drop all else.
        wanted = NamePatterns(dropwhile(lambda name: name.startswith("!"), self.names))
        gone = {name for name in present if plain(name) in wanted}
        for name in filter(gone.__contains__, present):
            context.log.record(Dropped(plain(name), str(present[name]), "the `drop` pass names it"))

        kept_flags = [flag for flag in flags if gone.isdisjoint(_keys(module, flag))]
        module = with_flags(module, kept_flags)
        holding_version = {DEBUG_INFO_VERSION, "!llvm.module.flags"}
        lost_version = DEBUG_INFO_VERSION in present and not gone.isdisjoint(holding_version)
        if lost_version or "!llvm.dbg.cu" in gone:  # LLVM would refuse the rest of the debug info
            module = strip_debug(module)
        named = {name: nodes for name, nodes in module.named_metadata.items() if name not in gone}
        return _without_arrays(replace(module, named_metadata=named), gone & arrays.keys())

    def _warn_of_mistakes(self, module: Module, present: list[str], log: Log) -> None:
        """A name that is merely absent is no mistake, so one pipeline can serve many modules."""
        for name in self.names:
            is_exclusion = name.startswith("!") and not self.names[0].startswith("!")
            if name in present or "*" in name or is_exclusion:
                continue
            if spell("@", name) in module.symbols:
                message = (
                    f"`drop` takes metadata, flags and `llvm.*` arrays, and `{name}` is a symbol"
                )
                log.warn(warning("no-effect", message, help="use the `remove` pass"))
            elif name.lower().lstrip("!@") in map(str.lower, present):
                message = f"`drop` names `{name}`, which the module does not have"
                log.warn(warning("no-effect", message, help=did_you_mean(name, present)))


def _without_arrays(module: Module, arrays: set[str]) -> Module:
    module = remove_symbols(module, arrays)
    for user in module.symbols.values() if arrays else ():
        for name in symbol_references(user, "@"):
            if name in arrays:
                message = f"`drop` cannot remove `{plain(name)}`: `{plain(user.name)}` uses it"
                raise failure("undefined-reference", message)
    return module


def _keys(module: Module, flag: Flag) -> tuple[str, ...]:
    """The flag goes if any of these is dropped: its own key, or that of a flag it requires."""
    if flag.behaviour == Behaviour.REQUIRE:
        return flag.key, *operands_of(module.metadata, flag.value)[:1]
    return (flag.key,)
