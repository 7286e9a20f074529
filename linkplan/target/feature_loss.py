"""Taking a feature from code that was compiled with it."""

from linkplan.diagnostics import Diagnostic, LinkplanError, warning
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain
from linkplan.journal.log import Log
from linkplan.target.features import feature_table
from linkplan.target.intrinsic_features import missing_feature_error, unsupported_intrinsics
from linkplan.target.processor import processor_of

_NAMES_SHOWN = 3
# AArch64's `generic` CPU has these tracing units, which most real ones lack and no code relies on.
_NEVER_MISSED = frozenset({"ete", "trbe"})


def check_feature_loss(before: Module, after: Module, log: Log, cause: str) -> None:
    """Warns of each set of features that functions lost; raises where an intrinsic needs one."""
    table = feature_table(after.triple)
    losers: dict[frozenset[str], list[Symbol]] = {}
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
        losers.setdefault(lost, []).append(new)
        unsupported_before = unsupported_intrinsics(before, old, old.body)
        for intrinsic, feature in unsupported_intrinsics(after, new, new.body):
            if (intrinsic, feature) not in unsupported_before:
                note = f"the feature is taken away by {cause}"
                hint = f"keep `+{feature}`, or use the `attributes` pass with `only` for the rest"
                errors.append(missing_feature_error(new, intrinsic, feature, note, hint))
    if errors:
        raise LinkplanError(*errors)
    for lost, functions in losers.items():
        features = ", ".join(f"+{name}" for name in table.strongest(lost))
        log.warn(
            warning(
                "feature-removed",
                f"{_some_of(functions)} compiled with {features}, taken away by {cause}",
                functions[0].origin,
                help="the code may rely on that, as in how it passes vectors; if you can, "
                "compile it for the lesser target",
            )
        )


def _some_of(functions: list[Symbol]) -> str:
    names = ", ".join(f"`{plain(function.name)}`" for function in functions[:_NAMES_SHOWN])
    if len(functions) > _NAMES_SHOWN:
        names += f" and {len(functions) - _NAMES_SHOWN:,} more"
    return f"{names} {'was' if len(functions) == 1 else 'were'}"
