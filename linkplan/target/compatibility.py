"""Whether one function's code may be compiled as part of another."""

import re
from functools import cache, lru_cache

from linkplan.ir.attributes import attribute_list, attribute_value
from linkplan.ir.body.reader import open_function
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain
from linkplan.ir.tables.opcodes import CALLS
from linkplan.target.features import (
    FeatureTable,
    Processor,
    feature_table,
    processor_in,
    processor_of,
    table_rows,
)
from linkplan.target.triple import architecture

_VECTOR = re.compile(r"<\d+ x [^<>]*>(?!\*)")


def inlining_obstacle(module: Module, caller: Symbol, callee: Symbol) -> str:
    """Why their targets forbid inlining `callee` into `caller`; "" if they allow it."""
    ours, theirs = _subtarget(module, caller), _subtarget(module, callee)
    if ours == theirs:
        return ""
    table = feature_table(module.triple)
    if missing := _missing(table, ours, theirs):
        return f"the caller lacks {', '.join(missing)}"
    if theirs.cpu not in table.cpus and theirs.cpu not in ("", ours.cpu):
        return f"the callee is for the CPU `{theirs.cpu}`, and the caller is not"
    if not table.family:
        return _obstacle_without_table(architecture(module.triple), ours, theirs)
    gains_features = table.family == "x86" and _missing(table, theirs, ours)
    if gains_features and (called := _passes_vectors_to(module, callee, ours)):
        return f"the caller's features could change how vectors are passed to {called}"
    return ""


def _subtarget(module: Module, function: Symbol) -> Processor:
    """Its processor, with the features that the triple and other attributes turn on."""
    attributes = attribute_list(module.attribute_groups, function.attributes)
    processor, name = processor_in(attributes), architecture(module.triple)
    features, family = processor.features, feature_table(module.triple).family
    if name.startswith(("arm", "thumb")) and not family:
        features = ("+thumb-mode" if name.startswith("thumb") else "-thumb-mode", *features)
    is_soft = attribute_value(attributes, "use-soft-float") == "true"
    if is_soft and family != "aarch64":
        features = (*features, "+soft-float")
    return processor._replace(features=features)


def _obstacle_without_table(name: str, caller: Processor, callee: Processor) -> str:
    """A CPU's features are not known here, so any that a function leaves unsaid may be on."""
    ours, theirs = ({one[1:]: one[0] for one in side.features} for side in (caller, callee))
    extras = _extra_features(name)
    if extras is not None:
        if (caller.cpu or "generic") != (callee.cpu or "generic"):
            return f"the caller is for the CPU `{caller.cpu}`, and the callee is not"
        for feature in sorted((ours.keys() | theirs.keys()) - extras):
            if ours.get(feature) != theirs.get(feature):
                return f"the caller and the callee differ in the feature `{feature}`"
    if extras is not None or not (callee.cpu or "generic").startswith("generic"):
        off = [feature for feature, sign in ours.items() if sign == "-"]
        off = [feature for feature in off if theirs.get(feature) != "-"]
        return f"the caller turns off `{off[0]}`, and the callee does not" if off else ""
    return ""


@cache
def _extra_features(architecture_name: str) -> frozenset[str] | None:
    """Those that a caller may have beyond its callee's, or None if it may have any."""
    for family, *features in table_rows("inlining"):
        if architecture_name.replace("thumb", "arm").startswith(family):
            return frozenset(features)
    return None


@lru_cache(maxsize=4096)
def _missing(table: FeatureTable, caller: Processor, callee: Processor) -> tuple[str, ...]:
    """What the caller would need in order to take the callee, such as `+avx2`."""
    ours, theirs = (table.enabled(one, tuned=True) for one in (caller, callee))
    restrictions = table.inverted_by_inliner
    lacking = theirs - ours - table.ignored_by_inliner - restrictions
    # A CPU's tunings matter too, but would only clutter a reason that names real features.
    named = (lacking & table.enabled(callee)) or lacking
    return (
        *(f"+{name}" for name in table.strongest(named)),
        *(f"-{name}" for name in sorted(restrictions & (ours - theirs))),
    )


def _passes_vectors_to(module: Module, function: Symbol, processor: Processor) -> str:
    """Whom `function` passes vectors to that is not compiled for `processor`, or "".

    On x86 the features decide which registers carry a vector, so both sides must agree.
    """
    if not _VECTOR.search(function.body):
        return ""
    for instruction in open_function(function).instructions():
        if instruction.opcode not in CALLS or not _VECTOR.search(instruction.text):
            continue
        callee = instruction.call.callee
        if callee.assembly:
            continue
        if (called := module.symbols.get(callee.text)) is None:
            return "a function pointer"
        theirs = processor_of(module, called)._replace(tune_cpu=processor.tune_cpu)
        if not called.is_reserved and theirs != processor:
            return f"`{plain(called.name)}`"
    return ""
