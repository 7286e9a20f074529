"""Runs pipelines on the whole PostgreSQL server, and on Lua, as one text module, beside opt.

Neither side verifies, since `benchmarks.link` times that.

Run it from the checkout: python -m benchmarks.passes
"""

import subprocess
import tempfile
from pathlib import Path

from benchmarks.corpus import CLANG, lua, postgres_bitcode
from benchmarks.corpus import POSTGRES_LLVM as LLVM
from benchmarks.measure import LINKPLAN, Command, compare, options, report, report_cores

PLAN = """\
version: 1
modules:
  whole: {{file: whole.ll, pipeline: {pipeline}}}
outputs:
  - {{module: whole, file: ours.ll}}
"""


def ours(folder: Path, name: str, pipeline: str, jobs: int) -> Command:
    (folder / f"{name}.plan.yaml").write_text(PLAN.format(pipeline=pipeline))
    return [
        *LINKPLAN,
        "run",
        f"{name}.plan.yaml",
        "--no-cache",
        "--disable-verify",
        "-j",
        str(jobs),
    ]


def theirs(*flags: str, llvm: int = LLVM) -> Command:
    return [f"opt-{llvm}", "--disable-verify", "-S", "whole.ll", "-o", "theirs.ll", *flags]


def main() -> None:
    rounds = options(__doc__).parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        link = [f"llvm-link-{LLVM}", "-S", "-o", folder / "whole.ll", *postgres_bitcode(folder)]
        subprocess.run(link, check=True)
        pruning = {
            "opt": theirs("-passes=internalize,globaldce", "-internalize-public-api-list=main"),
            "linkplan": ours(folder, "prune", "[{internalize: {keep: [main]}}, globaldce]", 1),
        }
        peer, cost = compare(pruning, folder, rounds).values()
        report("internalize + globaldce", cost.seconds / peer.seconds, 1)
        tidying = {
            "opt": theirs("-passes=lcssa,dce,simplifycfg"),
            "linkplan -j 1": ours(folder, "tidy", "[lcssa, dce, simplifycfg]", 1),
            "linkplan -j 2": ours(folder, "tidy", "[lcssa, dce, simplifycfg]", 2),
        }
        peer, one, two = compare(tidying, folder, rounds).values()
        report("lcssa + dce + simplifycfg", one.seconds / peer.seconds, 3)
        report("speed-up of -j 2", one.seconds / two.seconds, 1.5, at_least=True)
        link = [f"llvm-link-{CLANG}", "-S", "-o", folder / "whole.ll", *lua(folder)]
        subprocess.run(link, check=True)
        stripping = {
            "opt": theirs("-strip-debug", llvm=CLANG),
            "linkplan": ours(folder, "strip", "[strip-debug]", 2),
        }
        peer, cost = compare(stripping, folder, rounds).values()
        report("strip-debug, on Lua with -g", cost.seconds / peer.seconds, None)
        report_cores()


if __name__ == "__main__":
    main()
