"""Running one program, without a shell, and turning what it says into diagnostics."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import Diagnostic, failure, warning

_MAX_QUOTED_LINES = 40


class Produced(NamedTuple):
    """What a tool wrote. Where that is IR, it is in the dialect of LLVM `version`."""

    content: bytes
    version: int
    warnings: tuple[Diagnostic, ...] = ()


class Tool(NamedTuple):
    program: str
    path: str
    version: int

    def __str__(self) -> str:
        return f"{self.program} {self.version}"

    def run(
        self,
        arguments: Sequence[str],
        subject: str,
        stdin: bytes = b"",
        folder: str | None = None,
        messages_in: Callable[[bytes], bytes] = bytes,
        variables: Mapping[str, str | None] | None = None,
    ) -> Produced:
        """The tool's standard output. `subject` is what messages say that it worked on.

        `messages_in` picks from its standard error the part that the user should see.
        `variables` are set in its environment, or unset where they are None.
        """
        import subprocess

        environment = {**os.environ, **(variables or {})}
        try:
            # On Ctrl-C, as on any exception, this kills the tool and waits for it.
            done = subprocess.run(
                [self.path, *arguments],
                input=stdin,
                capture_output=True,
                cwd=folder,
                env={name: value for name, value in environment.items() if value is not None},
                check=False,
            )
        except (OSError, ValueError) as problem:
            raise failure("tool-failed", f"{self} could not be started: {problem}") from None
        said = _quoted(messages_in(done.stderr))
        if done.returncode:
            ending = "failed" if done.returncode > 0 else f"died of signal {-done.returncode}"
            raise failure("tool-failed", f"{self} {ending} on {subject}", notes=said)
        remark = warning("tool-warning", f"{self} warns about {subject}", notes=said)
        return Produced(done.stdout, self.version, (remark,) if said else ())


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
