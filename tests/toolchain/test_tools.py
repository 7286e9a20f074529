import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from linkplan import LinkplanError
from linkplan.toolchain.tools import Toolchain


def install(folder, name, script=""):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return folder / name


def refusal(toolchain, *arguments):
    with pytest.raises(LinkplanError) as caught:
        toolchain.find(*arguments)
    return caught.value.diagnostics[0]


@pytest.fixture
def folders(tmp_path):
    for name in ("llc-11", "llc-14", "llc-19", "llc-22", "llc-helper"):
        install(tmp_path, name)
    return (str(tmp_path),)


@pytest.mark.parametrize(
    ("pinned", "needs", "chosen"), [(None, None, 14), (None, 15, 19), (22, 15, 22), (None, 22, 22)]
)
def test_the_oldest_tool_that_reads_the_input_is_chosen(folders, pinned, needs, chosen):
    assert Toolchain(pinned, folders=folders).find("llc", "a.bc", needs).version == chosen


def test_a_tool_that_is_too_old_names_the_file_and_both_versions(folders):
    found = refusal(Toolchain(14, folders=folders), "llc", "a.bc", 22)
    assert found.code == "tool-too-old"
    assert found.message == f"a.bc needs LLVM 22 or later, and {folders[0]}/llc-14 is of LLVM 14"


def test_a_missing_tool_says_what_to_install_and_what_was_found(folders):
    found = refusal(Toolchain(16, folders=folders), "llc", "a.o")
    assert (found.code, len(found.notes)) == ("tool-missing", 3)
    assert "apt install llvm-16" in found.help
    assert "apt install clang`" in refusal(Toolchain(folders=folders), "clang").help


def test_no_tools_refuses_even_what_is_installed(folders):
    assert refusal(Toolchain(allowed=False, folders=folders), "llc").code == "tools-refused"


def test_an_unversioned_name_is_asked_only_if_its_path_does_not_tell(tmp_path):
    asked = install(tmp_path / "bin", "opt", "echo 'LLVM version 18.1.8'")
    told = install(tmp_path / "llvm-17/bin", "opt", "exit 1")
    toolchain = Toolchain(folders=(str(asked.parent), str(told.parent)))
    assert [tool.version for tool in toolchain.installed("opt")] == [17, 18]


def test_the_setting_replaces_path_and_survives_pickling(folders, monkeypatch):
    monkeypatch.setenv("LINKPLAN_LLVM_PATH", folders[0])
    toolchain = pickle.loads(pickle.dumps(Toolchain.from_environment(19)))
    assert toolchain.find("llc").path == f"{folders[0]}/llc-19"
    assert refusal(toolchain, "opt").code == "tool-missing"


def test_the_fingerprint_follows_only_the_tools_that_could_be_chosen(folders):
    pinned, free = Toolchain(14, folders=folders), Toolchain(folders=folders)
    before = pinned.fingerprint("llc"), free.fingerprint("llc")
    install(Path(folders[0]), "llc-22", "echo a new build")
    assert pinned.fingerprint("llc") == before[0]
    assert free.fingerprint("llc") != before[1]


def test_a_crash_is_reported_without_its_stack_dump(tmp_path):
    said = "echo 'LLVM ERROR: no' >&2; echo 'PLEASE submit a bug report\n#0 0x7f' >&2; kill -6 $$"
    install(tmp_path, "llc-14", said)
    with pytest.raises(LinkplanError) as caught:
        Toolchain(folders=(str(tmp_path),)).find("llc").run([], "app")
    (found,) = caught.value.diagnostics
    assert found.message == "llc 14 died of signal 6 on app"
    assert found.notes == ("LLVM ERROR: no", f"command: {tmp_path / 'llc-14'}")


def test_ctrl_c_stops_a_running_tool(tmp_path):
    install(
        tmp_path,
        "opt-14",
        f"echo $$ > {tmp_path}/new; mv {tmp_path}/new {tmp_path}/pid\nexec sleep 60",
    )
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from linkplan.toolchain.tools import Toolchain\n"
        f"Toolchain(folders=({str(tmp_path)!r},)).find('opt').run([], 'app')"
    )
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL) as caller:
        while not (tmp_path / "pid").exists() and caller.poll() is None:
            time.sleep(0.01)
        time.sleep(0.1)
        caller.send_signal(signal.SIGINT)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)
