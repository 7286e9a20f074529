"""A content-addressed store of plain files.

An entry is named by the hash of everything that went into it, so it is never stale. It appears by
a rename, so two runs can share the folder. It has parts that are read one at a time, each behind
its length and checksum, so damage is a miss. A cache that cannot be read or written only makes a
run slower.
"""

import hashlib
import marshal
import os
import re
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from linkplan.diagnostics import failure

DEFAULT_MEGABYTES = 2048

_LENGTH_BYTES, _CHECKSUM_BYTES = 8, 4
_BLOCK_BYTES = 4096  # what even the smallest file takes on disk
# This file has a byte for each block in use. Any process can append to it without a lock, and a
# run learns from its size alone whether the cache is full.
_TALLY = "tally"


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


@cache
def own_digest() -> str:
    """This linkplan's identity. It covers the code, as two checkouts can share a version number."""
    hasher = hashlib.sha256(bytes([marshal.version]))
    for parent, folders, files in os.walk(Path(__file__).parents[2], followlinks=True):
        folders[:] = sorted({*folders} - {"__pycache__", "codes"})
        for file in sorted(file for file in files if file.endswith((".py", ".txt", ".json"))):
            with open(f"{parent}/{file}", "rb", buffering=0) as stream:  # noqa: PTH123 (speed)
                hasher.update(stream.readall())
    return hasher.hexdigest()


def default_folder() -> Path:
    if chosen := os.environ.get("LINKPLAN_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "linkplan"


class Cache:
    """With no folder, it holds nothing."""

    def __init__(self, folder: Path | None, *, read_only: bool = False) -> None:
        self.enabled = folder is not None
        self._folder = folder or Path()
        self._writable = self.enabled and not read_only
        self._limit = _size_limit() if self.enabled else 0

    def get(self, key: str, part: int = 0) -> bytes | None:
        if not self.enabled:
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
