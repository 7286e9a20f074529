"""Files with code for several targets, as clang and LLVM's tools make them."""

import hashlib
import json
import random
import re
import struct
import zlib
from functools import cache

import pytest

import linkplan
from linkplan import LinkplanError
from linkplan.load.formats import unpack
from tests.llvm import assemble, normalized, tool

SOURCE = """
#pragma omp declare target
#if defined(__HIP__) || defined(__CUDA__)
extern "C" __attribute__((device))
#endif
int twice(int x) { return 2 * x; }
#pragma omp end declare target
"""
GPUS = "-nogpulib -nogpuinc --offload-arch=gfx1030 --offload-arch=gfx90a:xnack+"
OPENMP, HIP = f"-xc -fopenmp {GPUS}", f"-xhip -fgpu-rdc {GPUS}"
BUNDLED = f"{HIP} --no-offload-new-driver"
KINDS = {
    "OpenMP object": OPENMP,
    "OpenMP host bitcode": f"{OPENMP} -flto",
    "OpenMP host text": f"{OPENMP} -S -emit-llvm",
    "OpenMP fat LTO object": f"{OPENMP} -flto -ffat-lto-objects",
    "HIP object for Windows": f"{HIP} --offload-new-driver --target=x86_64-windows-msvc",
    "bundle in an object": BUNDLED,
    "bundle": f"{BUNDLED} -emit-llvm",
    "compressed bundle": f"{BUNDLED} -emit-llvm --offload-compress",
    "text bundle": f"{BUNDLED} -S -emit-llvm",
}
IMAGES = ["amdgcn-amd-amdhsa-gfx1030", "amdgcn-amd-amdhsa-gfx90a:xnack+"]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")

    @cache
    def compile(flags):
        (folder / "k.c").write_text(SOURCE)
        tool("clang-22", "-w", "-c", *flags.split(), "k.c", "-o", "k.out", cwd=folder)
        return (folder / "k.out").read_bytes()

    return compile


def kernel(cpu, triple="amdgcn-amd-amdhsa", features=""):
    return (
        f'target triple = "{triple}"\ndeclare i32 @twice(i32)\n'
        "define i32 @kernel() #0 {\n  %r = call i32 @twice(i32 1)\n  ret i32 %r\n}\n"
        f'attributes #0 = {{ "target-cpu"="{cpu}" "target-features"="{features}" }}\n'
    )


def cpus(text):
    """LLVM must accept the text, and it must define `twice`."""
    lines = normalized(text).splitlines()
    assert any(line.startswith("define") and "@twice" in line for line in lines)
    return {line.split('"target-cpu"="')[1].split('"')[0] for line in lines if "target-cpu" in line}


def packaged(project, name, images):
    """An offload binary with an image for each CPU, which defines one variable."""
    arguments = []
    for cpu, (variable, value) in images.items():
        text = f'target triple = "amdgcn-amd-amdhsa"\n@{variable} = global i32 {value}'
        project.write(f"{value}.bc", assemble(text))
        arguments.append(f"--image=file={value}.bc,triple=amdgcn-amd-amdhsa,arch={cpu}")
    tool("llvm-offload-binary-22", *arguments, "-o", name)


@pytest.mark.parametrize("kind", KINDS)
def test_images_are_listed_and_a_link_takes_its_own(project, compiled, kind):
    project.write("k", compiled(KINDS[kind]))
    listed = {each["input"] for each in json.loads(project.linkplan("symbols", "--json", "k").out)}
    assert sorted(name for name in listed if "amdgcn" in name) == [f"k({one})" for one in IMAGES]
    assert project.linkplan("verify", "k").status == project.linkplan("diff", "k", "k").status == 0
    project.write("main.ll", kernel("gfx90a"))
    for options in ([], ["--only-needed"]):
        assert cpus(project.linkplan("link", "-S", *options, "main.ll", "k").out) == {"gfx90a"}
    assert cpus(project.linkplan("link", "-S", "--image=gfx1030", "k").out) == {"gfx1030"}


