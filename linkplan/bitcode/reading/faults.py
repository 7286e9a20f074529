"""What can go wrong in reading a bitcode file, and how the user is told.

The decoders raise `Malformed`, `Unknown` or `TooLarge` where they can tell what is wrong. They do
not check each operand before they use it as an index, since that would double their time. So a
failed lookup or unpacking may mean a damaged file or a mistake of ours, and is reported as just
that. Any other exception is our mistake, and passes through.
"""

from collections.abc import Mapping, Sequence
from types import TracebackType
from typing import TypeVar

from linkplan.diagnostics import LinkplanError, Place, failure

Meaning = TypeVar("Meaning")

MISREAD = (LookupError, ValueError)


class Malformed(Exception):
    """The file breaks the format's rules."""


class Unknown(Exception):
    """The file uses a record or a value that the reader does not know."""


class TooLarge(Exception):
    """The file is past one of the reader's limits."""


FAULTS = (Malformed, Unknown, TooLarge, *MISREAD)


def known(table: Mapping[int, Meaning] | Sequence[Meaning], code: int, what: str) -> Meaning:
    try:
        return table[code]
    except LookupError:
        raise Unknown(f"{what} {code}") from None


def refuse_fields_past(count: int, record: Sequence[int], what: str) -> None:
    """LLVM extends a record at its end, with zero standing for "as before"."""
    if any(record[count:]):
        raise Unknown(f"{what} with {len(record) - 1} fields")


class Faults:
    """A context that reports what goes wrong in decoding the file called `name`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.producer = ""

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: object, fault: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if isinstance(fault, FAULTS):
            raise self.error_for(fault) from fault

    def error_for(self, fault: Exception) -> LinkplanError:
        place = Place(self.name)
        notes = [f"it was written by {self.producer}"] if self.producer else []
        if isinstance(fault, Unknown):
            return failure(
                "unsupported-bitcode",
                f"linkplan cannot read this bitcode: unknown {fault}",
                place,
                notes=notes,
                help="turn it into text with the producer's own `llvm-dis`, and link the text",
            )
        if isinstance(fault, TooLarge):
            return failure("limit-exceeded", f"bitcode refused: {fault}", place)
        if isinstance(fault, Malformed):
            return failure(
                "corrupt-bitcode",
                f"the bitcode is cut short or corrupt: {fault}",
                place,
                notes=notes,
                help="build or copy the file again",
            )
        return failure(
            "undecodable-bitcode",
            "a record cannot be decoded: either the file is damaged, or linkplan has a fault",
            place,
            notes=[*notes, f"the decoder stopped with {type(fault).__name__}: {fault}"],
            help="if `llvm-dis` reads the file, link its text and please report the fault",
        )
