"""Whole programs from real compilers behave the same after the passes."""

import re
from pathlib import Path

import pytest

from benchmarks.csmith_sweep import LEVELS, PASSES, check_seed
from tests.functions.checked import verified
from tests.llvm import execute, need, tool

HERE = Path(__file__).parent


@pytest.mark.parametrize("seed", [2, 5, 6, 7])
def test_a_csmith_program_prints_the_same_checksum(seed):
    for program in ("csmith", "clang-14", "clang-22", "llc-14", "llc-22", "cc"):
        need(program)
    assert check_seed(seed) == "same"


@pytest.mark.parametrize("version", [14, 22])
@pytest.mark.parametrize("level", [LEVELS[0], LEVELS[2]], ids=["O0", "O2"])
def test_exceptions_are_caught_where_they_were(version, level, tmp_path):
    flags = [*level, "-g", "-S", "-emit-llvm", "-o-"]
    text = tool(f"clang++-{version}", HERE / "throwing.cpp", *flags).decode()
    result = verified(text.replace(" noinline ", " "), *PASSES, version=version)
    assert not re.search(r"(call|invoke) .*@_Z9cleans_upi", result)
    before, after = (execute(one, tmp_path, version) for one in (text, result))
    assert (after.returncode, after.stdout) == (0, before.stdout)


@pytest.mark.parametrize("level", ["0", "2"])
def test_a_rust_panic_unwinds_the_same(level, tmp_path):
    flags = ["--edition=2021", "-g", f"-Copt-level={level}", "--emit=llvm-ir", "-o-"]
    text = tool("rustc", HERE / "unwinding.rs", *flags, cwd=tmp_path).decode()
    libraries = Path(tool("rustc", "--print=target-libdir").decode().strip())
    linked = [*libraries.glob("libstd-*.so"), f"-Wl,-rpath,{libraries}"]
    result = verified(text, *PASSES)
    before, after = (execute(one, tmp_path, flags=linked) for one in (text, result))
    assert "999" in before.stdout
    assert (after.returncode, after.stdout) == (0, before.stdout)
