"""AArch64's Scalable Matrix Extension, where a call may switch the processor's state.

A function runs in streaming mode or not, and may hold values in the ZA and ZT0 registers. The code
generator switches modes and saves those registers around a call. An inlined copy gets no such
care, which does no harm as long as the copy has only plain instructions.
"""

from typing import NamedTuple

from linkplan.ir.attributes import Attributes
from linkplan.passes.inlining.callee import Callee

_SHARING = ("in", "out", "inout", "preserves")


class _State(NamedTuple):
    mode: str  # of the body: `streaming`, `either` or `normal`
    shared: set[str]  # the registers whose values it shares with its caller
    created: set[str]  # those that it starts afresh
    is_agnostic: bool  # it preserves whatever the registers hold


def sme_obstacle(caller: Attributes, callee: Callee) -> str:
    ours, theirs = _state(caller), _state(callee.attributes)
    if (ours.mode, theirs.mode) == ("normal", "streaming"):
        return "the callee runs in streaming mode, and the caller does not"
    if theirs.created:
        return f"the callee sets up {min(theirs.created).upper()} for itself"
    switches = theirs.mode not in (ours.mode, "either") or _saves_registers(ours, theirs)
    if switches and _may_depend_on_state(callee):
        return "the call switches SME's state, on which the callee's code may depend"
    return ""


def _state(attributes: Attributes) -> _State:
    def has(*names: str) -> bool:
        return any(f'"aarch64_{name}"' in attributes for name in names)

    mode = "either" if has("pstate_sm_compatible") else "normal"
    return _State(
        mode="streaming" if has("pstate_sm_enabled", "pstate_sm_body") else mode,
        shared={one for one in ("za", "zt0") if has(*(f"{how}_{one}" for how in _SHARING))},
        created={one for one in ("za", "zt0") if has(f"new_{one}")},
        is_agnostic=has("za_state_agnostic"),
    )


def _saves_registers(caller: _State, callee: _State) -> bool:
    held = caller.shared | caller.created
    return not callee.is_agnostic and (
        caller.is_agnostic or ("za" in held and not callee.shared) or "zt0" in held - callee.shared
    )


def _may_depend_on_state(callee: Callee) -> bool:
    """Assembly, an intrinsic or a support routine may. So does the length of a scalable vector."""
    special = ("asm", "@llvm.", "@__arm_")
    calls_special = any(one.call.callee.text.startswith(special) for one in callee.calls)
    return calls_special or "<vscale " in callee.symbol.body
