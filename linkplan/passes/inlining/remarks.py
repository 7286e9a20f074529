"""LLVM's inlining remarks as verdicts on the code that is left.

LLVM also remarks on calls that it inlines at a later attempt, and on code that it then discards.
It inlines an extension's function into its wrapper, say, and drops the wrapper. Those remarks are
left out, so a function has a "not inlined" verdict exactly when the result still uses it.
"""

from collections.abc import Iterator, Sequence

from linkplan.ir.module import Module
from linkplan.ir.names import plain
from linkplan.ir.scanning.references import references
from linkplan.journal.events import InlineVerdict
from linkplan.link.importing.search_path import c_function
from linkplan.toolchain.postgres_opt import Remark

CONFLICTING_WRAPPER = (
    "LLVM finds conflicting attributes: the server's wrapper for an extension's function has no "
    "`target-cpu`, and its caller has one"
)


def remaining_calls(module: Module) -> dict[tuple[str, str], bool]:
    """Each caller and callee in the code that will be compiled, and whether the call is direct."""
    symbols = module.symbols
    waiting = [s for s in symbols.values() if s.linkage == "external" and not s.is_declaration]
    seen = {symbol.name for symbol in waiting}
    calls = {}
    for user in waiting:
        for name in dict.fromkeys(references(user.body, "@")):
            used = symbols[name]
            if used.kind == "function" and not used.is_reserved:
                calls[plain(user.name), plain(name)] = f"{name}(" in user.body
            if name not in seen and used.linkage != "available_externally":
                seen.add(name)
                waiting.append(used)
    return calls


def verdicts(
    before: Module, after: Module, remarks: Sequence[Remark], *, has_inliner: bool
) -> Iterator[InlineVerdict]:
    calls = remaining_calls(after)
    survivors = {plain(name) for name, symbol in after.symbols.items() if symbol.is_emitted}
    for remark in _inlined_into(survivors, remarks):
        yield InlineVerdict(remark.caller, remark.callee, True, _reason(remark))
    had_body = {plain(name) for name, symbol in before.symbols.items() if not symbol.is_declaration}
    refusals = [remark for remark in remarks if not remark.inlined]
    by_call = {(remark.caller, remark.callee): remark for remark in refusals}
    by_callee = {remark.callee: remark for remark in refusals}
    for (caller, callee), is_direct in calls.items():
        if callee not in had_body:
            continue
        if not is_direct:
            reason = "it is called through its address"
        elif refusal := by_call.get((caller, callee)) or by_callee.get(callee):
            reason = _reason(refusal)
        elif not has_inliner:
            reason = "this server runs LLVM's inliner only when it optimises"
        else:
            reason = "the call became direct only after LLVM's inliner had run"
        yield InlineVerdict(caller, callee, False, reason)


def _inlined_into(survivors: set[str], remarks: Sequence[Remark]) -> list[Remark]:
    """Backwards, since a body brings along what was inlined into it earlier."""
    kept, reaching = [], set(survivors)
    for remark in reversed(remarks):
        if remark.inlined and remark.caller in reaching:
            reaching.add(remark.callee)
            kept.append(remark)
    return kept[::-1]


def _reason(remark: Remark) -> str:
    if remark.threshold:
        return f"LLVM puts its cost at {remark.cost}, against a threshold of {remark.threshold}"
    if remark.reason == "conflicting attributes" and c_function(remark.callee) != remark.callee:
        return CONFLICTING_WRAPPER
    return f"LLVM says: {remark.reason or 'it would make its caller too costly to inline'}"
