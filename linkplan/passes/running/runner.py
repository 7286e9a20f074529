"""Runs a schedule on a module."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, islice, takewhile
from time import perf_counter
from typing import TYPE_CHECKING

from linkplan.diagnostics import LinkplanError, failure
from linkplan.ir.input_file import InputFile
from linkplan.ir.layout import Layout
from linkplan.ir.module import Module, Symbol
from linkplan.ir.stubs import Stubs
from linkplan.journal.events import PassRan
from linkplan.journal.log import Log
from linkplan.passes.base import FunctionPass, ModuleContext, ModulePass, PassSettings
from linkplan.passes.faults import blaming_pass
from linkplan.passes.running.each_function import Effect, run_on_each_function
from linkplan.passes.scheduling.schedule import Schedule, ScheduledPass

if TYPE_CHECKING:
    from linkplan.passes.running.claims import ClaimChecker


def run_pipeline(
    file: InputFile, schedule: Schedule, log: Log, settings: PassSettings
) -> InputFile:
    """Each pass's events go in `log`, followed by its PassRan.

    The result of a link stays a Layout for as long as the passes need only its headers.
    """
    steps = schedule.steps
    on_headers = tuple(takewhile(lambda step: step.needs_only_headers, steps))
    if on_headers and isinstance(file, Layout) and not settings.verify_each:
        stubs = Stubs(file)
        file = stubs.layout(_Runner(stubs.module, settings, stubs.size).run_all(on_headers, log))
        steps = steps[len(on_headers) :]
    return InputFile.of(_Runner(file.module(), settings).run_all(steps, log)) if steps else file


class _Runner:
    def __init__(
        self,
        module: Module,
        settings: PassSettings,
        size_of: Callable[[Symbol], int] = lambda symbol: len(symbol.body),
    ) -> None:
        self.module, self._settings, self._size_of = module, settings, size_of
        self._checker: ClaimChecker | None = None
        if settings.verify_each:
            from linkplan.passes.running import claims

            self._checker = claims.ClaimChecker(module)

    def run_all(self, steps: Sequence[ScheduledPass], log: Log) -> Module:
        size = self._size(self.module)
        for step, effect in self._run(steps):
            log.events += effect.log.events
            log.warnings += effect.log.warnings
            log.record(PassRan(step.name, step.reason, size, size + effect.growth))
            log.pass_seconds.append(effect.seconds)
            size += effect.growth
        return self.module

    def _size(self, module: Module) -> int:
        return sum(map(self._size_of, module.symbols.values()))

    def _run(self, steps: Sequence[ScheduledPass]) -> Iterator[tuple[ScheduledPass, Effect]]:
        for together, group in groupby(steps, self._shares_open_functions):
            if together:
                yield from self._run_function_steps(list(group))
            else:
                yield from ((step, self._run_step(step)) for step in group)

    def _shares_open_functions(self, step: ScheduledPass) -> bool:
        on_functions = all(isinstance(action, FunctionPass) for action in step.actions())
        return on_functions and not self._checker

    def _run_function_steps(self, steps: list[ScheduledPass]) -> list[tuple[ScheduledPass, Effect]]:
        passes = [one for step in steps for one in step.actions() if isinstance(one, FunctionPass)]
        with _placed_at(steps[0]):
            self.module, effects = run_on_each_function(self.module, passes, self._settings.jobs)
        remaining = iter(effects)
        return [(step, Effect.total(islice(remaining, len([*step.actions()])))) for step in steps]

    def _run_step(self, step: ScheduledPass) -> Effect:
        before = self.module
        if isinstance(step.action, ModulePass):
            log, started = Log(), perf_counter()
            with _placed_at(step), blaming_pass(step.name, type(step.action).__module__):
                self.module = step.action.run(before, ModuleContext(log, self._settings))
            if not isinstance(self.module, Module):
                message = f"the pass `{step.name}` did not return a module"
                raise failure("broken-pass", message, step.place)
            growth = self._size(self.module) - self._size(before)
            effect = Effect(log, growth, perf_counter() - started)
        elif step.action:
            effect = self._run_function_steps([step])[0][1]
        else:
            effect = Effect.total(effect for _, effect in self._run(step.inner))
        if self._checker:
            self._checker.check(step, before, self.module)
        return effect


@contextmanager
def _placed_at(step: ScheduledPass) -> Iterator[None]:
    """An error that has no place in the IR belongs to the plan's line for the pass."""
    try:
        yield
    except LinkplanError as failed:
        placed = (one._replace(place=one.place or step.place) for one in failed.diagnostics)
        raise LinkplanError(*placed) from None
