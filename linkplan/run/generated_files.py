"""Makes the files of a plan's `generated` section. This comes before every other step.

The main graph's shape can depend on what these files hold, such as an archive's members or the
entries of a compilation database. So they are the steps of a small graph of their own, which runs
first. The plan is then given the real folder in place of `$(generated)`, and to the rest of the run
they are files like any other.

That folder is in the cache, and is the same from one run to the next. So a source is compiled again
only if a generated file that it read has changed.
"""

import os
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields, is_dataclass, replace
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

from linkplan.diagnostics import Diagnostic, LinkplanError, error
from linkplan.host import lock_file
from linkplan.journal.record import StepRecord, combination_suffix
from linkplan.plan.model import (
    GENERATED_FOLDER,
    Expectation,
    GeneratedFile,
    InlineIR,
    Origin,
    Plan,
    PlanFile,
)
from linkplan.plan.selection import searches_generated
from linkplan.run.cache import StepCache
from linkplan.run.delivery import write_whole
from linkplan.run.inputs import GENERATED_FOLDER_NAME, InputStore
from linkplan.run.options import RunOptions
from linkplan.run.scheduler import Scheduler
from linkplan.run.step import Graph, Outcome, Step, Values, digest, key_of
from linkplan.toolchain.process import Tool, scratch_folder

_WITHOUT_PATHS = (Origin, Diagnostic, InlineIR, Expectation)  # their text names no file
_SECONDS_A_PROGRAM = 0.2
_SECONDS_UNUSED = 30 * 24 * 3600  # after which a plan's folder is taken out of the cache


class Generation(NamedTuple):
    plan_file: PlanFile  # with real paths, and with the programs' warnings among its own
    steps: list[StepRecord]
    read: list[Path]


@contextmanager
def generated_files(plan_file: PlanFile, options: RunOptions) -> Iterator[Generation]:
    """The files exist inside the `with`. Raises if a program is refused, is missing or fails."""
    _require_programs(plan_file.plans, options)
    graph, identity = Graph(plan_file.plans[0].folder), (plan_file.name, plan_file.files_read[:1])
    cache = StepCache(graph, options, ("generated", identity)) if options.cache_dir else None
    inputs = InputStore(graph.folder, options, None, cache.watcher if cache else None)
    with ExitStack() as stack:
        # Runs of the matrix that generate the same files share a folder.
        folders: dict[tuple[GeneratedFile, ...], Path] = {}
        steps: dict[tuple[GeneratedFile, ...], dict[GeneratedFile, Step]] = {}
        for plan in plan_file.plans:
            if plan.generated and plan.generated not in folders:
                key = key_of(plan.folder, plan_file.name, dict(plan.combination))
                folders[plan.generated] = _claim_folder(key, options, stack)
                steps[plan.generated] = _add_steps(plan, folders[plan.generated], inputs, graph)
            if plan.generated and searches_generated(plan) and not options.dry_run:
                _remove_others(folders[plan.generated], plan.generated)
        scheduler = Scheduler(graph, cache, options)
        scheduler.run(graph.steps)
        if cache:
            cache.close()
        records = scheduler.records()
        is_unmade = options.dry_run and any(record.ran for record in records)

        def with_real_paths(plan: Plan) -> Plan:
            diagnostics = [
                file.origin.locate(found)
                for file, step in steps[plan.generated].items()
                for found in scheduler.diagnostics([step])
            ]
            if any(found.severity == "error" for found in diagnostics):
                raise LinkplanError(*diagnostics)
            real = _stand_ins(plan.generated, stack) if is_unmade else folders[plan.generated]
            placed: Plan = _with_folder(plan._replace(generated=(), generated_folder=real), real)
            return placed._replace(warnings=(*plan.warnings, *diagnostics))

        plans = [with_real_paths(plan) if plan.generated else plan for plan in plan_file.plans]
        yield Generation(plan_file._replace(plans=tuple(plans)), records, list(inputs.paths))


class Generate(NamedTuple):
    """Runs a program, and writes its standard output to `file`.

    Later steps depend on the digest of that, so they rerun only if it prints something else.
    """

    command: tuple[str, ...]
    folder: Path  # where it starts
    file: Path
    subject: str

    def run(self, values: Values, jobs: int) -> Outcome:
        program, *arguments = self.command
        made = Tool(program, program, 0).run(arguments, self.subject, folder=str(self.folder))
        return _written(self.file, made.content, made.warnings)


class WriteText(NamedTuple):
    text: str
    file: Path

    def run(self, values: Values, jobs: int) -> Outcome:
        return _written(self.file, self.text.encode(errors="surrogateescape"))


def _written(file: Path, content: bytes, warnings: tuple[Diagnostic, ...] = ()) -> Outcome:
    write_whole(file, content)
    written = digest(content)
    return Outcome(True, diagnostics=warnings, wrote=((str(file), written),), digest=written)


