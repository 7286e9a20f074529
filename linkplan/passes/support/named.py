"""The symbols that a pass's option names."""

from collections.abc import Sequence

from linkplan.diagnostics import did_you_mean, warning
from linkplan.ir.module import Module
from linkplan.ir.names import plain
from linkplan.journal.log import Log
from linkplan.patterns import NamePatterns, matching

_MAX_WARNINGS = 10


def named_symbols(module: Module, patterns: Sequence[str], option: str, log: Log) -> set[str]:
    """Their names in the IR. An exact name that matches nothing is likely a typo, and warns."""
    if not patterns:
        return set()
    wanted, known = NamePatterns(patterns), {plain(name): name for name in module.symbols}
    unknown = [
        name for name in dict.fromkeys(patterns) if "*" not in name and not matching(name, known)
    ]
    for name in unknown[:_MAX_WARNINGS]:
        message = f"{option} names `{name}`, which the module does not have"
        log.warn(warning("unknown-symbol", message, help=did_you_mean(name, known)))
    if len(unknown) > _MAX_WARNINGS:
        more = len(unknown) - _MAX_WARNINGS
        log.warn(warning("unknown-symbol", f"{option} has {more:,} more such names"))
    return {name for shown, name in known.items() if shown in wanted}
