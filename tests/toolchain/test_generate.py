import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from linkplan import Journal, LinkplanError, run_plan
from tests.llvm import need, tool
from tests.passes.pipelines import plan_of

pytestmark = pytest.mark.usefixtures("project")

COUNTER = """
target triple = "x86_64-pc-linux-gnu"
@count = dso_local global i32 0
define i32* @address() { ret i32* @count }
"""
PIC = '!llvm.module.flags = !{!0}\n!0 = !{i32 7, !"PIC Level", i32 2}\n'


class Built(NamedTuple):
    content: bytes
    journal: Journal


def built(ir, file, llvm=None, pipeline=(), plugin_opts=(), flags=()):
    """Runs a plan that makes `file` from `ir`, and raises its errors."""
    Path("a.ll").write_bytes(ir if isinstance(ir, bytes) else ir.encode())
    lists = {"plugin-opts": list(plugin_opts), "flags": list(flags)}
    output = {"module": "app", "file": file} | {key: words for key, words in lists.items() if words}
    plan = plan_of(pipeline, file="a.ll") | {"outputs": [output]} | ({"llvm": llvm} if llvm else {})
    journal = run_plan(plan, out_dir="out")
    if not journal.succeeded:
        raise LinkplanError(*journal.problems())
    return Built(Path("out", file).read_bytes(), journal)


def made(text, file, *plugin_opts, llvm=14):
    return built(text, file, llvm, plugin_opts=plugin_opts).content


def optimized(text, passes, llvm):
    return built(text, "a.ll", llvm, [{"opt": passes}]).content


def test_an_object_follows_the_modules_pic_level(tmp_path):
    (tmp_path / "a.o").write_bytes(made(COUNTER + PIC, "a.o"))
    tool("clang-14", "-shared", "a.o", "-o", "a.so", cwd=tmp_path)
    assert b"(%rip)" not in made(COUNTER, "a.s")
    assert b"(%rip)" not in made(COUNTER + PIC, "a.s", "-relocation-model=static")


@pytest.mark.parametrize("version", [14, 16, 19, 22])
def test_every_llc_gets_the_modules_abi_and_code_model(version):
    def generated(target, file, *flags):
        source = "int n; double half(double x) { return x / n; }"
        text = tool("clang-14", target, *flags, "-S", "-emit-llvm", "-xc", "-", "-o-", stdin=source)
        content, journal = built(text, file, version)
        assert journal.problems() == []
        return content

    need(f"llc-{version}")
    for abi, float_bits in [("lp64", 0), ("lp64f", 2), ("lp64d", 4)]:
        elf_flags = generated("--target=riscv64-linux-gnu", "a.o", f"-mabi={abi}")[0x30]
        assert elf_flags & 6 == float_bits
    assert b"movabs" in generated("--target=x86_64-linux-gnu", "a.s", "-mcmodel=large")


def test_tools_that_are_too_new_for_the_text_get_bitcode():
    need("llc-22")
    need("opt-22")
    source = "struct A { A(); virtual int f(); }; A::A() {}"
    text = tool("clang-14", "-S", "-emit-llvm", "-xc++", "-", "-o-", stdin=source)
    assert b"inrange i32" in text
    assert b"_ZTV1A" in made(text, "a.s", llvm=22)
    assert b"@_ZTV1A" in optimized(text, "instcombine", 22)


@pytest.mark.parametrize("version", [16, 22])
def test_data_under_the_modules_threshold_is_not_large(version):
    need(f"llc-{version}")
    flags = ["--target=x86_64-linux-gnu", "-mcmodel=medium", "-mlarge-data-threshold=200000"]
    text = tool("clang-22", *flags, "-S", "-emit-llvm", "-xc", "-", "-o-", stdin="char a[100000];")
    assembly = made(text, "a.s", llvm=version)
    assert b".bss" in assembly
    assert b".lbss" not in assembly


@pytest.mark.parametrize(
    "flags",
    [
        "--target=mipsel-linux-gnu -msoft-float -mno-abicalls -fno-pic",
        "--target=riscv32-unknown-elf -march=rv32imafc -mabi=ilp32f",
    ],
)
def test_an_object_has_the_elf_flags_that_clang_gives_it(flags):
    need("llc-14")
    source, command = "int one(void) { return 1; }", ["clang-14", *flags.split(), "-xc", "-", "-o-"]
    ours = made(tool(*command, "-S", "-emit-llvm", stdin=source), "a.o")
    assert ours[0x24:0x28] == tool(*command, "-c", stdin=source)[0x24:0x28]


