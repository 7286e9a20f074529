"""Generated code is what clang would generate, whether it comes from sources or from IR files."""

import json
from pathlib import Path

import pytest

from tests.llvm import need, tool

C = """
int g, zero = 0;
long far(long, char, char);
int f(char a, char b) { for (int i = 0; i < g; i++) zero += far(i, a, b); return zero; }
float half(float x) { return x / 2; }
"""
CXX = "void may_throw(); int f() { try { may_throw(); } catch (...) { return 42; } return 0; }"
ARM = "--target=arm-none-eabi -mcpu=cortex-m4 -O2"
X86 = "--target=x86_64-linux-gnu"


def run(project, modules, file="app.s", version=22, **output):
    """Links all modules into the first, and generates its code."""
    need(f"clang-{version or 14}")
    first, *others = modules
    plan = {
        "version": 1,
        "modules": modules,
        "edges": [{"from": name, "to": first} for name in others],
        "outputs": [{"module": first, "file": file, **output}],
    }
    project.write("p.plan.yaml", json.dumps(plan | ({"llvm": version} if version else {})))
    return project.run()


def compiled(project, name, text, flags):
    project.write(name, text)
    return {"compile": [name], "flags": flags.split()}


def as_ir(project, name, text, flags):
    project.write(name, text)
    project.write(f"{name}.ll", tool("clang-22", *flags.split(), "-S", "-emit-llvm", name, "-o-"))
    return f"{name}.ll"


def two_sources(project, first, second):
    return {
        "a": compiled(project, "a.c", C, first),
        "b": compiled(project, "b.c", "static int n; int *other(void) { return &n; }", second),
    }


@pytest.mark.parametrize(
    ("version", "source", "flags"),
    [
        (22, "a.cpp", "--target=wasm32 -O2 -fwasm-exceptions"),
        (14, "a.cpp", "--target=wasm32 -O2 -fwasm-exceptions"),
        (22, "a.cpp", f"{X86} -O2 -fsjlj-exceptions"),
        (22, "a.cpp", "--target=arm64-apple-macos12 -Os"),
        (22, "a.cpp", "--target=x86_64-windows-msvc -O2 -mno-incremental-linker-compatible"),
        (22, "a.c", "--target=avr -mmcu=attiny10 -O2"),
        (22, "a.c", f"{ARM} -frwpi -fropi -ffunction-sections"),
        (14, "a.c", f"{ARM} -mfloat-abi=hard -meabi gnu -fdata-sections"),
        (22, "a.c", f"{X86} -O0 -g"),
        (14, "a.c", f"{X86} -O3 -fno-pic -fno-zero-initialized-in-bss -falign-loops=64"),
        (22, "a.c", "--target=powerpc64-linux-gnu -mabi=elfv2 -O1"),
        (22, "a.c", "--target=riscv32-unknown-elf -march=rv32imac -mno-relax -O2"),
        (22, "a.c", "--target=mipsel-linux-gnu -mno-abicalls -fno-pic -G8 -O2"),
    ],
)
def test_an_object_is_the_one_that_clang_makes(project, version, source, flags):
    module = compiled(project, source, C if source == "a.c" else CXX, flags)
    assert run(project, {source: module}, "app.obj", version).status == 0
    tool(f"clang-{version}", *flags.split(), "-c", source, "-o", "clang.o")
    assert Path("out/app.obj").read_bytes() == Path("clang.o").read_bytes()


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ("a.cpp", "--target=wasm32 -O2 -fwasm-exceptions"),
        ("a.c", "--target=wasm32 -O2 -mcpu=mvp"),
        ("a.c", "--target=avr -mmcu=attiny10 -O2"),
        ("a.c", "--target=bpf -mcpu=v1 -O2 -Dfloat=unsigned"),
        ("a.c", "--target=thumbv7em-none-eabihf -mcpu=cortex-m7 -O2"),
    ],
)
def test_an_ir_files_functions_get_their_processor_and_exceptions(project, source, flags):
    need("llc-22")
    module = as_ir(project, source, C if source == "a.c" else CXX, flags)
    assert run(project, {"app": module}).status == 0
    theirs = tool("clang-22", *flags.split(), "-fno-addrsig", "-S", source, "-o-").decode()

    def instructions(assembly):
        lines = (line.split() for line in assembly.splitlines() if line.startswith("\t"))
        return [words[0] for words in lines if words and words[0][0].isalpha()]

    assert instructions(project.read("out/app.s")) == instructions(theirs)


def test_options_that_clang_ignores_for_ir_still_count(project):
    throwing = compiled(project, "a.cpp", CXX, f"{X86} -fsjlj-exceptions")
    assert run(project, {"app": throwing}, version=14).status == 0
    assert "_Unwind_SjLj_Register" in project.read("out/app.s")
    source = "int n; int next(void) { return __atomic_fetch_add(&n, 1, 5); }"
    atomic = compiled(project, "a.c", source, f"{ARM} -mthread-model single")
    assert run(project, {"app": atomic}).status == 0
    assert "ldrex" not in project.read("out/app.s")


def test_a_flag_that_leaves_the_ir_as_it_was_makes_the_output_again(project):
    for flags, is_there in [("", False), ("-ffunction-sections", True)]:
        assert run(project, {"app": compiled(project, "a.c", C, f"{X86} {flags}")}).status == 0
        assert (".text.half" in project.read("out/app.s")) == is_there


