"""The formats of outputs, and the actions that make them.

An output takes up to two steps. The first makes its content, such as bitcode or an object, on any
worker, and is cached. The second writes the file. It runs in this process once the whole run is
known to have succeeded, and the cache remembers only what the file then held. Text is cheap to
make, so it has no first step and is streamed.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from operator import call
from typing import Any, Literal, NamedTuple, TypeVar

from linkplan.bitcode.blocks import is_bitcode
from linkplan.ir.input_file import InputFile
from linkplan.ir.layout import Layout
from linkplan.ir.module import TopLevel
from linkplan.ir.names import quote
from linkplan.ir.text.writer import module_parts, module_text
from linkplan.plan.model import Output, c_name
from linkplan.run.building import Optimized
from linkplan.run.inputs import Read
from linkplan.run.step import Context, NotInKey, Outcome
from linkplan.target.sections import assign_sections, has_section_markers
from linkplan.toolchain.tools import Toolchain

Top = TypeVar("Top", bound=TopLevel)

_SYMBOLS_WORTH_WORKERS = 5000
_BYTES_A_LINE = 16


class Format(NamedTuple):
    # The first step, which is made by `graph.py`. With "module", the file is written from that.
    made_from: Literal["module", "bitcode", "code", "members", "template"]
    # The file's bytes, from that step's value, the output, and the number of processes to use.
    chunks: Callable[[Any, Output, int], Iterable[bytes]]
    optional_tools: tuple[str, ...] = ()  # the programs that it uses if they are installed


def _text(module: InputFile, output: Output, jobs: int) -> Iterator[bytes]:
    return (
        text.encode("latin-1") for text in write_module(as_written(module, output.module), jobs)
    )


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


# Bitcode needs `llvm-as` only for a later LLVM's syntax.
FORMATS = {
    "ll": Format("module", _text),
    "bc": Format("bitcode", _unchanged, ("llvm-as",)),
    "h": Format("bitcode", _c_array, ("llvm-as",)),
    "o": Format("code", _unchanged, ("llvm-nm",)),
    "s": Format("code", _unchanged),
    "ptx": Format("code", _unchanged),
    "a": Format("members", _unchanged),
    "template": Format("template", _unchanged),
}


class WriteFile(NamedTuple):
    """Hands an output's bytes to `stage`. The facts are the file's size."""

    plan: Output
    watched: str  # the file's path, if the cache is to remember what it holds
    stage: NotInKey[Callable[[Output, Iterable[bytes]], None]]

    def run(self, context: Context) -> Outcome:
        hasher, size = hashlib.sha256(), 0

        def measured(chunks: Iterable[bytes]) -> Iterator[bytes]:
            nonlocal size
            for chunk in chunks:
                size += len(chunk)
                if self.watched:
                    hasher.update(chunk)
                yield chunk

        chunks = FORMATS[self.plan.format].chunks(context.values[0], self.plan, context.jobs)
        self.stage.item(self.plan, measured(chunks))
        wrote = ((self.watched, hasher.hexdigest()),) if self.watched else ()
        return Outcome(True, size, wrote=wrote)


class EncodeBitcode(NamedTuple):
    """The value is a module's bitcode."""

    module: str
    toolchain: Toolchain

    def run(self, context: Context) -> Outcome:
        from linkplan.toolchain.bitcode_file import bitcode_file

        [built] = context.values
        if (
            isinstance(built, Optimized)
            and built.source_filename
            and not has_section_markers(built)
        ):
            return Outcome(built.opt_bitcode)
        written = with_source_filename(as_written(built, self.module))
        module = written if isinstance(written, Layout) else written.module()
        content, _, warnings = bitcode_file(module, self.toolchain, context.jobs)
        return Outcome(content, diagnostics=warnings)


class KeepBitcode(NamedTuple):
    """For a module that no step has changed. The value is its bitcode as it came.

    That keeps what linkplan does not write, such as a ThinLTO summary.
    """

    read: Read
    encode: EncodeBitcode  # in case the plan asks for bitcode of another LLVM

    def run(self, context: Context) -> Outcome:
        content, version = self.read.content_and_version(context)
        if not (version and is_bitcode(content)):  # it is not clang's, so it may be damaged
            module = self.read.run(context).value.module()
            if not is_bitcode(content) or self.encode.toolchain.version not in (
                None,
                module.version,
            ):
                return self.encode.run(context._replace(values=[InputFile.of(module)]))
        return Outcome(content)


class PrintModule(NamedTuple):
    """The facts are a module's text, which `check` lines are matched against."""

    module: str

    def run(self, context: Context) -> Outcome:
        return Outcome(True, module_text(as_written(context.values[0], self.module)))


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
