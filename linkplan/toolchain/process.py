"""Running one program, without a shell, and turning what it says into diagnostics."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import Diagnostic, LinkplanError, failure, warning

_MAX_QUOTED_LINES = 40


class _Echo(NamedTuple):
    show: Callable[[str], None]
    folder: str  # keeps what the commands read, so that they can be run again


_echo: ContextVar[_Echo | None] = ContextVar("echo", default=None)
_started: ContextVar["dict[Tool, bool] | None"] = ContextVar("started", default=None)


@contextmanager
def recording_tools() -> Iterator[dict["Tool", bool]]:
    """Collects each of LLVM's tools that runs meanwhile, with whether it ever succeeded."""
    started: dict[Tool, bool] = {}
    token = _started.set(started)
    try:
        yield started
    finally:
        _started.reset(token)


@contextmanager
def echoing_commands(show: Callable[[str], None]) -> Iterator[None]:
    """Meanwhile `show` gets each tool's command as it starts, in forked workers too."""
    import tempfile

    folder = tempfile.mkdtemp(prefix="linkplan-inputs-")
    token = _echo.set(_Echo(show, folder))
    try:
        yield
    finally:
        _echo.reset(token)
        with suppress(OSError):
            Path(folder).rmdir()  # if it is empty


@contextmanager
def scratch_folder() -> Iterator[str]:
    """For a tool's temporary files. It is kept if commands are shown, since they name it."""
    import tempfile

    if echo := _echo.get():
        yield (kept := tempfile.mkdtemp(prefix="", dir=echo.folder))
        with suppress(OSError):
            Path(kept).rmdir()
    else:
        with tempfile.TemporaryDirectory(prefix="linkplan-") as folder:
            yield folder


class Produced(NamedTuple):
    """What a tool wrote. Where that is IR, it is in the dialect of LLVM `version`."""

    content: bytes
    version: int
    warnings: tuple[Diagnostic, ...] = ()


class Tool(NamedTuple):
    program: str
    path: str
    version: int  # 0 for a program that is not LLVM's

    def __str__(self) -> str:
        return f"{self.program} {self.version}" if self.version else self.program

    def run(
        self,
        arguments: Sequence[str],
        subject: str,
        stdin: bytes = b"",
        folder: str | None = None,
        messages_in: Callable[[bytes], bytes] = bytes,
        variables: Mapping[str, str | None] | None = None,
        shown_arguments: Sequence[str] | None = None,
    ) -> Produced:
        """The tool's standard output. `subject` is what messages say that it worked on.

        `messages_in` is given its standard error, and returns the part that the user should see.
        `variables` are set in its environment, or unset where they are None.
        `shown_arguments` do the same work as `arguments`, without linkplan's bookkeeping.
        """
        import subprocess

        words = [self.path, *(shown_arguments or arguments)]
        command = _shown_command(words, stdin, folder, variables or {})

        def failed(how: str, notes: Sequence[str] = ()) -> LinkplanError:
            return failure("tool-failed", f"{self} {how}", notes=[*notes, f"command: {command}"])

        environment = {**os.environ, **(variables or {})}
        try:
            # On Ctrl-C, as on any exception, this kills the tool.
            done = subprocess.run(
                [self.path, *arguments],
                input=stdin,
                capture_output=True,
                cwd=folder,
                env={name: value for name, value in environment.items() if value is not None},
                check=False,
            )
        except (OSError, ValueError) as problem:
            raise failed(f"could not be started: {problem}") from None
        if self.version and (started := _started.get()) is not None:
            started[self] = started.get(self) or not done.returncode
        said = _quoted(messages_in(done.stderr.replace(os.linesep.encode(), b"\n")))
        if done.returncode:
            ending = "failed" if done.returncode > 0 else f"died of signal {-done.returncode}"
            raise failed(f"{ending} on {subject}", said)
        remark = warning("tool-warning", f"{self} warns about {subject}", notes=said)
        return Produced(done.stdout, self.version, (remark,) if said else ())


def _shown_command(
    words: Sequence[str], stdin: bytes, folder: str | None, variables: Mapping[str, str | None]
) -> str:
    """The command as it can be pasted into a shell. It is echoed, if that was asked for."""
    import shlex

    unset = [f"-u{name}" for name, value in variables.items() if value is None]
    settings = unset + [f"{name}={value}" for name, value in variables.items() if value is not None]
    command = shlex.join(["env", *settings, *words] if settings else words)
    echo = _echo.get()
    if stdin and echo:
        with scratch_folder() as kept:
            (file := Path(kept, "input")).write_bytes(stdin)
        command += f" < {shlex.quote(str(file))}"
    elif not stdin and any(word == "-" and before != "-o" for before, word in pairwise(words)):
        command += " < /dev/null"
    if folder:
        command = f"(cd {shlex.quote(folder)} && {command})"
    if echo:
        echo.show(command)
    elif stdin:
        command += "  # it reads IR from a pipe, which linkplan run -v keeps in a file"
    return command


def ask_version(path: Path) -> int | None:
    """The major version that a program gives for `--version`."""
    import subprocess

    try:
        done = subprocess.run(
            [path, "--version"], input=b"", capture_output=True, timeout=30, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"(?:LLVM|clang) version (\d+)", done.stdout)
    return int(found[1]) if found else None


def _quoted(stderr: bytes) -> list[str]:
    # A crash's stack dump is full of addresses, and tells the plan's author nothing.
    said = stderr.decode(errors="replace").partition("PLEASE submit a bug report")[0]
    lines = [line[:400] for line, _ in groupby(said.splitlines()) if line.strip()]
    left_out = len(lines) - _MAX_QUOTED_LINES
    return lines if left_out <= 0 else [*lines[:_MAX_QUOTED_LINES], f"({left_out} more lines)"]
