"""Which functions an `import` edge takes: the rules of PostgreSQL's JIT.

Each function that the destination declares may cost `budget`. Its cost is its instructions, with
those of the local functions and the constants that must come along. An external function that it
calls becomes a candidate of its own, with a limit that is smaller by the factor `decay`:

    int4pl (declared, limit 150) -> errstart (limit 75) -> ... (37, 18, 9, and then no further)

A candidate that was too costly is tried again if a nearer caller later raises its limit.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from linkplan.bitcode.reading.thin_index import FunctionSummary
from linkplan.diagnostics import LinkplanError
from linkplan.ir.names import plain
from linkplan.ir.types import parse_type
from linkplan.link.importing import obstacles
from linkplan.link.importing.member import Closure, MemberAnalysis
from linkplan.link.importing.obstacles import TOO_COSTLY_CURE, Obstacle
from linkplan.link.importing.search_path import Definition, SearchPath, callee_of

_LEAST_LIMIT = 5
_LONGEST_CHAIN_SHOWN = 6


@dataclass(slots=True)
class Attempt:
    """What came of trying one definition."""

    verdict: Literal["imported", "too-costly", "refused", "not-found"]
    reason: str
    cure: str = ""
    source: str = ""
    cost: int = 0
    member: MemberAnalysis | None = None  # where it is, if it is imported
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


class PostgresPolicy:
    def __init__(self, path: SearchPath, decay: float, is_defined: Callable[[str], bool]) -> None:
        self._path, self._decay, self._is_defined = path, decay, is_defined
        self._candidates: dict[str, Candidate] = {}
        self._stack: list[_Request] = []
        self._imported_from: dict[str, MemberAnalysis] = {}

    def decide(self, declared: Iterable[str], budget: int) -> list[Candidate]:
        """Returns every candidate with its verdicts, in the order of their first use."""
        for name in declared:
            self._ask(name, budget, "", ())
        while self._stack:
            self._try_definitions(self._stack.pop())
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

    def _try_definitions(self, request: _Request) -> None:
        candidate, extensions = request
        target = callee_of(candidate.name)
        if target.extension and target.extension not in extensions:
            request = _Request(candidate, (*extensions, target.extension))
        attempts = []
        for definition in self._path.definitions(target.function, request.extensions):
            attempt = self._try(definition, target.function, request)
            attempt.source = definition.source
            attempts.append(attempt)
            if attempt.member:
                self._imported_from[target.function] = attempt.member
                break
        if not attempts:
            clause, cure = self._path.why_absent(target, request.extensions)
            attempts.append(Attempt("not-found", f"it {clause}", cure))
        candidate.attempts = attempts

    def _try(self, definition: Definition, function: str, request: _Request) -> Attempt:
        """Checks in the server's order, which opens a member only if the index allows it."""
        limit, summary = request.candidate.limit, definition.summary
        if summary and (not summary.is_eligible or summary.instructions > limit):
            return _refused_by_index(definition, summary, function, limit)
        member = definition.load()
        if unusable := self._why_unusable(member, function, request.candidate.name):
            return unusable
        size = member.size(function)
        if definition.is_replacement and (obstacle := member.why_not_eligible(function)):
            return _refusal(obstacle, size)
        if size > limit and not summary:
            return _too_long(size, limit)
        closure = member.closure(function)
        self._ask_for_callees(closure, request)  # even if it is then refused, as in PostgreSQL
        if closure.obstacle:
            return _refusal(closure.obstacle, max(closure.cost, size), closure.path)
        companions = tuple(closure.companions)
        cost = f"it costs {closure.cost}{_listed(companions)}"
        if closure.cost > limit:
            reason = f"{cost}, over its limit of {limit}"
            return Attempt("too-costly", reason, TOO_COSTLY_CURE, cost=closure.cost)
        reason = f"{cost}, within its limit of {limit}"
        return Attempt("imported", reason, cost=closure.cost, member=member, companions=companions)

    def _ask_for_callees(self, closure: Closure, request: _Request) -> None:
        limits = [request.candidate.limit]  # by how many calls away a function is
        for name, distance in closure.externals:
            while len(limits) <= distance:
                limits.append(int(limits[-1] * self._decay))
            if limits[distance] >= _LEAST_LIMIT and not self._is_defined(name):
                self._ask(name, limits[distance], request.candidate.name, request.extensions)

    def _why_unusable(self, member: MemberAnalysis, function: str, asked_as: str) -> Attempt | None:
        """Refuses the cases that never arise in PostgreSQL's own modules."""
        symbol = member.module.symbols[function]
        if symbol.kind != "function":
            return _refusal(obstacles.NOT_A_FUNCTION[symbol.kind])
        if self._is_defined(function):
            reason = f"the destination has a definition of `{plain(function)}` already"
        elif (first := self._imported_from.get(function, member)) is not member:
            reason = f"another `{plain(function)}` is imported, from {first.module.name}"
        elif asked_as != function and parse_type(symbol.value_type).is_variadic:
            reason = "it is variadic, so no wrapper can forward to it"
        else:
            return None
        return Attempt("refused", reason)


def _refused_by_index(
    definition: Definition, summary: FunctionSummary, function: str, limit: int
) -> Attempt:
    """The server believes the index. The member is opened only to give the right reason."""
    listed = size = summary.instructions
    obstacle = obstacles.NOT_ELIGIBLE
    with suppress(LinkplanError):  # the server does not open the member, so it may be broken
        member = definition.load()
        if member.module.symbols[function].kind == "function":
            size = member.size(function)
            if not summary.is_eligible:
                unexplained = obstacles.NOT_ELIGIBLE_WITHOUT_CAUSE.format(member=definition.source)
                obstacle = member.why_not_eligible(function) or unexplained
    if not summary.is_eligible:
        return _refusal(obstacle, size)
    if size == listed:
        return _too_long(size, limit)
    stale = obstacles.STALE_INDEX.format(
        size=size, member=definition.source, listed=listed, limit=limit
    )
    cure = stale.cure + (f", and {TOO_COSTLY_CURE}" if size > limit else "")
    return Attempt("too-costly", f"it {stale.clause}", cure, cost=size)


def _too_long(size: int, limit: int) -> Attempt:
    reason = f"it has {size} instruction{'s' * (size != 1)}, over its limit of {limit}"
    return Attempt("too-costly", reason, TOO_COSTLY_CURE, cost=size)


def _refusal(obstacle: Obstacle, cost: int = 0, callees: Sequence[str] = ()) -> Attempt:
    """`callees` lead from the candidate to the function that has the obstacle."""
    steps = [f"needs `{plain(name)}`" for name in callees]
    if len(steps) > _LONGEST_CHAIN_SHOWN:
        steps[2:-1] = [f"leads through {len(steps) - 3} more to a function"]
    reason = "it " + ", which ".join([*steps, obstacle.clause])
    return Attempt("refused", reason, obstacle.cure, cost=cost)


def _listed(companions: tuple[str, ...]) -> str:
    if not companions:
        return ""
    names = ", ".join(f"`{plain(name)}`" for name in companions[:3])
    return f" with {names}" + (f" and {len(companions) - 3} more" if len(companions) > 3 else "")
