"""Runs a pipeline of LLVM's own `opt`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from linkplan.diagnostics import LinkplanError, Place
from linkplan.ir.module import Module
from linkplan.ir.names import is_numbered, plain
from linkplan.ir.reader import parse_module
from linkplan.ir.writer import module_text
from linkplan.journal.events import Dropped, LinkageChanged, Renamed
from linkplan.journal.log import Log
from linkplan.passes.base import ModuleContext, ModulePass
from linkplan.passes.lost_names import unnamed_successors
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
        context.log.warnings += produced.warnings
        result = parse_module(produced.content, module.name)
        unnamed = unnamed_successors(module, result)
        result = _with_origins(result, module, unnamed)
        self._record_changes(module, result, unnamed, context.log)
        self._check_features(module, result)
        return replace(result, version=produced.version)

    def _record_changes(
        self, before: Module, after: Module, unnamed: Mapping[str, str | None], log: Log
    ) -> None:
        by = f"`opt -passes={self.pipeline}`"
        for name, old in before.symbols.items():
            new = after.symbols.get(name)
            if old.is_declaration or is_numbered(name):
                continue
            if number := unnamed.get(name):
                reason = f"{by} took its name away"
                log.record(Renamed(plain(number), plain(name), str(old.origin), reason))
            elif new is None or new.is_declaration:
                what = "removed it or its name" if name in unnamed else "removed it"
                log.record(Dropped(plain(name), str(old.origin), f"{by} {what}"))
            elif new.linkage != old.linkage:
                log.record(
                    LinkageChanged(plain(name), old.linkage, new.linkage, f"{by} changed it")
                )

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


def _with_origins(result: Module, original: Module, unnamed: Mapping[str, str | None]) -> Module:
    """Lines in `opt`'s output mean nothing to the user."""
    origins = {n: symbol.origin for n, symbol in original.symbols.items() if not is_numbered(n)}
    origins |= {new: original.symbols[old].origin for old, new in unnamed.items() if new}
    symbols = {
        name: symbol._replace(origin=origins.get(name, Place(original.name)))
        for name, symbol in result.symbols.items()
    }
    return replace(
        result, symbols=symbols, origins=original.origins, source_filename=original.source_filename
    )
