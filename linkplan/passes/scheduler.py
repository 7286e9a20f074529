"""Turns a pipeline into a schedule, from contracts alone: no IR is read.

It walks the pipeline, knowing which properties hold. Before a pass that requires one that does
not, it adds the passes that establish it.

The search for their order runs backwards. The last pass must establish some of the goal and
preserve the rest; that rest, with what the pass itself requires, is the goal of the passes before
it. For the goal {lcssa, stack-protected}, a `guard` that preserves nothing cannot be last, but a
`close-loops` that preserves `stack-protected` can, which leaves {stack-protected} to `guard`.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from linkplan.diagnostics import Diagnostic, LinkplanError, Place, did_you_mean, error, failure
from linkplan.passes.properties import PROPERTIES, Contract
from linkplan.passes.registry import Registry, blaming_pass
from linkplan.passes.schedule import (
    DeclaredPass,
    PipelineEntry,
    Schedule,
    ScheduledPass,
    placed_at,
)

MAX_STEPS = 10_000
MAX_NESTING = 50
MAX_REQUIRED = 32
MAX_GOALS = 5_000

Properties = tuple[str, ...]
Establishers = Callable[[str], Mapping[str, Contract]]  # the passes that establish a property


class PassScheduler:
    """Schedules the pipelines of one plan, whose own passes are `declared`.

    `suggest` takes a misspelled name and the passes' names, and returns the error's help text.
    """

    def __init__(
        self,
        declared: Iterable[DeclaredPass] = (),
        suggest: Callable[[str, list[str]], str] = did_you_mean,
    ) -> None:
        self._suggest = suggest
        self._declared = {own.name: own for own in declared}
        self._declared_for = _by_property({n: own.contract for n, own in self._declared.items()})
        self._registry = Registry()
        self._step_count = 0

    def check_declared(self) -> list[Diagnostic]:
        """What is wrong in the plan's own passes, whether or not a pipeline uses them."""
        return [found for own in self._declared.values() for found in self._faults_of(own)]

    def check_entries(self, entries: Iterable[PipelineEntry]) -> list[Diagnostic]:
        """Unknown passes and wrong options."""
        found: list[Diagnostic] = []
        for entry in entries:
            try:
                self._look_up(entry)
            except LinkplanError as failed:
                found += [one._replace(place=entry.place) for one in failed.diagnostics]
        return found

    def schedule(self, entries: Sequence[PipelineEntry]) -> Schedule:
        """Raises LinkplanError, with every wrong entry or else the first conflict."""
        if wrong := self.check_entries(entries):
            raise LinkplanError(*wrong)
        self._step_count = 0
        return Schedule(self._steps(entries, (), ()))

    def _steps(
        self, entries: Sequence[PipelineEntry], held: Properties, inside: tuple[str, ...]
    ) -> tuple[ScheduledPass, ...]:
        """`inside` names the declared passes whose `run` this is, outermost first."""
        steps: list[ScheduledPass] = []
        listed = f"`{inside[-1]}` runs it" if inside else "the pipeline lists it"
        for entry in entries:
            with placed_at(entry.place):
                for one, reason in [*self._prerequisites(entry, held, inside), (entry, listed)]:
                    steps.append(self._step(one, reason, held, inside))
                    held = steps[-1].contract.after(held)
        return tuple(steps)

    def _prerequisites(
        self, entry: PipelineEntry, held: Properties, inside: tuple[str, ...]
    ) -> list[tuple[PipelineEntry, str]]:
        """The passes that must run before `entry`, each with the reason."""

        def establishers(wanted: str) -> Mapping[str, Contract]:
            own = self._declared_for.get(wanted, {})
            usable = {name: own[name] for name in own if name not in (*inside, entry.name)}
            return usable or self._installed_for.get(wanted, {})

        required = tuple(dict.fromkeys(self._look_up(entry).contract.requires))
        if len(required) > MAX_REQUIRED:
            message = f"`{entry.name}` requires more than {MAX_REQUIRED} properties"
            raise failure("limit-exceeded", message)
        order = _find_order(required, held, establishers)
        if isinstance(order, _Impossible):
            candidates = {wanted: establishers(wanted) for wanted in order.properties}
            for wanted in order.properties:
                if not candidates[wanted] and wanted not in held:
                    raise LinkplanError(self._never_established(entry.name, wanted))
            raise _conflict(entry.name, required, candidates)
        passes = [*order, _Added(entry.name, (), required)]
        return [
            (PipelineEntry(added.name, place=entry.place), _reason(added, passes[index + 1 :]))
            for index, added in enumerate(order)
        ]

    def _step(
        self, entry: PipelineEntry, reason: str, held: Properties, inside: tuple[str, ...]
    ) -> ScheduledPass:
        self._step_count += 1
        if self._step_count > MAX_STEPS:
            raise failure("limit-exceeded", f"the schedule has more than {MAX_STEPS:,} steps")
        if len(inside) > MAX_NESTING:
            raise failure("limit-exceeded", f"passes are nested more than {MAX_NESTING} deep")
        if entry.name in inside:
            chain = " -> ".join((*inside[inside.index(entry.name) :], entry.name))
            raise failure("pass-cycle", f"the pass `{entry.name}` runs itself: {chain}")
        step = replace(self._look_up(entry), reason=reason, place=entry.place)
        if own := self._declared.get(entry.name):
            inner = self._steps(own.run, held, (*inside, own.name))
            return replace(step, inner=inner, place=own.place)
        return step

    def _look_up(self, entry: PipelineEntry) -> ScheduledPass:
        """The pass that `entry` names, with its options. Its reason and place are still empty."""
        name = entry.name
        if name in self._declared:
            if entry.options:
                raise failure("invalid-pass-option", f"the plan's pass `{name}` takes no options")
            return ScheduledPass(name, "", self._declared[name].contract)
        if name not in self._registry:
            known = [*self._declared, *self._registry.names()]
            hint = self._suggest(name, known) or (
                f"the passes are {', '.join(known[:40])}; LLVM's own are written"
                ' `{opt: gvn}` or `{opt: "default<O2>"}`'
            )
            raise failure("unknown-pass", f"there is no pass or pipeline `{name}`", help=hint)
        kind = self._registry.load(name)
        with blaming_pass(name, kind.__module__):
            try:
                action = kind.from_options(entry.options)
            except ValueError as wrong:
                raise failure("invalid-pass-option", f"cannot set up `{name}`: {wrong}") from None
        provider = self._registry.provider(name)
        return ScheduledPass(name, "", action.contract, action, provider=provider)

    def _faults_of(self, own: DeclaredPass) -> Iterator[Diagnostic]:
        if own.name in self._registry:
            message = f"there is already a pass `{own.name}`"
            yield error("duplicate-pass", message, own.place, help="give yours another name")
        yield from self.check_entries(own.run)
        for wanted in own.contract.requires:
            if wanted not in self._declared_for and wanted not in self._installed_for:
                yield self._never_established(own.name, wanted)
        for kept in own.contract.preserves:
            known = "*" in kept or kept in PROPERTIES or kept in self._declared_for
            if not known and kept not in self._installed_for:
                yield self._unknown_property(f"`{own.name}` preserves `{kept}`", kept, own.place)

    def _never_established(self, requirer: str, wanted: str) -> Diagnostic:
        place = self._declared[requirer].place if requirer in self._declared else None
        return self._unknown_property(f"`{requirer}` requires `{wanted}`", wanted, place)

    def _unknown_property(self, claim: str, name: str, place: Place | None) -> Diagnostic:
        known = dict.fromkeys((*PROPERTIES, *self._declared_for, *self._installed_for))
        hint = did_you_mean(name, (other for other in known if other != name))
        hint = hint or f"declare a pass with `establishes: [{name}]`"
        other = "other " if name in self._declared_for else ""
        message = f"{claim}, which no {other}pass establishes"
        return error("unknown-property", message, place, help=hint)

    @cached_property
    def _installed_for(self) -> dict[str, dict[str, Contract]]:
        names = self._registry.names()
        return _by_property({name: self._registry.load(name).contract for name in names})


