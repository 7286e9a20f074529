"""Reasons why inlining a call would change the program. Each function gives one, or ""."""

from typing import NamedTuple

from linkplan.ir.attributes import Attributes
from linkplan.ir.body.errors import malformed
from linkplan.ir.body.function import Function, Instruction
from linkplan.ir.grammar.symbols import parse_extras
from linkplan.ir.module import Symbol
from linkplan.ir.tables.attributes import inlining_rule
from linkplan.passes.inlining.attributes import attribute_obstacle, number_in
from linkplan.passes.inlining.callee import Callee
from linkplan.passes.inlining.sme import sme_obstacle
from linkplan.passes.inlining.workspace import Workspace

# LLVM's limit, in bytes, on the frame that a function may add to each level of a recursion.
MAX_FRAME_IN_RECURSION = 1024

_UNSPLIT_COROUTINE = ("presplitcoroutine", '"coroutine.presplit"')


class Site(NamedTuple):
    caller: Function
    instruction: Instruction  # a `call` or an `invoke`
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
    caller, callee = workspace.attributes(site.caller.symbol), site.callee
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
    """Code that is fine in the callee, but not in a coroutine or a `strictfp` function."""
    if callee.grows_stack and not caller.keys().isdisjoint(_UNSPLIT_COROUTINE):
        return "the callee grows the stack, which a coroutine may not before it is split"
    if "strictfp" in caller.keys() - callee.attributes and callee.computes_with_floats:
        return "the caller is `strictfp`, and the callee's floating point operations are not"
    return ""


def _frame_obstacle(caller: Attributes, callee: Callee, is_recursive: bool) -> str:
    """A slot of the callee lasts for the call. In a copy, it lasts as long as the caller runs."""
    limit = caller.get('"inline-max-stacksize"')
    if limit and callee.frame_size > number_in(limit):
        return (
            f"the callee's frame of {callee.frame_size:,} bytes is over the caller's {limit.name}"
        )
    if is_recursive and callee.grows_stack:
        return "the caller is recursive, and the callee's frame has no fixed size"
    if is_recursive and callee.frame_size > MAX_FRAME_IN_RECURSION:
        return f"the caller is recursive, and the callee's frame has {callee.frame_size:,} bytes"
    return ""


def personality_of(function: Symbol) -> str:
    """`personality ptr @f`, or ""."""
    personality = function.extras and parse_extras(function).constants.get("personality")
    return f"personality {personality}" if personality else ""


def _call_obstacle(site: Site, workspace: Workspace) -> str:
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


def _runtime_obstacle(site: Site) -> str:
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