@pytest.mark.parametrize(
    ("first", "second", "named"),
    [
        (ARM, f"{ARM} -frwpi", "-mrelocation-model rwpi"),
        (X86, f"{X86} -fno-zero-initialized-in-bss", "-fno-zero-initialized-in-bss"),
        ("--target=avr -mmcu=attiny10", "--target=avr -mmcu=atmega328p", "atmega328p"),
    ],
)
def test_sources_that_disagree_about_the_object_are_both_named(project, first, second, named):
    done = run(project, two_sources(project, first, second))
    assert done.status == 1
    assert all(word in done.err for word in ("codegen-conflict", "a.c", "b.c", named))
    assert not Path("out/app.s").exists()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (f"{X86} -O0 -DA -Wall -Ione", f"{X86} -O3 -march=haswell -ffast-math -g -gdwarf-aranges"),
        (f"{X86} -ffunction-sections", f"{X86} -fPIC -fstack-protector -fno-strict-aliasing"),
        (ARM, f"{ARM} -Oz -ffixed-r9 -fno-omit-frame-pointer"),
        ("--target=riscv64-linux-gnu -march=rv64gcv", "--target=riscv64-linux-gnu -march=rv64g"),
    ],
)
def test_sources_may_differ_in_what_each_function_records(project, first, second):
    assert run(project, two_sources(project, first, second)).status == 0
    assert "other:" in project.read("out/app.s")


def test_plugin_opts_settle_a_disagreement(project):
    modules = two_sources(project, ARM, f"{ARM} -frwpi")
    assert run(project, modules, **{"plugin-opts": ["relocation-model=rwpi"]}).status == 0


@pytest.mark.parametrize("version", [14, 22])
def test_code_is_position_independent_if_any_source_asks(project, version):
    modules = two_sources(project, f"{X86} -fno-pic", f"{X86} -fPIC")
    assert run(project, modules, version=version).status == 0
    assert "leaq\tn(%rip)" in project.read("out/app.s")


def test_a_source_that_gives_no_code_has_no_say(project):
    need("clang-22")
    modules = two_sources(project, ARM, f"{ARM} -frwpi")
    project.plan(f"""
        llvm: 22
        modules: {json.dumps(modules)}
        edges: [{{from: b, to: a, only-needed: true}}]
        outputs: [{{module: a, file: app.s}}]
    """)
    assert project.run().status == 0
    assert "sbrel" not in project.read("out/app.s").lower()


@pytest.mark.parametrize("version", [14, 22])
def test_an_outputs_options_are_laid_over_the_sources(project, version):
    module = compiled(project, "a.c", C, f"{X86} -O2 -fdata-sections")
    options = {"plugin-opts": ["mattr=+avx", "data-sections=0"]}
    flags = ["-x86-asm-syntax=intel", "-function-sections"]
    assert run(project, {"app": module}, version=version, flags=flags, **options).status == 0
    assembly = project.read("out/app.s")
    assert all(word in assembly for word in (".intel_syntax", "vmulss", ".text.half"))
    assert ".bss.zero" not in assembly


def test_a_flag_that_only_llc_has_is_taken_if_no_source_loses_by_it(project):
    need("llc-22")
    flags = ["-asm-verbose=false"]
    module = compiled(project, "a.c", C, f"{ARM} -frwpi")
    assert run(project, {"app": module}, flags=flags).status == 0
    assert "sbrel" in project.read("out/app.s").lower()
    assert "@ %bb" not in project.read("out/app.s")
    module = compiled(project, "a.c", C, f"{ARM} -fno-zero-initialized-in-bss")
    assert "codegen-conflict" in run(project, {"app": module}, flags=flags).err


def test_a_function_for_any_cpu_does_not_get_that_of_a_source(project):
    anywhere = "define float @sum(float %a) {\n  %r = fadd float %a, %a\n  ret float %r\n}"
    module = compiled(project, "a.c", C, f"{X86} -O2 -march=haswell")
    assert run(project, {"app": module, "plain": {"ir": anywhere}}).status == 0
    assert "\taddss" in project.read("out/app.s")
    assert "\tvmulss" in project.read("out/app.s")


NEW_INTRINSIC = """
target triple = "x86_64-unknown-linux-gnu"
declare i32 @llvm.scmp.i32.i32(i32, i32)
define i32 @compare() {
  %r = call i32 @llvm.scmp.i32.i32(i32 1, i32 2)
  ret i32 %r
}
"""


@pytest.mark.parametrize("beside_a_source", [False, True])
def test_an_intrinsic_gets_a_tool_that_knows_it(project, beside_a_source):
    for name in ("llc-14", "llc-22", "clang-22"):
        need(name)
    modules = {"app": {"ir": NEW_INTRINSIC}}
    if beside_a_source:
        modules["c"] = compiled(project, "a.c", C, X86)
    assert run(project, modules, "app.o", version=None).status == 0
    assert b"llvm.scmp" not in Path("out/app.o").read_bytes()
    refused = run(project, modules, "app.o", version=14)
    assert refused.status == 1
    assert "does not know the intrinsic `llvm.scmp.i32.i32`" in refused.err


def test_opt_is_chosen_by_the_intrinsics_too(project):
    need("opt-14"), need("opt-22")
    module = {"ir": NEW_INTRINSIC, "pipeline": [{"opt": "instcombine"}]}
    assert run(project, {"app": module}, "app.ll", version=None).status == 0
    assert "ret i32 -1" in project.read("out/app.ll")


def test_a_string_may_name_an_intrinsic(project):
    need("llc-14")
    text = NEW_INTRINSIC.replace("scmp.i32", "smax") + '@s = constant [13 x i8] c"llvm.smax.i32"'
    assert run(project, {"app": {"ir": text}}, "app.o", version=14).status == 0


def test_a_cpu_gets_an_llc_that_knows_it(project):
    need("llc-14"), need("llc-22")
    text = 'target triple = "x86_64-linux-gnu"\ndefine void @f() "target-cpu"="znver5" { ret void }'
    done = run(project, {"app": {"ir": text}}, version=None)
    assert (done.status, "not a recognized" in done.err) == (0, False)
