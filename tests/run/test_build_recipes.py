"""What the recipes that compile C produce really runs."""

import subprocess
from pathlib import Path

import pytest

import linkplan
from tests.llvm import need, tool

RECIPES = Path(__file__).parents[2] / "recipes"


def build(name, folder):
    need("clang-14")
    journal = linkplan.run_plan(RECIPES / name / f"{name}.plan.yaml", out_dir=folder)
    assert journal.succeeded and journal.problems() == []
    return journal


def output_of(*command):
    return subprocess.run(command, capture_output=True, check=True).stdout


def test_the_whole_program_links_and_runs(tmp_path):
    build("whole-program", tmp_path)
    tool("clang-14", tmp_path / "tally.o", "-o", tmp_path / "tally")
    assert output_of(tmp_path / "tally", "one two\nthree\n") == b"tally: 3 words, 2 lines\n"


def test_the_runtime_library_computes_and_its_array_is_its_bitcode(tmp_path):
    journal = build("runtime-library", tmp_path)
    assert sum(step.name.startswith("compile generic/bits.c") for step in journal.steps) == 1
    (tmp_path / "use.c").write_text("""
        #include <stdio.h>
        #include "runtime-haswell.h"
        int rt_count_bits(unsigned long), rt_leading_zeros(unsigned long);
        int main(void) {
          printf("%d %d ", rt_count_bits(0xf1), rt_leading_zeros(0xf1));
          fwrite(runtime_haswell, 1, sizeof runtime_haswell, stdout);
        }""")
    tool("clang-22", "-w", "use.c", "runtime-x86-64.bc", "-o", "use", cwd=tmp_path)
    bitcode = (tmp_path / "runtime-haswell.bc").read_bytes()
    assert output_of(tmp_path / "use") == b"5 56 " + bitcode


def test_the_rocm_kernel_is_a_whole_code_object_for_each_gpu(tmp_path):
    need("clang-22")
    if not Path("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode").is_dir():
        pytest.skip("rocm-device-libs is not installed")
    journal = linkplan.run_plan(RECIPES / "rocm-kernel/rocm-kernel.yaml", out_dir=tmp_path)
    assert journal.succeeded and journal.problems() == []
    for gpu, wave_size in [("gfx906", 64), ("gfx1030", 32)]:
        tool("ld.lld-22", "-shared", "--no-undefined", f"waves-{gpu}.o", "-o", gpu, cwd=tmp_path)
        notes = tool("llvm-readelf-22", "--notes", tmp_path / gpu).decode()
        assert f"amdgcn-amd-amdhsa--{gpu}" in notes
        assert f".wavefront_size: {wave_size}" in notes


def test_the_rust_program_holds_its_standard_library_and_runs(tmp_path):
    need("llc-22")
    recipe = RECIPES / "rust-program"
    keep_bitcode = ["--emit=llvm-bc,link", "-C", "save-temps", "-C", "linker=true"]
    tool("rustc", "-O", recipe / "words.rs", "--out-dir", tmp_path, *keep_bitcode)
    rustlib = tool("rustc", "--print", "target-libdir").decode().strip()
    settings = {"build": str(tmp_path), "rustlib": rustlib, "level": "0"}
    journal = linkplan.run_plan(recipe / "rust-program.yaml", out_dir=tmp_path, settings=settings)
    assert journal.succeeded and journal.problems() == []
    tool("clang-22", "words.o", "-o", "words", cwd=tmp_path)
    assert output_of(tmp_path / "words", "b", "c", "a") == b"3 words: a b c\n"
    # An argument that is not UTF-8 panics, and the status shows that it unwound.
    panicked = subprocess.run([tmp_path / "words", b"\xff"], capture_output=True, check=False)
    assert panicked.returncode == 101 and b"panicked at" in panicked.stderr
