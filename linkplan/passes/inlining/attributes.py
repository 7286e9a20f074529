"""What the function attributes of a caller and a callee mean for inlining one into the other.

The rule for each attribute is in its row of `ir/tables/attributes.py`.
"""

from linkplan.ir.attributes import Attributes
from linkplan.ir.grammar.values import Attribute
from linkplan.ir.tables.attributes import STACK_GUARDS, inlining_rule

_DENORMALS = '"denormal-fp-math"'


def attribute_obstacle(caller: Attributes, callee: Attributes, *, forced: bool) -> str:
    """Why they rule the call out, or "". `alwaysinline` overrides all but what would miscompile."""
    for key in callee | caller:
        rule, ours, theirs = inlining_rule(key), caller.get(key), callee.get(key)
        if theirs and (rule == "never" or (rule == "only forced" and not forced)):
            return f"the callee is `{key}`"
        if ours and theirs and _same(ours, theirs):
            continue
        if rule == "unknown":
            return f"the caller and the callee differ in `{key}`, which linkplan does not know"
        if rule == "strict" and theirs:
            return f"the callee is `{key}`, and the caller is not"
        if forced:
            continue
        if rule == "equal" or (rule == "denormals" and not _denormals_fit(caller, callee, key)):
            return f"the caller and the callee differ in `{key}`"
        is_covered = rule == "builtin" and '"no-builtins"' in caller
        if rule in ("required", "inherited", "builtin") and not ours and not is_covered:
            return f"the callee is `{key}`, and the caller is not"
    return ""


def merged_attributes(caller: Attributes, callee: Attributes) -> Attributes:
    """The caller's, once they also hold for the callee's code."""
    merged = {key: _merged(key, caller.get(key), callee.get(key)) for key in caller | callee}
    # A caller without a guard may be the code that sets the guard up, and so gains none.
    if not caller.keys().isdisjoint(STACK_GUARDS):
        *weaker, strongest = (guard for guard in STACK_GUARDS if guard in merged)
        merged |= dict.fromkeys(weaker) | {strongest: (caller | callee)[strongest]}
    return {key: attribute for key, attribute in merged.items() if attribute}


def number_in(attribute: Attribute) -> int:
    """4096 for `"stack-probe-size"="4096"`, and 0 for a value that is no number."""
    try:
        return int(attribute.string or "", 0)
    except ValueError:
        return 0


def _merged(key: str, ours: Attribute | None, theirs: Attribute | None) -> Attribute | None:
    match inlining_rule(key):
        case "both" if _is_on(ours) and not _is_on(theirs):
            return Attribute(key, f'{key}="false"', string="false") if key[0] == '"' else None
        case "either" | "inherited" if _is_on(theirs) and not _is_on(ours):
            return theirs
        case "least" if theirs:
            return min(ours or theirs, theirs, key=number_in)
        case "greatest" if ours:
            return theirs and max(ours, theirs, key=number_in)
    return ours


def _same(ours: Attribute, theirs: Attribute) -> bool:
    return ours.text == theirs.text if ours.string is None else ours.string == theirs.string


def _is_on(attribute: Attribute | None) -> bool:
    return attribute is not None and attribute.string not in ("", "false")


def _denormals_fit(caller: Attributes, callee: Attributes, key: str) -> bool:
    modes = zip(_denormal_modes(caller, key), _denormal_modes(callee, key), strict=True)
    return all(theirs in (ours, "dynamic") for ours, theirs in modes)


def _denormal_modes(attributes: Attributes, key: str) -> tuple[str, str]:
    """Those for results and for operands. The modes of `float` default to the general ones."""
    attribute = attributes.get(key) or attributes.get(_DENORMALS)
    results, _, operands = ((attribute and attribute.string) or "").partition(",")
    return results or "ieee", operands or results or "ieee"
