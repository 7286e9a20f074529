"""Puts a run's outputs, reports and depfile in place, whole or not at all.

No file may leave the output folder or replace an input. Each is first written beside its final
place under a hidden name. Only when all of them are complete are they renamed, so a failure, a full
disk or a kill leaves the earlier files as they were.
"""

import errno
import filecmp
import os
import stat
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from linkplan.diagnostics import Diagnostic, LinkplanError, Place, error, failure
from linkplan.host import is_abandoned, machine_name
from linkplan.journal.record import Journal
from linkplan.plan.model import NOWHERE, Origin, Output, PlanFile, Report
from linkplan.run.options import STANDARD_STREAM, Direct, RunOptions, output_folder

if TYPE_CHECKING:
    from linkplan.run.depfile import Prerequisites


class Delivery:
    """Every file that one run writes."""

    def __init__(
        self, plan_file: PlanFile, options: RunOptions, direct: Direct | None, staging: "Staging"
    ) -> None:
        self._file, self._depfile = plan_file, options.depfile
        self._direct, self._staging = direct, staging
        self._folder = output_folder(plan_file, options)
        self._reports = Reports(plan_file, self._folder, options.reports)

    def file_for(self, output: Output) -> Path | None:
        """Where `output` goes; None for standard output."""
        is_stream = self._direct and output.file == STANDARD_STREAM
        return None if is_stream else self._folder / output.file

    def check(self, read: Sequence[Path]) -> None:
        """Raises if a file would leave the output folder, or overwrite one that is `read`."""
        within = None if self._direct else self._folder
        files = [
            FileToWrite(file, output.origin, within)
            for plan in self._file.plans
            for output in plan.outputs
            if (file := self.file_for(output))
        ]
        files += self._reports.files
        files += [FileToWrite(self._depfile)] if self._depfile else []
        # As with llvm-link, `link -o` may replace an input. That is safe, since it happens last.
        check_files(files, () if self._direct else read)

    def stage(self, output: Output, chunks: Iterable[bytes]) -> None:
        """Writes an output under its hidden name, or to standard output."""
        if file := self.file_for(output):
            self._staging.add(file, chunks)
        elif self._direct:
            self._direct.standard_output.buffer.writelines(chunks)

    def stage_depfile(self, depfile: Path, journal: Journal, needs: "Prerequisites") -> None:
        from linkplan.run.depfile import depfile_text

        outputs = [self._folder / output.file for run in journal.runs for output in run.outputs]
        reports = [each.path for each in self._reports.files]
        self._staging.add(depfile, [depfile_text(depfile, outputs, reports, needs)])

    def finish(self, journal: Journal, read: Sequence[Path]) -> None:
        """Makes the reports, and puts every file in place."""
        self._reports.stage(journal, self._staging)
        self.check(read)
        self._staging.commit()


class Reports:
    """The report files of a run: the plan's own, and those that the command line asks for."""

    def __init__(self, plan_file: PlanFile, folder: Path, asked: Iterable[Path]) -> None:
        # Each report, with the numbers of the matrix's runs that name its file and so are in it.
        self._shown: dict[Path, tuple[Report, list[int]]] = {}
        for position, plan in enumerate(plan_file.plans):
            for report in plan.reports:
                self._shown.setdefault(folder / report.file, (report, []))[1].append(position)
        self.files = [
            FileToWrite(path, own.origin, folder) for path, (own, _) in self._shown.items()
        ]
        for path in asked:
            if path not in self._shown:
                self._shown[path] = Report(path), list(range(len(plan_file.plans)))
                self.files.append(FileToWrite(path))

    def stage(self, journal: Journal, staging: "Staging") -> None:
        for path, (report, positions) in self._shown.items():
            # Steps depend on the cache, and a report must not.
            shown = replace(journal, runs=[journal.runs[each] for each in positions], steps=[])
            staging.add(path, [render(report, shown).encode(errors="backslashreplace")])


def render(report: Report, journal: Journal) -> str:
    if report.template:
        from linkplan.report.custom import render_template

        return render_template(journal, report.template, report.file.suffix)
    from linkplan.report.render import render_report

    return render_report(journal, report.file.suffix)


class FileToWrite(NamedTuple):
    path: Path
    origin: Origin = NOWHERE
    within: Path | None = None  # the folder that it may not leave


def check_files(files: Iterable[FileToWrite], inputs: Iterable[Path]) -> None:
    """Raises if a file would leave its folder, replace an input, or be written twice.

    It compares the files that the paths lead to, so that a symbolic link hides nothing.
    """
    read = {identity: path for path in inputs if (identity := _identity(path))}
    if refusals := list(_refusals(files, read)):
        raise LinkplanError(*refusals)


def _refusals(
    files: Iterable[FileToWrite], read: dict[tuple[int, int], Path]
) -> Iterator[Diagnostic]:
    taken: dict[Path, Path] = {}
    real_folder = cache(os.path.realpath)
    for path, origin, within in files:
        real = Path(os.path.realpath(path))
        identity = _identity(path)
        if within and not real.is_relative_to(real_folder(within)):
            message = f"`{path}` leads to {real}, which is outside the output folder"
            advice = "remove the symbolic link, or choose another --out-dir"
            yield origin.locate(error("output-escapes", message, help=advice))
        elif identity and identity in read:
            message = f"writing `{path}` would overwrite the input {read[identity]}"
            advice = "give it another name, or write it to another folder"
            yield origin.locate(error("output-overwrites-input", message, help=advice))
        elif real in taken and (identity or not path.exists()):
            message = f"`{path}` and `{taken[real]}` are one file, which would be written twice"
            yield origin.locate(error("output-clash", message))
        taken[real] = path


def _identity(path: Path) -> tuple[int, int] | None:
    """What tells one regular file from another, whatever it is called."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


class Staging:
    """A context manager. What is not committed inside it is discarded."""

    def __init__(self) -> None:
        self._staged: list[tuple[Path, Path]] = []
        self._folders: set[Path] = set()
        self._prefix = f".linkplan-{zlib.crc32(os.fsencode(machine_name())):08x}"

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
        changed = []
        for written, target in self._staged:
            with _writing(target):
                if target.exists():
                    if filecmp.cmp(written, target, shallow=False):
                        written.unlink()
                        continue
                    written.chmod(stat.S_IMODE(target.stat().st_mode))
                changed.append(written.replace(target))
        self._staged.clear()
        # The moves have made the folder newer than its files. A depfile may list that folder, and
        # Make would then find the files out of date.
        for target in changed:
            with _writing(target):
                os.utime(target)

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
                if is_abandoned(left, int(left.name.split("-")[2])):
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
