"""Times links beside llvm-link of the version that wrote their inputs, on two cores.

Run it from the checkout: python -m benchmarks.link [ROW...]
"""

import filecmp
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

from benchmarks import corpus
from benchmarks.corpus import CLANG, POSTGRES_LLVM
from benchmarks.measure import (
    LINKPLAN,
    Command,
    compare,
    cost_of,
    measure_rows,
    megabytes_of_all,
    report,
    report_serial_share,
)

OURS = "ours.out"
CACHED = ("--cache-dir", "cache")
KERNEL_PLAN = """\
version: 1
libraries:
  device: {{files: [{files}]}}
modules:
  kernel: kernel.bc
edges:
  - {{from: device, to: kernel}}
outputs:
  - {{module: kernel, file: ours.ll}}
"""


class Contest(NamedTuple):
    peer: Command
    ours: Command
    llvm: int  # the version that must accept our output
    before: Callable[[], object] = lambda: None  # sets the scene for each run of ours
    output: str = OURS
    uncached: Command = ()  # it must write what `ours` does


class Row(NamedTuple):
    title: str
    target: float | None  # for our time as a multiple of the peer's
    prepare: Callable[[Path, Path], Contest]  # from the corpus, in an empty folder
    memory_target: float = 0  # likewise; 0 if memory is not measured
    is_quick: bool = False  # it gets more rounds


def both_link(
    arguments: Sequence[str | Path], llvm: int, *flags: str, text: bool = True
) -> Contest:
    """The same command line for both. `flags` are for linkplan alone."""
    common = [*arguments, *["-S"] * text]
    ours = [*LINKPLAN, "link", "-j", "2", *common, "-o", OURS]
    peer = [f"llvm-link-{llvm}", *common, "-o", "theirs.out"]
    return Contest(peer, [*ours, *flags], llvm, uncached=ours if flags else ())


def plain(
    inputs: Callable[[Path], list[Path]], llvm: int, *, text: bool = True
) -> Callable[[Path, Path], Contest]:
    return lambda shared, _: both_link(inputs(shared), llvm, text=text)


def unverified(shared: Path, _: Path) -> Contest:
    return both_link(["--disable-verify", *corpus.postgres_text(shared)], POSTGRES_LLVM)


def empty_cache(shared: Path, folder: Path) -> Contest:
    contest = both_link(corpus.postgres_bitcode(shared), POSTGRES_LLVM, *CACHED)
    forget = partial(shutil.rmtree, folder / "cache", ignore_errors=True)
    return contest._replace(before=forget, uncached=())


def one_input_changed(shared: Path, folder: Path) -> Contest:
    inputs = corpus.postgres_bitcode(shared)
    middle = len(inputs) // 2
    inputs[middle] = Path(shutil.copy(inputs[middle], folder))
    # Earlier inputs have strings of these names, so the new one shifts the `.N` of all later ones.
    numbers = count(1000)

    def change() -> None:
        number = next(numbers)
        addition = (
            f'@.str.{number} = private constant [2 x i8] c"x\\00"\n'
            f"define [2 x i8]* @added{number}() {{\n  ret [2 x i8]* @.str.{number}\n}}\n"
        )
        text = subprocess.check_output([f"llvm-dis-{POSTGRES_LLVM}", inputs[middle], "-o", "-"])
        assemble = [f"llvm-as-{POSTGRES_LLVM}", "-o", str(inputs[middle])]
        subprocess.run(assemble, input=text + addition.encode(), check=True)

    contest = both_link(inputs, POSTGRES_LLVM, *CACHED)
    cost_of(contest.ours, folder)
    return contest._replace(before=change)


def kernel(shared: Path, _: Path, *, text: bool = True) -> Contest:
    arguments = [corpus.kernel(shared), "--only-needed", *corpus.rocm_libraries()]
    return both_link(arguments, CLANG, text=text)


