"""Steps, which are the units of a run's work, and the graph that they make.

A step is an action together with the steps whose values it takes. An action is a named tuple with
a `run` method, and every one of its fields goes into the step's cache key. So whatever an action
can see of the plan is in its key, and a new option needs no code here.
"""

import hashlib
import marshal
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, Protocol, TypeVar

from linkplan.diagnostics import Diagnostic, Place
from linkplan.host import path_within
from linkplan.journal.record import ToolRecord
from linkplan.plan.model import Origin

if TYPE_CHECKING:
    from linkplan.toolchain.dependencies import Search

Item = TypeVar("Item")
Values = Sequence[Any]  # of a step's inputs, in their order

SECONDS_A_TOOL = 0.1  # about what it takes to run one of LLVM's programs on nothing

_SCALARS = {str, int, bool, float, bytes, type(None)}


class Outcome(NamedTuple):
    """What an action returns. Later steps take the value, and the journal takes the facts.

    A value can be large, so the scheduler and the cache keep it apart, and leave True in its place.
    """

    value: Any = None  # None if the step failed
    facts: Any = None  # built-in types and named tuples, which is all that the cache reads back
    diagnostics: tuple[Diagnostic, ...] = ()
    # The files that it looked for, whether or not they exist. A library's folder ends in "/".
    read: tuple[str, ...] = ()
    wrote: tuple[tuple[str, str], ...] = ()  # files, each with its digest
    searched: "tuple[Search, ...]" = ()
    why_volatile: str = ""  # why it must run every time, or ""
    # What the keys of later steps hold for this one. If the action gives a digest of its value,
    # they rerun only when that changes, which is what Ninja calls `restat`. Otherwise the cache
    # makes one from the step's key.
    digest: str = ""
    size: int = 0  # the scheduler adds `Step.size` and the sizes of the inputs
    tools: tuple[ToolRecord, ...] = ()  # the scheduler fills this in

    @property
    def has_failed(self) -> bool:
        return self.value is None


class Action(Protocol):
    def run(self, values: Values, jobs: int) -> Outcome:
        """It may use `jobs` processes."""

    def _asdict(self) -> dict[str, Any]: ...


class NotInKey(NamedTuple, Generic[Item]):
    """A field of an action that cannot change its result, or that another field stands for."""

    item: Item


class Codec(NamedTuple):
    """How a value becomes bytes for the cache and for other processes."""

    serialize: Callable[..., bytes] = marshal.dumps
    deserialize: Callable[[bytes], Any] = marshal.loads
    # The inputs of one module repeat each other's inline functions and debug types, so they form a
    # series. Its values are written by `serialize(value, seen)`, where `seen` names what this
    # process has written for earlier ones, and may be left out.
    series: str = ""


PLAIN = Codec()  # for what `marshal` takes as it is


class Payload:
    """A value, its serialized form, or both. Each is made from the other only when needed."""

    def __init__(self, codec: Codec, serialized: bytes | None = None, value: Any = None) -> None:
        self._codec, self._serialized, self._value = codec, serialized, value

    def value(self) -> Any:
        if self._value is None and self._serialized:
            self._value = self._codec.deserialize(self._serialized)
        self._serialized = None
        return self._value

    def serialized(self) -> bytes:
        if self._serialized is None:
            self._serialized = b"" if self._value is None else self._codec.serialize(self._value)
        return self._serialized

    def __reduce__(self) -> tuple[type["Payload"], tuple[Codec, bytes]]:
        return Payload, (self._codec, self.serialized())


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    name: str  # such as "compile a.c for app". A step without one is left out of the journal
    activity: str  # for the progress bar
    action: Action
    inputs: tuple["Step", ...] = ()
    # If a later step runs again because this value differs, the reason is "SUBJECT changed".
    subject: str = "its content"
    # The digests of the files and tools that it uses. The keys are such subjects, like "`a.h`".
    digests: Mapping[str, str] = field(default_factory=dict)
    # The files that are hashed for `digests` now, but read only when the step runs.
    reads: tuple[str, ...] = ()
    codec: Codec = PLAIN
    caches: Literal["nothing", "facts", "facts and value"] = "facts and value"
    runs_in: Literal["this process", "this machine", "any machine"] = "any machine"
    # A rough cost, which only decides where it runs. The size is in bytes of IR text, and those
    # of its inputs are added to it.
    size: int = 0
    seconds: float = 0
    seconds_a_byte: float = 0


class Graph:
    """All the steps of a run. Each comes after its inputs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder  # the plan's
        self.steps: list[Step] = []
        self.numbers: dict[Step, int] = {}  # each one's place in `steps`
        self.takers: dict[Step, list[Step]] = defaultdict(list)  # the steps that take each value
        self.key_parts: dict[Step, dict[str, str]] = {}  # all but the digests of its inputs
        self.in_this_process: set[Step] = set()  # the steps that no worker is given
        self._by_work: dict[object, Step] = {}

    def add(self, step: Step) -> Step:
        """Returns the step to use, which is an earlier one if that does the same work."""
        settings = step.action._asdict()
        if "plan" in settings:  # so that the reason for a rerun can name the key of the plan
            settings |= {f"plan.{k}": v for k, v in settings.pop("plan")._asdict().items()}
        parts = dict(step.digests)
        parts |= {name: ascii(_plain(value, self.folder)) for name, value in settings.items()}
        work = type(step.action), step.inputs, *parts.items()
        if work not in self._by_work:
            self._by_work[work], self.key_parts[step] = step, parts
            self.numbers[step] = len(self.steps)
            self.steps.append(step)
            if step.runs_in == "this process":
                self.in_this_process.add(step)
            for each in step.inputs:
                self.takers[each].append(step)
        return self._by_work[work]


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def file_digest(path: str) -> str:
    """The digest of a regular file's content, or "" if there is none to read."""
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a long name)
        return ""
    try:
        with open(path, "rb", buffering=0) as stream:  # noqa: PTH123 (speed)
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return ""


def key_of(*parts: object) -> str:
    """A key for values whose `repr` says all that matters about them."""
    return digest(ascii(parts).encode())


def _plain(value: Any, folder: Path) -> object:
    """`value` as lists and scalars, whatever its own `repr` leaves out.

    Places in the plan are dropped, and paths start from the plan's `folder`, so that moving a line
    or the whole folder reruns nothing.
    """
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind in (NotInKey, Origin):
        return None
    if isinstance(value, (tuple, list)):
        items = [item if type(item) in _SCALARS else _plain(item, folder) for item in value]
        return [kind.__name__, *items]
    if isinstance(value, Path):
        return "." if value == folder else path_within(value, folder)
    if isinstance(value, Mapping):
        return _plain(list(value.items()), folder)
    if isinstance(value, Set):
        return sorted(ascii(_plain(item, folder)) for item in value)
    if is_dataclass(kind):
        given = ((each, getattr(value, each.name, None)) for each in fields(kind) if each.init)
        kept = [item for each, item in given if each.compare or not isinstance(item, Place)]
        return [kind.__name__, _plain(kept, folder)]
    if not callable(value) and " at 0x" in repr(value) and hasattr(value, "__dict__"):
        return [kind.__name__, _plain(vars(value), folder)]
    return repr(value)
