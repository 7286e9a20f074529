"""An exception in another package's pass becomes a diagnostic that names the pass."""

from collections.abc import Iterator
from contextlib import contextmanager

from linkplan.diagnostics import LinkplanError, failure

_OWN_PACKAGE = "linkplan."


@contextmanager
def blaming_pass(name: str, module: str) -> Iterator[None]:
    """`module` is the Python module that has the pass. A fault of our own stays an exception."""
    try:
        yield
    except LinkplanError:
        raise
    except (Exception, SystemExit) as cause:  # a plug-in may raise anything
        if module.startswith(_OWN_PACKAGE):
            raise
        raise failure(
            "broken-pass",
            f"the pass `{name}` from `{module}` raised {type(cause).__name__}: {cause}",
            notes=_frames(cause),
        ) from None


def _frames(cause: BaseException) -> list[str]:
    """The innermost calls that are not linkplan's own, nor Python's machinery."""
    from traceback import walk_tb

    hidden = (_OWN_PACKAGE, "contextlib", "importlib")
    return [
        f"at {frame.f_code.co_filename}:{line}, in {frame.f_code.co_name}"
        for frame, line in walk_tb(cause.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith(hidden)
    ][-5:]
