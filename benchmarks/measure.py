"""Times whole commands, taking turns so that a machine's moods touch all of them alike."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

LINKPLAN = [sys.executable, "-m", "linkplan"]
# An installed linkplan has its bytecode compiled, so a checkout is allowed to keep its own.
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}

Command = Sequence[str | Path]


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.megabytes:.0f} MB"


def cost_of(command: Command, folder: Path) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command[:6])
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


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


def report(what: str, ratio: float, target: float, *, at_least: bool = False) -> None:
    is_met = ratio >= target if at_least else ratio <= target
    bound = "at least" if at_least else "at most"
    print(f"{what}: {ratio:.2f} (target: {bound} {target}, {'met' if is_met else 'MISSED'})")
