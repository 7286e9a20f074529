import json

import pytest

import linkplan
from linkplan import LinkplanError
from linkplan.diagnostics import Place
from linkplan.toolchain.compile_commands import parse_compile_commands
from linkplan.toolchain.compiler import CompileJob, compile_source
from linkplan.toolchain.database_jobs import database_jobs
from linkplan.toolchain.tools import Toolchain
from tests.llvm import need, tool


def text_of(result):
    return linkplan.module_text(linkplan.parse_module(result.ir)).encode("latin-1")


def compiled(folder, file, source, *flags):
    need("clang-14")
    (folder / file).write_text(source)
    return compile_source(CompileJob(file, flags, str(folder)), Toolchain(14))


def jobs(folder, *entries):
    parsed = parse_compile_commands(json.dumps(entries).encode(), folder / "compile_commands.json")
    return database_jobs(parsed, Place("compile_commands.json")).jobs


def test_included_headers_are_listed_whatever_their_names(tmp_path):
    header = tmp_path / "my $dir #1" / "é h.h"
    header.parent.mkdir()
    header.write_text("#define N 7")
    result = compiled(tmp_path, "-a.c", '#include "é h.h"\nint n = N;', "-Imy $dir #1")
    assert b"global i32 7" in text_of(result)
    assert result.dependencies.read == (tmp_path / "-a.c", header)


@pytest.mark.parametrize(("flags", "stem"), [((), "a"), (("-o", "objects/a.c.o"), "objects/a.c")])
def test_each_source_has_its_own_coverage_files(tmp_path, flags, stem):
    text = text_of(compiled(tmp_path, "a.c", "int f(void) { return 1; }", "--coverage", *flags))
    assert f'c"{tmp_path / stem}.gcda'.encode() in text
    assert list(tmp_path.rglob("*.gcno")) == [tmp_path / f"{stem}.gcno"]


@pytest.mark.parametrize("flag", ["@flags.rsp", "--write-user-dependencies"])
def test_system_headers_are_listed_whatever_the_flags_ask(tmp_path, flag):
    (tmp_path / "flags.rsp").write_text("-MMD")
    (tmp_path / "system").mkdir()
    (header := tmp_path / "system" / "n.h").write_text("int n;")
    assert (
        header
        in compiled(tmp_path, "a.c", "#include <n.h>", "-isystem", "system", flag).dependencies.read
    )


def test_a_prebuilt_module_is_listed(tmp_path):
    (tmp_path / "m.cppm").write_text("export module m; export constexpr int k = 1;")
    (tmp_path / "a.cpp").write_text("import m; int n = k;")
    tool("clang-22", "-std=c++20", "--precompile", "m.cppm", "-o", "m.pcm", cwd=tmp_path)
    job = CompileJob("a.cpp", ("-std=c++20", "-fprebuilt-module-path=."), str(tmp_path))
    assert tmp_path / "m.pcm" in compile_source(job, Toolchain(22)).dependencies.read


def test_a_command_is_unescaped_as_the_build_would(tmp_path):
    command = r"""cc -DA="\"1 \$$ 2\"" -DB="\$x \`" '-DC=\$' -DD="\\" a.c"""
    (job,) = jobs(tmp_path, {"directory": ".", "file": "a.c", "command": command})
    assert job.flags == ('-DA="1 $ 2"', "-DB=$x `", r"-DC=\$", "-DD=\\")


def test_opencl_compiles(tmp_path):
    source = "kernel void zero(global int *p) { *p = 0; }"
    assert b"spir_kernel" in text_of(compiled(tmp_path, "k.cl", source, "--target=spir64"))


def test_errors_and_warnings_are_clangs_own(tmp_path):
    (warned,) = compiled(tmp_path, "a.c", "int f(void) {}").warnings
    assert warned.notes[0].startswith("a.c:1:14: warning: non-void function")
    with pytest.raises(LinkplanError, match=r"a\.c:1:9: error: use of undeclared identifier"):
        compiled(tmp_path, "a.c", "int n = m;")


def test_assembly_is_refused_by_name(tmp_path):
    with pytest.raises(LinkplanError, match=r"made no IR of start\.S"):
        compiled(tmp_path, "start.S", "nop")


