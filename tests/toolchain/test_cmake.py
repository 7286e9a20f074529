"""A real CMake project: two executables, a library, a precompiled header and some assembly."""

import subprocess

import pytest

from tests.llvm import execute, need, tool

FILES = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.16)
        project(pair C ASM)
        add_library(core STATIC src/core.c)
        add_executable(server src/server.c src/empty.S)
        add_executable(client src/client.c)
        target_precompile_headers(server PRIVATE src/common.h)
        target_link_libraries(server core)
        target_link_libraries(client core)
    """,
    "src/common.h": "struct unguarded { int n; };\nint base(void);\n",
    "src/core.c": "int base(void) { return 40; }\n",
    "src/server.c": "int main(void) { struct unguarded u = {2}; return base() + u.n; }\n",
    "src/client.c": "int base(void);\nint main(void) { return base() + 1; }\n",
    "src/empty.S": '.section .note.GNU-stack,""\n',
}


@pytest.mark.parametrize(("compiler", "is_built"), [("gcc", True), ("clang-22", False)])
def test_each_executable_is_a_module_that_runs(project, compiler, is_built):
    need("clang-22")
    for name, text in FILES.items():
        project.write(f"pair/{name}", text)
    settings = f"-DCMAKE_C_COMPILER={need(compiler)}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
    tool("cmake", "-S", "pair", "-B", "pair/build", *settings)
    if is_built:
        subprocess.run(["cmake", "--build", "pair/build"], capture_output=True, check=True)

    assert project.linkplan("init", "pair").status == 0
    assert "**/server.dir/**" in project.read("pair/pair.plan.yaml")
    done = project.linkplan("run", "pair/pair.plan.yaml", "--out-dir", "out", "-j1")
    assert done.status == 0, done.err
    assert done.err.count("warning[") == done.err.count("empty.S is assembly") == 1
    for name, status in [("server", 42), ("client", 41)]:
        assert execute(project.read(f"out/{name}.ll"), project.folder).returncode == status


def test_a_glob_that_matches_no_entry_shows_what_would(project):
    need("clang-14")
    entry = '{"directory": ".", "file": "../a.c", "arguments": ["cc", "../a.c", "-oa.o"]}'
    project.write("build/db.json", f"[{entry}]")
    project.plan('modules: {app: {compile-commands: build/db.json, entries: "src/*.c"}}')
    assert "the first entry is matched by a.c, ../a.c, build/a.o, a.o" in project.run().err


def test_a_project_for_gcc_with_one_library_built_twice(project):
    need("clang-22")
    for name in ("src/core.c", "src/client.c"):
        project.write(f"twice/{name}", FILES[name].replace("\n", " "))
    project.write(
        "twice/CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.16)
        project(twice C)
        add_library(core STATIC src/core.c)
        add_library(shared SHARED src/core.c)
        add_executable(client src/client.c)
        target_compile_options(client PRIVATE -Werror -Wlogical-op -fno-var-tracking-assignments)
        """,
    )
    settings = f"-DCMAKE_C_COMPILER={need('gcc')}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
    tool("cmake", "-S", "twice", "-B", "twice/build", *settings)
    project.linkplan("init", "twice")
    done = project.linkplan("run", "twice/twice.plan.yaml", "--out-dir", "out", "-j1")
    assert done.status == 0, done.err
    assert done.err.count("warning[") == done.err.count("without -fno-var-tracking") == 1
    assert execute(project.read("out/client.ll"), project.folder).returncode == 41
    project.plan("modules: {a: {compile-commands: twice/build/compile_commands.json, flags: -fxy}}")
    assert "unknown argument: '-fxy'" in project.run().err


def test_an_unused_member_of_a_static_library_runs_no_constructor(project):
    project.write("app/main.c", "int get(void); int main(void) { return get(); }")
    project.write("app/used.c", "int state = 3; int get(void) { return state; }")
    project.write(
        "app/idle.c", "extern int state; __attribute__((constructor)) void set(void) { state = 9; }"
    )
    project.write(
        "app/CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.16)
        project(app C)
        add_library(util STATIC used.c idle.c)
        add_executable(app main.c)
        target_link_libraries(app util)
        """,
    )
    settings = f"-DCMAKE_C_COMPILER={need('clang-14')}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
    tool("cmake", "-S", "app", "-B", "app/build", *settings)
    project.linkplan("init", "app/build")
    assert project.linkplan("run", "app/build/build.plan.yaml", "--out-dir", "out").status == 0
    assert execute(project.read("out/app.ll"), project.folder).returncode == 3
