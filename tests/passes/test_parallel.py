import os
import signal
import subprocess
import sys

import pytest

from linkplan.workers import map_on_workers
from tests.llvm import assemble
from tests.passes.pipelines import install, refusal, transform

FUNCTION = """
define i32 @f{0}(i32 %n) {{
  %buffer = alloca [8 x i8]
  store volatile i8 0, ptr %buffer
  call void asm "{1}", ""()
  %unused = add i32 %n, {0}
  br label %loop
loop:
  %i = phi i32 [ 0, %0 ], [ %next, %loop ]
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %next
}}
"""
SMALL, PROGRAM = (
    'target triple = "x86_64-pc-linux-gnu"'
    + "".join(FUNCTION.format(n, "#" * padding) for n in range(40))
    for padding in (0, 70_000)  # a worker is started for each 500 kB
)


PACKAGE = """
import os
from dataclasses import dataclass
from linkplan.passes.base import FunctionPass
from linkplan.passes.toolkit import warning

@dataclass(frozen=True)
class NoteProcess(FunctionPass):
    name = "note-process"

    def run(self, function, context):
        context.log.warn(warning("noted", function.symbol.name, notes=[str(os.getpid())]))
        return False
"""


@pytest.fixture
def noted(tmp_path, monkeypatch):
    """One warning for each function, whose note is the process that ran the pass on it."""
    install(PACKAGE, "note-process = my_package:NoteProcess", tmp_path, monkeypatch)
    return lambda text, jobs: transform(text, "note-process", jobs=jobs)[1].warnings


@pytest.mark.parametrize("jobs", [2, 5])
def test_output_and_journal_are_the_same_for_any_number_of_workers(jobs):
    pipeline = ["dce", "simplifycfg", "stack-protector", "lcssa"]
    (serial, serial_log), (parallel, log) = (
        transform(PROGRAM, *pipeline, jobs=n) for n in (1, jobs)
    )
    assert (parallel, log.events) == (serial, serial_log.events)
    assert "%unused" not in parallel
    assert "@__stack_chk_fail" in parallel
    assemble(parallel)


def test_much_work_goes_to_workers_and_comes_back_in_order(noted):
    found = noted(PROGRAM, jobs=2)
    assert [each.message for each in found] == [f"@f{n}" for n in range(40)]
    assert str(os.getpid()) not in {each.notes[0] for each in found}


def test_little_work_starts_no_worker(noted):
    assert {each.notes[0] for each in noted(SMALL, jobs=8)} == {str(os.getpid())}


def test_the_first_error_is_the_same_on_workers():
    broken = PROGRAM.replace("%n, 17\n  br label %loop", "%n, 17\n  br label %unused")
    found = refusal(transform, broken, "lcssa", jobs=2)
    assert found == refusal(transform, broken, "lcssa", jobs=1)
    assert "`f17`" in found.message


def test_a_worker_that_dies_is_an_error():
    assert refusal(map_on_workers, os._exit, [1, 1], 2).code == "worker-died"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_workers_and_their_tools_stop_with_their_parent(stop):
    script = """if True:
        import signal, subprocess
        from linkplan.workers import map_on_workers
        signal.signal(signal.SIGINT, signal.default_int_handler)
        map_on_workers(subprocess.run, [["sh", "-c", "echo started; sleep 60"]] * 4, 2)
    """
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as parent:
        assert parent.stdout.readline() == parent.stdout.readline() == b"started\n"
        parent.send_signal(stop)
        # The pipe ends only when every process that inherited it has gone.
        _, errors = parent.communicate(timeout=30)
    assert errors.count(b"Traceback") == (stop == signal.SIGINT)
