"""The formats of outputs, and the steps that write them.

An output takes up to two steps. The first makes its content, such as bitcode or an object, on any
worker, and is cached. The second writes the file. It runs in this process once the whole run is
known to have succeeded, and the cache remembers only what the file then held. Text is cheap to
make, so it has no first step and is streamed.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from operator import call
from typing import Any, NamedTuple

from linkplan.ir.input_file import InputFile
from linkplan.ir.text.writer import module_chunks
from linkplan.plan.model import Output, c_name
from linkplan.run.building import as_written
from linkplan.run.delivery import Delivery
from linkplan.run.graph import OutputSteps, PlanSteps
from linkplan.run.step import NotInKey, Outcome, Step, Values

_SYMBOLS_WORTH_WORKERS = 5000
_BYTES_A_LINE = 16


class Format(NamedTuple):
    # "FILE.FUNCTION" in this package, which is imported only if an output needs it. Given the
    # `PlanSteps` and the output, it adds some steps and returns them. The last one's value is the
    # content. With "", the content is the module itself.
    adder: str
    # The file's bytes, from the content, the output, and the number of processes to use.
    chunks: Callable[[Any, Output, int], Iterable[bytes]]


def _text(module: InputFile, output: Output, jobs: int) -> Iterator[bytes]:
    """This is where the bodies of a linked module are rewritten, so a large one gets workers."""
    module = as_written(module, output.module)
    chunks = module_chunks(module)
    texts: Iterator[str] = map(call, chunks)
    if jobs > 1 and len(module.symbols) >= _SYMBOLS_WORTH_WORKERS:
        from linkplan.workers import on_workers

        texts = on_workers(call, chunks, jobs)
    return (text.encode("latin-1") for text in texts)


def _unchanged(content: bytes, output: Output, jobs: int) -> list[bytes]:
    return [content]


def _c_array(content: bytes, output: Output, jobs: int) -> Iterator[bytes]:
    name = output.name or c_name(output.file.stem)
    rows = (
        f"  0x{content[start : start + _BYTES_A_LINE].hex(' ').replace(' ', ', 0x')},\n"
        for start in range(0, len(content), _BYTES_A_LINE)
    )
    elements = "".join(rows) or "  0\n"  # C has no empty array
    yield (
        f"/* {'An embedded file' if output.embedded else 'LLVM bitcode'}, written by linkplan. */\n"
        "#pragma once\n\n"
        f"static const unsigned char {name}[] = {{\n{elements}}};\n"
        f"enum {{ {name}_size = {len(content)} }};\n"
    ).encode()


FORMATS = {
    "ll": Format("", _text),
    "bc": Format("encoding.add_bitcode_output", _unchanged),
    "h": Format("encoding.add_bitcode_output", _c_array),
    "o": Format("codegen.add_code", _unchanged),
    "s": Format("codegen.add_code", _unchanged),
    "ptx": Format("codegen.add_code", _unchanged),
    "a": Format("packaging.add_archive", _unchanged),
    "template": Format("packaging.add_template", _unchanged),
}


def add_outputs(steps: PlanSteps, delivery: Delivery) -> None:
    """Adds the steps of each output, unless it is made of something that is known to fail."""
    for output in steps.plan.outputs:
        if not any(map(steps.is_known_to_fail, output.sources)):
            steps.outputs.append(_add_output(steps, output, delivery))


def _add_output(steps: PlanSteps, output: Output, delivery: Delivery) -> OutputSteps:
    unlimited = output._replace(max_size=None)  # so that changing the limit reruns only its check
    preparation = _add_content(steps, unlimited)
    content = preparation[-1] if preparation else None
    written = content or steps.value_of(output.module)
    checks: list[Step] = []
    if output.max_size is not None:
        from linkplan.run.packaging import add_size_check

        checks.append(add_size_check(steps, output, written))
    file = steps.inputs.watcher and delivery.file_for(output)
    write = Step(
        f"write {output.file}",
        "writing",
        WriteFile(unlimited._replace(depends=()), str(file or ""), NotInKey(delivery.stage)),
        (written, *checks),
        digests=steps.inputs.depends_digest(output.depends),
        caches="facts" if file else "nothing",
        runs_in="this process",
    )
    return OutputSteps(output, content, steps.graph.add(write), preparation + checks)


def _add_content(steps: PlanSteps, output: Output) -> list[Step]:
    adder = "packaging.add_embedding" if output.embedded else FORMATS[output.format].adder
    if not adder:
        return []
    file, function = adder.split(".")
    return list(getattr(import_module(f"{__package__}.{file}"), function)(steps, output))


class WriteFile(NamedTuple):
    """Hands an output's bytes to `stage`. The facts are the file's size."""

    plan: Output
    watched: str  # the file's path, if the cache is to remember what it holds
    stage: NotInKey[Callable[[Output, Iterable[bytes]], None]]

    def run(self, values: Values, jobs: int) -> Outcome:
        hasher, size = hashlib.sha256(), 0

        def measured(chunks: Iterable[bytes]) -> Iterator[bytes]:
            nonlocal size
            for chunk in chunks:
                size += len(chunk)
                if self.watched:
                    hasher.update(chunk)
                yield chunk

        chunks = FORMATS[self.plan.format].chunks(values[0], self.plan, jobs)
        self.stage.item(self.plan, measured(chunks))
        wrote = ((self.watched, hasher.hexdigest()),) if self.watched else ()
        return Outcome(True, size, wrote=wrote)
