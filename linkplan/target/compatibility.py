"""Whether one function's code may be compiled as part of another."""

import re
from functools import lru_cache

from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import NAME, plain
from linkplan.target.features import FeatureTable, Processor, feature_table
from linkplan.target.processor import processor_of

_VECTOR = re.compile(r"<\d+ x [^<>]*>(?!\*)")
_CALL = re.compile(r"\b(?:call|invoke) ([^\n]*)")
_CALLEE = re.compile(rf"([@%]{NAME})\(")


def inlining_obstacle(module: Module, caller: Symbol, callee: Symbol) -> str:
    """Why their targets forbid inlining `callee` into `caller`; "" if they allow it."""
    ours, theirs = processor_of(module, caller), processor_of(module, callee)
    if ours == theirs:
        return ""
    table = feature_table(module.triple)
    if missing := _missing(table, ours, theirs):
        return f"the caller lacks {', '.join(missing)}"
    if theirs.cpu not in table.cpus and theirs.cpu not in ("", ours.cpu):
        return f"the callee is for the CPU `{theirs.cpu}`, and the caller is not"
    gains_features = table.family == "x86" and _missing(table, theirs, ours)
    if gains_features and (called := _passes_vectors_to(module, callee, ours)):
        return f"the caller's features could change how vectors are passed to {called}"
    return ""


@lru_cache(maxsize=4096)
def _missing(table: FeatureTable, caller: Processor, callee: Processor) -> tuple[str, ...]:
    ours, theirs = (table.enabled(one, tuned=True) for one in (caller, callee))
    restrictions = table.inverted_by_inliner
    lacking = theirs - ours - table.ignored_by_inliner - restrictions
    # A CPU's tunings matter too, but would only clutter a reason that names real features.
    named = lacking & table.enabled(callee) or lacking
    return (
        *(f"+{name}" for name in table.strongest(named)),
        *(f"-{name}" for name in sorted(restrictions & (ours - theirs))),
    )


def _passes_vectors_to(module: Module, function: Symbol, processor: Processor) -> str:
    """On x86 the features decide which registers carry a vector, so both sides must agree."""
    for call in _CALL.findall(function.body) if _VECTOR.search(function.body) else ():
        found = _CALLEE.search(call)
        called = module.symbols.get(found[1]) if found else None
        if not _VECTOR.search(call) or (not found and " asm " in call):
            continue
        if called is None:
            return "a function pointer"
        theirs = processor_of(module, called)._replace(tune_cpu=processor.tune_cpu)
        if not called.is_reserved and theirs != processor:
            return f"`{plain(called.name)}`"
    return ""
