"""What the passes that edit symbols share: they choose them by `only`, `kind` and `keep`."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

from linkplan.diagnostics import did_you_mean, warning
from linkplan.ir.module import Kind, Module, Symbol
from linkplan.ir.names import plain
from linkplan.journal.events import Log
from linkplan.passes.base import ModulePass
from linkplan.passes.properties import BODY_PROPERTIES, Contract
from linkplan.patterns import NamePatterns, is_literal, matching

KINDS: tuple[str, ...] = get_args(Kind)
_MAX_WARNINGS = 10


@dataclass(frozen=True, kw_only=True)
class SymbolPass(ModulePass):
    """It changes the headers of the symbols that `only` and `kind` select, and no instruction."""

    contract = Contract(preserves=BODY_PROPERTIES)
    needs_only_headers = True

    only: tuple[str, ...] | None = None  # names and patterns; None selects every name
    kind: tuple[str, ...] = ()  # none selects every kind

    def __post_init__(self) -> None:
        check_choices("kind", self.kind, KINDS)

    def select(
        self, module: Module, log: Log, by_default: Callable[[Symbol], bool] = lambda _: True
    ) -> list[Symbol]:
        """The selected symbols, in the module's order. LLVM's own are never among them.

        `by_default` says which symbols the pass takes without `only`. Any other, such as a
        declaration, must be in `only` by its exact name. So `only: ["*"]` means the same as none.
        """
        kinds = self.kind or KINDS
        symbols = [s for s in module.symbols.values() if s.kind in kinds and not s.is_reserved]
        if self.only is None:
            return list(filter(by_default, symbols))
        named = named_symbols(module, self.only, f"`only` of `{self.name}`", log)
        exact = NamePatterns(name for name in NamePatterns(self.only).wanted if "*" not in name)
        return [s for s in symbols if s.name in named and (by_default(s) or plain(s.name) in exact)]


def named_symbols(module: Module, patterns: Sequence[str], option: str, log: Log) -> set[str]:
    """The IR names of the symbols that the list `patterns` selects. Messages call it `option`.

    An exact name that matches nothing is likely a typo, and warns.
    """
    if not patterns:
        return set()
    wanted, known = NamePatterns(patterns), {plain(name): name for name in module.symbols}
    written = dict.fromkeys(pattern.removeprefix("!") for pattern in patterns)
    unknown = [name for name in written if "*" not in name and not matching(name, known)]
    for name in unknown[:_MAX_WARNINGS]:
        message = f"{option} names `{name}`, which the module does not have"
        log.warn(warning("unknown-symbol", message, help=did_you_mean(name, known)))
    if len(unknown) > _MAX_WARNINGS:
        more = len(unknown) - _MAX_WARNINGS
        log.warn(warning("unknown-symbol", f"{option} has {more:,} more such names"))
    candidates = known.keys() & wanted.wanted if all(map(is_literal, wanted.wanted)) else known
    return {known[name] for name in candidates if name in wanted}


def check_choices(option: str, given: Iterable[str], allowed: Collection[str]) -> None:
    """Raises ValueError, with words for the user, for a value that is not `allowed`."""
    for value in given:
        if value not in allowed:
            hint = did_you_mean(value, allowed) or f"use {', '.join(sorted(allowed))}"
            raise ValueError(f"`{option}` cannot be `{value}`; {hint}")
