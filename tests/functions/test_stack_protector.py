import signal
import subprocess

import pytest

from tests.functions.checked import LINUX, body, verified
from tests.llvm import tool
from tests.passes.pipelines import declare, refusal, transform

OVERRUN = """
__attribute__((noinline)) void fill(char *to, int n) { while (n--) to[n] = 'A'; }
__attribute__((noinline)) int copy(int n) { char buffer[16]; fill(buffer, n); return buffer[0]; }
int main(int count, char **arguments) { return copy(count > 1 ? 64 : 16) != 'A'; }
"""
BUFFER = "define void @f() { %buffer = alloca {i8, [8 x i8]}  ret void }"


@pytest.mark.parametrize("version", [14, 22])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_an_overrun_aborts_the_program(version, level, tmp_path):
    clang, program = f"clang-{version}", tmp_path / "program"
    flags = ["-xc", "-", "-S", "-emit-llvm", "-o-", "-g", level, "-fno-stack-protector"]
    result = verified(
        tool(clang, *flags, stdin=OVERRUN).decode(), "stack-protector", version=version
    )
    tool(clang, "-xir", "-", level, "-o", program, stdin=result)
    assert subprocess.run([program], check=False).returncode == 0
    overrun = subprocess.run([program, "long"], capture_output=True, cwd=tmp_path, check=False)
    assert overrun.returncode == -signal.SIGABRT
    assert b"stack smashing" in overrun.stderr


@pytest.mark.parametrize(
    "triple",
    ["i686-linux-gnu", "aarch64-linux-gnu", "arm64-apple-macosx", "x86_64-pc-windows-msvc"],
)
def test_other_targets_get_their_own_guard(triple):
    result = verified(f'target triple = "{triple}"\n{BUFFER}', "stack-protector")
    guard = {"i686": "%gs:20", "x86_64": "__security_cookie"}.get(triple.split("-")[0])
    assert (guard or "__stack_chk_guard") in tool("llc-22", stdin=result).decode()


def test_only_functions_with_buffers_are_guarded_and_only_once():
    text = f"{LINUX}{BUFFER} define void @g() {{ %x = alloca i32  ret void }}"
    once = verified(text, "stack-protector")
    assert once.count("call void @llvm.stackprotector") == 1
    assert body(verified(once, "simplifycfg", "stack-protector")) == body(once)


def test_the_check_comes_before_a_musttail_call():
    text = LINUX + BUFFER.replace("ret void", "musttail call void @f()  ret void")
    lines = body(verified(text, "stack-protector"))
    assert lines[lines.index("guard.intact:") + 1] == "musttail call void @f()"


def test_verify_each_sees_an_unguarded_buffer():
    boast = declare("boast", establishes="stack-protected")
    found = refusal(transform, LINUX + BUFFER, "boast", declared=[boast], verify_each=True)
    assert found.code == "broken-contract"
