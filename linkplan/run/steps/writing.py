"""The step that writes a module as IR text, which is streamed. Its facts are a `Written`."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from operator import call
from pathlib import Path
from typing import TypeVar

from linkplan.ir.input_file import InputFile
from linkplan.ir.module import TopLevel
from linkplan.ir.names import quote
from linkplan.ir.text.writer import module_parts
from linkplan.plan.model import Output
from linkplan.run.scheduling.cache import key_of
from linkplan.run.scheduling.step import Context, Ingredients, Kind, Outcome, Step
from linkplan.target.sections import assign_sections, has_section_markers

Top = TypeVar("Top", bound=TopLevel)
Written = tuple[int, tuple[str, ...]]  # the size, and what an object needs that its IR never named

_WRITING = Kind(4, "writing")
_SYMBOLS_WORTH_WORKERS = 5000


def text_step(
    output: Output,
    module: Step,
    ingredients: Ingredients,
    deliver: Callable[[Iterable[bytes]], None],
    watched: Path | None,
) -> Step:
    """Text is cheap to write again, so the cache only remembers what the file `watched` holds."""
    return Step(
        _WRITING,
        f"write {output.file}",
        key_of("text", output.file, watched, ingredients),
        ingredients,
        partial(_write_text, output.module, deliver, watched),
        inputs=(module,),
        runs_in="this process",
        caches="facts" if watched else "nothing",
    )


def as_written(built: InputFile, name: str) -> InputFile:
    """A finished module under its name in the plan, with its sections assigned."""
    from linkplan.load.dialects.upgrade import upgraded_alone

    built = upgraded_alone(built.called(name))
    return (
        InputFile.of(assign_sections(built.module()).module)
        if has_section_markers(built)
        else built
    )


def with_source_filename(module: Top) -> Top:
    """Otherwise LLVM would take it from whatever file or pipe the module comes through."""
    return replace(module, source_filename=module.source_filename or quote(module.name)[1:-1])


def write_module(module: InputFile, jobs: int) -> Iterator[str]:
    """This is where the bodies of a linked module are rewritten, so a large one gets workers."""
    parts = module_parts(module)
    if jobs == 1 or len(module.symbols) < _SYMBOLS_WORTH_WORKERS:
        return map(call, parts)
    from linkplan.workers import on_workers

    return on_workers(call, parts, jobs)


def _write_text(
    name: str, deliver: Callable[[Iterable[bytes]], None], watched: Path | None, context: Context
) -> Outcome:
    [module] = context.values.values()
    hasher, size = hashlib.sha256(), 0

    def chunks() -> Iterator[bytes]:
        nonlocal size
        for text in write_module(as_written(module, name), context.jobs):
            chunk = text.encode("latin-1")
            size += len(chunk)
            if watched:
                hasher.update(chunk)
            yield chunk

    deliver(chunks())
    return Outcome(True, (size, ()), wrote=((str(watched), hasher.hexdigest()),) if watched else ())
