import pytest

from tests.link.linking import link, link_edges, modules
from tests.llvm import assemble, execute, tool

HEADER = """
#include <stdexcept>
#include <string>
#include <vector>
struct Shape { virtual ~Shape() = default; virtual int area() const = 0; };
template <class T> T twice(T value) { static int calls; return value * 2 + calls++; }
Shape *square(int side);
"""
SQUARES = """
namespace {
struct Impl : Shape { int n; Impl(int n) : n(n) {} int area() const { return n * n; } };
}
static std::string complaint = "negative side";
Shape *square(int side) {
  if (side < 0) throw std::invalid_argument(complaint);
  return new Impl(twice(side));
}
"""
MAIN = """
#include <cstdio>
namespace { struct Impl : Shape { int area() const { return twice(10); } }; }
static std::string complaint = "caught";
int main() {
  std::vector<Shape *> shapes{square(3), new Impl};
  for (Shape *shape : shapes) std::printf("%d ", shape->area());
  try { square(-1); }
  catch (const std::exception &e) { std::printf("%s %s", complaint.c_str(), e.what()); }
}
"""


@pytest.mark.parametrize(("version", "level"), [(14, "-O0"), (14, "-O2"), (22, "-O0"), (22, "-O2")])
def test_cpp_with_exceptions_and_debug_info_links_and_runs(version, level, tmp_path):
    flags = "-xc++", "-g", level, "-S", "-emit-llvm", "-o", "-", "-"
    texts = [tool(f"clang++-{version}", *flags, stdin=HEADER + each) for each in (MAIN, SQUARES)]
    result = link(*texts)
    assert result.warnings == []
    assemble(result.text, version)
    assert result.text.count('identifier: "_ZTS5Shape"') == 1
    assert execute(result.text, tmp_path, version).stdout == "36 21 caught negative side"


SHARED_STATE = """
target triple = "x86_64-pc-linux-gnu"
module asm ".globl one; one: movl $1, %eax; ret"
$scale = comdat any
@count = internal global i32 0
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @bump, ptr null }]
declare i32 @one()
define internal void @bump() {
  %old = atomicrmw add ptr @count, i32 1 monotonic
  ret void
}
define linkonce_odr i32 @scale() comdat { ret i32 10 }
define i32 @step() {
  call void @bump()
  %r = call i32 @scale()
  ret i32 %r
}
define i32 @get() {
  %n = load i32, ptr @count
  %a = call i32 @scale()
  %b = call i32 @one()
  %product = mul i32 %n, %a
  %r = add i32 %product, %b
  ret i32 %r
}
"""  # noqa: E501
USER = """
target triple = "x86_64-pc-linux-gnu"
declare i32 @step()
declare i32 @get()
define i32 @main() {
  call i32 @step()
  %r = call i32 @get()
  ret i32 %r
}
"""


@pytest.mark.parametrize("source", ["m", "lib"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("symbols: [step]", "only-needed: true"),
        ("only-needed: true", "only-needed: true"),
        ("symbols: [get]", "ctors: keep"),
        ("ctors: keep", "duplicates: keep-first"),
    ],
)
def test_a_source_on_two_edges_has_one_state(project, source, first, second):
    project.write("m.ll", SHARED_STATE)
    project.write("app.ll", USER)
    project.plan(f"""
        modules: {{app: app.ll, m: m.ll}}
        libraries: {{lib: {{files: [m.ll]}}}}
        edges: [{{from: {source}, to: app, {first}}}, {{from: {source}, to: app, {second}}}]
        outputs: [{{module: app, file: app.ll}}]
    """)
    done = project.run()
    assert (done.status, done.err) == (0, "")
    assert execute(project.read("out/app.ll"), project.folder).returncode == 21


def test_two_private_copies_share_their_assembly_and_warn_of_their_state(tmp_path):
    app, source = modules(USER, SHARED_STATE)
    edges = [([source], {"symbols": (name,), "linkage": "internal"}) for name in ("step", "get")]
    linked = link_edges(app, *edges)
    assert linked.warnings == ["duplicated-state"]
    assert execute(linked.text, tmp_path).returncode == 1