def test_a_database_entry_writes_none_of_the_builds_files(tmp_path):
    need("clang-22")
    (tmp_path / "a.c").write_text("const char *text() { return TEXT; }")
    command = (
        "CCACHE_DIR=x /usr/bin/ccache /opt/clang++-22 '-DTEXT=\"a b\"' -x c++ -Werror"
        " -MD -MT a.o -MF a.d -Wp,-MMD,b.d -save-temps -oa.o -o a.o -c ./a.c"
    )
    (job,) = jobs(tmp_path, {"directory": ".", "file": str(tmp_path / "a.c"), "command": command})
    result = compile_source(job, Toolchain())
    assert (result.version, result.warnings) == (22, ())
    assert b"@_Z4textv" in text_of(result)
    assert b'c"a b\\00"' in text_of(result)
    assert [path.name for path in tmp_path.iterdir()] == ["a.c"]


@pytest.mark.parametrize(
    "use",
    ["-include-pch private/all.h.gch", "-Iprivate -include all.h", "-include-pch src/all.h.pch"],
)
def test_a_precompiled_header_that_is_not_built_is_read_as_text(tmp_path, use):
    need("clang-14")
    (tmp_path / "src").mkdir()
    (tmp_path / "src/all.h").write_text("#define N 7")
    (tmp_path / "a.c").write_text("int n = N;")
    maker = {"directory": ".", "file": "src/all.h", "command": "cc src/all.h -o private/all.h.gch"}
    (job,) = jobs(tmp_path, maker, {"directory": ".", "file": "a.c", "command": f"cc {use} a.c"})
    assert b"global i32 7" in text_of(compile_source(job, Toolchain(14)))


def test_a_cross_compilers_name_gives_the_target(tmp_path):
    entry = {"directory": "/b", "file": "a.c", "arguments": ["aarch64-linux-gnu-gcc", "-O1", "a.c"]}
    flags = ("--target=aarch64-linux-gnu", "-O1")
    assert jobs(tmp_path, entry) == [CompileJob("a.c", flags, "/b", foreign_flags=("-O1",))]


@pytest.mark.parametrize(
    "name",
    "arm-linux-gnueabihf-cc i686-w64-mingw32-gcc-posix msp430-gcc arm-none-eabi-g++.exe"
    " gcc-12 c99-gcc"
    " riscv64-unknown-elf-gcc-13.2.0 aarch64-linux-android21-clang++ mips-linux-gnu-c++".split(),
)
def test_the_target_is_the_one_that_clang_infers_from_the_name(tmp_path, name):
    (tmp_path / name).symlink_to(need("clang-22"))
    (job,) = jobs(tmp_path, {"directory": ".", "file": "a.c", "arguments": [name, "a.c"]})
    ask = "-print-target-triple"
    assert tool("clang-22", *job.flags, ask) == tool(tmp_path / name, ask)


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
def test_a_target_that_cannot_be_told_is_an_error_unless_a_flag_names_it(tmp_path, name):
    entry = {"directory": ".", "file": "a.c", "arguments": [name, "a.c"]}
    with pytest.raises(LinkplanError, match="unknown-compiler"):
        jobs(tmp_path, entry)
    (job,) = jobs(tmp_path, entry | {"arguments": [name, "--target=mipsel-elf", "a.c"]})
    assert job.flags[-1] == "--target=mipsel-elf"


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
def test_a_bad_database_says_what_is_wrong(tmp_path, content, said):
    with pytest.raises(LinkplanError, match=said):
        parse_compile_commands(content, tmp_path / "db.json")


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
def test_entries_of_other_drivers_and_launchers_compile(tmp_path, command, expected):
    need("clang-22")
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc/n.h").write_text("#define N 7")
    (tmp_path / "a.c").write_text('#include "n.h"\nint f(void) { return N; }')
    (job,) = jobs(tmp_path, {"directory": ".", "file": "a.c", "command": command})
    result = compile_source(job, Toolchain(22))
    assert b"ret i32 7" in text_of(result) and expected.encode() in text_of(result)
    assert not [note for found in result.warnings for note in found.notes if "c++" not in note]
    assert tmp_path / "inc/n.h" in result.dependencies.read
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.c", "inc"]


def test_a_value_that_only_gcc_knows_is_left_out_with_a_warning(tmp_path):
    need("clang-14")
    (tmp_path / "a.c").write_text("int n;")
    entry = {"directory": ".", "file": "a.c", "command": "gcc -fsanitize=bounds-strict -c a.c"}
    (warned,) = compile_source(*jobs(tmp_path, entry), Toolchain(14)).warnings
    assert "without -fsanitize=bounds-strict" in warned.message
