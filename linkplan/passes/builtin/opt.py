"""Runs a pipeline of LLVM's own `opt`."""

from dataclasses import dataclass
from typing import Self

from linkplan.diagnostics import LinkplanError
from linkplan.ir.module import Module
from linkplan.ir.writer import module_text
from linkplan.passes.base import ModuleContext, ModulePass
from linkplan.passes.support.opt_results import adopt
from linkplan.target.intrinsic_features import missing_feature_error, unsupported_intrinsics
from linkplan.toolchain.generate import IrText, optimize
from linkplan.toolchain.tools import Toolchain


@dataclass(frozen=True)
class Opt(ModulePass):
    name = "opt"
    needs_tools = True

    pipeline: str

    @classmethod
    def from_options(cls, options: object) -> Self:
        if not options or not isinstance(options, str):
            raise ValueError('it needs a pipeline string, as in `{opt: "default<O2>"}`')
        return cls(options)

    def run(self, module: Module, context: ModuleContext) -> Module:
        toolchain = context.settings.toolchain or Toolchain.from_environment()
        text = IrText(module.name, module_text(module), module.version)
        produced = optimize(text, self.pipeline, toolchain)
        result = adopt(produced, module, f"`opt -passes={self.pipeline}`", context.log)
        self._check_features(module, result)
        return result

    def _check_features(self, before: Module, after: Module) -> None:
        """LLVM inlines an `alwaysinline` callee whatever its features are."""
        left_to_llc = {
            feature
            for symbol in before.symbols.values()
            for _, feature in unsupported_intrinsics(before, symbol, symbol.body)
        }
        cause = f"`opt -passes={self.pipeline}` moved the call there"
        errors = [
            missing_feature_error(symbol, intrinsic, feature, cause, f"give it `+{feature}` first")
            for symbol in after.symbols.values()
            for intrinsic, feature in unsupported_intrinsics(after, symbol, symbol.body)
            if feature not in left_to_llc
        ]
        if errors:
            raise LinkplanError(*errors)
