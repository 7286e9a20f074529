"""Imports into a real PostgreSQL query, beside llvm-link and beside the server's own inliner.

Needs PostgreSQL with its bitcode, the llvm-link of that bitcode's version, and Linux's /proc.
Run it from the checkout: python -m benchmarks.postgres_jit
"""

import argparse
import gc
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

from linkplan import api
from tests.postgres import scratch_server, server_bitcode

QUERY = "select sum(a + 1), max(b * 2), avg(f) from t where s like 'x%' and d > date '2019-01-01'"
PLAN = """\
version: 1
libraries:
  server: {dir: "$(server)"}
vars: {server: ""}
modules:
  query: {file: query.bc}
edges:
  - {kind: import, from: server, to: query}
outputs:
  - {module: query, file: query.ll}
"""


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def whole_commands(dump, version, rounds):
    """Median wall times of `linkplan run` and of llvm-link, which take turns."""
    server = server_bitcode()
    ours = [sys.executable, "-m", "linkplan", "run", "query.plan.yaml", "--no-cache"]
    ours += ["--set", f"server={server}"]
    theirs = [f"llvm-link-{version}", "--only-needed", "-S", "-o", "linked.ll", "query.bc"]
    theirs += sorted(server.rglob("*.bc"))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "query.bc").write_bytes(dump)
        Path(folder, "query.plan.yaml").write_text(PLAN)
        # An installed package has bytecode. Here the first round, which is not counted, writes it.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        run = partial(subprocess.check_output, cwd=folder, env=environment)
        _, *pairs = [(seconds(run, ours), seconds(run, theirs)) for _ in range(1 + rounds)]
    return map(median, zip(*pairs, strict=True))


def repeated_imports(query):
    """The median time of one import, and resident memory after 100 and after 1,000."""
    library = api.open_library(server_bitcode())
    times, memory = [], []
    for count in (100, 900):
        times += [seconds(api.import_into, query, library) for _ in range(count)]
        gc.collect()
        resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
        memory.append(resident_pages * os.sysconf("SC_PAGE_SIZE"))
    return median(times), *memory


def row(what, ours, peer, theirs, unit, bound):
    verdict = "met" if ours / theirs <= bound else "NOT MET"
    print(
        f"{what}: {ours:.2f} {unit}; {peer}: {theirs:.2f} {unit}; "
        f"ratio {ours / theirs:.2f} (at most {bound}: {verdict})"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="runs of each whole command")
    rounds = parser.parse_args().rounds
    with scratch_server() as server:
        dump = server.dump(QUERY, inlined=False)
        _loading, *repeated = server.inlining_seconds(QUERY, runs=21)
    query = api.parse_module(dump, "query.bc")
    ours, theirs = whole_commands(dump, query.version, rounds)
    row("whole command", ours, "llvm-link --only-needed", theirs, "s", 1.5)
    each, early, late = repeated_imports(query)
    row("repeated import", each * 1000, "the server's Inlining", median(repeated) * 1000, "ms", 1)
    row("memory after 1,000 imports", late / 2**20, "after 100", early / 2**20, "MiB", 1.05)


if __name__ == "__main__":
    main()
