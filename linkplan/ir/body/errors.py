"""Errors in a body. The code that finds one knows the instruction; `blaming` adds the function."""

from collections.abc import Iterator
from contextlib import contextmanager

from linkplan.diagnostics import LinkplanError, failure
from linkplan.ir.module import Symbol
from linkplan.ir.names import plain, shown


def malformed(text: str, problem: str) -> LinkplanError:
    return failure("invalid-ir", f"`{shown(' '.join(text[:200].split()))[:100]}` {problem}")


@contextmanager
def blaming(symbol: Symbol) -> Iterator[None]:
    """Gives the function's name and place to the errors that have no place yet."""
    try:
        yield
    except LinkplanError as raised:
        prefix = f"in function `{plain(symbol.name)}`: "
        placed = (
            one if one.place else one._replace(message=prefix + one.message, place=symbol.origin)
            for one in raised.diagnostics
        )
        raise LinkplanError(*placed) from None
