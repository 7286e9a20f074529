"""The features that a target's intrinsics need. IR without them verifies, and then aborts llc."""

import re
from functools import cache, lru_cache

from linkplan.diagnostics import Diagnostic, error
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain
from linkplan.ir.scanning.references import references
from linkplan.target.features import feature_table, table_rows
from linkplan.target.processor import processor_of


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
        for choices in needed_features(name)
        if enabled.isdisjoint(choices)
    ]


@lru_cache(maxsize=4096)
def needed_features(intrinsic: str) -> tuple[tuple[str, ...], ...]:
    """It needs one feature of each tuple."""
    return tuple(choices for pattern, choices in _rules() if pattern.match(intrinsic))


def missing_feature_error(
    function: Symbol, intrinsic: str, feature: str, cause: str, help: str
) -> Diagnostic:
    message = (
        f"`{plain(function.name)}` would call `{plain(intrinsic)}` without `+{feature}`, "
        "which that intrinsic needs"
    )
    return error("missing-feature", message, function.origin, notes=[cause], help=help)


@cache
def _rules() -> list[tuple[re.Pattern[str], tuple[str, ...]]]:
    return [
        (re.compile(rf"@llvm\.{pattern}"), tuple(choices.split("|")))
        for pattern, choices in table_rows("intrinsics")
    ]
