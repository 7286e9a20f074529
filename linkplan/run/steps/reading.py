"""The step that makes a module of one input. It depends on nothing but that input."""

import gc
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import Diagnostic, LinkplanError, Place, failure
from linkplan.ir.input_file import InputFile
from linkplan.load.formats import read_input
from linkplan.load.modules import open_input
from linkplan.load.serialization import (
    deserialize,
    serialize,
    serialize_for_linking,
    serialize_for_searching,
)
from linkplan.run.scheduling.cache import digest, key_of
from linkplan.run.scheduling.results import Parcel
from linkplan.run.scheduling.step import Codec, Context, Kind, Outcome, Step
from linkplan.toolchain.tools import Toolchain

MODULE = Codec(serialize, deserialize)

_READING = Kind(2, "reading", MODULE, is_keyed_by_content=True)
_TEXT_FOR_BITCODE = 5  # about how many times larger a module is as text
# For a byte of the input.
_SECONDS_TO_PARSE, _SECONDS_TO_DECODE, _SECONDS_TO_CHECK = 2e-8, 1e-6, 2e-7


class OnDisk(NamedTuple):
    """A file to be read again, so that a large link need not hold all its inputs twice."""

    path: Path
    digest: str  # "" if no key depends on it

    def read(self, name: str) -> bytes:
        content = read_input(self.path, name)
        if self.digest and digest(content) != self.digest:
            message = "this file changed while the plan ran"
            raise failure("unreadable-input", message, Place(name), help="run it again")
        return content


class Piece(NamedTuple):
    """One file, archive member, compiled source or block of IR."""

    name: str
    content: bytes | OnDisk | str  # a string is the key of the step that compiles it
    identity: str  # equal only for equal content
    size: int
    is_bitcode: bool = False
    is_checked: bool = False  # by the verifier
    as_sections: bool = False  # its bodies are to be relocated, and not decoded
    version: int = 0  # of the LLVM that wrote it, where that shows without parsing
    start: Place | None = None  # of text that is part of another file
    source: str = ""  # the file that it was compiled from

    @property
    def size_as_text(self) -> int:
        return self.size * (_TEXT_FOR_BITCODE if self.is_bitcode else 1)


class Fallback(NamedTuple):
    """For bitcode that only `llvm-dis` can read."""

    toolchain: Toolchain
    digest: str


def read_step(piece: Piece, compilation: Step | None, fallback: Fallback, *, whole: bool) -> Step:
    """Without `whole`, only parts of the module will be used, and its bodies stay undecoded."""
    whole = whole or not piece.is_bitcode
    ingredients = {
        "its content": piece.identity,
        "whether it is verified": key_of(piece.is_checked),
        "how much of it is used": key_of(whole, piece.as_sections),
        "an LLVM tool": fallback.digest if piece.is_bitcode else "",
    }
    rate = _SECONDS_TO_DECODE if piece.is_bitcode else _SECONDS_TO_PARSE
    return Step(
        _READING,
        "" if piece.start else f"{'decode' if piece.is_bitcode else 'parse'} {piece.name}",
        key_of("read", piece.name, piece.start, ingredients),
        ingredients,
        partial(_read, piece, fallback.toolchain, whole),
        inputs=(compilation,) if compilation else (),
        seconds=piece.size * (rate * whole + _SECONDS_TO_CHECK * piece.is_checked),
        caches="facts" if piece.start else "facts and value",
        may_warn=piece.is_checked,
    )


def _read(piece: Piece, toolchain: Toolchain, whole: bool, context: Context) -> Outcome:
    if context.will_be_packed and piece.is_bitcode:
        gc.collect(0)  # the last input's decoder is a cycle, and its memory is better used again
    content = piece.content
    if not isinstance(content, bytes):
        content = context.values[content] if isinstance(content, str) else content.read(piece.name)
    warnings: list[Diagnostic] = []
    load = partial(
        open_input,
        content,
        piece.name,
        piece.version,
        checked=piece.is_checked,
        toolchain=toolchain,
        jobs=context.jobs,
        warnings=warnings,
    )
    file = _embedded(load, piece.start, warnings) if piece.start else load()
    if piece.source:
        from linkplan.analysis.source_lines import with_source_origins

        file = InputFile.of(with_source_origins(file.module(), piece.source))
    file = file.with_sections() if piece.as_sections else file
    value = _packed(file, whole, context) if context.will_be_packed else file
    return Outcome(value, diagnostics=tuple(warnings))


def _packed(file: InputFile, whole: bool, context: Context) -> Parcel:
    if whole:
        # Damage in a body is left for the link to find, since it may never need that body.
        with suppress(LinkplanError):
            return Parcel(MODULE, serialize_for_linking(file, context.hints))
    return Parcel(MODULE, serialize_for_searching(file), file)


def _embedded(load: Callable[[], InputFile], start: Place, warnings: list[Diagnostic]) -> InputFile:
    """Loads IR that begins at `start`, with every place given as in the file around it."""

    def moved(place: Place) -> Place:
        column = place.column and place.column + max(start.column - 1, 0)
        return Place(start.file, start.line + max(place.line - 1, 0), column)

    try:
        module = load().module()
    except LinkplanError as failed:
        found = (one._replace(place=moved(one.place or Place(""))) for one in failed.diagnostics)
        raise LinkplanError(*found) from None
    warnings[:] = [one._replace(place=moved(one.place or Place(""))) for one in warnings]
    symbols = {key: one._replace(origin=moved(one.origin)) for key, one in module.symbols.items()}
    origins = {key: moved(place) for key, place in module.origins.items()}
    return InputFile.of(replace(module, symbols=symbols, origins=origins))
