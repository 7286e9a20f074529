"""Forked worker processes that never outlive their work.

Workers inherit the items, take their numbers from one shared pipe, and each sends results down a
pipe of its own. `concurrent.futures` would do, but it is slow to import, and its workers queue for
one small pipe, which a thread of the parent empties only when it gets the interpreter's lock.

Each worker leads a process group. When the parent gives up (Ctrl-C, an error) or dies, the group is
killed: the worker and any tool that it started.
"""

import fcntl
import gc
import os
import pickle
import select
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing, suppress
from io import FileIO
from typing import Any, NamedTuple, NoReturn, TypeVar

from linkplan.diagnostics import LinkplanError, failure

Item = TypeVar("Item")
Result = TypeVar("Result")

_NUMBER_BYTES = 8
_NUMBERS_AHEAD = 256  # a page holds them, so the parent never waits to write one
_PIPE_BYTES, _BYTES_OF_ALL_PIPES = 1 << 20, 16 << 20  # within Linux's limits for a user


def map_on_workers(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> list[Result]:
    """`map` on `jobs` processes. They inherit `work` and `items`, so only results are pickled."""
    return list(on_workers(work, items, jobs))


def on_workers(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Generator[Result, None, None]:
    """Likewise, but each result as soon as it is its turn. Closing it stops the workers."""
    listed = list(items)
    replies: dict[int, _Reply] = {}
    with closing(_Workers(lambda number: work(listed[number]), len(listed))) as workers:
        workers.start(min(jobs, len(listed)))
        for number in range(len(listed)):
            while number not in replies:
                replies.update(workers.replies())
            result, raised = replies.pop(number)
            if raised:
                raise raised
            yield result
        workers.finish()


class _Reply(NamedTuple):
    result: Any
    raised: BaseException | None = None


class _Workers:
    """Processes that call `work` with each number below `count`, and stop at any other."""

    def __init__(self, work: Callable[[int], Any], count: int) -> None:
        self._work, self._count, self._asked = work, count, 0
        self._files = ExitStack()
        self._numbers_out, self._numbers_in = self._pipe()
        self._lifeline_out, self._lifeline_in = self._pipe()  # it ends when the parent does
        self._replies: dict[int, FileIO] = {}  # by descriptor
        self._running: list[int] = []
        self._poll = select.poll()

    def start(self, jobs: int) -> None:
        _flush_standard_streams()
        for _ in range(_NUMBERS_AHEAD):
            self._ask()
        for _ in range(jobs):
            replies_out, replies_in = self._pipe()
            with suppress(AttributeError, OSError):  # only Linux can
                size = min(_PIPE_BYTES, _BYTES_OF_ALL_PIPES // jobs)
                fcntl.fcntl(replies_in, fcntl.F_SETPIPE_SZ, size)
            if not (worker := os.fork()):
                self._be_worker(replies_in)
            self._running.append(worker)
            replies_in.close()
            self._replies[replies_out.fileno()] = replies_out
            self._poll.register(replies_out, select.POLLIN)

    def replies(self) -> Iterable[tuple[int, _Reply]]:
        """Waits for one or more, and gives each with its number."""
        for descriptor, _ in self._poll.poll():
            self._ask()
            pipe = self._replies[descriptor]
            yield pickle.loads(_read_exactly(pipe, _read_number(pipe)))

    def finish(self) -> None:
        for _ in self._running:
            self._numbers_in.write(self._count.to_bytes(_NUMBER_BYTES))
        self._wait()

    def close(self) -> None:
        for worker in self._running:
            for kill in (os.kill, os.killpg):  # it may have no group yet
                with suppress(ProcessLookupError, PermissionError):
                    kill(worker, signal.SIGKILL)
        self._files.close()
        self._wait()

    def _wait(self) -> None:
        while self._running:
            with suppress(ChildProcessError):  # a program that ignores SIGCHLD has none to wait for
                os.waitpid(self._running.pop(), 0)

    def _ask(self) -> None:
        if self._asked < self._count:
            self._numbers_in.write(self._asked.to_bytes(_NUMBER_BYTES))
            self._asked += 1

    def _pipe(self) -> list[FileIO]:
        return [self._files.enter_context(end) for end in map(FileIO, os.pipe(), "rw")]

    def _be_worker(self, replies: FileIO) -> NoReturn:
        try:
            os.setpgid(0, 0)
            signal.signal(signal.SIGTERM, lambda *_: _die_with_tools())
            self._lifeline_in.close()
            threading.Thread(target=self._die_with_parent, daemon=True).start()
            gc.freeze()  # to walk the parent's objects would copy their pages
            stream = os.fdopen(replies.fileno(), "wb")
            while (number := _read_number(self._numbers_out)) < self._count:
                reply = self._pickled_reply(number)
                stream.writelines((len(reply).to_bytes(_NUMBER_BYTES), reply))
                stream.flush()
            _flush_standard_streams()
        finally:
            os._exit(0)

    def _pickled_reply(self, number: int) -> bytes:
        try:
            return pickle.dumps((number, _Reply(self._work(number))))
        except BaseException as raised:  # noqa: BLE001 (the parent raises it)
            if not isinstance(raised, LinkplanError):
                import traceback

                raised.add_note(f"On a worker: {traceback.format_exc()}")
            return pickle.dumps((number, _Reply(None, raised)))

    def _die_with_parent(self) -> None:
        self._lifeline_out.read(1)
        _die_with_tools()


def _die_with_tools() -> None:
    os.killpg(os.getpid(), signal.SIGKILL)


def _read_number(pipe: FileIO) -> int:
    return int.from_bytes(_read_exactly(pipe, _NUMBER_BYTES))


def _read_exactly(pipe: FileIO, length: int) -> bytearray:
    content = bytearray(length)
    rest = memoryview(content)
    while rest:
        if not (count := pipe.readinto(rest)):
            raise failure(
                "worker-died",
                "a worker process died before it finished its work",
                help="if the system ran out of memory, try a smaller `-j`",
            )
        rest = rest[count:]
    return content


def _flush_standard_streams() -> None:
    """Otherwise what waits in a buffer would be written twice, or never."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):  # it is absent or closed
            stream.flush()
