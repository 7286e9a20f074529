"""Links PostgreSQL's server from bitcode beside llvm-link: cold, after one change, after none.

Run it from the checkout: python -m benchmarks.incremental
"""

import filecmp
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path

from benchmarks.corpus import LLVM, bitcode_files
from benchmarks.measure import LINKPLAN, compare, cost_of, report

PLAN = """\
version: 1
modules:
  server: {files: ["bitcode/*.bc"]}
outputs:
  - {module: server, file: ours.ll}
"""
RUN = [*LINKPLAN, "run", "server.plan.yaml", "-j", "2"]
TARGETS = {"empty cache": 2.5, "one input changed": 0.6, "nothing changed": 0.15}


def add_variable(bitcode: Path, name: str) -> None:
    text = subprocess.check_output([f"llvm-dis-{LLVM}", bitcode, "-o", "-"])
    changed = text + f"@{name} = global i32 0\n".encode()
    subprocess.run([f"llvm-as-{LLVM}", "-o", bitcode], input=changed, check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "bitcode").mkdir()
        (folder / "server.plan.yaml").write_text(PLAN)
        inputs = [
            Path(shutil.copy(file, folder / f"bitcode/{number:03}-{file.name}"))
            for number, file in enumerate(bitcode_files())
        ]
        changes = count()

        def set_the_scene(name: str) -> None:
            if name == "empty cache":
                shutil.rmtree(folder / "cache", ignore_errors=True)
                shutil.rmtree(folder / "out", ignore_errors=True)
            elif name == "one input changed":
                add_variable(inputs[len(inputs) // 2], f"change{next(changes)}")

        cached = [*RUN, "--cache-dir", "cache", "--out-dir", "out"]
        peer_command = [f"llvm-link-{LLVM}", "-S", "-o", "theirs.ll", *inputs]
        commands = {"llvm-link": peer_command} | dict.fromkeys(TARGETS, cached)
        costs = compare(commands, folder, before=set_the_scene)
        peer = costs.pop("llvm-link")
        for name, cost in costs.items():
            report(f"{name}, wall time", cost.seconds / peer.seconds, TARGETS[name])
        peak = max(cost.megabytes for cost in costs.values())
        report("peak memory of any process", peak / peer.megabytes, 2)
        cost_of([*RUN, "--no-cache", "--out-dir", "fresh"], folder)
        if not filecmp.cmp(folder / "out/ours.ll", folder / "fresh/ours.ll", shallow=False):
            raise SystemExit("the cached output differs from a fresh one")


if __name__ == "__main__":
    main()
