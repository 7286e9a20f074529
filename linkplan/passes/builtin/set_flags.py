"""Changes the values of module flags, such as `wchar_size` or `PIC Level`.

Each flag keeps its type, and its rule for merging. None is added, since a name does not tell those.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from linkplan.diagnostics import did_you_mean, failure, warning
from linkplan.ir.metadata.flags import Behaviour, Flag, integer_value, module_flags, with_flags
from linkplan.ir.metadata.nodes import operands_of
from linkplan.ir.module import Module
from linkplan.ir.names import plain
from linkplan.passes.base import ModuleContext, ModulePass
from linkplan.passes.options import convert
from linkplan.passes.properties import BODY_PROPERTIES, Contract


@dataclass(frozen=True)
class SetFlags(ModulePass):
    name = "set-flags"
    contract = Contract(preserves=BODY_PROPERTIES)

    values: tuple[tuple[str, int], ...]

    @classmethod
    def from_options(cls, options: object) -> Self:
        if not options or not isinstance(options, Mapping):
            raise ValueError("it needs a mapping, as in `{set-flags: {wchar_size: 2}}`")
        return cls(tuple((str(key), convert(value, int, key)) for key, value in options.items()))

    def run(self, module: Module, context: ModuleContext) -> Module:
        flags, wanted = module_flags(module), dict(self.values)
        present = [plain(flag.key) for flag in flags]
        for name in (name for name in wanted if name not in present):
            message = f"`set-flags` names `{name}`, and the module has no such flag"
            context.log.warn(warning("no-effect", message, help=did_you_mean(name, present)))
        return with_flags(module, [_changed(flag, wanted, module) for flag in flags])


def _changed(flag: Flag, wanted: Mapping[str, int], module: Module) -> Flag:
    if flag.behaviour == Behaviour.REQUIRE:
        key, value = operands_of(module.metadata, flag.value)
        if plain(key) in wanted and wanted[plain(key)] != integer_value(value):
            message = f"the flag `{plain(flag.key)}` requires `{plain(key)}` to stay as it is"
            raise failure("module-flag-conflict", message, help="`drop` that flag first")
    name, type = plain(flag.key), flag.value.partition(" ")[0]
    if name not in wanted:
        return flag
    if integer_value(flag.value) is None or not 0 <= wanted[name] < 2 ** int(type[1:]):
        message = f"`set-flags` cannot give {wanted[name]} to `{name}`, which is `{flag.value}`"
        raise failure("invalid-pass-option", message)
    return flag._replace(value=f"{type} {wanted[name]}")
