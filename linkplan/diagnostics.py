"""Errors and warnings as values. Each code has a page in `codes/`, shown by `linkplan explain`."""

import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple


class Place(NamedTuple):
    """A position in a file. Lines and columns count from 1; 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        file, line, column = self
        return f"{file}:{line}:{column}" if column else f"{file}:{line}" if line else file


class Diagnostic(NamedTuple):
    severity: Literal["error", "warning"]
    code: str
    message: str
    place: Place | None = None
    notes: tuple[str, ...] = ()
    help: str = ""
    excerpt: str = ""  # the source line at `place`
    module: str = ""  # the plan's module that was being built

    def __str__(self) -> str:
        from linkplan.demangling import demangled_prose

        where = f"{self.place}: " if self.place else ""
        lines = [f"{where}{self.severity}[{self.code}]: {self.message}"]
        if self.excerpt and self.place:
            lines.append(f"{self.place.line:5} | {self.excerpt}")
        lines += [f"  {line}" for note in self.notes for line in note.splitlines()]
        if self.help:
            lines.append(f"  help: {self.help}")
        return demangled_prose("\n".join(map(printable, lines)), keep_mangled=True)


class LinkplanError(Exception):
    """One or more diagnostics that stop the work at hand."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def error(
    code: str,
    message: str,
    place: Place | None = None,
    *,
    notes: Iterable[str] = (),
    help: str = "",
    excerpt: str = "",
) -> Diagnostic:
    return Diagnostic("error", code, message, place, tuple(notes), help, excerpt)


def warning(
    code: str,
    message: str,
    place: Place | None = None,
    *,
    notes: Iterable[str] = (),
    help: str = "",
) -> Diagnostic:
    return Diagnostic("warning", code, message, place, tuple(notes), help)


def failure(
    code: str,
    message: str,
    place: Place | None = None,
    *,
    notes: Iterable[str] = (),
    help: str = "",
    excerpt: str = "",
) -> LinkplanError:
    """A single error, ready to raise."""
    return LinkplanError(error(code, message, place, notes=notes, help=help, excerpt=excerpt))


def each_mistake_once(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Drops repeated diagnostics, and adds their count to the first.

    A mistake in a C header fails every source that includes it. So a tool's diagnostic is dropped
    if earlier ones have all its complaints. So is one in a plan's loop that differs from an earlier
    one only in the loop's values.
    """
    shown: list[Diagnostic] = []
    first_with: dict[tuple[str, ...], int] = {}
    repeats: dict[int, int] = {}
    for found in diagnostics:
        complaints = _complaints_in(found) or _complaint_in_loop(found)
        if complaints and all(map(first_with.__contains__, complaints)):
            first = first_with[complaints[0]]
            repeats[first] = repeats.get(first, 0) + 1
        else:
            first_with |= {one: len(shown) for one in complaints if one not in first_with}
            shown.append(found)
    for first, count in repeats.items():
        where = "compilation" if _complaints_in(shown[first]) else "repetition"
        note = f"the same in {count:,} more {where}{'s' * (count > 1)}"
        shown[first] = shown[first]._replace(notes=(*shown[first].notes, note))
    return shown


def _complaints_in(found: Diagnostic) -> list[tuple[str, ...]]:
    """The errors for which clang failed, or else its warnings, each with its file and position."""
    kind = {"tool-failed": "(?:fatal )?error", "tool-warning": "warning"}.get(found.code)
    lines = re.findall(rf"(?m)^(.+?):(\d+:\d+: {kind}: .*)", "\n".join(found.notes)) if kind else []
    return [(os.path.normpath(file), rest) for file, rest in lines]


def _complaint_in_loop(found: Diagnostic) -> list[tuple[str, ...]]:
    """The diagnostic without its notes such as `with bits=32`, or nothing if it has none."""
    notes = [note for note in found.notes if not re.match(r"with [\w.-]+=", note)]
    said = found.severity, found.code, str(found.place), found.message, found.help, *notes
    return [said] if len(notes) < len(found.notes) else []


def out_of_memory() -> Diagnostic:
    advice = "allow more memory, or try a smaller `-j`"
    return error("out-of-memory", "there is not enough memory", help=advice)


@cache
def code_pages() -> dict[str, Path]:
    """Each of linkplan's own codes, in order, with its page. A plug-in's pass may have others."""
    pages = Path(__file__).with_name("codes").glob("*.md")
    return dict(sorted((page.stem, page) for page in pages))


def did_you_mean(name: str, candidates: Iterable[str]) -> str:
    """A `help` text that names the nearest candidate, or "" if none is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(name, list(candidates), n=1)
    return f"did you mean `{nearest[0]}`?" if nearest else ""


def printable(text: str) -> str:
    """`text` with control characters escaped, so that it cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\t" else repr(c)[1:-1] for c in text)
