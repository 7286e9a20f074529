"""A `using` inside a function reaches each llc in the form that it takes."""

import pytest

from tests.llvm import need, tool

OLD = """
namespace n { int f(int); int g(int); }
using n::g;
inline int inner(int x) { if (x) { using n::f; return f(x); } return 0; }
int outer(int x) { using namespace n; return inner(x) + f(x); }
"""


def imports_in(folder, file):
    return tool("llvm-dwarfdump-22", file, cwd=folder).count(b"DW_TAG_imported")


@pytest.mark.parametrize(
    ("llvm", "files"),
    [(22, "old.bc, new.bc"), (22, "new.bc, old.bc"), (22, "old.bc"), (14, "old.bc")],
)
def test_the_object_has_the_imports_that_llvm_gives_it(project, llvm, files):
    need(f"llc-{llvm}")
    folder = project.folder
    for version, name, source in [(14, "old.bc", OLD), (22, "new.bc", "int one = 1;")]:
        flags = ["-xc++", "-g", "-O2", "-c", "-emit-llvm", "-o", name, "-"]
        tool(f"clang-{version}", *flags, stdin=source, cwd=folder)
    project.plan(f"""
        llvm: {llvm}
        modules: {{app: {{files: [{files}]}}}}
        outputs: [{{module: app, file: app.o}}, {{module: app, file: app.ll}}]
    """)
    project.ran()
    tool(f"llc-{llvm}", "-filetype=obj", "old.bc", "-o", "expected.o", cwd=folder)
    assert imports_in(folder, "out/app.o") == imports_in(folder, "expected.o") >= 3
    if "new.bc" in files:
        tool("llc-22", "-filetype=obj", "out/app.ll", "-o", "text.o", cwd=folder)
        assert imports_in(folder, "text.o") == 3


@pytest.mark.parametrize("content", ["{files: [new.bc]}", "new.bc"])
def test_the_old_form_is_upgraded_in_bitcode_that_a_later_llvm_assembled(project, content):
    text = tool("clang-14", "-xc++", "-g", "-S", "-emit-llvm", "-o", "-", "-", stdin=OLD)
    project.write("new.bc", tool("llvm-as-19", stdin=text))
    project.plan(f"modules: {{app: {content}}}\noutputs: [{{module: app, file: app.ll}}]")
    project.ran()
    for source, name in [("out/app.ll", "app.o"), ("new.bc", "expected.o")]:
        tool("llc-22", "-filetype=obj", source, "-o", name, cwd=project.folder)
    assert imports_in(project.folder, "app.o") == imports_in(project.folder, "expected.o") == 3
