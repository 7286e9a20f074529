"""Wherever steps run, the result is the same."""

import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from subprocess import DEVNULL, PIPE

import pytest

from linkplan.run import inputs, scheduler
from linkplan.run.cluster import connected
from tests.llvm import assemble, need
from tests.project import ENVIRONMENT, calling, returning


@pytest.fixture
def wide(project):
    """Three destinations of text, bitcode, lazy bitcode and a library."""
    for number in range(3):
        project.write(f"f{number}.bc", assemble(calling(f"f{number}", "shared")))
        project.write(f"g{number}.ll", calling(f"g{number}", "member"))
    project.write("shared.bc", assemble(returning("shared") + returning("unused")))
    project.write("lib/member.ll", returning("member"))
    project.plan("""
        matrix: {n: [0, 1, 2]}
        modules:
          shared: shared.bc
          part: {files: [f$(n).bc, g$(n).ll], pipeline: [dce]}
          app: {}
        libraries: {lib: {dir: lib}}
        edges:
          - {from: shared, to: part, only-needed: true}
          - {from: part, to: app}
          - {from: lib, to: app}
        outputs: [{module: app, file: app$(n).ll}, {module: app, file: app$(n).bc}]
        reports: [{file: report.json}]
        expect: [{module: app, allow-undefined: [], absent: [unused]}]
    """)
    assert project.run("-j", "1", "--no-cache", "--out-dir", "alone").status == 0
    return project


def test_workers_give_the_same_files(wide, monkeypatch):
    monkeypatch.setattr(scheduler, "WORTH_WORKERS_SECONDS", 0)
    assert wide.run("-j", "3")[::2] == (0, "")
    assert wide.files() == wide.files("alone")


def test_no_step_waits_for_one_that_it_does_not_need(project, monkeypatch):
    """The compile of slow.c ends only once the other module has been built and given to opt."""
    clang, opt = need("clang-22"), need("opt-22")
    wait = "for n in $(seq 300); do [ -e optimized ] && break; sleep 0.1; done; [ -e optimized ]"
    scripts = {
        "clang-22": f'case "$*" in *slow.c*) {wait} || exit 1;; esac\nexec {clang} "$@"',
        "opt-22": f'touch "{project.folder}/optimized"\nexec {opt} "$@"',
    }
    for name, script in scripts.items():
        project.write(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)
    monkeypatch.setenv("LINKPLAN_LLVM_PATH", "bin")
    for name in ("slow", "quick"):
        project.write(f"{name}.c", f"int {name}(void) {{ return 1; }}")
    project.plan("""
        modules:
          slow: {compile: [slow.c]}
          quick: {compile: [quick.c], pipeline: [{opt: instcombine}]}
    """)
    assert project.run("-j", "2")[::2] == (0, "")


def test_small_work_starts_no_worker(wide, monkeypatch):
    monkeypatch.setattr(os, "fork", None)
    assert wide.run("-j", "8").status == 0


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch):
    """Its workers are threads, so that they start fast and a test can reach into them."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=str(tmp_path_factory.mktemp("dask")),
    ) as started:
        yield started


def test_a_cluster_gives_the_same_files_and_opens_none(wide, cluster, monkeypatch):
    threads, load = set(), inputs.open_input

    def watched(*arguments, **options):
        threads.add(threading.current_thread())
        return load(*arguments, **options)

    def read_here(*arguments, read=inputs.read_input):
        assert threading.current_thread() is threading.main_thread()
        return read(*arguments)

    monkeypatch.setattr(inputs, "open_input", watched)
    monkeypatch.setattr(inputs, "read_input", read_here)
    assert wide.run("--scheduler", cluster.scheduler_address).status == 0
    assert wide.files() == wide.files("alone")
    assert len(threads) > 1


class SlowToSend:
    sent = 0

    def __init__(self, text):
        self.text = text

    def __reduce__(self):
        SlowToSend.sent += 1
        time.sleep(0.3 if SlowToSend.sent < 5 else 0)  # so that a fault does not hang the test
        return str, (self.text,)


def test_a_result_that_is_slow_to_fetch_is_fetched_once(cluster, monkeypatch):
    monkeypatch.setattr("linkplan.run.cluster._POLL_SECONDS", 0.05)
    with connected(cluster.scheduler_address) as workers:
        workers.submit(1, SlowToSend, "large")
        assert workers.replies(None) == [(1, "large")]
    assert SlowToSend.sent == 1


# Each worker loads this. The first to decode a module dies, as a machine that is switched off.
DIES_ONCE = """
import os
from linkplan.run import inputs

def dying(*arguments, load=inputs.open_input, **options):
    try:
        os.mkdir({marker!r})
    except FileExistsError:
        return load(*arguments, **options)
    os._exit(1)

inputs.open_input = dying
"""


def test_a_cluster_survives_the_loss_of_a_worker(wide, tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    marker = wide.folder / "died"
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=str(tmp_path_factory.mktemp("dask")),
        preload=[DIES_ONCE.format(marker=str(marker))],
    ) as processes:
        assert wide.run("--scheduler", processes.scheduler_address).status == 0
    assert marker.exists()
    assert wide.files() == wide.files("alone")


def test_a_malformed_scheduler_address_is_an_error(project):
    pytest.importorskip("distributed")
    project.app()
    status, _, err = project.run("--scheduler", "nonsense://127.0.0.1")
    assert status == 1 and "error[cluster-failed]" in err


# A cluster of one worker in one process, whose steps never end. It does what its input says.
STUCK_CLUSTER = """
import os, sys, threading, distributed
from linkplan.run import inputs

def stuck(*_, **__):
    print("stuck", flush=True)
    threading.Event().wait()

inputs.open_input = stuck
cluster = distributed.LocalCluster(
    n_workers=1, threads_per_worker=1, processes=False, protocol="tcp://", host="127.0.0.1",
    dashboard_address="127.0.0.1:0", local_directory="dask",
)
print(cluster.scheduler_address, flush=True)
if input() == "lose the worker":
    cluster.sync(cluster.workers[0].close, executor_wait=False)
    sys.stdin.read()
os._exit(0)
"""
IMPATIENT = """
import os
import signal, sys
from linkplan.cli import main
from linkplan.run import cluster
signal.signal(signal.SIGINT, signal.default_int_handler)
cluster.WAIT_FOR_WORKER_SECONDS = 1
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.parametrize(
    ("event", "status", "said"),
    [
        ("lose the worker", 1, "the cluster has lost its last worker, and none has joined in 1 s"),
        ("lose the scheduler", 1, "the connection to the scheduler was lost"),
        ("Ctrl-C", 130, ""),
    ],
)
def test_a_run_on_a_cluster_ends_in_a_line_or_less(project, event, status, said):
    pytest.importorskip("distributed")
    project.app()
    start = partial(subprocess.Popen, env=os.environ | ENVIRONMENT, text=True, stdout=PIPE)
    with start([sys.executable, "-c", STUCK_CLUSTER], stdin=PIPE, stderr=DEVNULL) as cluster:
        arguments = ["run", "p.plan.yaml", "--scheduler", cluster.stdout.readline().strip()]
        run = start([sys.executable, "-c", IMPATIENT, *arguments], stderr=PIPE)
        try:
            assert cluster.stdout.readline() == "stuck\n"
            if event == "Ctrl-C":
                run.send_signal(signal.SIGINT)
            else:
                print(event, file=cluster.stdin, flush=True)
            _, err = run.communicate(timeout=60)
        finally:
            run.kill()
            cluster.kill()
    assert run.returncode == status
    assert said in err and len(err.splitlines()) == bool(said), err