def kernel_in_plan(shared: Path, folder: Path) -> Contest:
    files = ", ".join(map(str, corpus.rocm_libraries()))
    (folder / "kernel.plan.yaml").write_text(KERNEL_PLAN.format(files=files))
    run = [*LINKPLAN, "run", "kernel.plan.yaml", "-j", "2", "--out-dir", "."]
    variants = count()

    def new_kernel() -> None:
        shutil.copy(corpus.kernel(shared, next(variants)), folder / "kernel.bc")

    peer = kernel(shared, folder).peer
    return Contest(peer, [*run, *CACHED], CLANG, new_kernel, "ours.ll", [*run, "--no-cache"])


def empty_function(_: Path, folder: Path) -> Contest:
    (folder / "empty.ll").write_text("define void @f() {\n  ret void\n}\n")
    return both_link(["empty.ll"], CLANG)._replace(peer=[sys.executable, "-c", "pass"])


ROWS = {
    "postgres-text": Row(
        "PostgreSQL, text to text, verified", 2, plain(corpus.postgres_text, POSTGRES_LLVM), 2
    ),
    "postgres-unverified": Row("the same with --disable-verify on both sides", 0.5, unverified, 2),
    "postgres-bitcode": Row("PostgreSQL, bitcode, empty cache", 1, empty_cache, 2),
    "postgres-changed": Row("the same after one input changed", 0.25, one_input_changed, 2),
    "lua": Row("Lua, -O2 -g, bitcode", 2, plain(corpus.lua, CLANG)),
    "stl": Row("20 C++ units that use the STL, -O2 -g, bitcode", 5, plain(corpus.stl_units, CLANG)),
    "kernel": Row("an OpenCL kernel with ROCm's libraries", 8, kernel, is_quick=True),
    "kernel-in-plan": Row("a new kernel in a plan, cached", 6, kernel_in_plan, is_quick=True),
    "empty": Row("one empty function, beside python -c pass", 7, empty_function, is_quick=True),
    "postgres-to-bc": Row(
        "PostgreSQL, bitcode to bitcode, no cache",
        1.5,
        plain(corpus.postgres_bitcode, POSTGRES_LLVM, text=False),
        2,
    ),
    "postgres-text-to-bc": Row(
        "PostgreSQL, text to bitcode", None, plain(corpus.postgres_text, POSTGRES_LLVM, text=False)
    ),
    "lua-to-bc": Row("Lua, bitcode to bitcode", 3, plain(corpus.lua, CLANG, text=False), 2),
    "array-to-bc": Row(
        "one array of 5 MB, bitcode to bitcode", 5, plain(corpus.array, CLANG, text=False), 2, True
    ),
    "stl-to-bc": Row("C++, bitcode to bitcode", None, plain(corpus.stl_units, CLANG, text=False)),
    "kernel-to-bc": Row("the kernel, to bitcode", None, partial(kernel, text=False), is_quick=True),
}


def measure(row: Row, shared: Path, folder: Path, rounds: int) -> None:
    print(f"\n{row.title}")
    contest = row.prepare(shared, folder)
    commands = {"peer": contest.peer, "linkplan": contest.ours}

    def set_the_scene(name: str) -> None:
        if name == "linkplan":
            (folder / contest.output).unlink(missing_ok=True)
            contest.before()

    megabytes = []
    for name, command in commands.items():  # this also warms up what the system caches
        set_the_scene(name)
        megabytes.append(megabytes_of_all(command, folder))
    peer, ours = compare(
        commands, folder, rounds * (3 if row.is_quick else 1), set_the_scene
    ).values()
    report("wall time", ours.seconds / peer.seconds, row.target)
    if row.memory_target:
        what = f"memory of all processes, {megabytes[1]:.0f} MB against {megabytes[0]:.0f}"
        report(what, megabytes[1] / megabytes[0], row.memory_target)
    set_the_scene("linkplan")
    report_serial_share(contest.ours, folder)
    check_output(contest, folder)


def check_output(contest: Contest, folder: Path) -> None:
    output = folder / contest.output
    if contest.uncached:
        timed = output.rename(folder / "timed.out")
        cost_of(contest.uncached, folder)
        if not filecmp.cmp(timed, output, shallow=False):
            raise SystemExit("the cached output differs from a fresh one")
    else:
        verify = [f"opt-{contest.llvm}", "-passes=verify", "--disable-output", str(output)]
        subprocess.run(verify, check=True)


if __name__ == "__main__":
    measure_rows(__doc__, ROWS, measure)
