"""Function attributes speak of a whole body. So the caller's must become true of inlined code."""

from linkplan.ir.attributes import attribute_key, attribute_value

# These change what instructions mean, or how they are instrumented.
_MUST_AGREE = (
    "strictfp",
    "sanitize_address",
    "sanitize_hwaddress",
    "sanitize_memory",
    "sanitize_memtag",
    "sanitize_thread",
    "safestack",
    "shadowcallstack",
    '"denormal-fp-math"',
    '"denormal-fp-math-f32"',
)
_PROMISES = (
    "mustprogress",
    '"approx-func-fp-math"="true"',
    '"less-precise-fpmad"="true"',
    '"no-infs-fp-math"="true"',
    '"no-nans-fp-math"="true"',
    '"no-signed-zeros-fp-math"="true"',
    '"unsafe-fp-math"="true"',
)
_DEMANDS = (
    "noimplicitfloat",
    "null_pointer_is_valid",
    "speculative_load_hardening",
    '"no-jump-tables"="true"',
    '"no-builtin',
    '"probe-stack"',
    '"stack-probe-size"',
)
_GUARD_LEVELS = ("ssp", "sspstrong", "sspreq")
_VECTOR_WIDTH = "min-legal-vector-width"


def attribute_obstacle(caller: list[str], callee: list[str]) -> str:
    differing = (set(caller) ^ set(callee)) if caller != callee else ()
    keys = set(map(attribute_key, differing))
    key = next((key for key in _MUST_AGREE if key in keys), None)
    return f"the caller and the callee differ in `{key}`" if key else ""


def merged_attributes(caller: list[str], callee: list[str]) -> list[str]:
    """The caller keeps a promise only if both make it, and takes on the callee's demands."""
    merged = {attribute_key(one): one for one in caller if one in callee or one not in _PROMISES}
    merged |= {attribute_key(one): one for one in callee if one.startswith(_DEMANDS)}
    levels = [level for level in _GUARD_LEVELS if level in caller or level in callee]
    for weaker in levels[:-1]:
        merged.pop(weaker, None)
    merged |= {level: level for level in levels[-1:]}
    ours, theirs = (attribute_value(one, _VECTOR_WIDTH) or "" for one in (caller, callee))
    key = f'"{_VECTOR_WIDTH}"'
    if not theirs.isdigit():  # any width may be needed
        merged.pop(key, None)
    elif ours.isdigit():
        merged[key] = f'{key}="{max(ours, theirs, key=lambda width: (len(width), width))}"'
    return list(merged.values())
