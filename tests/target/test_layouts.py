import re

import pytest

from linkplan import link_into, parse_module
from tests.llvm import tool
from tests.project import calling, returning

TRIPLES = """
    x86_64-linux-gnu i686-pc-windows-msvc i586-intel-elfiamcu aarch64-linux-gnu arm64e-apple-macos
    riscv64-linux-gnu powerpc64le-linux-gnu powerpc64-ibm-aix mips64-linux-gnuabi64 sparcv9-linux
    s390x-linux-gnu wasm32-wasi nvptx-nvidia-cuda amdgcn-amd-amdhsa spir64 spirv64 avr
""".split()
X86, OLD_X86 = "x86_64-pc-linux-gnu", "e-m:e-i64:64-f80:128-n8:16:32:64-S128"
LIBDEVICE = "nvptx64-nvidia-gpulibs", "e-i64:64-v16:16-v32:32-n16:32:64"


def layout_in(text):
    return re.search(r'datalayout = "(.*)"', text)[1]


def clangs_layout(triple, version):
    arguments = "-cc1", "-triple", triple, "-emit-llvm", "-o", "-"
    return layout_in(tool(f"clang-{version}", *arguments, stdin="").decode())


def target(triple, layout):
    return f'target datalayout = "{layout}"\ntarget triple = "{triple}"\n'


def mismatches(first, second, triple="msp430"):
    """What a link says of two layouts. No release of LLVM has changed that of the MSP430."""
    modules = parse_module(target(triple, first), "a"), parse_module(target(triple, second), "b")
    warnings = link_into(*modules, target_mismatch="warn").warnings
    return [note for found in warnings for note in found.notes]


@pytest.mark.parametrize("triple", TRIPLES)
def test_clang_14s_layout_becomes_clang_22s(triple):
    old, new = clangs_layout(triple, 14), clangs_layout(triple, 22)
    assert mismatches(old, new, triple) == mismatches(new, old, triple) == []
    from_llvmlite = parse_module(target("unknown-unknown-unknown", ""))
    latest = link_into(from_llvmlite, parse_module(target(triple, old))).module.datalayout
    assert latest and mismatches(latest, new) == []


def test_spelling_is_no_difference_and_another_targets_addition_is_one():
    assert mismatches("e-p0:64:64:64-i1:8:8-i64:64:64-a0:0:64", "i64:64") == []
    assert mismatches("e-n32", "e-n32-G1", X86) == ["a:1 has no such part", "b:1 has `G1`"]
    assert mismatches("e-p3:32:32", "E", "nvptx64") == ["a:1 has `p3:32:32`", "b:1 has `E`"]


@pytest.mark.parametrize("order", [["kernel.ll", "math.ll"], ["math.ll", "kernel.ll"]])
def test_libdevice_fits_any_nvptx_kernel_under_any_name(project, order):
    kernel = target("nvptx-nvidia-cuda", "e-p:32:32-p3:32:32-i64:64-i128:128-n16:32:64")
    project.write("kernel.ll", kernel)
    project.write("math.ll", target(*LIBDEVICE) + "@wide = global i128 0")
    done = project.linkplan("link", "-S", *order)
    assert (done.status, done.err) == (0, "")
    assert kernel in done.out


def test_llvmlites_defaults_get_the_latest_layout(project):
    project.write("kernel.ll", target("unknown-unknown-unknown", "") + calling("kernel", "helper"))
    project.write("runtime/helper.ll", target(X86, OLD_X86) + returning("helper"))
    project.plan("""
        libraries: {runtime: {dir: runtime}}
        modules: {kernel: kernel.ll}
        edges: [{from: runtime, to: kernel}]
        outputs: [{module: kernel, file: kernel.ll}]
    """)
    assert project.journal().problems() == []
    linked = project.read("out/kernel.ll")
    assert X86 in linked
    assert mismatches(layout_in(linked), clangs_layout(X86, 22)) == []


def test_a_true_mismatch_shows_its_parts_once_for_each_library(project):
    names = ["a1", "a2", "a3", "b1"]
    callers = "".join(calling(f"use_{name}", name) for name in names)
    project.write("app.ll", target(X86, OLD_X86) + callers)
    for name in names:
        layout = OLD_X86.replace("S128", "S64-i128:128")
        project.write(f"{name[0]}/{name}.ll", target(X86, layout) + returning(name))
    project.plan("""
        libraries: {a: {dir: a}, b: {dir: b}}
        modules: {app: app.ll}
        edges: [{from: a, to: app, target-mismatch: warn}, {from: b, to: app}]
    """)
    assert sorted(found.notes for found in project.journal().problems()) == [
        ("app.ll:1 has `S128`", "a/a1.ll:1 has `S64`", "the same holds for a/a2.ll and 1 more"),
        ("app.ll:1 has `S128`", "b/b1.ll:1 has `S64`"),
    ]
