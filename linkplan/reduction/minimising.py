"""The search for a small subset that still fails: delta debugging, by halves."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def minimise(
    items: Sequence[Item],
    fails_with: Callable[[list[Item]], bool],
    is_suspect: Callable[[Item], bool] = lambda _: False,
) -> None:
    """Calls `fails_with` on smaller and smaller subsets. The last that it accepts is the result.

    The suspects are tried by themselves first. If they are enough, one trial does most of the work.
    """
    kept = list(items)
    suspects = list(filter(is_suspect, kept))
    if 0 < len(suspects) < len(kept) and fails_with(suspects):
        kept = suspects
    length = len(kept)
    while length:
        start = 0
        while start < len(kept):
            rest = kept[:start] + kept[start + length :]
            if fails_with(rest):
                kept = rest
            else:
                start += length
        length = min((length + 1) // 2, len(kept)) if length > 1 else 0
