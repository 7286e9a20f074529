"""Code that lacks a feature which it needs: one that it was compiled with, or an intrinsic's.

IR that calls an intrinsic without its feature verifies, and then aborts llc.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

from linkplan.diagnostics import Diagnostic, LinkplanError, error, warning
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain
from linkplan.ir.scanning.references import references
from linkplan.journal.events import Log
from linkplan.target.features import feature_table, processor_of, table_rows

_NAMES_SHOWN = 3
_RECOMPILE = (
    "the code may rely on that, as in how it passes vectors; if you can, "
    "compile it for the lesser target"
)
# AArch64's `generic` CPU has these tracing units, which most real ones lack and no code relies on.
_NEVER_MISSED = frozenset({"ete", "trbe"})


def check_feature_loss(before: Module, after: Module, log: Log, cause: str) -> None:
    """Warns of each set of features that functions lost; raises where an intrinsic needs one."""
    table = feature_table(after.triple)
    by_lost_features: dict[frozenset[str], list[Symbol]] = {}
    errors: list[Diagnostic] = []
    for name, new in after.symbols.items():
        old = before.symbols[name]
        if new.kind != "function" or new.is_declaration or new.attributes == old.attributes:
            continue
        if (cpu := processor_of(after, new).cpu) and cpu not in table.cpus:
            continue  # what an unknown CPU has is not known either
        had = table.enabled(processor_of(before, old)) - _NEVER_MISSED
        lost = had - table.enabled(processor_of(after, new))
        if not lost:
            continue
        by_lost_features.setdefault(lost, []).append(new)
        unsupported_before = unsupported_intrinsics(before, old, old.body)
        unsupported = unsupported_intrinsics(after, new, new.body)
        errors += missing_feature_errors(
            new,
            [pair for pair in unsupported if pair not in unsupported_before],
            f"the feature is taken away by {cause}",
            "keep `+{}`, or use the `attributes` pass with `only` for the rest",
        )
    if errors:
        raise LinkplanError(*errors)
    for lost, functions in by_lost_features.items():
        features = ", ".join(f"+{name}" for name in table.strongest(lost))
        message = f"{_some_of(functions)} compiled with {features}, taken away by {cause}"
        log.warn(warning("feature-removed", message, functions[0].origin, help=_RECOMPILE))


def _some_of(functions: list[Symbol]) -> str:
    names = ", ".join(f"`{plain(function.name)}`" for function in functions[:_NAMES_SHOWN])
    if len(functions) > _NAMES_SHOWN:
        names += f" and {len(functions) - _NAMES_SHOWN:,} more"
    return f"{names} {'was' if len(functions) == 1 else 'were'}"


def unsupported_intrinsics(module: Module, function: Symbol, body: str) -> list[tuple[str, str]]:
    """The intrinsics in `body` that `function` cannot call, each with a feature that it lacks."""
    table = feature_table(module.triple)
    prefix = f"@llvm.{table.family}."
    if not table.family or prefix not in body:
        return []
    enabled = table.enabled(processor_of(module, function))
    return [
        (name, choices[0])
        for name in dict.fromkeys(references(body, "@"))
        if name.startswith(prefix)
        for choices in _needed_features(name)
        if enabled.isdisjoint(choices)
    ]


@lru_cache(maxsize=4096)
def _needed_features(intrinsic: str) -> tuple[tuple[str, ...], ...]:
    """It needs one feature of each tuple."""
    return tuple(choices for pattern, choices in _rules() if pattern.match(intrinsic))


def missing_feature_errors(
    function: Symbol, unsupported: Iterable[tuple[str, str]], cause: str, hint: str
) -> Iterator[Diagnostic]:
    """One for each intrinsic and the feature that it lacks, which fills the `{}` in `hint`."""
    for intrinsic, feature in unsupported:
        message = (
            f"`{plain(function.name)}` would call `{plain(intrinsic)}` without `+{feature}`, "
            "which that intrinsic needs"
        )
        advice = hint.format(feature)
        yield error("missing-feature", message, function.origin, notes=[cause], help=advice)


@cache
def _rules() -> list[tuple[re.Pattern[str], tuple[str, ...]]]:
    return [
        (re.compile(rf"@llvm\.{pattern}"), tuple(choices.split("|")))
        for pattern, choices in table_rows("intrinsics")
    ]
