"""A content-addressed store of plain files.

An entry is named by the hash of everything that went into it, so it is never stale. It appears by
a rename, so two runs can share the folder, and it starts with a checksum, so damage is a miss.
A cache that cannot be read or written only makes a run slower.
"""

import hashlib
import marshal
import os
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from linkplan.diagnostics import failure

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

DEFAULT_MEGABYTES = 2048

_CHECKSUM_BYTES = 4
_BLOCK_BYTES = 4096  # what even the smallest file takes on disk
_ENTRY_NAME = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{16}\.tmp)?")


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def file_digest(path: Path) -> str:
    """The digest of a regular file's content, or "" if there is none to read."""
    if not path.is_file():
        return ""
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return ""


def key_of(*parts: object) -> str:
    """A key for values whose `repr` says all that matters about them."""
    return digest(ascii(parts).encode())


@cache
def own_digest() -> str:
    """This linkplan's identity. It covers the code, as two checkouts can share a version number."""
    package = Path(__file__).parents[1]
    files = sorted(path for path in package.rglob("*.*") if path.suffix in (".py", ".json", ".txt"))
    return key_of(marshal.version, [file_digest(path) for path in files])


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
        self._has_grown = False
        self._made: set[str] = set()  # subfolders
        self._helper: BaseProcess | None = None

    def get(self, key: str) -> bytes | None:
        if not self.enabled:
            return None
        path = self._path(key)
        try:
            with path.open("rb", buffering=0) as stream:
                checksum, payload = stream.read(_CHECKSUM_BYTES), stream.readall()
        except OSError:
            return None
        if checksum != _checksum(key, payload):
            return None
        if self._writable:
            with suppress(OSError):
                os.utime(path)
        return payload

    def put(self, key: str, payload: bytes) -> None:
        if not self._writable or len(payload) > self._limit:
            return
        path = self._path(key)
        partial = Path(f"{path}.{os.urandom(8).hex()}.tmp")
        self._has_grown = True
        try:
            if path.parts[-2] not in self._made:
                path.parent.mkdir(parents=True, exist_ok=True)
                self._made.add(path.parts[-2])
            with partial.open("xb") as stream:
                stream.writelines((_checksum(key, payload), payload))
            partial.replace(path)
        except OSError:
            with suppress(OSError):
                partial.unlink()

    def meanwhile(self, storing: Callable[[], None]) -> None:
        """Lets a forked process pack and put something large, while the run goes on."""
        import multiprocessing

        def store() -> None:
            with suppress(KeyboardInterrupt):
                storing()

        self._wait()
        self._has_grown = True
        self._helper = multiprocessing.get_context("fork").Process(target=store, daemon=True)
        self._helper.start()

    def close(self) -> None:
        self._wait()
        if self._has_grown:
            self._trim()

    def _wait(self) -> None:
        if self._helper:
            self._helper.join()

    def _trim(self) -> None:
        """Removes the entries that were used longest ago, until the rest fit the limit."""
        entries = []
        for path in self._folder.glob("[0-9a-f][0-9a-f]/*"):
            if _ENTRY_NAME.fullmatch(path.name):
                with suppress(OSError):
                    status = path.stat()
                    entries.append((status.st_mtime_ns, max(status.st_size, _BLOCK_BYTES), path))
        excess = sum(size for _, size, _ in entries) - self._limit
        for _, size, path in sorted(entries) if excess > 0 else ():
            with suppress(OSError):
                path.unlink()
            excess -= size
            if excess <= 0:
                break

    def _path(self, key: str) -> Path:
        name = key_of(own_digest(), key)
        return self._folder / f"{name[:2]}/{name}"


def _checksum(key: str, payload: bytes) -> bytes:
    return zlib.crc32(payload, zlib.crc32(key.encode())).to_bytes(_CHECKSUM_BYTES)


def _size_limit() -> int:
    megabytes = os.environ.get("LINKPLAN_CACHE_MEGABYTES") or str(DEFAULT_MEGABYTES)
    if not re.fullmatch(r"[0-9]{1,12}", megabytes):
        message = f"LINKPLAN_CACHE_MEGABYTES is `{megabytes}`, which is not a whole number"
        raise failure("invalid-setting", message)
    return int(megabytes) << 20
