"""Removes debug information, and the module flags that describe it."""

from dataclasses import dataclass

from linkplan.ir.edit import remove_symbols
from linkplan.ir.metadata.flags import DEBUG_FLAGS, module_flags, with_flags
from linkplan.ir.metadata.stripping import strip_debug, without_compile_units
from linkplan.ir.module import Module
from linkplan.ir.tables.opcodes import EVERY_DEBUG_INTRINSIC
from linkplan.passes.base import ModuleContext, ModulePass
from linkplan.passes.properties import BODY_PROPERTIES, Contract


@dataclass(frozen=True)
class StripDebug(ModulePass):
    name = "strip-debug"
    contract = Contract(preserves=BODY_PROPERTIES)

    def run(self, module: Module, context: ModuleContext) -> Module:
        module = without_compile_units(strip_debug(module))
        # LLVM's own pass leaves these, and they then fail a link over information that is gone.
        flags = [flag for flag in module_flags(module) if flag.key not in DEBUG_FLAGS]
        intrinsics = [name for name in EVERY_DEBUG_INTRINSIC if name in module.symbols]
        return remove_symbols(with_flags(module, flags), intrinsics)
