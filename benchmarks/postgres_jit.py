"""Imports into a real PostgreSQL query, beside llvm-link and beside the server's own inliner.

Needs PostgreSQL with its bitcode, the llvm-link of that bitcode's version, and Linux's /proc.
Run it from the checkout: python -m benchmarks.postgres_jit
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.measure import LINKPLAN, compare, cost_of, report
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


def whole_command(dump: bytes, version: int | None, rounds: int) -> None:
    server = server_bitcode()
    ours = [*LINKPLAN, "run", "query.plan.yaml", "--no-cache", "--set", f"server={server}"]
    theirs = [f"llvm-link-{version}", "--only-needed", "-S", "-o", "linked.ll", "query.bc"]
    commands = {"linkplan": ours, "llvm-link": [*theirs, *sorted(server.rglob("*.bc"))]}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "query.bc").write_bytes(dump)
        (folder / "query.plan.yaml").write_text(PLAN)
        # An installed package has bytecode. Here a first run, which is not counted, writes it.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=scratch)
        cost_of(ours, folder)
        costs = compare(commands, folder, rounds)
    report("whole command / llvm-link", costs["linkplan"].seconds / costs["llvm-link"].seconds, 1.5)


def repeated_imports(query: api.Module, servers_seconds: float) -> None:
    library = api.open_library(server_bitcode())
    seconds, with_text, megabytes = [], [], {}
    for count in range(1, 1001):
        start = time.perf_counter()
        imported = api.import_into(query, library)
        seconds.append(time.perf_counter() - start)
        api.module_text(imported.module)
        with_text.append(time.perf_counter() - start)
        if count in (100, 1000):
            megabytes[count] = resident_megabytes()
    print(f"a repeated import: {median(seconds) * 1000:.1f} ms")
    print(f"with module_text, which rewrites the bodies: {median(with_text) * 1000:.1f} ms")
    print(f"the server's Inlining: {servers_seconds * 1000:.1f} ms")
    report("repeated import / server", median(seconds) / servers_seconds, 0.4)
    print(f"memory: {megabytes[100]:.1f} MB after 100 imports, {megabytes[1000]:.1f} after 1,000")
    report("memory after 1,000 / after 100", megabytes[1000] / megabytes[100], 1.05)


def resident_megabytes() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="runs of each whole command")
    rounds = parser.parse_args().rounds
    with scratch_server() as server:
        dump = server.dump(QUERY, inlined=False)
        _with_loading, *repeated = server.inlining_seconds(QUERY, runs=21)
    query = api.parse_module(dump, "query.bc")
    whole_command(dump, query.version, rounds)
    repeated_imports(query, median(repeated))


if __name__ == "__main__":
    main()
