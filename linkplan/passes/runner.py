"""Runs a schedule on a module.

Function passes that follow each other run together, here or on workers. A function is *opened*, or
parsed into instructions, once for all of them, and *closed*, or printed, only if one changed it. No
pass sees what became of another function, and results are gathered in the module's order, so
neither the IR nor the journal depends on how the work was shared out.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, islice, takewhile
from time import perf_counter
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError, failure
from linkplan.ir.body.addresses import pin_blocks
from linkplan.ir.body.errors import blaming
from linkplan.ir.body.function import Function
from linkplan.ir.body.reader import open_function
from linkplan.ir.body.writer import close_function
from linkplan.ir.input_file import InputFile
from linkplan.ir.layout import Layout
from linkplan.ir.module import Module, Symbol
from linkplan.ir.stubs import Stubs
from linkplan.journal.events import Log, PassRan
from linkplan.passes.base import (
    FunctionContext,
    FunctionPass,
    ModuleContext,
    ModulePass,
    PassSettings,
)
from linkplan.passes.registry import blaming_pass
from linkplan.passes.schedule import Schedule, ScheduledPass, placed_at

# In characters of IR. A batch is long enough to be worth sending to a worker, and short enough that
# the last one keeps no worker waiting. A worker is worth starting only for a few batches.
BATCH_SIZE = 250_000
BATCHES_PER_WORKER = 2


def run_pipeline(
    file: InputFile, schedule: Schedule, log: Log, settings: PassSettings
) -> InputFile:
    """Each pass's events go in `log`, followed by its PassRan.

    The result of a link stays a Layout for as long as the passes need only its headers. Those see
    a *stub* in place of each body: a list of the names that it mentions.
    """
    steps = schedule.steps
    on_headers = tuple(takewhile(lambda step: step.needs_only_headers, steps))
    if on_headers and isinstance(file, Layout) and not settings.verify_each:
        stubs = Stubs(file)
        file = stubs.layout(
            _PassRunner(stubs.module, settings, stubs.size).run_all(on_headers, log)
        )
        steps = steps[len(on_headers) :]
    return InputFile.of(_PassRunner(file.module(), settings).run_all(steps, log)) if steps else file


@dataclass
class _Effect:
    """What a pass did, apart from the IR itself."""

    log: Log = field(default_factory=Log)
    growth: int = 0  # in characters
    seconds: float = 0.0

    @staticmethod
    def total(effects: Iterable["_Effect"]) -> "_Effect":
        total = _Effect()
        for effect in effects:
            total.log.events += effect.log.events
            total.log.warnings += effect.log.warnings
            total.growth += effect.growth
            total.seconds += effect.seconds
        return total


class _PassRunner:
    def __init__(
        self,
        module: Module,
        settings: PassSettings,
        size_of: Callable[[Symbol], int] = lambda symbol: len(symbol.content or ""),
    ) -> None:
        self._settings, self._size_of = settings, size_of
        self._checker = None
        if settings.verify_each:
            from linkplan.passes.verify_each import ClaimChecker

            self._checker = ClaimChecker(module)
        self._set_module(module)

    def run_all(self, steps: Sequence[ScheduledPass], log: Log) -> Module:
        size = self._size
        for step, effect in zip(steps, self._run_steps(steps), strict=True):
            log.events += effect.log.events
            log.warnings += effect.log.warnings
            log.record(PassRan(step.name, step.reason, size, size + effect.growth))
            log.pass_seconds.append(effect.seconds)
            size += effect.growth
        return self._module

    def _set_module(self, module: Module) -> None:
        self._module, self._size = module, sum(map(self._size_of, module.symbols.values()))

    def _run_steps(self, steps: Sequence[ScheduledPass]) -> Iterator[_Effect]:
        for together, group in groupby(steps, self._shares_open_functions):
            run = list(group)
            yield from self._run_together(run) if together else map(self._run_alone, run)

    def _shares_open_functions(self, step: ScheduledPass) -> bool:
        on_functions = all(isinstance(action, FunctionPass) for action in step.actions())
        return on_functions and not self._checker

    def _run_together(self, steps: list[ScheduledPass]) -> list[_Effect]:
        passes = [one for step in steps for one in step.actions() if isinstance(one, FunctionPass)]
        with placed_at(steps[0].place):
            module, effects = _run_function_passes(self._module, passes, self._settings.jobs)
        self._set_module(module)
        remaining = iter(effects)
        return [_Effect.total(islice(remaining, len([*step.actions()]))) for step in steps]

    def _run_alone(self, step: ScheduledPass) -> _Effect:
        before, size_before = self._module, self._size
        if isinstance(step.action, ModulePass):
            log, started = Log(), perf_counter()
            with placed_at(step.place), blaming_pass(step.name, type(step.action).__module__):
                module = step.action.run(before, ModuleContext(log, self._settings))
            if not isinstance(module, Module):
                message = f"the pass `{step.name}` did not return a module"
                raise failure("broken-pass", message, step.place)
            self._set_module(module)
            effect = _Effect(log, self._size - size_before, perf_counter() - started)
        elif step.action:
            [effect] = self._run_together([step])
        else:
            effect = _Effect.total(self._run_steps(step.inner))
        if self._checker:
            self._checker.check(step, before, self._module)
        return effect


class _BatchResult(NamedTuple):
    changed: dict[str, Symbol]
    requested: dict[str, Symbol]
    effects: list[_Effect]  # one for each pass


def _run_function_passes(
    module: Module, passes: Sequence[FunctionPass], jobs: int
) -> tuple[Module, list[_Effect]]:
    if not passes:
        return module, []
    started = perf_counter()
    module, address_taken = pin_blocks(module)
    batches = _batches(module)
    work = partial(_run_batch, module, address_taken, passes)
    workers = min(jobs, len(batches) // BATCHES_PER_WORKER)
    if workers > 1:
        from linkplan.workers import map_on_workers

        results = map_on_workers(work, batches, workers)
    else:
        results = list(map(work, batches))

    symbols = dict(module.symbols)
    for done in results:
        symbols.update(done.changed)
        for name, symbol in done.requested.items():
            symbols.setdefault(name, symbol)
    effects = [_Effect.total(done.effects[n] for done in results) for n in range(len(passes))]
    # Workers' times overlap and leave out opening, so scale them to add up to the time taken.
    scale = (perf_counter() - started) / (sum(effect.seconds for effect in effects) or 1.0)
    for effect in effects:
        effect.seconds *= scale
    return replace(module, symbols=symbols), effects


def _batches(module: Module) -> list[list[str]]:
    batches: list[list[str]] = []
    room = 0
    for name, symbol in module.symbols.items():
        if symbol.kind == "function" and not symbol.is_declaration:
            if room <= 0:
                batches.append([])
                room = BATCH_SIZE
            batches[-1].append(name)
            room -= len(symbol.body)
    return batches


def _run_batch(
    module: Module,
    address_taken: Mapping[str, Container[str]],
    passes: Sequence[FunctionPass],
    names: list[str],
) -> _BatchResult:
    done = _BatchResult({}, {}, [_Effect() for _ in passes])
    contexts = [FunctionContext(module, effect.log, done.requested) for effect in done.effects]
    for name in names:
        symbol = module.symbols[name]
        function = open_function(symbol, address_taken.get(name, ()))
        opened_size = size = _text_size(function)
        changed_by: list[int] = []
        with blaming(symbol):
            for index, (one, context) in enumerate(zip(passes, contexts, strict=True)):
                started = perf_counter()
                with blaming_pass(one.name, type(one).__module__):
                    if one.run(function, context):
                        before, size = size, _text_size(function)
                        done.effects[index].growth += size - before
                        changed_by.append(index)
                done.effects[index].seconds += perf_counter() - started
        if changed_by:
            closed = done.changed[name] = _closed(function, [passes[n] for n in changed_by])
            # Closing adds labels and renumbers, which counts as the last change's growth.
            rest = len(closed.body) - len(symbol.body) - (size - opened_size)
            done.effects[changed_by[-1]].growth += rest
    return done


def _closed(function: Function, changed_by: list[FunctionPass]) -> Symbol:
    """Closes a function. An undefined or repeated local shows only now, so blame the passes."""
    try:
        return close_function(function)
    except LinkplanError as failed:
        note = "found after changes by " + ", ".join(f"`{one.name}`" for one in changed_by)
        noted = (one._replace(notes=(*one.notes, note)) for one in failed.diagnostics)
        raise LinkplanError(*noted) from None


def _text_size(function: Function) -> int:
    blocks = function.blocks.values()
    return sum([len(instruction.text) for block in blocks for instruction in block.instructions])
