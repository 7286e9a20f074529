import json
import re
import shlex
from pathlib import Path
from typing import NamedTuple

import pytest

from linkplan import Journal, LinkplanError, run_plan
from tests.llvm import need, tool


class Compiled(NamedTuple):
    text: bytes
    journal: Journal


@pytest.fixture
def build(project, tmp_path_factory):
    """Builds a module in the project's folder, which gets no other file, and raises its errors."""

    def build(module, llvm=None):
        out = tmp_path_factory.mktemp("out")
        plan = {"version": 1, "modules": {"app": module}} | ({"llvm": llvm} if llvm else {})
        journal = run_plan(plan | {"outputs": [{"module": "app", "file": "app.ll"}]}, out_dir=out)
        if not journal.succeeded:
            raise LinkplanError(*journal.problems())
        return Compiled((out / "app.ll").read_bytes(), journal)

    return build


@pytest.fixture
def compiled(project, build):
    def compiled(file, source, *flags):
        project.write(file, source)
        return build({"compile": [file], "flags": list(flags)}, 14)

    return compiled


def database(*entries):
    """A module that is made of these entries of a compilation database."""
    Path("db.json").write_text(json.dumps(entries))
    return {"compile-commands": "db.json"}


@pytest.fixture
def arguments_for(project, build):
    """Clang's arguments for an entry of a.c, as they are shown when it fails."""

    def arguments_for(**entry):
        project.write("a.c", "#error")
        with pytest.raises(LinkplanError) as failed:
            build(database({"directory": ".", "file": "a.c"} | entry), 22)
        if failed.value.diagnostics[-1].code != "tool-failed":
            raise failed.value
        [command] = re.findall(r"command: (.*)", str(failed.value))
        return shlex.split(command)

    return arguments_for


def read_for(project, module, llvm):
    """The files that the depfile lists, but for the plan and what is outside the project."""
    plan = {
        "llvm": llvm,
        "modules": {"app": module},
        "outputs": [{"module": "app", "file": "a.ll"}],
    }
    project.write("p.plan.yaml", json.dumps({"version": 1} | plan))
    done = project.run("--depfile=out/a.d", "--no-cache")
    assert done.status == 0, done.err
    rule = project.read("out/a.d").replace("\\\n", "").partition("\n")[0].partition(": ")[2]
    paths = {project.folder / word for word in shlex.split(rule.replace("$$", "$"))}
    files = {path for path in paths if path.is_file() and project.folder in path.parents}
    return files - {project.folder / "p.plan.yaml"}


def test_included_headers_are_listed_whatever_their_names(project):
    need("clang-14")
    header = project.write("my $dir #1/é h.h", "#define N 7")
    source = project.write("-a.c", '#include "é h.h"\nint n = N;')
    assert read_for(project, {"compile": ["-a.c"], "flags": ["-Imy $dir #1"]}, 14) == {
        source,
        header,
    }
    assert "global i32 7" in project.read("out/a.ll")


@pytest.mark.parametrize(("flags", "stem"), [((), "a"), (("-o", "objects/a.c.o"), "objects/a.c")])
def test_each_source_has_its_own_coverage_files(compiled, tmp_path, flags, stem):
    text = compiled("a.c", "int f(void) { return 1; }", "--coverage", *flags).text
    assert f'c"{tmp_path / stem}.gcda'.encode() in text
    assert list(tmp_path.rglob("*.gcno")) == [tmp_path / f"{stem}.gcno"]


@pytest.mark.parametrize("flag", ["@flags.rsp", "--write-user-dependencies"])
def test_system_headers_are_listed_whatever_the_flags_ask(project, flag):
    need("clang-14")
    project.write("flags.rsp", "-MMD")
    project.write("a.c", "#include <n.h>")
    header = project.write("system/n.h", "int n;")
    assert header in read_for(
        project, {"compile": ["a.c"], "flags": ["-isystem", "system", flag]}, 14
    )


