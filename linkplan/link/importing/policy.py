"""Which functions an `import` edge takes: the rules of PostgreSQL's JIT.

Each function that the destination declares may cost `budget`. Its cost is its instructions, with
those of the local functions and the constants that must come along. An external function that it
calls becomes a candidate of its own, with a limit that is smaller by the factor `decay`:

    int4pl (declared, limit 150) -> errstart (limit 75) -> ... (37, 18, 9, and then no further)

A candidate that was too costly is tried again if a nearer caller later raises its limit.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from linkplan.ir.module import Symbol
from linkplan.ir.names import plain
from linkplan.ir.types import parse_type
from linkplan.link.importing.member import StudiedMember
from linkplan.link.importing.search_path import SearchPath, target_of

_LEAST_LIMIT = 5
_LONGEST_CHAIN_SHOWN = 6


class Attempt(NamedTuple):
    """What came of trying one definition."""

    verdict: Literal["imported", "too-costly", "refused", "not-found"]
    reason: str
    member: StudiedMember | None = None
    cost: int = 0
    companions: tuple[str, ...] = ()  # the functions and constants that are copied with it


@dataclass
class Candidate:
    name: str
    asked_by: str  # the candidate that gave it its limit; "" if the destination declares it
    limit: int
    attempts: list[Attempt] = field(default_factory=list)  # at that limit; none while it waits

    @property
    def may_be_reconsidered(self) -> bool:
        verdicts = [attempt.verdict for attempt in self.attempts]
        return "too-costly" in verdicts and "imported" not in verdicts


class _Request(NamedTuple):
    candidate: Candidate
    extensions: tuple[str, ...]


class _Visit(NamedTuple):
    function: str
    callee_limit: int
    callees: Iterator[Symbol]


class PostgresPolicy:
    def __init__(self, path: SearchPath, decay: float, is_defined: Callable[[str], bool]) -> None:
        self._path, self._decay, self._is_defined = path, decay, is_defined
        self._candidates: dict[str, Candidate] = {}
        self._stack: list[_Request] = []
        self._imported_from: dict[str, StudiedMember] = {}

    def decide(self, declared: Iterable[str], budget: int) -> list[Candidate]:
        """Every candidate, in the order in which they were first asked for."""
        for name in declared:
            self._ask(name, budget, "", ())
        while self._stack:
            self._settle(self._stack.pop())
        return list(self._candidates.values())

    def _ask(self, name: str, limit: int, asked_by: str, extensions: tuple[str, ...]) -> None:
        known = self._candidates.get(name)
        if known is None:
            known = self._candidates[name] = Candidate(name, asked_by, limit)
            self._stack.append(_Request(known, extensions))
        elif known.limit < limit and (not known.attempts or known.may_be_reconsidered):
            if known.attempts:
                self._stack.append(_Request(known, extensions))
            known.limit, known.asked_by, known.attempts = limit, asked_by, []

    def _settle(self, request: _Request) -> None:
        candidate, extensions = request
        function, extension = target_of(candidate.name)
        if extension and extension not in extensions:
            request = _Request(candidate, (*extensions, extension))
        attempts = []
        for member in self._path.definitions(function, request.extensions):
            attempts.append(self._try(member, function, request))
            if attempts[-1].verdict == "imported":
                self._imported_from[function] = member
                break
        candidate.attempts = attempts or [
            Attempt("not-found", f"it is not defined in {self._path.describe(request.extensions)}")
        ]

    def _try(self, member: StudiedMember, function: str, request: _Request) -> Attempt:
        limit = request.candidate.limit
        if reason := self._why_unusable(member, function, request.candidate.name):
            return Attempt("refused", reason, member)
        size = member.size(function)
        if size > limit:
            reason = f"it has {size} instructions, over its limit of {limit}"
            return Attempt("too-costly", reason, member, size)
        examined = self._examine(member, function, request)
        if examined.verdict == "refused":
            return examined._replace(cost=max(examined.cost, size))
        cost = f"it costs {examined.cost}{_listed(examined.companions)}"
        if examined.cost > limit:
            reason = f"{cost}, over its limit of {limit}"
            return examined._replace(verdict="too-costly", reason=reason)
        return examined._replace(reason=f"{cost}, within its limit of {limit}")

    def _why_unusable(self, member: StudiedMember, function: str, asked_as: str) -> str:
        """Cases that PostgreSQL's own modules do not have."""
        symbol = member.module.symbols[function]
        if symbol.kind != "function":
            article = "a" if symbol.kind == "variable" else "an"
            return f"it is {article} {symbol.kind}, which has no body to import"
        if self._is_defined(function):
            return f"the destination has a definition of `{plain(function)}` already"
        if (first := self._imported_from.get(function, member)) is not member:
            return f"another `{plain(function)}` is imported, from {first.module.name}"
        if asked_as != function and parse_type(symbol.value_type).flag:
            return "it is variadic, so no wrapper can forward to it"
        return ""

    def _examine(self, member: StudiedMember, function: str, request: _Request) -> Attempt:
        """Walks the function and the local ones that it leads to, depth first."""
        cost, companions, seen = 0, dict[str, None](), {function}
        chain: list[_Visit] = []
        entering: str | None = function
        while entering or chain:
            if entering:
                needs = member.needs(entering)
                cost += needs.cost
                if needs.obstacle:
                    names = [*(visit.function for visit in chain), entering]
                    return Attempt("refused", _blame(names[1:], needs.obstacle), member, cost)
                companions |= dict.fromkeys([entering, *needs.constants])
                limit = chain[-1].callee_limit if chain else request.candidate.limit
                chain.append(_Visit(entering, int(limit * self._decay), iter(needs.functions)))
            entering = self._next_local(chain[-1], seen, request)
            if not entering:
                chain.pop()
        del companions[function]
        return Attempt("imported", "", member, cost, tuple(companions))

    def _next_local(self, visit: _Visit, seen: set[str], request: _Request) -> str | None:
        """The next callee that must be copied along. External ones on the way are asked for."""
        for callee in visit.callees:
            if callee.name in seen:
                continue
            seen.add(callee.name)
            if callee.linkage != "external":
                return callee.name
            # This stands even if the caller is refused later, as it does in PostgreSQL.
            if visit.callee_limit >= _LEAST_LIMIT and not self._is_defined(callee.name):
                self._ask(
                    callee.name, visit.callee_limit, request.candidate.name, request.extensions
                )
        return None


def _blame(callees: list[str], obstacle: str) -> str:
    steps = [f"needs `{plain(name)}`" for name in callees]
    if len(steps) > _LONGEST_CHAIN_SHOWN:
        steps[2:-1] = [f"leads through {len(steps) - 3} more to a function"]
    return "it " + ", which ".join([*steps, obstacle])


def _listed(companions: tuple[str, ...]) -> str:
    if not companions:
        return ""
    names = ", ".join(f"`{plain(name)}`" for name in companions[:3])
    return f" with {names}" + (f" and {len(companions) - 3} more" if len(companions) > 3 else "")
