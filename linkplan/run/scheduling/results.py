"""Performing one step, in whichever process, and its result as that travels."""

import marshal
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from linkplan.diagnostics import Diagnostic, LinkplanError, Place, out_of_memory
from linkplan.run.scheduling.step import Codec, Context, Kind, Outcome


class Parcel:
    """Something as it is, as bytes, or both. It is converted only when it must be."""

    def __init__(self, codec: Codec, packed: bytes | None = None, content: Any = None) -> None:
        self._codec, self._packed, self._content = codec, packed, content

    def open(self) -> Any:
        if self._content is None and self._packed:
            self._content = self._codec.unpack(self._packed)
        self._packed = None
        return self._content

    def pack(self) -> bytes:
        if self._packed is None:
            self._packed = b"" if self._content is None else self._codec.pack(self._content)
        return self._packed

    def __reduce__(self) -> tuple[type["Parcel"], tuple[Codec, bytes]]:
        return Parcel, (self._codec, self.pack())


class Result(NamedTuple):
    """All that is known of a step that has run, now or earlier, but for its value."""

    has_failed: bool
    facts: Parcel
    diagnostics: tuple[Diagnostic, ...]
    watched: dict[str, str]  # the digests of the files that it depends on beyond its key

    def pack(self) -> bytes:
        diagnostics = [plain_diagnostic(found) for found in self.diagnostics]
        return marshal.dumps((self.facts.pack(), diagnostics, self.watched))

    @classmethod
    def unpack(cls, packed: bytes, kind: Kind) -> "Result":
        facts, plain, watched = marshal.loads(packed)
        return cls(False, Parcel(kind.facts, facts), tuple(map(diagnostic_from, plain)), watched)


class Task(NamedTuple):
    """A step with the values of its inputs: all that another process needs."""

    kind: Kind
    function: Callable[[Context], Outcome]
    inputs: Mapping[str, Parcel]
    jobs: int
    returns_value: bool  # False spares packing a value that nothing will take
    will_be_packed: bool
    hints: set[str]


def perform(task: Task) -> Outcome:
    """The step's outcome, with its value and facts in parcels."""
    try:
        values = {key: parcel.open() for key, parcel in task.inputs.items()}
        outcome = task.function(Context(values, task.jobs, task.will_be_packed, task.hints))
        outcome = outcome._replace(value=_parcelled(outcome.value, task))
    except LinkplanError as failed:
        outcome = Outcome(diagnostics=failed.diagnostics)
    except MemoryError:
        outcome = Outcome(diagnostics=(out_of_memory(),))
    return outcome._replace(facts=Parcel(task.kind.facts, content=outcome.facts))


def _parcelled(value: Any, task: Task) -> Parcel | None:
    if value is None or isinstance(value, Parcel):
        return value
    parcel = Parcel(task.kind.value, content=value if task.returns_value else None)
    if task.will_be_packed:
        parcel.pack()  # this decodes what was left for later, so it can fail as the step can
    return parcel


def plain_diagnostic(diagnostic: Diagnostic) -> dict[str, Any]:
    return diagnostic._asdict() | {"place": diagnostic.place and tuple(diagnostic.place)}


def diagnostic_from(plain: dict[str, Any]) -> Diagnostic:
    return Diagnostic(**plain)._replace(place=plain["place"] and Place(*plain["place"]))
