"""Files are written whole or not at all.

Each is first written beside its target under a hidden name. Only when all of them are complete are
they renamed into place, so a failure, a full disk or a kill leaves the earlier files as they were.
"""

import errno
import filecmp
import os
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from linkplan.diagnostics import Place, failure


class Staging:
    """A context manager. What is not committed inside it is discarded."""

    def __init__(self) -> None:
        self._staged: list[tuple[Path, Path]] = []
        self._folders: set[Path] = set()
        self._prefix = f".linkplan-{zlib.crc32(os.fsencode(os.uname().nodename)):08x}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.discard()

    def add(self, target: Path, chunks: Iterable[bytes]) -> None:
        with _writing(target):
            if target.is_dir():
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
            if target.exists() and not target.is_file():
                written = target  # a device or a pipe, which renaming would replace
            else:
                target = Path(os.path.realpath(target))
                self._prepare(target.parent)
                written = target.with_name(f"{self._prefix}-{os.getpid()}-{os.urandom(8).hex()}")
                self._staged.append((written, target))
            with written.open("wb", buffering=1 << 20) as stream:
                stream.writelines(chunks)

    def commit(self) -> None:
        """Moves the files into place. One that has not changed keeps its timestamp."""
        for written, target in self._staged:
            with _writing(target):
                if target.exists():
                    if filecmp.cmp(written, target, shallow=False):
                        continue
                    written.chmod(stat.S_IMODE(target.stat().st_mode))
                written.replace(target)
        self.discard()

    def discard(self) -> None:
        for written, _ in self._staged:
            with suppress(OSError):
                written.unlink()
        self._staged.clear()

    def _prepare(self, folder: Path) -> None:
        """Makes the folder, and clears it of what killed runs on this machine left half written."""
        if folder in self._folders:
            return
        self._folders.add(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for left in folder.glob(f"{self._prefix}-*-*"):
            with suppress(OSError, ValueError, OverflowError):
                try:
                    os.kill(int(left.name.split("-")[2]), 0)  # signal 0 only asks if it lives
                except ProcessLookupError:
                    left.unlink()


def write_whole(target: Path, content: bytes) -> None:
    with Staging() as staging:
        staging.add(target, [content])
        staging.commit()


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as refusal:
        message = f"cannot write this file: {refusal.strerror}"
        raise failure("cannot-write", message, Place(str(target))) from refusal
