"""The reasons why inlining a call would change what the program does. Each is a clause, or ""."""

import re
from typing import NamedTuple

from linkplan.ir.body.calls import Call
from linkplan.ir.body.errors import malformed
from linkplan.ir.body.function import Function
from linkplan.ir.body.values import label_names
from linkplan.ir.module import Symbol
from linkplan.ir.names import STRING
from linkplan.ir.types import parse_type, type_start
from linkplan.passes.inlining.attributes import Attributes, attribute_obstacle, by_key, number_in
from linkplan.passes.inlining.callee import Callee
from linkplan.passes.inlining.sme import sme_obstacle
from linkplan.passes.inlining.workspace import Workspace

_CONVENTION = re.compile(r"\bcc ?\d+|\b\w+cc\b|\b(?:amdgpu|ptx|spir)_\w+")
_FRAME_PARAMETER = re.compile(r"\b(?:inalloca|preallocated|swifterror|swiftasync)\b")
_COLLECTOR = re.compile(rf"^gc\s*{STRING}")
_PERSONALITY = re.compile(r"(?:^| )(personality\b.*)", re.DOTALL)
_UNSPLIT_COROUTINE = ("presplitcoroutine", '"coroutine.presplit"')
# LLVM's limit, in bytes, on the frame that a function may add to each level of a recursion.
MAX_FRAME_IN_RECURSION = 1024


class Site(NamedTuple):
    caller: Function
    call: Call
    callee: Callee


def definition_obstacle(symbol: Symbol, workspace: Workspace) -> str:
    """Whether the module has the body that would run."""
    if symbol.kind != "function":
        return f"the callee is {'a' if symbol.kind == 'variable' else 'an'} {symbol.kind}"
    if symbol.is_declaration:
        return "the module only declares the callee"
    replaceable = workspace.interposition.why_replaceable(symbol)
    return replaceable and f"the callee {replaceable}"


def site_obstacle(site: Site, workspace: Workspace, *, forced: bool) -> str:
    caller, callee = by_key(workspace.attributes(site.caller.symbol.attributes)), site.callee
    obstacle = (
        attribute_obstacle(caller, callee.attributes, forced=forced)
        or callee.body_obstacle
        or _call_obstacle(site, workspace)
        or _runtime_obstacle(site)
        or _context_obstacle(caller, callee)
    )
    if obstacle or forced:
        return obstacle
    is_recursive = site.caller.symbol.name in workspace.recursive
    return sme_obstacle(caller, callee) or _frame_obstacle(caller, callee, is_recursive)


def _context_obstacle(caller: Attributes, callee: Callee) -> str:
    """What some kinds of function can't hold."""
    if callee.grows_stack and not caller.keys().isdisjoint(_UNSPLIT_COROUTINE):
        return "the callee grows the stack, which a coroutine may not before it is split"
    if "strictfp" in caller.keys() - callee.attributes and callee.computes_with_floats:
        return "the caller is `strictfp`, and the callee's floating point operations are not"
    return ""


def _frame_obstacle(caller: Attributes, callee: Callee, is_recursive: bool) -> str:
    """A slot of the callee lasts for the call. In a copy, it lasts as long as the caller runs."""
    limit = caller.get('"inline-max-stacksize"')
    if limit and callee.frame_size > number_in(limit):
        return f"the callee's frame of {callee.frame_size:,} bytes is over the caller's `{limit}`"
    if is_recursive and callee.grows_stack:
        return "the caller is recursive, and the callee's frame has no fixed size"
    if is_recursive and callee.frame_size > MAX_FRAME_IN_RECURSION:
        return f"the caller is recursive, and the callee's frame has {callee.frame_size:,} bytes"
    return ""


def personality_of(function: Symbol) -> str:
    """`personality ptr @f`, or ""."""
    found = _PERSONALITY.search(function.extras)
    return found[1] if found else ""


def _call_obstacle(site: Site, workspace: Workspace) -> str:
    call, symbol, parameters = site.call, site.callee.symbol, site.callee.function.parameters
    if call.head.startswith("musttail"):
        return "the call is `musttail`"
    if call.bundles:
        return "the call has operand bundles"
    arguments, (result, *expected) = call.arguments, parse_type(symbol.value_type).parts
    if call.result_type != result.text or [parse_type(one.type) for one in arguments] != expected:
        return "the call and the callee differ in type"
    if _convention(call.head) != _convention(symbol.type[: type_start(symbol.type)]):
        return "the call and the callee differ in calling convention"
    for argument, parameter in zip(arguments, parameters, strict=True):
        attributes = f"{argument.attributes} {parameter.attributes}"
        if found := _FRAME_PARAMETER.search(attributes):
            return f"an argument is `{found[0]}`"
        if "byval" in attributes and (
            "addrspace" in argument.type or workspace.layout.alloca_address_space
        ):
            return "a `byval` argument or the stack is outside address space 0"
    if site.callee.grows_stack and workspace.layout.alloca_address_space:
        return "the callee grows a stack that is outside address space 0"
    return ""


def _runtime_obstacle(site: Site) -> str:
    caller, callee = site.caller.symbol, site.callee.symbol
    if _COLLECTOR.findall(callee.extras) not in ([], _COLLECTOR.findall(caller.extras)):
        return "the callee has a garbage collector that the caller has not"
    if site.callee.needs_personality and personality_of(caller) not in (
        "",
        personality_of(callee),
    ):
        return "the caller and the callee have different personality functions"
    if site.call.destinations:
        label = label_names(site.call.destinations)[-1]
        if label not in site.caller.blocks:
            raise malformed(label, "is branched to, but is no block")
        if site.caller.blocks[label].first_after_phis.opcode != "landingpad":
            return "the call unwinds to a funclet"
    return ""


def _convention(head: str) -> str:
    found = _CONVENTION.search(head)
    return found[0].replace(" ", "") if found and found[0] != "ccc" else ""
