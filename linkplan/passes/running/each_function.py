"""Runs function passes, function by function, here or on workers.

A function is opened once for the whole run of passes and closed only if one changed it. No pass
sees what became of another function, and results are gathered in the module's order, so neither
the IR nor the journal depends on how the work was shared out.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError
from linkplan.ir.body.addresses import pin_blocks
from linkplan.ir.body.errors import blaming
from linkplan.ir.body.function import Function
from linkplan.ir.body.reader import open_function
from linkplan.ir.body.writer import close_function
from linkplan.ir.module import Module, Symbol
from linkplan.journal.log import Log
from linkplan.passes.base import FunctionContext, FunctionPass
from linkplan.passes.faults import blaming_pass

# Characters of IR. A batch is long enough to pay for its messages, and short enough that the last
# one keeps no worker waiting. A worker pays for its start once it has a few batches.
BATCH_SIZE = 250_000
BATCHES_PER_WORKER = 2


@dataclass
class Effect:
    """What a pass did, apart from the IR itself."""

    log: Log = field(default_factory=Log)
    growth: int = 0  # in characters
    seconds: float = 0.0

    @staticmethod
    def total(effects: Iterable["Effect"]) -> "Effect":
        total = Effect()
        for effect in effects:
            total.log.events += effect.log.events
            total.log.warnings += effect.log.warnings
            total.growth += effect.growth
            total.seconds += effect.seconds
        return total


class _BatchResult(NamedTuple):
    changed: dict[str, Symbol]
    requested: dict[str, Symbol]
    effects: list[Effect]  # one for each pass


def run_on_each_function(
    module: Module, passes: Sequence[FunctionPass], jobs: int
) -> tuple[Module, list[Effect]]:
    if not passes:
        return module, []
    started = perf_counter()
    pinned, address_taken = pin_blocks(module)
    batches = _batches(pinned)
    work = partial(_run_batch, pinned, address_taken, passes)
    workers = min(jobs, len(batches) // BATCHES_PER_WORKER)
    if workers > 1:
        from linkplan.workers import map_on_workers

        results = map_on_workers(work, batches, workers)
    else:
        results = list(map(work, batches))

    symbols = dict(pinned.symbols)
    for done in results:
        symbols.update(done.changed)
        for name, symbol in done.requested.items():
            symbols.setdefault(name, symbol)
    effects = [Effect.total(done.effects[n] for done in results) for n in range(len(passes))]
    _scale_times(perf_counter() - started, effects)
    return replace(pinned, symbols=symbols), effects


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
    done = _BatchResult({}, {}, [Effect() for _ in passes])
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
    """A name that is missing or doubled shows only now, and may be a pass's fault."""
    try:
        return close_function(function)
    except LinkplanError as failed:
        note = "found after changes by " + ", ".join(f"`{one.name}`" for one in changed_by)
        noted = (one._replace(notes=(*one.notes, note)) for one in failed.diagnostics)
        raise LinkplanError(*noted) from None


def _text_size(function: Function) -> int:
    blocks = function.blocks.values()
    return sum([len(instruction.text) for block in blocks for instruction in block.instructions])


def _scale_times(elapsed: float, effects: list[Effect]) -> None:
    """Workers' times overlap and leave out opening. Scales them to add up to the time taken."""
    measured = sum(effect.seconds for effect in effects) or 1.0
    for effect in effects:
        effect.seconds *= elapsed / measured
