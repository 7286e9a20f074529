"""Every file that a run writes: its outputs, its reports and its depfile."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from linkplan.journal.record import Journal
from linkplan.plan.model import Output, PlanFile
from linkplan.run.delivery.reports import Reports
from linkplan.run.delivery.staging import Staging
from linkplan.run.delivery.targets import Target, check_targets
from linkplan.run.options import STANDARD_STREAM, Direct, RunOptions, output_folder


class Destinations:
    def __init__(
        self, plan_file: PlanFile, options: RunOptions, direct: Direct | None, staging: Staging
    ) -> None:
        self._file, self._depfile = plan_file, options.depfile
        self._direct, self._staging, self._cache = direct, staging, options.cache_dir
        self._folder = output_folder(plan_file, options)
        self._reports = Reports(plan_file, self._folder, options.reports)

    def file_for(self, output: Output) -> Path | None:
        """Where `output` goes; None for standard output."""
        is_stream = self._direct and output.file == STANDARD_STREAM
        return None if is_stream else self._folder / output.file

    def check(self, read: Sequence[Path]) -> None:
        within = None if self._direct else self._folder
        targets = [
            Target(file, output.origin, within)
            for plan in self._file.plans
            for output in plan.outputs
            if (file := self.file_for(output))
        ]
        targets += self._reports.targets
        targets += [Target(self._depfile)] if self._depfile else []
        # As with llvm-link, a typed output may replace an input: that happens last, and at once.
        check_targets(targets, () if self._direct else [*read, *self._reports.templates])

    def deliver(self, output: Output, chunks: Iterable[bytes]) -> None:
        if file := self.file_for(output):
            self._staging.add(file, chunks)
        elif self._direct:
            self._direct.standard_output.buffer.writelines(chunks)

    def finish(self, journal: Journal, read: Sequence[Path], folders: Iterable[Path]) -> None:
        """Puts every file in place. `folders` are those where a new file would be an input."""
        if self._depfile and journal.succeeded:
            self._stage_depfile(self._depfile, journal, read, folders)
        self._reports.stage(journal, self._staging)
        self.check(read)
        self._staging.commit()

    def _stage_depfile(
        self, depfile: Path, journal: Journal, read: Sequence[Path], folders: Iterable[Path]
    ) -> None:
        from linkplan.run.delivery.depfile import depfile_text

        outputs = [self._folder / output.file for run in journal.runs for output in run.outputs]
        reports = [target.path for target in self._reports.targets]
        # A folder that runs write to would always be newer than the outputs.
        changed = {path.resolve().parent for path in (depfile, *outputs, *reports)}
        searched = (*self._file.folders_searched, *folders)
        quiet = (
            folder
            for folder in searched
            if (real := folder.resolve()) not in changed
            if not (self._cache and real.is_relative_to(self._cache.resolve()))
        )
        watched = list(dict.fromkeys([*read, *self._reports.templates, *quiet]))
        # Ninja refuses a target that its build statement lacks, so reports are a last resort.
        text = depfile_text(depfile, outputs or reports or [depfile], watched)
        self._staging.add(depfile, [text])
