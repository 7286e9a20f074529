"""Reasons why inlining a call would change the program. Each function gives one, or "".

`forced` says that the call or the callee is `alwaysinline`, which overrides all but what would
miscompile.
"""

from typing import NamedTuple

from linkplan.ir.attributes import AttributesByName
from linkplan.ir.body.errors import malformed
from linkplan.ir.grammar.symbols import parse_extras
from linkplan.ir.grammar.values import Attribute, Call
from linkplan.ir.module import Symbol
from linkplan.ir.tables.attributes import inlining_rule
from linkplan.passes.inlining.workspace import Callee, CallSite, Workspace, personality_of

# LLVM's limit, in bytes, on the frame that a function may add to each level of a recursion.
MAX_FRAME_IN_RECURSION = 1024

_DENORMALS = '"denormal-fp-math"'
_UNSPLIT_COROUTINE = ("presplitcoroutine", '"coroutine.presplit"')


def header_obstacle(
    caller: Symbol, call: Call, callee: Symbol, workspace: Workspace, *, forced: bool
) -> str:
    """What rules the call out without a look inside the callee."""
    if callee.kind != "function":
        return f"the callee is {'a' if callee.kind == 'variable' else 'an'} {callee.kind}"
    if callee.is_declaration:
        return "the module only declares the callee"
    if replaceable := workspace.interposition.why_replaceable(callee):
        return f"the callee {replaceable}"
    if call.callee.text != callee.name:
        return "the call goes through a cast"
    if "noinline" in workspace.attributes_at(call):
        return "the call is `noinline`"
    if not forced and "noinline" in workspace.attributes(callee):
        return "the callee is `noinline`"
    if not forced and "optnone" in workspace.attributes(caller):
        return "the caller is `optnone`"
    if callee.name in workspace.address_taken:
        return "the address of a block of the callee is taken"
    return ""


def site_obstacle(site: CallSite, workspace: Workspace, *, forced: bool) -> str:
    caller, callee = workspace.attributes(site.caller.symbol), site.callee
    obstacle = (
        _attribute_obstacle(caller, callee.attributes, forced=forced)
        or callee.body_obstacle
        or _call_obstacle(site, workspace)
        or _runtime_obstacle(site)
        or _context_obstacle(caller, callee)
    )
    if obstacle or forced:
        return obstacle
    is_recursive = site.caller.symbol.name in workspace.recursive
    return _sme_obstacle(caller, callee) or _frame_obstacle(caller, callee, is_recursive)


def _attribute_obstacle(caller: AttributesByName, callee: AttributesByName, *, forced: bool) -> str:
    """The rule for each attribute is in its row of `ir/tables/attributes.py`."""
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


def _same(ours: Attribute, theirs: Attribute) -> bool:
    return ours.text == theirs.text if ours.string is None else ours.string == theirs.string


def _denormals_fit(caller: AttributesByName, callee: AttributesByName, key: str) -> bool:
    modes = zip(_denormal_modes(caller, key), _denormal_modes(callee, key), strict=True)
    return all(theirs in (ours, "dynamic") for ours, theirs in modes)


def _denormal_modes(attributes: AttributesByName, key: str) -> tuple[str, str]:
    """Those for results and for operands. The modes of `float` default to the general ones."""
    attribute = attributes.get(key) or attributes.get(_DENORMALS)
    results, _, operands = ((attribute and attribute.string) or "").partition(",")
    return results or "ieee", operands or results or "ieee"


def _context_obstacle(caller: AttributesByName, callee: Callee) -> str:
    """Code that is fine in the callee, but not in a coroutine or a `strictfp` function."""
    if callee.grows_stack and not caller.keys().isdisjoint(_UNSPLIT_COROUTINE):
        return "the callee grows the stack, which a coroutine may not before it is split"
    if "strictfp" in caller.keys() - callee.attributes and callee.computes_with_floats:
        return "the caller is `strictfp`, and the callee's floating point operations are not"
    return ""


def _frame_obstacle(caller: AttributesByName, callee: Callee, is_recursive: bool) -> str:
    """A slot of the callee lasts for the call. In a copy, it lasts as long as the caller runs."""
    limit = caller.get('"inline-max-stacksize"')
    if limit and (size := callee.frame_size) > number_in(limit):
        return f"the callee's frame of {size:,} bytes is over the caller's {limit.name}"
    if is_recursive and callee.grows_stack:
        return "the caller is recursive, and the callee's frame has no fixed size"
    if is_recursive and callee.frame_size > MAX_FRAME_IN_RECURSION:
        return f"the caller is recursive, and the callee's frame has {callee.frame_size:,} bytes"
    return ""


