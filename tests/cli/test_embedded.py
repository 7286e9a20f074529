"""Bitcode inside objects, programs and rlibs, as real compilers and linkers leave it."""

import subprocess
import sys

import pytest

import linkplan
from linkplan import LinkplanError
from linkplan.load.formats import unpack
from tests.llvm import assemble, execute, tool
from tests.project import ENVIRONMENT

THREE = "int three(void) { return 3; }"
MAIN = "int three(void); int main(void) { return three(); }"
TARGETS = {
    "x86_64-linux": "ELF",
    "powerpc-linux": "ELF",
    "arm64-apple-macos": "Mach-O",
    "x86_64-windows-msvc": "COFF",
    "thumbv7-windows-msvc": "COFF",
    "wasm32": "WebAssembly",
}
# Nothing in the first half uses the inline virtual functions, and the second has their vtables.
SHAPES = """
struct Shape { virtual int sides() { return 0; } virtual int key(); };
int Shape::key() { return 1; }
struct Square : Shape { int sides() override { return 4; } };
namespace { struct Triangle : Shape { int n = 3; int sides() override { return n; } }; }
Shape *make(int kind) { return kind ? (Shape *)new Square : new Triangle; }
int (*volatile count)(Shape *) = [](Shape *shape) { return shape->sides(); };
int main() { return 10 * count(make(1)) + count(make(0)); }
"""


def compiled(source, *flags, version=22, language="c"):
    return tool(f"clang-{version}", "-x", language, "-c", *flags, "-o", "-", "-", stdin=source)


def defined(content):
    return linkplan.parse_module(content).symbol_names(defined=True)


@pytest.fixture(scope="module")
def objects():
    return {
        "main.o": compiled(MAIN, "-fembed-bitcode"),
        "three.o": compiled(THREE, "-fembed-bitcode"),
    }


@pytest.fixture
def built(project, objects):
    for name, content in objects.items():
        project.write(name, content)
    return project


@pytest.mark.parametrize("version", [14, 22])
@pytest.mark.parametrize("target", TARGETS)
def test_each_object_format_gives_its_bitcode(target, version):
    content = compiled(THREE, f"--target={target}", "-fembed-bitcode", version=version)
    assert defined(content) == ["three"]
    with pytest.raises(LinkplanError, match=r"cut or corrupt|corrupt-bitcode"):
        defined(content[: content.index(b"BC\xc0\xde") + 100])


def test_a_garbled_segment_name_is_no_crash():
    content = compiled(THREE, "--target=arm64-apple-macos", "-fembed-bitcode")
    with pytest.raises(LinkplanError, match="cut or corrupt"):
        defined(content.replace(b"__LLVM", b"__LLV\xff"))


@pytest.mark.parametrize("target", ["x86_64-linux", "x86_64-windows-msvc"])
def test_a_fat_lto_object_gives_its_bitcode(target):
    assert defined(compiled(THREE, f"--target={target}", "-flto", "-ffat-lto-objects")) == ["three"]


@pytest.mark.parametrize(("target", "kind"), TARGETS.items())
def test_a_marker_is_no_bitcode_and_the_flag_is_named(target, kind):
    with pytest.raises(LinkplanError, match=f"{kind} object with no embedded bitcode") as refusal:
        defined(compiled(THREE, f"--target={target}", "-fembed-bitcode=marker"))
    assert "`-fembed-bitcode` (not `=marker`)" in refusal.value.diagnostics[0].help


def test_an_object_of_gcc_is_called_that(project):
    tool("gcc", "-xc", "-flto", "-c", "-", "-o", "a.o", stdin=THREE)
    assert "GCC made it" in project.linkplan("link", "-S", "a.o").err


def test_a_program_stands_wherever_a_file_does(built):
    tool("ld.lld-22", "-e", "main", "main.o", "three.o", "-o", "program")
    built.plan("""
        libraries: {library: {files: [program]}}
        modules: {file: program, files: {files: [program]}, picked: {}}
        edges: [{from: library, to: picked, symbols: [three]}]
        outputs: [{module: file, file: file.ll}]
        expect:
          - {module: files, defines: [main, three]}
          - {module: picked, defines: [three], absent: [main]}
    """)
    assert built.ran() and not built.ran()
    assert linkplan.read_module("program").symbol_names(defined=True) == ["main", "three"]
    assert "program(module 2)" in built.linkplan("symbols", "program").out
    assert "@three" in built.linkplan("link", "-S", "--only-needed", "main.o", "program").out
    assert "ret i32 3" in built.linkplan("extract", "program", "three").out
    assert built.linkplan("verify", "program", "main.o") == (0, "", "")
    assert execute(built.read("out/file.ll"), built.folder).returncode == 3


def test_a_windows_program_gives_its_modules(project):
    for name, source in {"main.obj": MAIN, "three.obj": THREE}.items():
        project.write(name, compiled(source, "--target=x86_64-windows-msvc", "-fembed-bitcode"))
    tool("lld-link-22", "/entry:main", "main.obj", "three.obj")
    assert linkplan.read_module("main.exe").symbol_names(defined=True) == ["main", "three"]


@pytest.mark.parametrize("library", ["dir: lib", "archive: lib.a", "archive: thin.a"])
def test_a_library_takes_embedded_bitcode_and_leaves_native_members_out(built, objects, library):
    built.write("lib/three.o", objects["three.o"])
    built.write("lib/native.o", compiled("int native;"))
    tool("llvm-ar-22", "rc", "lib.a", "lib/three.o", "lib/native.o")
    tool("llvm-ar-22", "rcT", "thin.a", "lib/three.o", "lib/native.o")
    built.plan(f"""
        libraries: {{library: {{{library}}}}}
        modules: {{app: main.o}}
        edges: [{{from: library, to: app}}]
        expect: [{{module: app, defines: [main, three]}}]
    """)
    journal = built.journal()
    assert journal.succeeded and [one.code for one in journal.problems()] == ["member-ignored"]


