"""Forked worker processes that never outlive their work.

Workers inherit all that the parent had when they started. They take tasks from one shared pipe,
and each sends results down a pipe of its own. `concurrent.futures` would do, but it is slow to
import, and its workers queue for one small pipe, which a thread of the parent empties only when it
gets the interpreter's lock.

Each worker leads a process group. When the parent gives up (Ctrl-C, an error) or dies, the group is
killed: the worker and any tool that it started.

This needs a POSIX system. On any other, `host.usable_processes` is 1 and it is never imported.
"""

import fcntl
import gc
import os
import pickle
import select
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing, suppress
from io import FileIO
from typing import Any, NamedTuple, NoReturn, TypeVar

from linkplan.diagnostics import LinkplanError, failure

Item = TypeVar("Item")
Result = TypeVar("Result")

_LENGTH_BYTES = 8
_PIPE_BYTES, _BYTES_OF_ALL_PIPES = 1 << 20, 16 << 20  # within Linux's limits for a user


def map_on_workers(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> list[Result]:
    """`map` on `jobs` processes. They inherit `work` and `items`, so only results are pickled."""
    return list(on_workers(work, items, jobs))


def on_workers(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Generator[Result, None, None]:
    """As `map_on_workers`, but yields each result when it can. Closing it stops the workers."""
    listed = list(items)
    results: dict[int, _Reply] = {}

    def attempt(number: int) -> _Reply:
        return _attempt(work, listed[number])  # so that errors too are raised in their turn

    with closing(Workers(attempt, min(jobs, len(listed)))) as workers:
        for number in range(len(listed)):
            workers.submit(number, number)
        for number in range(len(listed)):
            while number not in results:
                results.update(workers.replies(None))
            yield results.pop(number).unwrapped()


class _Reply(NamedTuple):
    result: Any
    raised: BaseException | None = None

    def unwrapped(self) -> Any:
        if self.raised:
            raise self.raised
        return self.result


class Workers:
    """Processes that call `work` with the arguments of each task. They start at once."""

    def __init__(self, work: Callable[..., Any], jobs: int) -> None:
        self.pending = 0  # how many tasks have had no reply yet
        self._work, self._files = work, ExitStack()
        self._tasks_out, self._tasks_in = self._pipe(_PIPE_BYTES)
        self._turn_out, self._turn_in = self._pipe()  # a lock: who holds its byte may read a task
        self._lifeline_out, self._lifeline_in = self._pipe()  # it ends when the parent does
        self._unsent: deque[memoryview] = deque()
        self._replies: dict[int, FileIO] = {}  # by descriptor
        self._running: list[int] = []
        self._poll = select.poll()
        os.set_blocking(self._tasks_in.fileno(), False)
        self._turn_in.write(b".")
        _flush_standard_streams()
        try:
            for _ in range(jobs):
                self._fork(min(_PIPE_BYTES, _BYTES_OF_ALL_PIPES // jobs))
        except BaseException:
            self.close()
            raise

    def submit(self, number: int, *arguments: object) -> None:
        """Never waits. The first worker that is free takes the task."""
        self.pending += 1
        task = pickle.dumps((number, arguments))
        self._unsent.append(memoryview(len(task).to_bytes(_LENGTH_BYTES) + task))
        self._send()

    def replies(self, timeout: float | None) -> list[tuple[int, Any]]:
        """The results that arrive in time, each with its task's number. It raises what one raised.

        Without a timeout, it waits for at least one.
        """
        replies: list[tuple[int, Any]] = []
        while True:
            for descriptor, _ in self._poll.poll(timeout and timeout * 1000):
                if descriptor in self._replies:
                    number, reply = pickle.loads(_read_frame(self._replies[descriptor]))
                    replies.append((number, reply.unwrapped()))
                    self.pending -= 1
            self._send()
            if replies or timeout is not None:
                return replies

    def close(self) -> None:
        """Stops the workers, and any tools that they are running."""
        for worker in self._running:
            for kill in (os.kill, os.killpg):  # it may have no group yet
                with suppress(ProcessLookupError, PermissionError):
                    kill(worker, signal.SIGKILL)
        self._files.close()
        while self._running:
            with suppress(ChildProcessError):  # a program that ignores SIGCHLD has none to wait for
                os.waitpid(self._running.pop(), 0)

    def _send(self) -> None:
        """Writes what the pipe has room for. A poll ends when it has room for more."""
        while self._unsent and (count := self._tasks_in.write(self._unsent[0])):
            if rest := self._unsent.popleft()[count:]:
                self._unsent.appendleft(rest)
        self._poll.register(self._tasks_in, select.POLLOUT if self._unsent else 0)

    def _pipe(self, size: int = 1) -> list[FileIO]:
        ends = [self._files.enter_context(end) for end in map(FileIO, os.pipe(), "rw")]
        with suppress(AttributeError, OSError):  # only Linux can
            fcntl.fcntl(ends[0], fcntl.F_SETPIPE_SZ, size)
        return ends

    def _fork(self, pipe_size: int) -> None:
        replies_out, replies_in = self._pipe(pipe_size)
        if not (worker := os.fork()):
            self._be_worker(replies_in)
        self._running.append(worker)
        replies_in.close()
        self._replies[replies_out.fileno()] = replies_out
        self._poll.register(replies_out, select.POLLIN)

    def _be_worker(self, replies: FileIO) -> NoReturn:
        try:
            os.setpgid(0, 0)
            signal.signal(signal.SIGTERM, lambda *_: _die_with_tools())
            self._lifeline_in.close()
            threading.Thread(target=self._die_with_parent, daemon=True).start()
            gc.freeze()  # to walk the parent's objects would copy their pages
            stream = os.fdopen(replies.fileno(), "wb")
            while turn := self._turn_out.read(1):
                task = _read_frame(self._tasks_out)
                self._turn_in.write(turn)
                reply = self._pickled_reply(*pickle.loads(task))
                _flush_standard_streams()  # an idle worker is killed
                stream.writelines((len(reply).to_bytes(_LENGTH_BYTES), reply))
                stream.flush()
        finally:
            os._exit(0)

    def _pickled_reply(self, number: int, arguments: tuple[object, ...]) -> bytes:
        reply = _attempt(lambda: pickle.dumps((number, _Reply(self._work(*arguments)))))
        return reply.result or pickle.dumps((number, reply))

    def _die_with_parent(self) -> None:
        self._lifeline_out.read(1)
        _die_with_tools()


def _die_with_tools() -> None:
    os.killpg(os.getpid(), signal.SIGKILL)


def _attempt(work: Callable[..., Any], *arguments: object) -> _Reply:
    try:
        return _Reply(work(*arguments))
    except BaseException as raised:  # noqa: BLE001 (the parent raises it)
        if not isinstance(raised, LinkplanError):
            import traceback

            raised.add_note(f"On a worker: {traceback.format_exc()}")
        return _Reply(None, raised)


def _read_frame(pipe: FileIO) -> bytearray:
    return _read_exactly(pipe, int.from_bytes(_read_exactly(pipe, _LENGTH_BYTES)))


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
