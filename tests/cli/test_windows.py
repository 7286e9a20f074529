"""Windows, as far as Linux can stand in for it."""

import json
import os
import random
import shlex
import subprocess
import sys
import zlib
from pathlib import PureWindowsPath

import pytest

from linkplan import host
from tests.llvm import need, normalized
from tests.project import ENVIRONMENT, calling, returning

# `os.kill` is there on Windows, but signal 0 is Ctrl-C and any other ends the process.
WITHOUT_POSIX = """
import os, select, signal, sys
for module, names in {
    os: "uname fork register_at_fork kill killpg setpgid setsid getpgid getuid geteuid mkfifo nice"
        " sched_getaffinity sysconf statvfs fchmod pread pwrite O_CLOEXEC O_NOFOLLOW",
    signal: "SIGKILL SIGPIPE SIGHUP SIGCHLD SIGALRM alarm",
    select: "poll epoll",
}.items():
    for name in names.split():
        delattr(module, name)
sys.modules.update(dict.fromkeys("fcntl resource termios pwd grp".split()))
import linkplan.cli, linkplan.host
linkplan.host.IS_WINDOWS = True
import linkplan.run.scheduler
linkplan.run.scheduler.WORTH_WORKERS_SECONDS = 0
for line in sys.argv[1:]:
    assert linkplan.cli.main(line.split()) == 0, line
"""


@pytest.fixture
def on_windows(monkeypatch):
    monkeypatch.setattr(host, "IS_WINDOWS", True)


def test_the_commands_need_no_posix_call(project):
    need("clang-22")
    project.write("main.ll", calling("main", "helper"))
    project.write("helper.c", "int helper(void) { return 7; }")
    project.plan("""
        modules: {app: main.ll, helper: {compile: [helper.c], flags: -march=native}}
        edges: [{from: helper, to: app}]
        outputs: [{module: app, file: app.bc}]
    """)
    project.write("failing.yaml", "version: 1\nmodules: {a: {files: [main.ll, main.ll]}}")
    prefix = f"out/.linkplan-{zlib.crc32(b''):08x}"
    recent, abandoned = (project.write(f"{prefix}-1-{name}", "") for name in "ab")
    os.utime(abandoned, (0, 0))
    commands = [
        "run p.plan.yaml --out-dir out -j2 --report r.html --depfile app.d",
        "run p.plan.yaml --out-dir out -j2",
        "link -S -j2 out/app.bc -o linked.ll",
        "why p.plan.yaml app helper",
        "diff out/app.bc linked.ll",
        "extract linked.ll helper -o helper.bc",
        "reduce failing.yaml --test true -o small",
    ]
    script = [sys.executable, "-c", WITHOUT_POSIX, *commands]
    done = subprocess.run(script, env=os.environ | ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "ret i32 7" in normalized(project.read("linked.ll"))
    assert recent.exists() and not abandoned.exists()


def test_a_command_line_is_split_as_clang_splits_it(tmp_path, on_windows):
    chance = random.Random(1)
    pieces = ["a", "'", "\\", "\\", '"', '"', " ", "C:\\b"]
    for _ in range(4):
        line = ""
        while line.count("-DX") < 50:
            word = " -DX" + "".join(chance.choices(pieces, k=chance.randrange(8)))
            # clang shows only its options, so each argument must be one.
            arguments = host.split_command_line(line + word + " -DX")
            line += word if all(one.startswith("-DX") for one in arguments) else ""
        (tmp_path / "flags").write_text(line)
        command = [need("clang-22"), "--rsp-quoting=windows", "-###", "-c", "-xc", "-", "@flags"]
        shown = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
        defined = [f"-D{word}" for word in shlex.split(shown.splitlines()[-1]) if word[:1] == "X"]
        assert host.split_command_line(line) == defined


def test_a_backslash_survives_wherever_a_command_line_is_read(project, on_windows):
    need("clang-22")
    project.write("in\\a b.ll", returning("f"))
    project.write("arguments", '-S\r\n"in\\a b.ll"\r\n'.encode("utf-16"))
    assert "@f" in project.linkplan("link", "@arguments").out
    project.write("a.c", "#define TEXT(x) #x\n#define OF(x) TEXT(x)\nchar text[] = OF(WORD);")
    entry = {"directory": ".", "file": "a.c", "command": "C:\\bin\\clang.exe -DWORD=a\\n -c a.c"}
    project.write("commands.json", json.dumps([entry]))
    project.plan(r"""
        modules: {a: {compile-commands: commands.json}, b: {compile: [a.c], flags: -DWORD=a\n}}
        outputs: [{module: a, file: a.ll}, {module: b, file: b.ll}]
    """)
    project.ran()
    assert all(r'c"a\0A\00"' in project.read(f"out/{name}.ll") for name in "ab")


def test_a_path_is_named_with_slashes(on_windows):
    folder = PureWindowsPath(r"C:\work\plan")
    assert host.path_within(folder / "lib" / "a.bc", folder) == "lib/a.bc"
    assert host.path_within(PureWindowsPath(r"C:\work\plans\a.bc"), folder) == "C:/work/plans/a.bc"
