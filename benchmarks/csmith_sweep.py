"""Checks that passes keep the behaviour of random C programs.

    python benchmarks/csmith_sweep.py 1 300 --jobs 2

Each seed's program is compiled one way, by turns with clang 14 or 22, at -O0, -O1 or -O2, with or
without -g. Each pass alone and all of them together must then give IR that LLVM verifies without a
warning, and a program that prints the same checksum.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

from linkplan import LinkplanError, run_passes
from linkplan.ir.text.reader import parse_module
from linkplan.ir.text.writer import module_text

PASSES = (
    "always-inline",
    "inline",
    "expand-constexpr",
    "simplifycfg",
    "dce",
    "lcssa",
    "stack-protector",
)
PIPELINES = (*((name,) for name in PASSES), PASSES)
# Clang marks all functions `noinline` at -O0, and has inlined the small ones by -O1.
LEVELS = (
    ("-O0", "-Xclang", "-disable-O0-optnone"),
    ("-O1", "-fno-inline-functions"),
    ("-O2", "-fno-inline-functions"),
)
BUILDS = tuple(product(((), ("-g",)), LEVELS, (14, 22)))
CSMITH = ("--max-funcs", "5", "--inline-function", "--inline-function-prob", "30")
SECONDS_TO_RUN = 1


class WrongResultError(Exception):
    pass


def check_seed(seed: int) -> str:
    """`same`, `endless` for a program that doesn't finish by itself, or what went wrong."""
    debug, level, version = BUILDS[seed % len(BUILDS)]
    with tempfile.TemporaryDirectory() as folder:
        source = _tool(["csmith", "--seed", str(seed), *CSMITH], "", folder)
        flags = [
            *level,
            *debug,
            "-w",
            "-I/usr/include/csmith",
            "-Dinline=__attribute__((always_inline))",
        ]
        text = _tool(
            [f"clang-{version}", "-xc", "-", "-S", "-emit-llvm", "-o-", *flags], source, folder
        )
        module = parse_module(text.replace(" noinline ", " "), f"seed-{seed}.ll")
        original = module_text(module)
        expected = _output(original, version, folder, SECONDS_TO_RUN)
        if expected is None:
            return "endless"
        checked = {original}
        for pipeline in PIPELINES:
            try:
                result = module_text(run_passes(module, pipeline).module)
                if result not in checked and _output(result, version, folder, 20) != expected:
                    raise WrongResultError("the program behaves differently")
                checked.add(result)
            except (LinkplanError, WrongResultError) as wrong:
                build = " ".join((f"clang-{version}", level[0], *debug))
                return f"seed {seed}, {build}, after {', '.join(pipeline)}: {wrong}"
    return "same"


def _output(text: str, version: int, folder: str, seconds: float) -> tuple[int, bytes] | None:
    """llc verifies its input, debug info included, before it compiles it."""
    llc = [f"llc-{version}", "-O0", "-filetype=obj", "-relocation-model=pic", "-o", "program.o"]
    _tool(llc, text, folder)
    _tool(["cc", "program.o", "-o", "program"], "", folder)
    try:
        done = subprocess.run(
            [Path(folder, "program")], capture_output=True, timeout=seconds, check=False
        )
    except subprocess.TimeoutExpired:
        return None
    return done.returncode, done.stdout


def _tool(command: list[str], stdin: str, folder: str) -> str:
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, cwd=folder, check=False
    )
    if done.returncode or done.stderr:
        raise WrongResultError(f"{command[0]}: {done.stderr[:1000]}")
    return done.stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("last", type=int, help="the last seed")
    parser.add_argument("-j", "--jobs", type=int, default=1)
    options = parser.parse_args()
    totals: Counter[str] = Counter()
    with ProcessPoolExecutor(options.jobs) as pool:
        for outcome in pool.map(check_seed, range(options.first, options.last + 1)):
            is_wrong = outcome not in ("same", "endless")
            totals["wrong" if is_wrong else outcome] += 1
            if is_wrong:
                print(outcome, flush=True)
    print(f"{totals['same']} the same, {totals['wrong']} wrong, {totals['endless']} endless")
    return 1 if totals["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())