def _by_property(passes: Mapping[str, Contract]) -> dict[str, dict[str, Contract]]:
    """For each property, the passes that establish it."""
    establishers: dict[str, dict[str, Contract]] = {}
    for name, contract in passes.items():
        for established in contract.establishes:
            establishers.setdefault(established, {})[name] = contract
    return establishers


class _Added(NamedTuple):
    name: str
    establishes: Properties  # the part of the goal that it is there for
    requires: Properties


class _Impossible(NamedTuple):
    """No order makes these hold at once."""

    properties: Properties


def _find_order(
    goal: Properties, held: Properties, establishers: Establishers
) -> list[_Added] | _Impossible:
    """The passes to run so that `goal` holds, when `held` holds now."""
    seen = {frozenset(goal)}
    frontier: list[tuple[int, int, Properties, list[_Added]]] = [(0, 0, goal, [])]
    dead_end: Properties = ()
    while frontier:
        *_, wanted, later = heapq.heappop(frontier)
        if set(wanted) <= set(held):
            return later
        if stuck := _unreachable_part(wanted, held, establishers):
            dead_end = dead_end or stuck
            continue
        for added, rest in _last_passes(wanted, held, establishers):
            earlier = tuple(dict.fromkeys((*added.requires, *rest)))
            if frozenset(earlier) not in seen:
                seen.add(frozenset(earlier))
                missing = len(set(earlier) - set(held))
                heapq.heappush(frontier, (missing, len(seen), earlier, [added, *later]))
        if len(seen) > MAX_GOALS:
            message = f"no order of passes was found among the first {MAX_GOALS:,} tried"
            raise failure("limit-exceeded", message, help="list the passes in the pipeline")
    return _Impossible(dead_end or goal)


