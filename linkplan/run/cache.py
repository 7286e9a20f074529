"""The cache: a store of plain files, and the outcomes of steps in it.

An entry is named by the hash of everything that went into it, so it is never stale. It appears by
a rename, so two runs can share the folder. A step's entry has two parts, its outcome and its value,
which are read one at a time. Each has a length and a checksum, so damage is a miss. A cache that
cannot be read or written only makes a run slower.
"""

import hashlib
import io
import marshal
import os
import pickle
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

from linkplan.diagnostics import failure
from linkplan.run.options import RunOptions
from linkplan.run.step import Graph, Outcome, Payload, Step, key_of
from linkplan.run.watcher import Snapshot, Watcher

DEFAULT_MEGABYTES = 2048

_LENGTH_BYTES, _CHECKSUM_BYTES = 8, 4
_BLOCK_BYTES = 4096  # what even the smallest file takes on disk
# This file has a byte for each block in use. Any process can append to it without a lock, and a
# run learns from its size alone whether the cache is full.
_TALLY = "tally"

_OUTCOME, _VALUE = 0, 1  # the parts of a step's entry
_DIGITS_REMEMBERED = 12  # of each part of a key, to tell later which of them changed
# What the reason for a rerun calls a field of an action, where "its FIELD" would not do.
_FIELDS_IN_WORDS = {
    "edges": "an edge into it",
    "is_verified": "whether it is verified",
    "is_whole": "how much of it is used",
    "as_sections": "how its bodies are read",
    "is_brief": "what the journal needs of it",
    "stays_undecoded": "what the journal needs of it",
    "plan.schedule": "its pipeline",
    "plan.codegen": "how it is generated",
    "request": "how it is generated",
    "toolchain": "the choice of LLVM tools",
    "verify_each": "`--verify-each`",
    "watched": "its path",
}


@cache
def own_digest() -> str:
    """This linkplan's identity. It covers the code, as two checkouts can share a version number."""
    hasher = hashlib.sha256(bytes([marshal.version]))
    for parent, folders, files in os.walk(Path(__file__).parents[1], followlinks=True):
        folders[:] = sorted({*folders} - {"__pycache__", "codes"})
        for file in sorted(file for file in files if file.endswith((".py", ".txt", ".json"))):
            with open(f"{parent}/{file}", "rb", buffering=0) as stream:  # noqa: PTH123 (speed)
                hasher.update(stream.readall())
    return hasher.hexdigest()


class Cache:
    """With no folder, it holds nothing."""

    def __init__(self, folder: Path | None, *, read_only: bool = False) -> None:
        self._folder = folder or Path()
        self._readable = folder is not None
        self._writable = self._readable and not read_only
        self._limit = _size_limit() if folder else 0

    def get(self, key: str, part: int = 0) -> bytes | None:
        if not self._readable:
            return None
        path = self._path(key)
        try:
            with path.open("rb", buffering=0) as stream:
                size, length = os.fstat(stream.fileno()).st_size, 0
                for _ in range(part + 1):
                    stream.seek(length, os.SEEK_CUR)
                    length = min(int.from_bytes(stream.read(_LENGTH_BYTES)), size)
                    checksum = stream.read(_CHECKSUM_BYTES)
                payload = stream.read(length)
        except OSError:
            return None
        if checksum != _checksum(key, payload):
            return None
        if self._writable and part == 0:
            with suppress(OSError):
                os.utime(path)
        return payload

    def put(self, key: str, *parts: bytes) -> None:
        size = sum(map(len, parts))
        if not self._writable or size > self._limit:
            return
        path = self._path(key)
        partial = Path(f"{path}.{os.urandom(8).hex()}.tmp")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with (self._folder / _TALLY).open("ab", buffering=0) as tally:
                tally.write(bytes(_blocks(size)))
            with partial.open("xb") as stream:
                for part in parts:
                    length = len(part).to_bytes(_LENGTH_BYTES)
                    stream.writelines((length, _checksum(key, part), part))
            partial.replace(path)
        except OSError:
            with suppress(OSError):
                partial.unlink()

    def trim(self) -> None:
        """Removes the entries that were used longest ago, until the rest fit the limit."""
        tally, room = self._folder / _TALLY, self._limit // _BLOCK_BYTES
        with suppress(OSError):
            if not self._writable or tally.stat().st_size <= room:
                return
            entries = sorted(self._entries())
            used = sum(blocks for _, blocks, _ in entries)
            for _, blocks, path in entries:
                if used <= room:
                    break
                path.unlink(missing_ok=True)
                used -= blocks
            os.truncate(tally, used)

    def _entries(self) -> list[tuple[int, int, Path]]:
        """When each was last used, its blocks, and its file."""
        entries = []
        for path in self._folder.glob("[0-9a-f][0-9a-f]/*"):
            if re.fullmatch(r"[0-9a-f]{64}(\.[0-9a-f]{16}\.tmp)?", path.name):
                with suppress(OSError):
                    status = path.stat()
                    entries.append((status.st_mtime_ns, _blocks(status.st_size), path))
        return entries

    def _path(self, key: str) -> Path:
        name = key_of(own_digest(), key)
        return self._folder / f"{name[:2]}/{name}"


