"""What a pass is: a frozen dataclass with a name, a contract, typed options and one method.

@dataclass(frozen=True)
class Internalize(ModulePass):
    name = "internalize"
    contract = Contract(preserves=BODY_PROPERTIES)
    keep: tuple[str, ...] = ()

    def run(self, module: Module, context: ModuleContext) -> Module: ...
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Self

from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain
from linkplan.journal.events import Dropped, Log
from linkplan.passes.options import fill_fields
from linkplan.passes.properties import Contract

if TYPE_CHECKING:
    from linkplan.ir.body.function import Function
    from linkplan.toolchain.tools import Toolchain


@dataclass(frozen=True)
class PassSettings:
    """How to run a pipeline. The result is the same for any `jobs`."""

    jobs: int = 1
    verify_each: bool = False
    toolchain: Toolchain | None = None
    # If given, `opt` is asked for bitcode. This is called after each run of it, with the bytes that
    # it wrote, or with b"" if it had to write text.
    keep_bitcode: Callable[[bytes], None] | None = None


@dataclass(frozen=True)
class ModuleContext:
    log: Log
    settings: PassSettings

    def record_dropped(self, symbol: Symbol, reason: str) -> None:
        self.log.record(Dropped(plain(symbol.name), str(symbol.origin), reason))


@dataclass(frozen=True)
class FunctionContext:
    """What a function pass may see and ask for, beyond its function. See docs/plugins.md.

    `module` is as it stood before this run of function passes. Read its types, attribute groups,
    metadata and headers, but no other function's body: another worker may be changing it.
    """

    module: Module
    log: Log = field(default_factory=Log)
    requested: dict[str, Symbol] = field(default_factory=dict)

    def declare(self, symbol: Symbol) -> Symbol:
        """The module's symbol of this name, which is added as `symbol` if there is none."""
        existing = self.module.symbols.get(symbol.name)
        return existing or self.requested.setdefault(symbol.name, symbol)


@dataclass(frozen=True)
class Pass(ABC):
    name: ClassVar[str]
    contract: ClassVar[Contract] = Contract()
    needs_tools: ClassVar[bool] = False
    # It changes no instruction or initializer, and looks at one only for the names in it.
    needs_only_headers: ClassVar[bool] = False

    @classmethod
    def from_options(cls, options: object) -> Self:
        """The pass for `{NAME: options}`. Raises ValueError, with words for the user."""
        return fill_fields(cls, options)


@dataclass(frozen=True)
class ModulePass(Pass):
    @abstractmethod
    def run(self, module: Module, context: ModuleContext) -> Module: ...


@dataclass(frozen=True)
class FunctionPass(Pass):
    @abstractmethod
    def run(self, function: Function, context: FunctionContext) -> bool:
        """Changes `function` in place, and says whether it did."""