def _last_passes(
    goal: Properties, held: Properties, establishers: Establishers
) -> Iterator[tuple[_Added, Properties]]:
    """Each pass that can come last, with the rest of the goal. Ties keep the goal's order."""
    missing_last = sorted(goal, key=lambda name: name not in held)
    for wanted in reversed(missing_last):
        for name, contract in establishers(wanted).items():
            rest = tuple(other for other in goal if other not in contract.establishes)
            if contract.preserved(rest) == rest:
                met = tuple(other for other in goal if other in contract.establishes)
                yield _Added(name, met, contract.requires), rest


def _unreachable_part(goal: Properties, held: Properties, establishers: Establishers) -> Properties:
    """The part of the goal that no order reaches, even if passes required nothing.

    Without requirements the goal only shrinks, so the first pass that fits is as good as any.
    """
    while not set(goal) <= set(held):
        last = next(_last_passes(goal, held, establishers), None)
        if last is None:
            return goal
        goal = last[1]
    return ()


def _reason(added: _Added, later: list[_Added]) -> str:
    """Names the first of the later passes that needs it."""
    return next(
        f"`{other.name}` requires `{wanted}`"
        for other in later
        for wanted in added.establishes
        if wanted in other.requires
    )


def _conflict(
    requirer: str, required: Properties, candidates: Mapping[str, Mapping[str, Contract]]
) -> LinkplanError:
    notes, cures = [], []
    for wanted, passes in candidates.items():
        for name, contract in passes.items():
            lost = [other for other in candidates if other not in contract.after(tuple(candidates))]
            fact = f"`{name}` establishes `{wanted}` but"
            if lost:
                notes.append(f"{fact} does not preserve {_listed(lost)}")
                preserves = ", ".join((*contract.preserves, *lost))
                cures.append(f"`preserves: [{preserves}]` to `{name}`")
            elif contract.requires:
                notes.append(f"{fact} requires {_listed(contract.requires)}")
    message = f"`{requirer}` requires {_listed(required)}, but "
    if not cures:
        message += "the passes that would establish that wait for each other"
        return failure("pass-conflict", message, notes=notes, help="remove one of those `requires`")
    which = "them" if set(required) == set(candidates) else _listed(candidates)
    message += f"no order of passes makes {which} hold at once"
    hint = f"if it is true, give {', or '.join(cures)}"
    return failure("pass-conflict", message, notes=notes, help=hint)


def _listed(names: Iterable[str]) -> str:
    return " and ".join(f"`{name}`" for name in names)