def test_plugin_options_reach_llc():
    assert b".text.address" in made(COUNTER, "a.s", "-plugin-opt=-function-sections=1", "O1")
    assert b".text.address" not in made(COUNTER, "a.s", "function-sections", "function-sections=0")


def test_features_add_up_and_other_options_are_overridden():
    need("llc-14")
    options = ["mcpu=a", "-mattr=+x", "O3", "mcpu=b", "mattr=-y"]
    with pytest.raises(LinkplanError) as caught:  # a failure shows the command
        built(COUNTER, "a.s", 14, plugin_opts=options, flags=["-no-such-flag"])
    given = re.findall(r"-(?:O\d|mattr=|mcpu=)\S*", str(caught.value).partition("command:")[2])
    assert given == ["-O3", "-mattr=+x,-y", "-mcpu=b"]


@pytest.mark.parametrize(
    "word",
    ["thin", "O4", "mcpu", "-relocation-model=pie", "data-sections=yes", "-o=x", "-plugin-opt="],
)
def test_a_plugin_option_that_is_not_understood_is_an_error(word):
    with pytest.raises(LinkplanError, match="unknown-plugin-opt"):
        made(COUNTER, "a.s", word)


def test_ptx_is_generated_for_a_gpu_module():
    kernel = 'target triple = "nvptx64-nvidia-cuda"\ndefine void @kernel() { ret void }'
    assert b".target sm_70" in made(kernel, "a.ptx", "mcpu=sm_70")


def test_a_newer_tool_is_tried_when_an_older_one_cannot_parse():
    need("opt-22")
    text = "define i1 @f(i8 %x) {\n  %r = icmp samesign ult i8 %x, 0\n  ret i1 %r\n}"
    content, journal = built(text, "a.ll", pipeline=[{"opt": "instcombine"}])
    assert [used.version >= 20 for used in journal.tools] == [True]
    assert b"ret i1 false" in content


def test_a_tools_own_words_are_kept():
    need("opt-14")
    with pytest.raises(LinkplanError) as caught:
        optimized(COUNTER, "no-such-pass", 14)
    (found,) = caught.value.diagnostics
    assert found.message == "opt 14 failed on app"
    assert "unknown pass name 'no-such-pass'" in found.notes[0]


REFLECTING = """
target triple = "nvptx64-nvidia-cuda"
@arch = private constant [12 x i8] c"__CUDA_ARCH\\00"
declare i32 @__nvvm_reflect(ptr)
define i32 @in_library() {
  %arch = call i32 @__nvvm_reflect(ptr @arch)
  ret i32 %arch
}
define void @kernel() "target-cpu"="sm_80" "target-features"="+ptx78,+sm_80" { ret void }
"""


def test_opt_and_llc_know_a_gpu_modules_processor():
    need("opt-22")
    for_sm_90 = {"pipeline": "default<O2>", "flags": ["-mcpu=sm_90"]}
    assert b"ret i32 800" in optimized(REFLECTING, "default<O2>", 22)
    assert b"ret i32 900" in optimized(REFLECTING, for_sm_90, 22)
    assert b".version 7.8\n.target sm_80" in made(REFLECTING, "a.ptx", llvm=22)


@pytest.mark.parametrize("version", [14, 22])
def test_all_that_clang_hands_to_lld_is_taken(version):
    flags = (
        "-### -flto=thin -flto-jobs=2 -fuse-ld=lld -O2 -ggdb -gsplit-dwarf -ffunction-sections"
        " -fsave-optimization-record -Rpass=inline -moutline --target=aarch64-linux-android"
    )
    command = [need(f"clang-{version}"), *flags.split(), "-xc", "/dev/null"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    options = re.findall(r'"(--?plugin-opt=[^"]*)"', said)
    text = COUNTER.replace("x86_64-pc", "aarch64")
    assert b".text.address" in made(text, "a.s", *options, llvm=version)
