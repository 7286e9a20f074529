"""Turns a pipeline into a schedule, from contracts alone: no IR is read.

It walks the pipeline, knowing which properties hold. Before a pass that requires one that does
not, it adds the passes that establish it; `ordering` finds their order.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from linkplan.diagnostics import Diagnostic, LinkplanError, Place, did_you_mean, error, failure
from linkplan.passes.faults import blaming_pass
from linkplan.passes.properties import PROPERTIES, Contract
from linkplan.passes.registry import Registry
from linkplan.passes.scheduling.ordering import Goal, Impossible, find_order
from linkplan.passes.scheduling.schedule import DeclaredPass, PipelineEntry, Schedule, ScheduledPass

MAX_STEPS = 10_000
MAX_NESTING = 50
MAX_REQUIRED = 32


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
        self._declared_for = _by_property(
            (name, own.contract) for name, own in self._declared.items()
        )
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
        self, entries: Sequence[PipelineEntry], held: Goal, inside: Goal
    ) -> tuple[ScheduledPass, ...]:
        """`inside` names the declared passes whose `run` this is, outermost first."""
        steps: list[ScheduledPass] = []
        listed = f"`{inside[-1]}` runs it" if inside else "the pipeline lists it"
        for entry in entries:
            try:
                for one, reason in [*self._prerequisites(entry, held, inside), (entry, listed)]:
                    steps.append(self._step(one, reason, held, inside))
                    held = steps[-1].holds
            except LinkplanError as failed:
                placed = (
                    one._replace(place=one.place or entry.place) for one in failed.diagnostics
                )
                raise LinkplanError(*placed) from None
        return tuple(steps)

    def _prerequisites(
        self, entry: PipelineEntry, held: Goal, inside: Goal
    ) -> list[tuple[PipelineEntry, str]]:
        def establishers(wanted: str) -> Mapping[str, Contract]:
            own = self._declared_for.get(wanted, {})
            usable = {name: own[name] for name in own if name not in (*inside, entry.name)}
            return usable or self._installed_for.get(wanted, {})

        required = tuple(dict.fromkeys(self._look_up(entry).contract.requires))
        if len(required) > MAX_REQUIRED:
            message = f"`{entry.name}` requires more than {MAX_REQUIRED} properties"
            raise failure("limit-exceeded", message)
        order = find_order(required, held, establishers)
        if isinstance(order, Impossible):
            candidates = {wanted: establishers(wanted) for wanted in order.properties}
            for wanted in order.properties:
                if not candidates[wanted] and wanted not in held:
                    raise LinkplanError(self._never_established(entry.name, wanted))
            raise _conflict(entry.name, required, candidates)
        added = [PipelineEntry(name, place=entry.place) for name, _ in order]
        requirers = [(one.name, self._look_up(one).contract.requires) for one in (*added, entry)]
        return [
            (one, _reason(order[index].establishes, requirers[index + 1 :]))
            for index, one in enumerate(added)
        ]

    def _step(self, entry: PipelineEntry, reason: str, held: Goal, inside: Goal) -> ScheduledPass:
        self._step_count += 1
        if self._step_count > MAX_STEPS:
            raise failure("limit-exceeded", f"the schedule has more than {MAX_STEPS:,} steps")
        if len(inside) > MAX_NESTING:
            raise failure("limit-exceeded", f"passes are nested more than {MAX_NESTING} deep")
        if entry.name in inside:
            chain = " -> ".join((*inside[inside.index(entry.name) :], entry.name))
            raise failure("pass-cycle", f"the pass `{entry.name}` runs itself: {chain}")
        bare, own = self._look_up(entry), self._declared.get(entry.name)
        inner = self._steps(own.run, held, (*inside, own.name)) if own else ()
        holds, place = bare.contract.after(held), own.place if own else entry.place
        return ScheduledPass(
            bare.name, reason, bare.contract, bare.action, inner, holds, bare.provider, place
        )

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
        return ScheduledPass(
            name, "", action.contract, action, provider=self._registry.provider(name)
        )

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
        return error(
            "unknown-property", f"{claim}, which no {other}pass establishes", place, help=hint
        )

    @cached_property
    def _installed_for(self) -> dict[str, dict[str, Contract]]:
        names = self._registry.names()
        return _by_property((name, self._registry.load(name).contract) for name in names)


def _by_property(passes: Iterable[tuple[str, Contract]]) -> dict[str, dict[str, Contract]]:
    establishers: dict[str, dict[str, Contract]] = {}
    for name, contract in passes:
        for established in contract.establishes:
            establishers.setdefault(established, {})[name] = contract
    return establishers


def _reason(established: Goal, later: list[tuple[str, Goal]]) -> str:
    requirer, wanted = next(
        (name, wanted) for name, requires in later for wanted in established if wanted in requires
    )
    return f"`{requirer}` requires `{wanted}`"


def _conflict(
    requirer: str, required: Goal, candidates: Mapping[str, Mapping[str, Contract]]
) -> LinkplanError:
    notes, cures = [], []
    for wanted, passes in candidates.items():
        for name, contract in passes.items():
            lost = [other for other in candidates if other not in contract.after(tuple(candidates))]
            if lost:
                notes.append(
                    f"`{name}` establishes `{wanted}` but does not preserve {_listed(lost)}"
                )
                cures.append(
                    f"`preserves: [{', '.join((*contract.preserves, *lost))}]` to `{name}`"
                )
            elif contract.requires:
                notes.append(
                    f"`{name}` establishes `{wanted}` but requires {_listed(contract.requires)}"
                )
    message = f"`{requirer}` requires {_listed(required)}, but "
    if not cures:
        message += "the passes that would establish that wait for each other"
        return failure("pass-conflict", message, notes=notes, help="remove one of those `requires`")
    which = "them" if set(required) == set(candidates) else _listed(candidates)
    message += f"no order of passes makes {which} hold at once"
    return failure(
        "pass-conflict", message, notes=notes, help=f"if it is true, give {', or '.join(cures)}"
    )


def _listed(names: Iterable[str]) -> str:
    return " and ".join(f"`{name}`" for name in names)
