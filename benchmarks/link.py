"""Links PostgreSQL's server from text, with no cache, beside llvm-link.

Run it from the checkout: python -m benchmarks.link
"""

import re
import subprocess
import tempfile
from pathlib import Path

from benchmarks.corpus import LLVM, text_files
from benchmarks.measure import LINKPLAN, compare, report

PLAN = """\
version: 1
modules:
  server: {files: ["text/*.ll"]}
outputs:
  - {module: server, file: ours.ll}
"""


def struct_types(file: Path) -> int:
    with file.open() as lines:
        return sum(1 for line in lines if re.match(r"%\S+ = type ", line))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        inputs = text_files(folder / "text")
        print(f"{len(inputs)} modules, {sum(file.stat().st_size for file in inputs) / 1e6:.0f} MB")
        (folder / "server.plan.yaml").write_text(PLAN)
        run = [*LINKPLAN, "run", "server.plan.yaml", "--no-cache", "--out-dir", "out"]
        commands = {
            "llvm-link": [f"llvm-link-{LLVM}", "-S", "-o", "theirs.ll", *inputs],
            "linkplan -j 1": [*run, "-j", "1"],
            "linkplan -j 2": [*run, "-j", "2"],
        }
        ours = folder / "out/ours.ll"
        costs = compare(commands, folder, before=lambda _: ours.unlink(missing_ok=True))
        peer = costs.pop("llvm-link")
        for name, cost in costs.items():
            report(f"{name}, wall time", cost.seconds / peer.seconds, 0.6)
            report(f"{name}, peak memory", cost.megabytes / peer.megabytes, 1.5)
        subprocess.run([f"llvm-as-{LLVM}", "--disable-output", ours], check=True)
        counts = struct_types(ours), struct_types(folder / "theirs.ll")
        report(f"struct types, {counts[0]} against {counts[1]}", counts[0] / counts[1], 1.05)


if __name__ == "__main__":
    main()
