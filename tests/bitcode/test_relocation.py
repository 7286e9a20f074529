"""A link from bitcode to bitcode copies records, and gives the module that text would have."""

import random
from functools import cache
from pathlib import Path

import pytest

import linkplan
from linkplan.bitcode.reading.container import Container
from linkplan.ir.template import Section
from linkplan.journal.events import Log
from linkplan.link.linker import merged
from linkplan.link.options import LinkOptions
from linkplan.load.modules import open_input
from tests.bitcode.forging import FUNCTION_BLOCK
from tests.bitcode.test_reading import DIALECTS, INPUTS, POSTGRES
from tests.bitcode.test_writing import printed
from tests.llvm import assemble, tool

# Its locals and types clash with those of a second copy, which declares `shared` differently.
C = """
struct node { struct node *next; KEY key; };
static const char *const names[] = {"zero", "one", "two"};
static struct node last = {&last, 7};
int report(const char *, ...);
KEY shared(struct node *);
static int walk(struct node *n) { int i = 0; for (; n != &last; n = n->next) i++; return i; }
const char *NAME(struct node *n, int k) {
  switch (k) { case 1: return names[walk(n)]; case 9: report("%s %d", "nine", shared(n)); }
  while (__atomic_fetch_add(&last.key, k, __ATOMIC_SEQ_CST) > 3) __asm__ volatile("nop");
  return k > 4 ? "many" : names[k];
}
double SUM(const float *x, int n) { double s = walk(&last); while (n--) s += x[n]; return s; }
"""


@cache
def compiled(version, flags, copy):
    names = [f"-DKEY={('int', 'long')[copy]}", f"-DNAME=name{copy}", f"-DSUM=sum{copy}"]
    arguments = ["-xc", "-", *flags.split(), *names, "-c", "-emit-llvm", "-o", "-"]
    return tool(f"clang-{version}", *arguments, stdin=C)


def written(project, *contents):
    return [project.write(f"{number}.bc", content) for number, content in enumerate(contents)]


def through_text(paths):
    modules = map(linkplan.read_module, paths)
    return linkplan.module_bitcode(
        linkplan.link_into(linkplan.Module("llvm-link"), *modules).module
    )


def assert_links_as_text_does(project, paths, version, *, has_sections=True):
    assert project.linkplan("link", *paths, "-o", "out.bc").status == 0
    assert printed(Path("out.bc").read_bytes(), version) == printed(through_text(paths), version)
    file = open_input(paths[-1].read_bytes(), "last.bc").with_sections()
    bodies = [file.template(each) for each in file.symbols.values() if each.content == ""]
    assert any(isinstance(body, Section) for body in bodies) or not has_sections


@pytest.mark.parametrize(("name", "version"), DIALECTS)
def test_every_record(project, name, version):
    written_for = int(name.split(".")[1])
    text = tool(
        f"llvm-dis-{version}", "-o", "-", stdin=assemble((INPUTS / name).read_bytes(), written_for)
    )
    data = assemble(text if version > written_for else (INPUTS / name).read_bytes(), version)
    assert_links_as_text_does(
        project, written(project, data), version, has_sections="instr" in name
    )


@pytest.mark.parametrize("version", [14, 22])
@pytest.mark.parametrize("flags", ["-O0 -g -fno-discard-value-names", "-O2 -g -ffast-math"])
def test_c(project, version, flags):
    paths = written(project, compiled(version, flags, 0), compiled(version, flags, 1))
    assert_links_as_text_does(project, paths, version)


@pytest.mark.parametrize("version", [14, 22])
def test_cpp(project, version):
    def unit(*flags):
        arguments = ["-g", *flags, "-c", "-emit-llvm", INPUTS / "program.cpp", "-o", "-"]
        return tool(f"clang++-{version}", *arguments)

    second = unit("-O2", "-Dmeasure=again", "-Dcalls=more_calls")
    assert_links_as_text_does(project, written(project, unit("-O0"), second), version)


def test_rust_beside_c(project):
    tool("rustc", "-gO", "--crate-type=lib", "--emit=llvm-bc", INPUTS / "program.rs", "-o", "r.bc")
    assert_links_as_text_does(project, [Path("r.bc")], 22)
    paths = [*written(project, compiled(14, "-O2 -g", 0)), Path("r.bc")]
    assert_links_as_text_does(project, paths, 22)


@pytest.mark.parametrize(("old", "new"), [(14, 22), (16, 19), (19, 22)])
def test_mixed_versions(project, old, new):
    def by(version, copy):
        data = compiled(22 if version == 22 else 14, "-O2 -g", copy)
        return tool(f"opt-{version}", "-o", "-", stdin=data)

    assert_links_as_text_does(project, written(project, by(old, 0), by(new, 1)), new)


