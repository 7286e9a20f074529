"""A module on its way between files, the cache and workers, converted only when it must be."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError, Place, failure
from linkplan.ir.module import Module
from linkplan.load.formats import read_input
from linkplan.load.modules import load_module
from linkplan.load.packing import pack_module, unpack_module
from linkplan.run.cache import digest


class Unread(NamedTuple):
    """Text or bitcode that has not been parsed."""

    name: str
    content: bytes | Path  # a path, so that a large link need not hold all its text twice
    digest: str = ""  # of the content, where a key depends on it
    start: Place | None = None  # of text that is part of another file
    version: int | None = None  # of the LLVM that wrote it, where that is known
    is_checked: bool = False  # in full, for soundness

    def read(self) -> bytes:
        if isinstance(self.content, bytes):
            return self.content
        content = read_input(self.content, self.name)
        if self.digest and digest(content) != self.digest:
            message = "this file changed while the plan ran"
            raise failure("unreadable-input", message, Place(self.name), help="run it again")
        return content

    def parse(self) -> Module:
        load = partial(load_module, self.read(), self.name, self.version, checked=self.is_checked)
        return _embedded(load, self.start) if self.start else load()


class Value:
    """Holds a Module, its packed bytes, its unread input, or the error that reading it gave."""

    def __init__(self, form: Module | bytes | Unread | LinkplanError) -> None:
        self.form = form
        self._parsed: Module | None = None

    def module(self) -> Module:
        if isinstance(self.form, LinkplanError):
            raise self.form
        if isinstance(self.form, Unread):
            self._parsed = self._parsed or self.form.parse()
            return self._parsed
        if isinstance(self.form, bytes):
            self.form = unpack_module(self.form)
        return self.form

    def packed(self) -> bytes:
        return self.form if isinstance(self.form, bytes) else pack_module(self.module())

    def __reduce__(self) -> tuple[type["Value"], tuple[object]]:
        """An input travels unread, so its bodies stay lazy, and with its content, not its path."""
        form = self.form
        if isinstance(form, Unread):
            return Value, (form._replace(content=form.read()),)
        return Value, (form if isinstance(form, LinkplanError) else self.packed(),)


def _embedded(load: Callable[[], Module], start: Place) -> Module:
    """Loads IR that begins at `start`, with every place given as in the file around it."""

    def moved(place: Place) -> Place:
        column = place.column and place.column + max(start.column - 1, 0)
        return Place(start.file, start.line + max(place.line - 1, 0), column)

    try:
        module = load()
    except LinkplanError as failed:
        found = (one._replace(place=moved(one.place or Place(""))) for one in failed.diagnostics)
        raise LinkplanError(*found) from None
    symbols = {key: one._replace(origin=moved(one.origin)) for key, one in module.symbols.items()}
    origins = {key: moved(place) for key, place in module.origins.items()}
    return replace(module, symbols=symbols, origins=origins)
