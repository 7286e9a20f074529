"""Which of two symbols with one name wins, and what they must agree on afterwards."""

from collections.abc import Callable
from typing import NamedTuple

from linkplan.ir.module import LINKONCE_LINKAGES, WEAK_LINKAGES, Symbol

_VISIBILITIES = ("", "protected", "hidden")  # from the least strict to the most
_ADDRESS_PROMISES = ("", "local_unnamed_addr", "unnamed_addr")  # from weakest to strongest
_GIVE_WAY = LINKONCE_LINKAGES | WEAK_LINKAGES


class Replace(NamedTuple):
    reason: str  # why the incoming definition replaces the existing one


class Keep(NamedTuple):
    reason: str  # why the existing definition stays


class Clash(NamedTuple):
    reason: str = "both are strong definitions"


Resolution = Replace | Keep | Clash


def is_strong(symbol: Symbol) -> bool:
    return symbol.linkage == "external" and symbol.content is not None


def gives_way(symbol: Symbol) -> bool:
    """Whether it is a definition that a strong one replaces."""
    return symbol.linkage in _GIVE_WAY or symbol.linkage == "common"


def resolve(
    existing: Symbol, incoming: Symbol, duplicates: str, is_larger: Callable[[], bool]
) -> Resolution:
    """Chooses between two definitions. `is_larger` says if `incoming` is the larger common."""
    if duplicates == "override":
        return Replace("the edge overrides duplicates")
    if incoming.linkage == "available_externally":
        return Keep("an available_externally body is only a copy")
    if existing.linkage == "available_externally":
        return Replace("the destination has only an available_externally copy")
    if incoming.linkage == "common":
        return _resolve_common(existing, is_larger)
    if incoming.linkage in WEAK_LINKAGES and existing.linkage in LINKONCE_LINKAGES:
        return Replace(f"{incoming.linkage} must be kept, and {existing.linkage} need not be")
    if incoming.linkage in _GIVE_WAY:
        return Keep(f"{incoming.linkage} gives way to the definition that is already there")
    if gives_way(existing):
        return Replace(f"a strong definition replaces a {existing.linkage} one")
    if duplicates == "keep-first":
        return Keep("the edge keeps the first of duplicates")
    return Clash()


def _resolve_common(existing: Symbol, is_larger: Callable[[], bool]) -> Resolution:
    if existing.linkage in _GIVE_WAY:
        return Replace(f"a common variable replaces a {existing.linkage} definition")
    if existing.linkage != "common":
        return Keep("a common variable gives way to a strong definition")
    if is_larger():
        return Replace("the larger of two common variables wins")
    return Keep("the first of two common variables wins unless the second is larger")


def reconcile(existing: Symbol, incoming: Symbol) -> tuple[Symbol, Symbol]:
    """Returns both symbols with the properties that the winner must have, whichever it is.

    It must keep what either side relies on, and promise only what both do.
    """
    agreed: dict[str, str | int] = {}
    if existing.visibility != incoming.visibility:
        agreed["visibility"] = max(
            existing.visibility, incoming.visibility, key=_VISIBILITIES.index
        )
    if existing.unnamed_addr != incoming.unnamed_addr:
        promises = existing.unnamed_addr, incoming.unnamed_addr
        agreed["unnamed_addr"] = min(promises, key=_ADDRESS_PROMISES.index)
    if existing.kind == incoming.kind == "variable":
        both_declare = existing.is_declaration and incoming.is_declaration
        if both_declare and existing.constant != incoming.constant:
            agreed["constant"] = False
        if existing.linkage == incoming.linkage == "common":
            agreed["alignment"] = max(existing.alignment, incoming.alignment)
    if not agreed:
        return existing, incoming
    return existing._replace(**agreed), incoming._replace(**agreed)  # type: ignore[arg-type]
