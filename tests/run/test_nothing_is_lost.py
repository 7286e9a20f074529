"""Faults while a plan runs: each leaves earlier files as they were, and says what happened."""

import os
import resource
import signal
import time
from pathlib import Path

import pytest

from tests.project import calling, returning


@pytest.fixture
def earlier(project):
    """The outputs of a good run, after which an input has changed."""
    project.app()
    project.ran()
    project.write(
        "helper.ll", returning("helper", 8) + f'@pad = constant [9000 x i8] c"{"x" * 9000}"'
    )
    return project.files()


def test_a_failed_link_leaves_the_outputs_and_writes_the_report(project, earlier):
    project.write("helper.ll", returning("main"))
    assert project.run("--report", "report.json").status == 1
    assert project.files() == earlier
    assert "duplicate-symbol" in project.read("report.json")


def test_one_output_that_cannot_be_written_holds_back_the_others(project, earlier):
    project.write("blocked", "a file where a folder must be")
    status, _, err = project.run("--report", "blocked/report.txt")
    assert status == 1 and "error[cannot-write]" in err
    assert project.files() == earlier


def hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def stop_while_writing(project, stop):
    """A second output is a pipe that nobody reads, so the run never gets past writing it."""
    plan = project.read("p.plan.yaml")
    project.write("stuck.yaml", plan.replace("app.ll}]", "app.ll}, {module: app, file: pipe.ll}]"))
    os.mkfifo("out/pipe.ll")
    process = project.start("run", "stuck.yaml", "--out-dir", "out", preexec_fn=hear_ctrl_c)
    try:
        eventually(lambda: any(Path("out").glob(".linkplan-*")))
        process.send_signal(stop)
        return process.communicate(timeout=30), process.returncode
    finally:
        process.kill()


def test_a_kill_in_the_middle_of_writing(project, earlier):
    assert stop_while_writing(project, signal.SIGKILL) == ((b"", b""), -signal.SIGKILL)
    assert project.files()["app.ll"] == earlier["app.ll"] and len(project.files()) == 2
    project.ran()
    assert list(project.files()) == ["app.ll"] and "ret i32 8" in project.read("out/app.ll")


def test_a_disk_that_fills_up(project, earlier):
    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    process = project.start("run", "p.plan.yaml", "--out-dir", "out", preexec_fn=fill_up)
    _, err = process.communicate()
    assert process.returncode == 1
    assert b"app.ll: error[cannot-write]" in err and b"Traceback" not in err
    assert project.files() == earlier


def test_a_read_only_folder(project, earlier, monkeypatch):
    (project.folder / "out").chmod(0o555)
    if os.geteuid() == 0:  # to root no folder is read-only
        open_path = Path.open

        def refusing(path, mode="r", *arguments, **options):
            if "r" not in mode and path.parent.name == "out":
                raise PermissionError(13, "Permission denied")
            return open_path(path, mode, *arguments, **options)

        monkeypatch.setattr(Path, "open", refusing)
    status, _, err = project.run()
    assert status == 1 and "cannot write this file: Permission denied" in err
    assert project.files() == earlier


def test_ctrl_c_while_writing_leaves_no_trace(project, earlier):
    assert stop_while_writing(project, signal.SIGINT) == ((b"", b""), 130)
    assert project.files() == earlier


def test_a_worker_that_dies(project):
    """This clang kills the worker that started it."""
    clang = project.write("bin/clang-22", "#!/bin/sh\nkill -9 $PPID\n")
    clang.chmod(0o755)
    for name in "abcd":
        project.write(f"{name}.c", "")
    project.plan('modules: {app: {compile: ["*.c"]}}\noutputs: [{module: app, file: app.ll}]')
    arguments = "run", "p.plan.yaml", "-j", "2", "--out-dir", "out"
    process = project.start(*arguments, environment={"LINKPLAN_LLVM_PATH": str(clang.parent)})
    assert b"error[worker-died]" in process.communicate()[1] and process.returncode == 1
    assert project.files() == {}


@pytest.mark.parametrize("jobs", ["1", "2"])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_stops_workers_and_tools(project, jobs, stop):
    clang = project.write("bin/clang-22", "#!/bin/sh\necho $$ >> started\nexec sleep 60\n")
    clang.chmod(0o755)
    for name in "abcd":
        project.write(f"{name}.c", "")
    project.plan('modules: {app: {compile: ["*.c"]}}')
    started = project.write("started", "")
    environment = {"LINKPLAN_LLVM_PATH": str(clang.parent)}
    process = project.start(
        "run", "p.plan.yaml", "-j", jobs, environment=environment, preexec_fn=hear_ctrl_c
    )
    eventually(lambda: len(started.read_text().split()) == int(jobs))
    process.send_signal(stop)
    assert (process.communicate(timeout=30), process.returncode) == ((b"", b""), 130)
    eventually(lambda: not any(map(is_running, started.read_text().split())))


def test_two_runs_at_once_share_a_cache_and_a_folder(project):
    for number in range(20):
        project.write(f"m{number}.ll", calling(f"f{number}", f"f{number + 1}"))
    modules = "".join(f"  m{number}: {{files: [m{number}.ll]}}\n" for number in range(20))
    written = "".join(f"  - {{module: m{number}, file: m{number}.ll}}\n" for number in range(20))
    project.plan(f"modules:\n{modules}outputs:\n{written}")
    both = [project.start("run", "p.plan.yaml", "--out-dir", "out") for _ in range(2)]
    assert [(each.communicate()[1], each.returncode) for each in both] == [(b"", 0)] * 2
    project.ran(out_dir="alone", cache_dir=None)
    assert project.files() == project.files("alone")
    assert project.ran() == {}


def test_a_closed_pipe_ends_quietly(project):
    project.write("a.ll", returning("f"))
    outlet, inlet = os.pipe()
    os.close(outlet)
    process = project.start("link", "-S", "a.ll", stdout=inlet)
    os.close(inlet)
    assert (process.communicate()[1], process.returncode) == (b"", 141)


def test_standard_output_on_a_full_disk(project):
    project.write("a.ll", returning("f"))
    with Path("/dev/full").open("wb") as full:
        process = project.start("link", "-S", "a.ll", stdout=full)
    assert process.communicate()[1].endswith(b"No space left on device\n")
    assert process.returncode == 1


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False