class StepCache:
    """Looks steps up and stores them, and says why a step that it lacks has to run."""

    def __init__(self, graph: Graph, options: RunOptions, plan: object) -> None:
        """`plan` names the plan, so that its next run can say what changed; or it is None."""
        self._cache = Cache(options.cache_dir, read_only=options.dry_run)
        self._graph, self.watcher = graph, Watcher(graph.folder)
        self._keys: dict[Step, str] = {}  # of the steps whose entries are in the cache
        # The parts of each step's key in the last run and in this one, by its kind and name.
        self._history_key = key_of("last keys", plan) if plan else ""
        stored = self._history_key and self._cache.get(self._history_key)
        self._last_parts: dict[str, dict[str, str]] = marshal.loads(stored) if stored else {}
        self._new_parts: dict[str, dict[str, str]] = {}

    def look_up(self, step: Step, inputs: Sequence[Outcome]) -> Outcome | str:
        """Returns the step's outcome, or else the reason why it has to run."""
        key, change = self._key(step, inputs), self._note_key_parts(step, inputs)
        if step.caches == "nothing" or not (entry := self._cache.get(key, _OUTCOME)):
            return change
        try:
            stored: tuple[Outcome, Snapshot] = _DataUnpickler(io.BytesIO(entry)).load()
        except (pickle.UnpicklingError, ImportError):
            return "its cache entry cannot be read"
        outcome, snapshot = stored
        if change := self.watcher.first_change(outcome, snapshot):
            return change
        self._keys[step] = key
        return outcome._replace(read=self.watcher.files_of(snapshot))

    def value(self, step: Step) -> bytes | None:
        return self._cache.get(self._keys[step], _VALUE) if step in self._keys else None

    def store(
        self, step: Step, inputs: Sequence[Outcome], outcome: Outcome, value: Payload
    ) -> Outcome:
        """Stores a step that has succeeded, and returns its outcome with a digest."""
        key, snapshot = self._key(step, inputs), self.watcher.snapshot(outcome)
        has_changed = self.watcher.changed_during_run(step.reads + outcome.read, outcome.searched)
        # In either case the key does not describe the value, so later steps must always rerun.
        salt = os.urandom(16) if has_changed or outcome.why_volatile else b""
        outcome = outcome._replace(digest=outcome.digest or key_of(key, snapshot, salt))
        if step.caches != "nothing" and not has_changed:
            entry = pickle.dumps((outcome._replace(read=()), snapshot))
            serialized = value.serialized() if step.caches == "facts and value" else b""
            self._cache.put(key, entry, serialized)
            self._keys[step] = key
        return outcome

    def close(self) -> None:
        if any(self._last_parts.get(name) != parts for name, parts in self._new_parts.items()):
            self._cache.put(self._history_key, marshal.dumps(self._last_parts | self._new_parts))
        self._cache.trim()

    def _key(self, step: Step, inputs: Sequence[Outcome]) -> str:
        digests = [each.digest for each in inputs]
        return key_of(type(step.action).__name__, self._graph.key_parts[step], digests)

    def _note_key_parts(self, step: Step, inputs: Sequence[Outcome]) -> str:
        """Returns how the step's key differs from the one that it had in the last run."""
        if not (step.name and self._history_key):
            return "it has not run before"
        parts = {
            each.subject: found.digest for each, found in zip(step.inputs, inputs, strict=True)
        }
        parts |= self._graph.key_parts[step]
        now = {
            what: part if len(part) < _DIGITS_REMEMBERED else key_of(part)[:_DIGITS_REMEMBERED]
            for what, part in parts.items()
        }
        # The step that makes an output's content has the same name as the one that writes it.
        name = f"{type(step.action).__name__} {step.name}"
        self._new_parts.setdefault(name, now)
        before = self._last_parts.get(name)
        return "it has not run before" if before is None else _difference(before, now)


class _DataUnpickler(pickle.Unpickler):
    """Makes only built-in types and linkplan's named tuples, so reading an entry runs no code."""

    def find_class(self, module: str, name: str) -> type:
        found = vars(import_module(module)).get(name) if module.startswith("linkplan.") else None
        if isinstance(found, type) and issubclass(found, tuple):
            return found
        raise pickle.UnpicklingError(f"{module}.{name} is not data")


def _difference(before: dict[str, str], now: dict[str, str]) -> str:
    changed = [what for what in now | before if before.get(what) != now.get(what)]
    if not changed:
        is_same_order = list(before) == list(now)
        return "its file or cache entry is missing" if is_same_order else "its inputs changed order"
    what, others = changed[0], len(changed) - 1
    how = "is new" if what not in before else "is gone" if what not in now else "changed"
    if re.fullmatch(r"[\w.]+", what):
        what = _FIELDS_IN_WORDS.get(what) or f"its {what.removeprefix('plan.').replace('_', ' ')}"
    return f"{what} {how}" + (f", and {others} more" if others else "")


def _blocks(size: int) -> int:
    return size // _BLOCK_BYTES + 1


def _checksum(key: str, payload: bytes) -> bytes:
    return zlib.crc32(payload, zlib.crc32(key.encode())).to_bytes(_CHECKSUM_BYTES)


def _size_limit() -> int:
    megabytes = os.environ.get("LINKPLAN_CACHE_MEGABYTES") or str(DEFAULT_MEGABYTES)
    if not (megabytes.isascii() and megabytes.isdigit() and len(megabytes) <= 12):
        message = f"LINKPLAN_CACHE_MEGABYTES is `{megabytes}`, which is not a whole number"
        raise failure("invalid-setting", message)
    return int(megabytes) << 20