def number_in(attribute: Attribute) -> int:
    """4096 for `"stack-probe-size"="4096"`, and 0 for a value that is no number."""
    try:
        return int(attribute.string or "", 0)
    except ValueError:
        return 0


def _call_obstacle(site: CallSite, workspace: Workspace) -> str:
    call, signature = site.instruction.call, site.callee.function.signature
    if "musttail" in site.instruction.operation.flags:
        return "the call is `musttail`"
    if call.bundles:
        return "the call has operand bundles"
    argument_types = [argument.type for argument in call.arguments]
    if call.signature != signature.type or argument_types != list(signature.type.parts[1:]):
        return "the call and the callee differ in type"
    if call.convention != signature.convention:
        return "the call and the callee differ in calling convention"
    for argument, parameter in zip(call.arguments, signature.parameters, strict=True):
        names = [attribute.name for attribute in argument.attributes + parameter.attributes]
        if special := next((name for name in names if inlining_rule(name) == "never"), None):
            return f"an argument is `{special}`"
        spaces = argument.type.address_space, workspace.layout.alloca_address_space
        if "byval" in names and any(spaces):
            return "a `byval` argument or the stack is outside address space 0"
    if site.callee.grows_stack and workspace.layout.alloca_address_space:
        return "the callee grows a stack that is outside address space 0"
    return ""


def _runtime_obstacle(site: CallSite) -> str:
    """Garbage collection and exceptions."""
    caller, callee = site.caller.symbol, site.callee.symbol
    if callee.extras and parse_extras(callee).gc not in (None, parse_extras(caller).gc):
        return "the callee has a garbage collector that the caller has not"
    if site.callee.needs_personality and personality_of(caller) not in ("", personality_of(callee)):
        return "the caller and the callee have different personality functions"
    if site.instruction.opcode == "invoke":
        _, pad = site.instruction.operation.labels
        if pad not in site.caller.blocks:
            raise malformed(pad, "is branched to, but is no block")
        if site.caller.blocks[pad].first_after_phis.opcode != "landingpad":
            return "the call unwinds to a funclet"
    return ""


def _sme_obstacle(caller: AttributesByName, callee: Callee) -> str:
    """With AArch64's Scalable Matrix Extension, a call may switch the processor's state.

    A function runs in streaming mode or not, and may hold values in the ZA and ZT0 registers. The
    code generator switches modes and saves those registers around a call. An inlined copy gets no
    such care, which does no harm as long as the copy has only plain instructions.
    """
    ours, theirs = _sme_state(caller), _sme_state(callee.attributes)
    if (ours.mode, theirs.mode) == ("normal", "streaming"):
        return "the callee runs in streaming mode, and the caller does not"
    if theirs.created:
        return f"the callee sets up {min(theirs.created).upper()} for itself"
    switches = theirs.mode not in (ours.mode, "either") or _saves_registers(ours, theirs)
    if switches and _may_depend_on_sme(callee):
        return "the call switches SME's state, on which the callee's code may depend"
    return ""


class _SmeState(NamedTuple):
    mode: str  # of the body: `streaming`, `either` or `normal`
    shared: set[str]  # the registers whose values it shares with its caller
    created: set[str]  # those that it starts afresh
    is_agnostic: bool  # it preserves whatever the registers hold


def _sme_state(attributes: AttributesByName) -> _SmeState:
    def has(*names: str) -> bool:
        return any(f'"aarch64_{name}"' in attributes for name in names)

    sharing = ("in", "out", "inout", "preserves")
    mode = "either" if has("pstate_sm_compatible") else "normal"
    return _SmeState(
        mode="streaming" if has("pstate_sm_enabled", "pstate_sm_body") else mode,
        shared={one for one in ("za", "zt0") if has(*(f"{how}_{one}" for how in sharing))},
        created={one for one in ("za", "zt0") if has(f"new_{one}")},
        is_agnostic=has("za_state_agnostic"),
    )


def _saves_registers(caller: _SmeState, callee: _SmeState) -> bool:
    held = caller.shared | caller.created
    return not callee.is_agnostic and (
        caller.is_agnostic or ("za" in held and not callee.shared) or "zt0" in held - callee.shared
    )


def _may_depend_on_sme(callee: Callee) -> bool:
    """Assembly, an intrinsic or a support routine may. So does the length of a scalable vector."""
    special = ("asm", "@llvm.", "@__arm_")
    calls_special = any(one.call.callee.text.startswith(special) for one in callee.calls)
    return calls_special or "<vscale " in callee.symbol.body
