"""Bitcode without LLVM. If this has to change, users' plans and programs break."""

import linkplan
from tests.project import returning


def test_a_plan_writes_bitcode_with_no_tools(project):
    project.write("app.ll", returning("main", 7))
    project.plan("""
        modules: {app: app.ll}
        outputs: [{module: app, file: app.bc}, {module: app, file: app.h}]
    """)
    assert project.run("--no-tools").status == 0
    assert "ret i32 7" in linkplan.module_text(linkplan.read_module("out/app.bc"))
    assert "const unsigned char app[] = {\n  0x42, 0x43, 0xc0, 0xde," in project.read("out/app.h")


def test_module_bitcode_gives_the_bytes_of_a_file():
    module = linkplan.parse_module(returning("main", 7))
    assert linkplan.parse_module(linkplan.module_bitcode(module)).symbol_names() == ["main"]
    assert linkplan.parse_module(linkplan.module_bitcode(module, llvm=19)).version == 19