def test_an_image_is_what_llvms_tool_takes_out(project, compiled):
    cuda = "-xcuda -nogpulib -nogpuinc -fgpu-rdc -foffload-lto --offload-arch=sm_80"
    project.write("k.o", compiled(cuda))
    tool("llvm-offload-binary-22", "k.o", "--image=file=device.bc,arch=sm_80")
    [member] = unpack(compiled(cuda), "k.o", None)
    assert member.content == (project.folder / "device.bc").read_bytes()
    assert "k.o(nvptx64-nvidia-cuda-sm_80)" in project.linkplan("symbols", "k.o").out
    assert project.linkplan("diff", "--image=nvptx64", "k.o", "device.bc").status == 0


def test_without_a_target_every_command_asks_which(project, compiled):
    project.write("k.o", compiled(OPENMP))
    project.write("main.ll", kernel("gfx90a"))
    for command in (["link", "-S", "k.o"], ["extract", "k.o", "twice"], ["why", "k.o", "twice"]):
        status, _, err = project.linkplan(*command)
        assert status == 1 and "ambiguous-image" in err and all(one in err for one in IMAGES)
        assert project.linkplan(*command, "--image", IMAGES[0]).status == 0
    assert "ambiguous-image" in project.linkplan("diff", "k.o", "main.ll").err
    assert cpus(linkplan.module_text(linkplan.read_module("k.o", image="gfx90a"))) == {"gfx90a"}
    project.write(
        "p.plan.yaml", project.linkplan("link", "k.o", "--image=gfx90a", "-S", "--emit-plan").out
    )
    assert project.run().status == 0 and cpus(project.read("out/linked.ll")) == {"gfx90a"}


@pytest.mark.parametrize(
    "main",
    [kernel("gfx942"), kernel("gfx90a", features="-xnack"), kernel("x86-64", "x86_64-linux")],
    ids=["cpu", "feature", "triple"],
)
def test_an_image_for_another_target_is_never_linked(project, compiled, main):
    project.write("k.o", compiled(OPENMP))
    project.write("main.ll", main)
    for arguments in (["main.ll", "k.o"], ["--image=gfx942", "k.o"]):
        status, _, err = project.linkplan("link", "-S", *arguments)
        assert status == 1 and "unknown-image" in err and IMAGES[0] in err


@pytest.mark.parametrize("kind", ["OpenMP host bitcode", "OpenMP fat LTO object"])
def test_host_ir_is_taken_by_default_and_keeps_its_images_as_data(project, compiled, kind):
    project.write("k.o", compiled(KINDS[kind]))
    status, out, _ = project.linkplan("link", "-S", "k.o")
    assert status == 0 and 'triple = "x86_64' in out and '".llvm.offloading"' in out
    assert project.linkplan("link", "-S", "--image=host", "k.o").out == out


def test_a_library_serves_each_target_and_a_module_its_destinations(project, compiled):
    project.write("k.o", compiled(OPENMP))
    tool("llvm-ar-22", "rc", "lib.a", "k.o")
    project.write("a.ll", kernel("gfx90a"))
    project.write("b.ll", kernel("gfx1030"))
    project.write("c.c", "int twice(int); int kernel(void) { return twice(1); }")
    project.plan("""
        vars: {image: gfx90a}
        libraries: {library: {archive: lib.a}, named: {files: [k.o], image: $(image)}}
        modules:
          a: a.ll
          b: b.ll
          c: {compile: [c.c], flags: --target=amdgcn-amd-amdhsa -mcpu=gfx1030 -nogpulib}
          device: k.o
          empty: {}
          own: {file: k.o, image: $(image)}
        edges:
          - {from: library, to: a}
          - {from: library, to: b}
          - {from: device, to: c}
          - {from: named, to: empty, symbols: [twice]}
        for-each:
          - in: {name: [a, b, c, empty, own]}
            outputs: [{module: $(name), file: $(name).ll}]
    """)
    for image in ("gfx90a", "gfx1030"):
        project.ran(settings={"image": image})
        expected = {"a": "gfx90a", "b": "gfx1030", "c": "gfx1030", "empty": image, "own": image}
        for name, cpu in expected.items():
            assert cpus(project.read(f"out/{name}.ll")) == {cpu}
    assert not project.ran(settings={"image": "gfx1030"})


def test_one_module_for_two_targets_must_be_told_which(project, compiled):
    project.write("k.o", compiled(OPENMP))
    project.write("a.ll", kernel("gfx90a"))
    project.write("b.ll", kernel("gfx1030"))
    project.plan("""
        modules: {a: a.ll, b: b.ll, k: k.o}
        edges: [{from: k, to: a}, {from: k, to: b}]
    """)
    assert [found.code for found in project.journal().problems()] == ["ambiguous-image"]


