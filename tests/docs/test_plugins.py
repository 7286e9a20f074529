"""The manual's passes, installed as another package would install them."""

import pytest

from tests.docs.manual import blocks
from tests.functions.checked import body, verified
from tests.llvm import execute, tool
from tests.passes.pipelines import install, transform

ALIGN, CHECK = blocks("docs/plugins.md", "python")


def test_the_module_pass(tmp_path, monkeypatch):
    entry_point = blocks("docs/plugins.md", "toml")[0].splitlines()[1].replace('"', "")
    install(ALIGN, entry_point, tmp_path, monkeypatch)
    result = verified("define void @f() { ret void }", {"align-functions": {"to-bytes": 32}})
    assert "@f() align 32" in result


@pytest.mark.parametrize("version", [14, 22])
def test_the_function_pass(version, tmp_path, monkeypatch):
    install(CHECK, "check-divisors = my_package:CheckDivisors", tmp_path, monkeypatch)
    source = "int f(int a, int b) { return a / b / 2; } int main() { return f(84, 0); }"
    flags = ["-xc", "-", "-g", "-S", "-emit-llvm", "-o-"]
    text = tool(f"clang-{version}", *flags, stdin=source).decode()
    result = verified(text, "check-divisors", version=version)
    assert sum("call i32 @nonzero_i32" in line for line in body(result)) == 1
    (tmp_path / "runtime.cpp").write_text('extern "C" int nonzero_i32(int n) { return n ? n : 1; }')
    assert execute(result, tmp_path, version, [tmp_path / "runtime.cpp"]).returncode == 42
    _, log = transform("define i8 @f() { %q = udiv i8 1, 0  ret i8 %q }", "check-divisors")
    assert [one.code for one in log.warnings] == ["zero-divisor"]
