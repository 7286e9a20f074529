"""A function that one input declares in one way, and another defines in another.

The IR is valid, but such a call has undefined behaviour, and `-O2` may turn it into `unreachable`.
"""

from collections.abc import Iterator
from functools import lru_cache

from linkplan.diagnostics import Diagnostic, warning
from linkplan.ir.module import Symbol
from linkplan.ir.names import plain, shown
from linkplan.ir.scanning.types import function_type
from linkplan.ir.tables.keywords import CALLING_CONVENTIONS
from linkplan.link.destination import Arrival, Destination, Entry
from linkplan.link.hazards import PASSED_ELSEWHERE


def mismatched_calls(destination: Destination) -> Iterator[Diagnostic]:
    """One warning for each function, with the first input that disagrees."""
    reported: set[Entry] = set()
    agreed: dict[Entry, tuple[str, str]] = {}  # most inputs have a declaration from one header
    for arrival in destination.arrivals:
        for name, entry in arrival.entries.items():
            if entry.arrival is arrival or entry.symbol.content is None or entry in reported:
                continue
            declared, defined = arrival.module.symbols[name], entry.symbol
            signature = declared.type, declared.parameters
            if declared.kind != "function" or agreed.get(entry) == signature:
                continue
            if defined.kind == "alias":
                defined = entry.arrival.aliases.target(defined)
            if _is_plainly_alike(declared, defined):
                agreed[entry] = signature
            elif found := _mismatch(declared, arrival, defined, entry.arrival):
                reported.add(entry)
                yield found


def _is_plainly_alike(declared: Symbol, defined: Symbol) -> bool:
    """True of nearly every declaration and its definition, which then need not be parsed."""
    if defined.kind != "function" or "byval" in defined.parameters:  # its size is not in the text
        return False
    return _gist(declared.type, declared.parameters) == _gist(defined.type, defined.parameters)


@lru_cache(maxsize=1 << 14)
def _gist(result: str, parameters: str) -> tuple[object, ...]:
    word = result.split(None, 1)[0]
    convention = result if word.startswith("cc") else word * (word in CALLING_CONVENTIONS)
    elsewhere = [parameters.count(f" {attribute}") for attribute in PASSED_ELSEWHERE]
    return convention, function_type(result, parameters), elsewhere


def _mismatch(
    declared: Symbol, user: Arrival, defined: Symbol, owner: Arrival
) -> Diagnostic | None:
    from linkplan.link.hazards.interfaces import Interface

    if defined.kind not in ("function", "variable"):
        return None  # an ifunc's convention and attributes are those of whatever it resolves to
    used = Interface(declared, user)
    if defined.kind == "variable":
        what, ours, theirs = "type", str(used), f"global {shown(defined.type)}"
    elif used.convention != (real := Interface(defined, owner)).convention:
        what, ours, theirs = "calling convention", used.convention, real.convention
    elif not used.fits(real):
        what, ours, theirs = "signature", str(used), str(real)
    else:
        return None
    name, kept = declared.name, (entry.symbol for entry in user.held if entry.arrival is user)
    if used.may_stand_for_anything:
        matters = any(f"{name}(" in user.module.body(symbol) for symbol in kept)
    else:
        matters = any(name in user.module.references(symbol) for symbol in kept)
    return _warning(what, declared, defined, ours, theirs) if matters else None


def _warning(what: str, declared: Symbol, defined: Symbol, used: str, real: str) -> Diagnostic:
    return warning(
        "call-mismatch",
        f"`{plain(declared.name)}` is declared with one {what} and defined with another",
        declared.origin,
        notes=[f"{declared.origin} has `{used}`", f"{defined.origin} defines it with `{real}`"],
        help="make the declaration match; an optimiser may treat such a call as unreachable",
    )
