"""Times whole commands, taking turns so that a machine's moods touch all of them alike."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

import psutil

LINKPLAN = [sys.executable, "-m", "linkplan"]
# An installed linkplan has its bytecode compiled, so a checkout is allowed to keep its own.
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}

_SECONDS_BETWEEN_SAMPLES = 0.02
_LOOP = "for number in range(2_000_000): str(number).split('1')"

Command = Sequence[str | Path]
Row = TypeVar("Row")


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process
    cpu_seconds: float  # of all the processes

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.cpu_seconds:.2f} s of CPU, {self.megabytes:.0f} MB"


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rounds", type=int, default=3, help="how often each command is timed")
    return parser


def measure_rows(
    description: str | None,
    rows: Mapping[str, Row],
    measure: Callable[[Row, Path, Path, int], None],
) -> None:
    """Measures the rows that the command line names, each in an empty folder beside the corpus."""
    parser = options(description)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(rows)}")
    parser.add_argument("--corpus", type=Path, help="a folder that keeps the inputs between runs")
    given = parser.parse_args()
    if unknown := set(given.rows) - set(rows):
        parser.error(f"there is no row `{min(unknown)}`")
    with tempfile.TemporaryDirectory() as scratch:
        shared = given.corpus.resolve() if given.corpus else Path(scratch, "corpus")
        for name in given.rows or rows:
            folder = Path(scratch, name)
            folder.mkdir()
            measure(rows[name], shared, folder, given.rounds)
    report_cores()


def cost_of(command: Command, folder: Path) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command[:6])
    return Cost(
        time.perf_counter() - start, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime
    )


def megabytes_of_all(command: Command, folder: Path) -> float:
    """The peak of a command's processes together, with a page that they share counted once.

    Sampling slows the command down, so this is a run of its own.
    """
    peak = 0
    with psutil.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
            time.sleep(_SECONDS_BETWEEN_SAMPLES)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command[:6])
    return peak / 2**20


def report_serial_share(command: Command, folder: Path) -> None:
    """Prints how much of a command's CPU time is spent in its first process, in a run of its own.

    More cores shorten only the rest, which is the work of its workers and tools.
    """
    with psutil.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # its times are still there
        times = process.cpu_times()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command[:6])
    own, others = times.user + times.system, times.children_user + times.children_system
    print(f"serial share: {own / (own + others):.0%} ({own:.2f} of {own + others:.2f} s of CPU)")


def compare(
    commands: Mapping[str, Command],
    folder: Path,
    rounds: int = 3,
    before: Callable[[str], None] = lambda name: None,
) -> dict[str, Cost]:
    """Each command's median cost, which is also printed. `before` sets the scene for one run."""
    samples: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            before(name)
            samples[name].append(cost_of(command, folder))
    costs = {name: Cost(*map(median, zip(*found, strict=True))) for name, found in samples.items()}
    for name, cost in costs.items():
        print(f"{name}: {cost}")
    return costs


def report_cores(rounds: int = 5) -> None:
    """What two cores give now to work that shares nothing. No `-j 2` can gain more."""

    def seconds(processes: int) -> float:
        start = time.perf_counter()
        for process in [subprocess.Popen([sys.executable, "-c", _LOOP]) for _ in range(processes)]:
            process.wait()
        return time.perf_counter() - start

    speed_up = median(2 * seconds(1) / seconds(2) for _ in range(rounds))
    print(f"speed-up of a plain loop on two cores: {speed_up:.2f}")


def report(what: str, ratio: float, target: float | None, *, at_least: bool = False) -> None:
    if target is None:
        print(f"{what}: {ratio:.2f}")
        return
    is_met = ratio >= target if at_least else ratio <= target
    bound = "at least" if at_least else "at most"
    print(f"{what}: {ratio:.2f} (target: {bound} {target}, {'met' if is_met else 'MISSED'})")
