import pytest

from tests.link.linking import link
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
