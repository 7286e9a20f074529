"""Compilers, linkers and JITs take the bitcode of real programs."""

import ctypes

import pytest
from llvmlite import binding

import linkplan
from tests.llvm import tool

C = """
#include <stdio.h>
__attribute__((noinline)) int run(const char *code) {
  static void *steps[] = {&&add, &&twice, &&stop};
  int n = 0;
  goto *steps[*code++ - '0'];
add: n++; goto *steps[*code++ - '0'];
twice: n *= 2; goto *steps[*code++ - '0'];
stop: return n;
}
int main(int count, char **words) { printf("%d\\n", run(count > 5 ? *words : "00010012") + 26); }
"""
CPP = """
extern "C" int printf(const char *, ...);
struct Fault { virtual int code() const { return 40; } };
template <class T> struct Guard { T &n; ~Guard() { n += 2; } };
__attribute__((noinline)) void fail(int &n) { Guard<int> guard{n}; throw Fault(); }
int main() { int n = 0; try { fail(n); } catch (const Fault &f) { printf("%d\\n", n + f.code()); } }
"""
RUST = 'fn main() { let words = vec!["4", "2"]; println!("{}", words.concat()); }'


def linked(project, *inputs):
    assert project.linkplan("link", *inputs, "-o", "linked.bc") == (0, "", "")


def assert_runs_with_sound_debug_info(project):
    assert tool(project.folder / "program") == b"42\n"
    assert b"No errors" in tool("llvm-dwarfdump-22", "--verify", "program")
    assert b'"main"' in tool("llvm-dwarfdump-22", "--name=main", "program")


@pytest.mark.parametrize("version", [14, 22])
@pytest.mark.parametrize(("name", "source"), [("a.c", C), ("a.cpp", CPP)], ids=["c", "c++"])
def test_c_and_cpp_run_after_lld_has_linked_them(project, name, source, version):
    project.write(name, source)
    tool(f"clang-{version}", "-O2", "-g", "-c", "-emit-llvm", name, "-o", "a.bc")
    linked(project, "a.bc")
    tool(f"opt-{version}", "-passes=verify", "--disable-output", "linked.bc")
    tool("clang++-22", "-flto", "-fuse-ld=lld-22", "-Xlinker", "linked.bc", "-o", "program")
    assert_runs_with_sound_debug_info(project)


def test_the_address_of_a_numbered_block_in_an_earlier_function(project):
    """LLVM's parser cannot take this, and llvm-link needs to be told who takes the address."""
    project.write(
        "a.c",
        "void sink(void *);\n"
        "__attribute__((noinline)) static void pass_on(void *label) { sink(label); }\n"
        "int jump(void **to) { pass_on(&&out); goto **to; out: return 2; }",
    )
    tool("clang-22", "-O2", "-c", "-emit-llvm", "a.c", "-o", "a.bc")
    linked(project, "a.bc")
    assert b"blockaddress(@jump, %2)" in tool("llvm-link-22", "-S", "linked.bc")
    assert "blockaddress(@jump, " in linkplan.module_text(linkplan.read_module("linked.bc"))


def test_rust_runs(project):
    project.write("a.rs", RUST)
    tool("rustc", "-g", "--emit=llvm-bc", "a.rs", "-o", "a.bc")
    linked(project, "a.bc")
    folder = tool("rustc", "--print=target-libdir").decode().strip()
    [standard] = [*(project.folder / folder).glob("libstd-*.so")]
    tool("llc-22", "-filetype=obj", "-relocation-model=pic", "linked.bc", "-o", "a.o")
    tool("clang-22", "a.o", standard, f"-Wl,-rpath,{folder}", "-o", "program")
    assert_runs_with_sound_debug_info(project)


@pytest.mark.parametrize("version", [14, 22])
def test_llvm_ar_and_llvm_nm_index_it(project, version):
    project.write("a.c", C)
    tool("clang-14", "-c", "-emit-llvm", "a.c", "-o", "a.bc")
    linked(project, "a.bc")
    tool(f"llvm-ar-{version}", "rcs", "a.a", "linked.bc")
    listed = tool(f"llvm-nm-{version}", "--print-armap", "a.a").decode()
    assert "run in linked.bc" in listed and "U printf" in listed


def test_llvmlite_runs_it():
    module = linkplan.parse_module("define i32 @f(i32 %x) {\n %y = mul i32 %x, 6\n ret i32 %y\n}")
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine()
    loaded = binding.parse_bitcode(linkplan.module_bitcode(module))
    with binding.create_mcjit_compiler(loaded, machine) as engine:
        engine.finalize_object()
        assert (
            ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(engine.get_function_address("f"))(7) == 42
        )


def test_a_header_is_the_bitcode_as_an_array_named_after_the_file(project):
    project.app()
    project.plan("""
        modules: {app: main.ll}
        outputs: [{module: app, file: 3d-lib.h}, {module: app, file: app.bc}]
    """)
    assert project.run().status == 0
    main = "int main() { fwrite(_3d_lib, 1, _3d_lib_size, stdout); }"
    project.write("a.c", f'#include "out/3d-lib.h"\n#include <stdio.h>\n{main}')
    tool("clang-14", "a.c", "-o", "a")
    assert tool(project.folder / "a") == project.files()["app.bc"]
