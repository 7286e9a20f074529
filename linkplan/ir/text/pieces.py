"""Cleans and marks a large file in pieces, which fit the processor's cache and can go to workers.

A piece starts at a line that starts with `define`. If that line lies in a string or a comment, the
piece before it does not close, and the file is read whole instead.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise, takewhile

from linkplan.diagnostics import LinkplanError
from linkplan.ir.text.cleaning import clean, is_printed
from linkplan.ir.text.marking import Marked, mark_all_names
from linkplan.ir.text.source import Source
from linkplan.regexes import regex

PIECE_LENGTH = 500_000
_PIECES_WORTH_CUTTING = 8
_FUNCTION = "\ndefine "
_LETTERED_ADDRESS_SPACE = regex(r'addrspace *\( *"')  # only the data layout says what it means


def mark_in_pieces(source: Source, jobs: int) -> Marked | None:
    """What `mark_all_names` gives for the whole. None if the file is small or needs more care."""
    text = source.text
    if len(text) < _PIECES_WORTH_CUTTING * PIECE_LENGTH or not is_printed(text):
        return None
    bounds = list(pairwise([0, *_cuts(text), len(text)]))
    mark = partial(_marked_piece, source)
    results: Iterable[Marked | None] = map(mark, bounds)
    if jobs > 1:
        from linkplan.workers import on_workers

        results = on_workers(mark, bounds, jobs)
    pieces = list(filter(None, takewhile(bool, results)))
    if len(pieces) < len(bounds):
        return None
    shown = {piece.typed_pointers for piece in pieces} - {None}
    return Marked(
        "".join([piece.text for piece in pieces]),
        set().union(*(piece.mentioned for piece in pieces)),
        set(),
        all(shown) if shown else None,
    )


def _cuts(text: str) -> Iterator[int]:
    """Each piece has a function, the first too."""
    start = text.find(_FUNCTION)
    while start >= 0 and (start := text.find(_FUNCTION, start + PIECE_LENGTH)) >= 0:
        yield start + 1


def _marked_piece(source: Source, bounds: tuple[int, int]) -> Marked | None:
    text = source.text[slice(*bounds)]
    if _LETTERED_ADDRESS_SPACE.search(text):
        return None
    try:
        return mark_all_names(clean(Source(source.name, text), printed=True))
    except LinkplanError:  # reading the whole says where
        return None
