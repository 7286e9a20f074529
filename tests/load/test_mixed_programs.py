"""Programs whose files come from different compilers link, with no LLVM tool, and run."""

import pytest

from linkplan import link_into, module_text, parse_module
from tests.llvm import assemble, execute, tool

C_LIBRARY = """
#include <stdarg.h>
#include <stdio.h>
struct big { long values[5]; };
long sum(int count, ...) {
  va_list list; va_start(list, count);
  struct big kept = {0};
  for (int i = 0; i < count; i++) kept.values[i % 5] += va_arg(list, int);
  va_end(list);
  return kept.values[0] + kept.values[1] + kept.values[2];
}
void show(struct big big, long (*add)(int, ...)) {
  char text[32];
  snprintf(text, sizeof text, "%ld", add(2, (int)big.values[4], 2));
  puts(text);
}
"""
C_MAIN = """
struct big { long values[5]; };
long sum(int, ...);
void show(struct big, long (*)(int, ...));
int main(void) { struct big big = {{0, 0, 0, 0, 40}}; show(big, sum); }
"""
SHAPES = """
extern "C" int printf(const char *, ...);
struct Shape { virtual int sides() const { return 0; } virtual ~Shape() { printf("gone "); } };
template <class T> T twice(T value) { T copies[2] = {value, value}; return copies[0] + copies[1]; }
void inspect(const Shape &);
"""
CPP_LIBRARY = "void inspect(const Shape &shape) { Shape other; throw twice(shape.sides()); }"
CPP_MAIN = """
struct Square : Shape { int sides() const override { return twice(2); } };
int main() { try { inspect(Square()); } catch (int sides) { printf("%d", sides); } }
"""


def clang(version, language, source, *flags):
    return tool(f"clang-{version}", "-x", language, "-emit-llvm", *flags, "-o-", "-", stdin=source)


def output_of(folder, *contents):
    modules = [parse_module(content, f"{index}.ll") for index, content in enumerate(contents)]
    linked = link_into(parse_module(""), *modules)
    text = module_text(linked.module)
    assemble(text)
    assert not linked.warnings
    return execute(text, folder).stdout


@pytest.mark.parametrize("flags", ["-S -O0", "-S -O2 -g", "-c -O2 -g"])
@pytest.mark.parametrize("versions", [(14, 22), (22, 14)])
def test_c_from_clang_14_and_22(tmp_path, versions, flags):
    sources = zip(versions, (C_MAIN, C_LIBRARY), strict=True)
    modules = [clang(version, "c", source, *flags.split()) for version, source in sources]
    assert output_of(tmp_path, *modules) == "42\n"


@pytest.mark.parametrize("flags", ["-S -O0 -g", "-c -O1 -g"])
@pytest.mark.parametrize("versions", [(14, 22), (22, 14)])
def test_cpp_with_exceptions_and_debug_info(tmp_path, versions, flags):
    sources = zip(versions, (SHAPES + CPP_MAIN, SHAPES + CPP_LIBRARY), strict=True)
    modules = [clang(version, "c++", source, *flags.split()) for version, source in sources]
    assert output_of(tmp_path, *modules) == "gone gone 8"


@pytest.mark.parametrize(("version", "emit"), [(22, "llvm-ir"), (14, "llvm-bc")])
def test_rust_with_c(tmp_path, version, emit):
    rust = """#![no_std]
    #[no_mangle] pub extern "C" fn total(values: &[i32; 3]) -> i32 {
        values.iter().fold(0, |sum, value| sum.wrapping_add(*value))
    }"""
    flags = ["--crate-type=lib", "-O", "-g", f"--emit={emit}", "-o", tmp_path / "rust"]
    tool("rustc", *flags, "-", stdin=rust)
    main = """int printf(const char *, ...), total(int *);
    int main(void) { int values[] = {1, 2, 39}; printf("%d", total(values)); }"""
    c = clang(version, "c", main, "-S", "-O1", "-g")
    assert output_of(tmp_path, c, (tmp_path / "rust").read_bytes()) == "42"


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_struct_with_i128_keeps_its_layout_or_is_refused(project, is_packed):
    header = "#pragma pack(8)\n" * is_packed + "struct s { long a; __int128 b; };\n"
    sources = {
        14: "long get(struct s *p) { return p[1].b; }",
        22: "long get(struct s *); int main() { struct s t[] = {{1, 2}, {3, 4}}; return get(t); }",
    }
    for version, source in sources.items():
        command = f"clang-{version} -xc - -c -emit-llvm -o {version}.bc".split()
        tool(*command, stdin=header + source)
    done = project.linkplan("link", "-S", "14.bc", "22.bc")
    if is_packed:
        assert done.status == 1 and "would grow from 24 to 32 bytes" in done.err
    else:
        assert execute(done.out, project.folder).returncode == 4