def test_a_prebuilt_module_is_listed(project):
    project.write("m.cppm", "export module m; export constexpr int k = 1;")
    project.write("a.cpp", "import m; int n = k;")
    tool("clang-22", "-std=c++20", "--precompile", "m.cppm", "-o", "m.pcm")
    module = {"compile": ["a.cpp"], "flags": ["-std=c++20", "-fprebuilt-module-path=."]}
    assert project.folder / "m.pcm" in read_for(project, module, 22)


def test_a_command_is_unescaped_as_the_build_would(arguments_for):
    command = r"""cc -DA="\"1 \$$ 2\"" -DB="\$x \`" '-DC=\$' -DD="\\" a.c"""
    macros = [word for word in arguments_for(command=command) if word.startswith("-D")]
    assert macros == ['-DA="1 $ 2"', "-DB=$x `", r"-DC=\$", "-DD=\\"]


def test_opencl_compiles(compiled):
    source = "kernel void zero(global int *p) { *p = 0; }"
    assert b"spir_kernel" in compiled("k.cl", source, "--target=spir64").text


def test_errors_and_warnings_are_clangs_own(compiled):
    (warned,) = compiled("a.c", "int f(void) {}").journal.problems()
    assert warned.notes[0].startswith("a.c:1:14: warning: non-void function")
    with pytest.raises(LinkplanError, match=r"a\.c:1:9: error: use of undeclared identifier"):
        compiled("a.c", "int n = m;")


def test_assembly_is_refused_by_name(compiled):
    with pytest.raises(LinkplanError, match=r"made no IR of start\.S"):
        compiled("start.S", "nop")


def test_a_database_entry_writes_none_of_the_builds_files(build, tmp_path):
    need("clang-22")
    (tmp_path / "a.c").write_text("const char *text() { return TEXT; }")
    command = (
        "CCACHE_DIR=x /usr/bin/ccache /opt/clang++-22 '-DTEXT=\"a b\"' -x c++ -Werror"
        " -MD -MT a.o -MF a.d -Wp,-MMD,b.d -save-temps -oa.o -o a.o -c ./a.c"
    )
    entry = {"directory": ".", "file": str(tmp_path / "a.c"), "command": command}
    text, journal = build(database(entry))
    assert ([used.version for used in journal.tools], journal.problems()) == ([22], [])
    assert b"@_Z4textv" in text
    assert b'c"a b\\00"' in text
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.c", "db.json"]


@pytest.mark.parametrize(
    "use",
    ["-include-pch private/all.h.gch", "-Iprivate -include all.h", "-include-pch src/all.h.pch"],
)
def test_a_precompiled_header_that_is_not_built_is_read_as_text(build, tmp_path, use):
    need("clang-14")
    (tmp_path / "src").mkdir()
    (tmp_path / "src/all.h").write_text("#define N 7")
    (tmp_path / "a.c").write_text("int n = N;")
    maker = {"directory": ".", "file": "src/all.h", "command": "cc src/all.h -o private/all.h.gch"}
    user = {"directory": ".", "file": "a.c", "command": f"cc {use} a.c"}
    assert b"global i32 7" in build(database(maker, user), 14).text


def targets_in(arguments):
    return [word for word in arguments if word.startswith("--target=")]


def test_a_cross_compilers_name_gives_the_target(project, build, arguments_for):
    command = "aarch64-linux-gnu-gcc -O1 a.c"
    assert "--target=aarch64-linux-gnu -O1" in " ".join(arguments_for(command=command))
    project.write("b/a.c", "int n;")
    entry = {"directory": "b", "file": "a.c", "command": f"{command} -fconserve-stack"}
    text, journal = build(database(entry))
    assert b'triple = "aarch64-unknown-linux-gnu"' in text
    assert [found.code for found in journal.problems()] == ["no-effect"]


@pytest.mark.parametrize(
    "name",
    "arm-linux-gnueabihf-cc i686-w64-mingw32-gcc-posix msp430-gcc arm-none-eabi-g++.exe"
    " gcc-12 c99-gcc"
    " riscv64-unknown-elf-gcc-13.2.0 aarch64-linux-android21-clang++ mips-linux-gnu-c++".split(),
)
def test_the_target_is_the_one_that_clang_infers_from_the_name(arguments_for, tmp_path, name):
    (tmp_path / name).symlink_to(need("clang-22"))
    targets = targets_in(arguments_for(arguments=[name, "a.c"]))
    ask = "-print-target-triple"
    assert tool("clang-22", *targets, ask) == tool(tmp_path / name, ask)