def _require_programs(plans: Sequence[Plan], options: RunOptions) -> None:
    refusals: dict[str, Diagnostic] = {}
    for plan in plans:
        for file, (program, *_), _, origin, _ in (one for one in plan.generated if one.command):
            need = f"`{program}` is needed for {GENERATED_FOLDER}/{file.as_posix()}"
            path = str(plan.folder / program) if "/" in program else program
            if not options.tools:
                advice = "leave out --no-tools if you trust the plan"
                found = error("tools-refused", f"{need}, and --no-tools forbids it", help=advice)
            elif "/" in program and not shutil.which(path):
                advice = "make it executable, or put its interpreter before it"
                found = error("tool-missing", f"{need}, and is not a program", help=advice)
            elif not shutil.which(path):
                advice = "install it; a program in the plan's folder is written `./NAME`"
                found = error("tool-missing", f"{need}, and is not on PATH", help=advice)
            else:
                continue
            refusals.setdefault(program, origin.locate(found))
    if refusals:
        raise LinkplanError(*refusals.values())


def _add_steps(
    plan: Plan, folder: Path, inputs: InputStore, graph: Graph
) -> dict[GeneratedFile, Step]:
    by_path = {plan.folder / GENERATED_FOLDER / one.file: one for one in plan.generated}
    earlier = {
        one: [by_path[path] for path in one.depends if path in by_path] for one in plan.generated
    }
    steps: dict[GeneratedFile, Step] = {}
    for one in TopologicalSorter(earlier).static_order():
        name, read = one.file.as_posix(), [path for path in one.depends if path not in by_path]
        subject = f"{GENERATED_FOLDER}/{name}"
        step = Step(
            f"generate {name}{combination_suffix(plan.combination)}",
            "generating",
            Generate(_with_folder(one.command, folder), plan.folder, folder / one.file, subject)
            if one.command
            else WriteText(_with_folder(one.text, folder), folder / one.file),
            tuple(map(steps.__getitem__, earlier[one])),
            f"`{subject}`",
            inputs.digests(read) | _installed_program(one),
            reads=tuple(map(str, read)),
            runs_in="this machine",
            seconds=_SECONDS_A_PROGRAM * bool(one.command),
        )
        steps[one] = graph.add(step)
    return steps


def _installed_program(file: GeneratedFile) -> dict[str, str]:
    """For `Step.digests`. As with LLVM's tools, size and time stand for a program on PATH."""
    if not file.command or "/" in file.command[0] or not (path := shutil.which(file.command[0])):
        return {}
    status = Path(path).stat()
    return {f"`{file.command[0]}`": key_of(status.st_size, status.st_mtime_ns)}


def _claim_folder(key: str, options: RunOptions, stack: ExitStack) -> Path:
    """A folder in the cache. With no cache, or if another run has the folder, a temporary one."""
    if options.cache_dir:
        # Hidden, so that no glob finds these files if the cache is in the plan's folder.
        home = options.cache_dir.absolute() / ".generated" / key[:32]
        if options.dry_run:
            return home / GENERATED_FOLDER_NAME
        with suppress(OSError):
            if not home.exists():
                _remove_unused(home.parent)
            (home / GENERATED_FOLDER_NAME).mkdir(parents=True, exist_ok=True)
            lock_file(stack.enter_context((home / "lock").open("wb")).fileno())
            os.utime(home)
            return home / GENERATED_FOLDER_NAME
    return Path(stack.enter_context(scratch_folder()), GENERATED_FOLDER_NAME)


def _remove_unused(homes: Path) -> None:
    for lock in homes.glob("[0-9a-f]" * 32 + "/lock"):
        if lock.parent.stat().st_mtime < time.time() - _SECONDS_UNUSED:
            shutil.rmtree(lock.parent, ignore_errors=True)


def _remove_others(folder: Path, files: Sequence[GeneratedFile]) -> None:
    """Otherwise an `#include` would still find a file that the plan no longer generates."""
    wanted = {folder / one.file for one in files}
    parents = {parent for file in wanted for parent in file.parents}
    for path in sorted(folder.rglob("*"), reverse=True):
        if path.is_dir() and not path.is_symlink():
            if path not in parents:
                path.rmdir()
        elif path not in wanted:
            path.unlink()


def _stand_ins(files: Sequence[GeneratedFile], stack: ExitStack) -> Path:
    """For a dry run, which runs no program. Every step that reads one of these is said to run."""
    folder = Path(stack.enter_context(scratch_folder()), GENERATED_FOLDER_NAME)
    for one in files:
        write_whole(folder / one.file, b"\n")
    return folder


def _with_folder(value: Any, folder: Path) -> Any:
    """A plan, or any part of one, with `folder` in each path and word that names `$(generated)`."""
    if isinstance(value, str):
        return value.replace(GENERATED_FOLDER, folder.as_posix())
    if isinstance(value, Path) and GENERATED_FOLDER in value.parts:
        return folder.joinpath(*value.parts[value.parts.index(GENERATED_FOLDER) + 1 :])
    if isinstance(value, _WITHOUT_PATHS) or GENERATED_FOLDER not in repr(value):
        return value
    if isinstance(value, tuple):
        return tuple.__new__(type(value), (_with_folder(item, folder) for item in value))
    if isinstance(value, Mapping):
        return {key: _with_folder(item, folder) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        given = (field.name for field in fields(value) if field.init)
        return replace(
            value, **{name: _with_folder(getattr(value, name), folder) for name in given}
        )
    return value
