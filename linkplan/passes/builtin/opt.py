"""Runs a pipeline of LLVM's own `opt`."""

from dataclasses import dataclass
from typing import Self

from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.ir.module import Module
from linkplan.passes.base import ModuleContext, ModulePass
from linkplan.passes.opt_results import read_opt_result
from linkplan.passes.options import fill_fields
from linkplan.target.missing_features import missing_feature_errors, unsupported_intrinsics
from linkplan.toolchain.opt_and_llc import IrText, optimize
from linkplan.toolchain.tools import Toolchain


@dataclass(frozen=True)
class Opt(ModulePass):
    name = "opt"
    needs_tools = True

    pipeline: str
    flags: tuple[str, ...] = ()

    @classmethod
    def from_options(cls, options: object) -> Self:
        given = options if isinstance(options, dict) else {"pipeline": options}
        if not given.get("pipeline") or not isinstance(given["pipeline"], str):
            raise ValueError('it needs a pipeline string, as in `{opt: "default<O2>"}`')
        return fill_fields(cls, given)

    def run(self, module: Module, context: ModuleContext) -> Module:
        toolchain = context.settings.toolchain or Toolchain.from_environment()
        keep = context.settings.keep_bitcode
        produced = optimize(IrText.of(module), self.pipeline, toolchain, self.flags, keep)
        result = read_opt_result(produced, module, f"`opt -passes={self.pipeline}`", context.log)
        self._check_features(module, result)
        return result

    def _check_features(self, before: Module, after: Module) -> None:
        """LLVM inlines an `alwaysinline` callee whatever its features are."""
        lacked_before = {
            feature
            for symbol in before.symbols.values()
            for _, feature in unsupported_intrinsics(before, symbol, symbol.body)
        }
        cause = f"`opt -passes={self.pipeline}` moved the call there"
        errors: list[Diagnostic] = []
        for symbol in after.symbols.values():
            unsupported = unsupported_intrinsics(after, symbol, symbol.body)
            new = [(name, feature) for name, feature in unsupported if feature not in lacked_before]
            errors += missing_feature_errors(symbol, new, cause, "give it `+{}` first")
        if errors:
            raise LinkplanError(*errors)