@pytest.mark.parametrize(
    "name",
    [
        "xc32-gcc",
        "tricore-elf-g++",
        "arm-none-eabi-wrapper",
        "sdcc",
        "tiarmclang",
        "ICCAVR.EXE",
        "cl6x",
        "gcc-arm-none-eabi",
        "clang-aarch64",
    ],
)
def test_a_target_that_cannot_be_told_is_an_error_unless_a_flag_names_it(arguments_for, name):
    with pytest.raises(LinkplanError, match="unknown-compiler"):
        arguments_for(arguments=[name, "a.c"])
    given = arguments_for(arguments=[name, "--target=mipsel-elf", "a.c"])
    assert targets_in(given)[-1] == "--target=mipsel-elf"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b'[\n{"file": }]', "db.json:2:10"),
        (b"{}", "must be a list"),
        (b"[" * 100_000, "recursion"),
        (b'[{"file": "a.c"}]', "entry 1: it needs `directory`"),
        (b'[{"directory": ".", "file": "a.c", "command": "cc \'a"}]', "No closing quotation"),
        (b'[{"directory": ".", "file": "a.c", "arguments": ["ccache"]}]', "names no compiler"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_database_says_what_is_wrong(project, build, content, said):
    project.write("db.json", content)
    with pytest.raises(LinkplanError, match=said):
        build({"compile-commands": "db.json"})


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("gcc -flto=4 -Iinc -c a.c", "EnableSplitLTOUnit"),
        ("xcrun --sdk macosx clang -Iinc -c a.c", "linux"),
        ("xcrun -sdk iphoneos clang -target arm64-apple-ios15 -Iinc -c a.c", "apple-ios15"),
        ("/usr/bin/cmake -E env --unset=X CPATH=inc -- ccache cc -c a.c", "linux"),
        ("cmake -E env --modify CPATH=path_list_append:inc nice -n 5 cc -c a.c", "linux"),
        ("env -u X C_INCLUDE_PATH=inc PATH=/none cc -c a.c", "linux"),
        ("zig cc -target x86-linux-gnu.2.17 -mcpu=baseline -Iinc -c a.c", "i386-unknown-linux-gnu"),
        ("zig.exe c++ --target=aarch64-macos.13.0 -Iinc -c a.c", "apple-macosx13"),
        ("zig cc -target native -mcpu=x86_64_v3 -Iinc -c a.c", "x86-64-v3"),
        ("clang-cl-22 /nologo /MD /Iinc /showIncludes /Foa.obj /Fda.pdb /FAs -c -- a.c", "msvcrt"),
        ("cl.exe /O2 /WX /I inc /Yun.h /Fpn.pch /Fo: a.obj /c /Tca.c /link x.lib", "windows-msvc"),
        ("clang --driver-mode=cl -MT -Iinc -c a.c", "libcmt"),
    ],
)
def test_entries_of_other_drivers_and_launchers_compile(
    project, build, tmp_path, command, expected
):
    need("clang-22")
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc/n.h").write_text("#define N 7")
    (tmp_path / "a.c").write_text('#include "n.h"\nint f(void) { return N; }')
    module = database({"directory": ".", "file": "a.c", "command": command})
    text, journal = build(module, 22)
    assert b"ret i32 7" in text and expected.encode() in text
    assert not [note for found in journal.problems() for note in found.notes if "c++" not in note]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.c", "db.json", "inc"]
    assert tmp_path / "inc/n.h" in read_for(project, module, 22)


def test_a_value_that_only_gcc_knows_is_left_out_with_a_warning(project, build):
    project.write("a.c", "int n;")
    entry = {"directory": ".", "file": "a.c", "command": "gcc -fsanitize=bounds-strict -c a.c"}
    (warned,) = build(database(entry), 14).journal.problems()
    assert "without -fsanitize=bounds-strict" in warned.message
