"""What can be wrong with a bitcode file, and how the user is told.

The decoders index tables and unpack records without checking first, since a check for each
operand would double their time. `Faults` turns what Python then raises into a diagnostic.
"""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import TracebackType
from typing import TypeVar

from linkplan.diagnostics import Place, failure

Meaning = TypeVar("Meaning")

MISREAD = (LookupError, ValueError, TypeError, AttributeError, OverflowError, struct.error)


class Malformed(Exception):
    """The file breaks the format's rules."""


class Unknown(Exception):
    """The file uses a record or a value that no supported LLVM writes."""


class TooLarge(Exception):
    """The file is past one of the reader's limits."""


def known(table: Mapping[int, Meaning] | Sequence[Meaning], code: int, what: str) -> Meaning:
    try:
        return table[code]
    except LookupError:
        raise Unknown(f"{what} {code}") from None


def refuse_fields_past(count: int, record: Sequence[int], what: str) -> None:
    """LLVM extends a record at its end, with zero standing for "as before"."""
    if any(record[count:]):
        raise Unknown(f"{what} with {len(record) - 1} fields")


@dataclass
class Faults:
    """A context that reports any fault in decoding as an error in the file called `name`."""

    name: str
    producer: str = ""

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: object, fault: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if fault is None:
            return
        place = Place(self.name)
        notes = [f"it was written by {self.producer}"] if self.producer else []
        if isinstance(fault, Unknown):
            raise failure(
                "unsupported-bitcode",
                f"linkplan cannot read this bitcode: unknown {fault}",
                place,
                notes=notes,
                help="turn it into text with the producer's own `llvm-dis`, and link the text",
            ) from None
        if isinstance(fault, TooLarge | RecursionError | MemoryError):
            what = (
                str(fault) if isinstance(fault, TooLarge) else "it is too large or deep to decode"
            )
            raise failure("limit-exceeded", f"bitcode refused: {what}", place) from None
        if isinstance(fault, (Malformed, *MISREAD)):
            what = str(fault) if isinstance(fault, Malformed) else "a record makes no sense"
            raise failure(
                "corrupt-bitcode",
                f"the bitcode is cut short or corrupt: {what}",
                place,
                notes=notes,
                help="build or copy the file again",
            ) from fault
