"""Objects as inputs, and llvm-link's habits. If this has to change, users' builds break."""

import linkplan
from tests.llvm import tool
from tests.project import returning


def test_an_object_or_an_archive_stands_for_its_bitcode(project):
    project.write("three.c", "int three(void) { return 3; }")
    tool("clang-22", "-c", "-fembed-bitcode", "three.c")
    tool("llvm-ar-22", "rc", "three.a", "three.o")
    project.plan("""
        modules: {object: three.o, archive: three.a}
        expect: [{module: object, defines: [three]}, {module: archive, defines: [three]}]
    """)
    assert project.run().status == 0
    content = (project.folder / "three.o").read_bytes()
    for module in (linkplan.parse_module(content), linkplan.read_module("three.a")):
        assert "ret i32 3" in linkplan.module_text(module)


def test_link_replaces_an_input_and_ignores_options_without_effect(project):
    project.write("a.ll", returning("a"))
    project.write("b.ll", returning("b"))
    expected = project.linkplan("link", "-S", "a.ll", "b.ll").out
    ignored = (
        "--color -disable-lazy-loading --disable-verify "
        "--preserve-bc-uselistorder -preserve-ll-uselistorder=false"
    )
    done = project.linkplan("link", "-S", "a.ll", "b.ll", "-o", "a.ll", *ignored.split())
    assert done == (0, "", "") and project.read("a.ll") == expected