def wrapped(project, name, source, target="x86_64-linux", section=".llvm_bc"):
    """An object as wllvm and gllvm make it: its bitcode is a hidden file, whose path it holds."""
    bitcode = project.write(f".{name}.bc", compiled(source, f"--target={target}", "-emit-llvm"))
    project.write(name, compiled(source, f"--target={target}"))
    project.write("path", f"{bitcode}\n")
    tool("llvm-objcopy-22", f"--add-section={section}=path", name)


@pytest.mark.parametrize("options", [(), ("--no-cache",)])
@pytest.mark.parametrize(
    "source",
    [
        "modules: {app: program}",
        "modules: {app: {files: [main.o, thin.a]}}",
        "modules: {app: main.o}\nlibraries: {l: {archive: lib.a}}\nedges: [{from: l, to: app}]",
        "modules: {app: main.o}\nlibraries: {l: {dir: .}}\nedges: [{from: l, to: app}]",
    ],
)
def test_the_bitcode_files_that_a_program_lists_are_its_inputs(project, source, options):
    wrapped(project, "main.o", MAIN)
    wrapped(project, "three.o", THREE)
    tool("ld.lld-22", "-e", "main", "main.o", "three.o", "-o", "program")
    tool("llvm-ar-22", "rc", "lib.a", "three.o")
    tool("llvm-ar-22", "rcT", "thin.a", "three.o")
    project.plan(source + "\noutputs: [{module: app, file: app.ll}]")
    for value in ("3", "4"):
        project.write(".three.o.bc", compiled(THREE.replace("3", value), "-emit-llvm"))
        assert project.run("--depfile", "app.d", *options).status == 0
        assert f"ret i32 {value}" in project.read("out/app.ll")
        assert "/.three.o.bc" in project.read("app.d")
        (project.folder / "out/app.ll").unlink()


def test_a_listed_file_is_found_in_mach_o_and_named_if_it_is_gone(project):
    wrapped(project, "three.o", THREE, "arm64-apple-macos", "__WLLVM,__llvm_bc")
    assert linkplan.read_module("three.o").symbol_names(defined=True) == ["three"]
    (project.folder / ".three.o.bc").unlink()
    assert ".three.o.bc`, which is not there" in project.linkplan("link", "-S", "three.o").err


def test_init_finds_a_program_by_its_content(built):
    (built.folder / "new").mkdir()
    tool("ld.lld-22", "-e", "main", "main.o", "three.o", "-o", "new/program")
    assert built.linkplan("init", "new").status == 0
    [plan] = (built.folder / "new").glob("*.yaml")
    assert "[program]" in plan.read_text() and linkplan.run_plan(plan).succeeded


def test_an_rlib_is_its_code_without_its_metadata(project):
    project.write("three.rs", '#[no_mangle] pub extern "C" fn three() -> i32 { 3 }')
    tool("rustc", "--crate-type=rlib", "-O", "three.rs")
    status, out, err = project.linkplan("link", "-S", "libthree.rlib")
    assert (status, err) == (0, "") and "ret i32 3" in out


@pytest.mark.parametrize("flags", [(), ("-b",)])
def test_several_modules_in_one_bitcode_file_are_linked(project, flags):
    for name in "ab":
        project.write(f"{name}.bc", assemble(f"@{name} = global i8 0"))
    assert defined(tool("llvm-cat-22", *flags, "a.bc", "b.bc", "-o", "-")) == ["a", "b"]


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        (14, "-g -O1"),
        (22, "-fexperimental-relative-c++-abi-vtables"),
        (22, "-g -O1"),
        (22, "-fsanitize=cfi-icall -fno-sanitize-ignorelist"),
    ],
)
def test_a_split_lto_unit_is_the_program_that_was_compiled(project, version, flags):
    split = ["-flto=thin", "-fsplit-lto-unit", "-fvisibility=hidden", *flags.split()]
    unit = project.write("unit.o", compiled(SHAPES, *split, version=version, language="c++"))
    tool(f"llvm-modextract-{version}", "-n", "1", unit, "-o", "second.bc")
    project.plan("""
        libraries: {library: {files: [unit.o]}}
        modules: {app: {}}
        edges: [{from: library, to: app, symbols: [main], take: members}]
        outputs: [{module: app, file: app.ll}]
    """)
    project.ran()
    lto = ["-flto", "-fuse-ld=lld"] if version == 22 else []
    for text in (project.read("out/app.ll"), project.linkplan("link", "-S", unit).out):
        assert "!type" in text and "cfi.functions" not in text
        assert execute(text, project.folder, version, lto).returncode == 43


def test_plain_bitcode_is_not_copied():
    content = assemble("@a = global i8 0")
    [member] = unpack(content, "a.bc", None)
    assert member.content is content and member.is_whole_file


def test_only_an_object_with_bitcode_imports_a_reader_and_only_its_own(built):
    built.write("native.o", compiled(THREE))
    for file, expected in {"native.o": set(), "three.o": {"elftools"}}.items():
        command = [sys.executable, "-X", "importtime", "-m", "linkplan", "verify", file]
        imports = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True).stderr
        assert {name for name in ("elftools", "lief") if f" {name}" in imports} == expected