def test_joined_binaries_and_generic_images_all_come_in(project):
    packaged(project, "a.bin", {"gfx90a": ("a", 1), "gfx1030": ("a", 2), "generic": ("g", 3)})
    packaged(project, "b.bin", {"gfx90a": ("b", 4)})
    joined = b"".join((project.folder / name).read_bytes() for name in ("a.bin", "b.bin"))
    text = linkplan.module_text(linkplan.parse_module(joined, image="gfx90a:xnack-"))
    assert re.findall(r"@(\w) = global i32 (\d)", text) == [("a", "1"), ("g", "3"), ("b", "4")]


def test_machine_code_and_ptx_are_not_taken_for_ir(project, compiled):
    project.write("k.s", ".version 7.0\n.target sm_80\n")
    tool("llvm-offload-binary-22", "--image=file=k.s,triple=nvptx64-nvidia-cuda", "-o", "k.bin")
    project.write("k.o", compiled(f"-xc -Xclang -fembed-offload-object={project.folder}/k.bin"))
    for file in ("k.bin", "k.o"):
        err = project.linkplan("link", "-S", file).err
        assert "not-ir" in err and "`-foffload-lto`" in err


@pytest.mark.parametrize("flags", ["-flto", "-fembed-bitcode"])
@pytest.mark.parametrize("form", ["objects", "archives", "64-bit"])
def test_a_universal_file_has_an_image_for_each_architecture(project, compiled, flags, form):
    slices = ["x86_64", "arm64", "arm64e"]
    for name in slices:
        project.write(name, compiled(f"-xc --target={name}-apple-macos11 {flags}"))
        tool("llvm-ar-22", "--format=darwin", "rcs", f"{name}.a", name)
    files = [f"{name}.a" for name in slices] if form == "archives" else slices
    tool("llvm-lipo-22", "-create", *files, *["-fat64"][: form == "64-bit"], "-output", "all")
    assert "it has `arm64e`" in project.linkplan("link", "-S", "all").err
    project.write("main.ll", kernel("apple-m1", "arm64-apple-macosx11.0.0"))
    status, out, err = project.linkplan("link", "-S", "all", "main.ll")
    assert (status, err) == (0, "") and cpus(out) == {"apple-m1"}
    assert linkplan.read_module("all", image="x86_64").triple.startswith("x86_64-apple")


def test_older_forms_of_a_bundle_are_read(compiled):
    bundle = compiled(KINDS["bundle"])
    checksum, packed = hashlib.md5(bundle).digest()[:8], zlib.compress(bundle)
    first = b"CCOB" + struct.pack("<HHI", 1, 0, len(bundle)) + checksum + packed
    second = b"CCOB" + struct.pack("<HHII", 2, 0, 24 + len(packed), len(bundle)) + checksum + packed
    text = compiled(KINDS["text bundle"]).replace(b"--gfx", b"-gfx").replace(b"\n", b"\r\n")
    for content in (first, second, text):
        assert cpus(linkplan.module_text(linkplan.parse_module(content, image=IMAGES[1]))) == {
            "gfx90a"
        }


@pytest.mark.parametrize("kind", ["bundle", "compressed bundle", "binary", "universal"])
def test_a_cut_is_noticed_and_damage_is_no_crash(project, compiled, kind):
    if kind == "binary":
        packaged(project, "k", {"gfx90a": ("a", 1)})
    elif kind == "universal":
        project.write("k.o", compiled("-xc --target=arm64-apple-macos11 -flto"))
        tool("llvm-lipo-22", "-create", "k.o", "-output", "k")
    else:
        project.write("k", compiled(KINDS[kind]))
    content, chance = (project.folder / "k").read_bytes(), random.Random(kind)
    for length in (24, 30, 50, len(content) // 2, len(content) - 20):
        with pytest.raises(LinkplanError, match="cut or corrupt"):
            unpack(content[:length], "k", None, None)
    codes = set()
    for _ in range(300):
        damaged = bytearray(content)
        damaged[chance.randrange(4, 100)] = chance.choice(b"\0\1\x7f\xff")
        try:
            assert unpack(bytes(damaged), "k", None, None)
        except LinkplanError as refusal:
            codes.add(refusal.diagnostics[0].code)
    assert codes == {"not-ir"}