def test_postgresql(project):
    if not POSTGRES.is_dir():
        pytest.skip("PostgreSQL's bitcode is not installed")
    names = ["access/common/heaptuple.bc", "executor/execExprInterp.bc", "executor/execTuples.bc"]
    assert_links_as_text_does(project, [POSTGRES / name for name in names], 14)


def test_long_arrays_and_nested_initializers(project):
    data = "".join(f"\\{number % 251:02X}" for number in range(3000))
    numbers = ", ".join(f"i32 {number**2}" for number in range(2000))
    text = f"""
        %pair = type {{ ptr, [2 x i8] }}
        @bytes = private constant [3000 x i8] c"{data}"
        @numbers = weak global [2000 x i32] [{numbers}]
        @NAME = global [2 x %pair] [%pair {{ ptr @bytes, [2 x i8] c"a\\00" }},
            %pair {{ ptr getelementptr (i8, ptr @bytes, i64 7), [2 x i8] c"ab" }}]
    """
    copies = [assemble(text.replace("NAME", name)) for name in ("first", "second")]
    assert_links_as_text_does(project, written(project, *copies), 22)


PLAN = """
    modules: {app: {files: [0.bc, 1.bc]}}
    outputs: [{module: app, file: %s}]
"""


def test_the_bytes_are_the_same_for_any_workers_and_whatever_is_cached(project):
    written(project, compiled(22, "-O2 -g", 0), compiled(22, "-O2 -g", 1))
    project.plan(PLAN % "app.bc")
    results = []
    for flags in (["--no-cache", "-j1"], ["--no-cache", "-j2"], ["-j2"]):
        assert project.run(*flags).status == 0
        results.append(project.files()["app.bc"])
    project.plan(PLAN % "app.h}, {module: app, file: again.bc")
    project.write("0.bc", compiled(22, "-O2 -g", 0))
    assert not any(name.startswith(("decode", "build")) for name in project.ran())
    assert set(results) == {project.files()["again.bc"]}


def test_passes_that_keep_sections_see_what_assembly_uses(project):
    project.write("0.bc", assemble("@table = global i8 0\n@unused = global i8 0"))
    project.write(
        "1.bc", assemble('define void @f() { call void asm "call table", ""() ret void }')
    )
    pipeline = "[1.bc, 0.bc], pipeline: [{internalize: {keep: [f]}}, globaldce]"
    project.plan(PLAN.replace("[0.bc, 1.bc]", pipeline) % "app.bc")
    assert project.run().status == 0
    assert linkplan.read_module("out/app.bc").symbol_names() == ["table", "f"]


def test_an_attribute_of_a_call_that_is_too_new_for_the_plan(project):
    call = "define void @f(ptr %p) { call void %p(ptr captures(none) %p) ret void }"
    written(project, assemble(call), assemble("@v = global i8 0"))
    project.plan("    llvm: 16" + PLAN % "app.bc")
    error = project.run().err
    assert "error[tool-too-old]" in error and "`captures` needs LLVM 21" in error
    assert "remove `llvm: 16` from the plan" in error


def test_a_layout_with_sections_still_gives_its_text(project):
    paths = written(project, compiled(14, "-O2 -g", 0), compiled(14, "-O2 -g", 1))
    files = [open_input(path.read_bytes(), path.name).with_sections() for path in paths]
    text = linkplan.module_text(merged("llvm-link", files, LinkOptions(), Log()).module())
    assert printed(assemble(text, 14), 14) == printed(through_text(paths), 14)


@pytest.mark.parametrize("version", [14, 22])
def test_damage_in_a_function_is_an_error_unless_llvm_can_read_the_result(project, version):
    original, chance, refused = compiled(version, "-O2", 0), random.Random(version), 0
    [path] = written(project, original)
    file = Container(original, "0.bc")
    blocks = file.stream.read_outer(file.module()).blocks
    places = [at for each in blocks if each.id == FUNCTION_BLOCK for at in range(*each[2:])]
    for _ in range(40):
        data = bytearray(original)
        data[chance.choice(places)] ^= 1 << chance.randrange(8)
        path.write_bytes(data)
        done = project.linkplan("link", path, "-o", "out.bc")
        if done.status:
            assert "error[" in done.err and "Traceback" not in done.err
            refused += 1
        else:
            tool(f"opt-{version}", "-disable-verify", "-disable-output", "out.bc")
    assert refused > 15
