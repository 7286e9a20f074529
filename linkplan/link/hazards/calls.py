"""A function that one input declares in one way, and another defines in another.

The IR is valid, but such a call has undefined behaviour, and `-O2` may turn it into `unreachable`.
"""

from collections.abc import Iterator
from functools import lru_cache

from linkplan.diagnostics import Diagnostic, warning
from linkplan.ir.module import Symbol
from linkplan.ir.names import plain
from linkplan.ir.references import symbol_references
from linkplan.ir.tables.keywords import CALLING_CONVENTIONS
from linkplan.ir.types import function_type
from linkplan.link.destination import Arrival, Destination, Entry
from linkplan.link.hazards import PASSED_IN_MEMORY


def mismatched_calls(destination: Destination) -> Iterator[Diagnostic]:
    """One warning for each function, with the first input that disagrees."""
    reported: set[Entry] = set()
    for arrival in destination.arrivals:
        for name, entry in arrival.entries.items():
            if entry.arrival is arrival or entry.symbol.content is None or entry in reported:
                continue
            declared, defined = arrival.module.symbols[name], entry.symbol
            if defined.kind == "alias":
                defined = entry.arrival.aliases.target(defined)
            if not declared.kind == defined.kind == "function":
                continue
            if _gist(declared.type, declared.parameters) == _gist(defined.type, defined.parameters):
                continue
            if found := _mismatch(declared, arrival, defined, entry.arrival):
                reported.add(entry)
                yield found


@lru_cache(maxsize=1 << 14)
def _gist(result: str, parameters: str) -> tuple[object, ...]:
    """Equal for nearly every declaration and its definition, which then need not be parsed."""
    word = result.split(None, 1)[0]
    convention = result if word.startswith("cc") else word * (word in CALLING_CONVENTIONS)
    in_memory = [parameters.count(f"{attribute}(") for attribute in PASSED_IN_MEMORY]
    return convention, function_type(result, parameters), in_memory


def _mismatch(
    declared: Symbol, user: Arrival, defined: Symbol, owner: Arrival
) -> Diagnostic | None:
    from linkplan.link.hazards.interfaces import Interface

    used, real = Interface(declared, user.module), Interface(defined, owner.module)
    name, kept = declared.name, (entry.symbol for entry in user.held if entry.arrival is user)
    if used.convention != real.convention:
        if any(name in symbol_references(symbol, "@") for symbol in kept):
            return _warning(
                "calling convention", declared, defined, used.convention, real.convention
            )
    # To take only an address, C programs and clang itself declare a function as `void ()`.
    elif not used.fits(real) and any(f"{name}(" in symbol.body for symbol in kept):
        return _warning("signature", declared, defined, str(used), str(real))
    return None


def _warning(what: str, declared: Symbol, defined: Symbol, used: str, real: str) -> Diagnostic:
    return warning(
        "call-mismatch",
        f"`{plain(declared.name)}` is declared with one {what} and defined with another",
        declared.origin,
        notes=[f"{declared.origin} has `{used}`", f"{defined.origin} defines it with `{real}`"],
        help="make the declaration match; an optimiser may treat such a call as unreachable",
    )
