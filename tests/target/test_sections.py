import re

import pytest

from tests.llvm import need, tool
from tests.passes.pipelines import transform

BOTH = {"attributes": {"function-sections": True, "data-sections": True}}
TRIPLE = 'target triple = "x86_64-pc-linux-gnu"\n'
PIC = '!llvm.module.flags = !{!0}\n!0 = !{i32 8, !"PIC Level", i32 2}\n'
EVERY_KIND = r"""
int zero, one = 1; const int table[9] = {1}; int *const pointer = &one;
__thread int own_zero, own_one = 1;
__attribute__((common)) int tentative;
__attribute__((section("mine"))) int placed = 1;
const char *text(void) { static int calls; return ++calls ? "a\\00 string" : 0; }
const void *wide(void) { return L"wide string"; }
int pick(int n) {
  int small[4] = {4, 1, 3, 2}, large[9] = {9, 1, 3, 2, 7, 4, 5, 6, 8};
  return small[n] + large[n];
}
__attribute__((cold)) void rare(void) {}
__attribute__((hot)) void often(void) {}
__attribute__((section("code"))) void by_hand(void) {}
void odd(void) __asm__("odd$name"); void odd(void) {}
"""
MARKED = (
    """
define i32 @used() { ret i32 0 }
define void @unused(i32 %n) {
  switch i32 %n, label %a [ i32 0, label %b  i32 1, label %c  i32 2, label %d  i32 3, label %e ]
"""
    + "".join(
        f"{label}:\n store volatile i8 {ord(label)}, ptr null\n ret void\n" for label in "abcde"
    )
    + "}"
)
UNMARKED = """
declare i32 @used()
define void @unmarked() { ret void }
define i32 @main() {
  %r = call i32 @used()
  ret i32 %r
}"""


def written(text, *pipeline):
    """The IR that a plan writes after these passes."""
    result, _ = transform(text, *pipeline, jobs=1)
    assert "linkplan-" not in result
    return result


def compiled(text, path, *flags):
    tool("llc-22", "-filetype=obj", "-relocation-model=pic", *flags, "-o", path, stdin=text)
    return path


def sections(path):
    listing = tool("llvm-objdump-22", "--section-headers", path).decode()
    return sorted(re.findall(r"^ +\d+ (\S+)", listing, re.MULTILINE))


@pytest.fixture
def half_marked(project):
    """The folder with app.ll and app.o, where only one of two linked modules is marked."""
    project.write("main.ll", TRIPLE + UNMARKED)
    project.write("marked.ll", TRIPLE + MARKED + PIC)
    project.plan("""
        modules:
          app: main.ll
          marked: {file: marked.ll, attributes: {function-sections: true}}
        edges: [{from: marked, to: app}]
        outputs: [{module: app, file: app.ll}, {module: app, file: app.o}]
    """)
    need("llc-22")
    project.ran()
    return project.folder / "out"


@pytest.mark.parametrize("version", [14, 22])
def test_the_names_are_those_that_llcs_flags_give(tmp_path, version):
    flags = "--target=x86_64-pc-linux-gnu -xc -S -emit-llvm -Xclang -disable-O0-optnone -o- -"
    text = tool(f"clang-{version}", *flags.split(), stdin=EVERY_KIND)
    theirs = compiled(text, tmp_path / "theirs.o", "-function-sections", "-data-sections")
    assert sections(compiled(written(text, BOTH), tmp_path / "ours.o")) == sections(theirs)


def test_only_the_marked_modules_functions_have_their_own_sections(half_marked):
    names = sections(compiled((half_marked / "app.ll").read_text(), half_marked / "a.o"))
    assert [name for name in names if name.startswith(".text")] == [
        ".text",
        ".text.unused",
        ".text.used",
    ]


def test_gc_sections_removes_an_unused_function_with_its_jump_table(half_marked, tmp_path):
    path = half_marked / "app.o"
    assert ".rodata.unused" in sections(path)
    tool("clang-22", path, "-Wl,--gc-sections", "-o", tmp_path / "program")
    names = tool("llvm-nm-22", "-j", tmp_path / "program").decode().split()
    assert {"used", "unused", "unmarked"}.intersection(names) == {"used", "unmarked"}


def test_a_wholly_marked_module_gets_llcs_flags_instead_of_names(project):
    text = TRIPLE + "@g = global i8 0" + MARKED + PIC
    project.write("in.ll", text)
    project.plan("""
        llvm: 22
        modules: {app: {file: in.ll, attributes: {function-sections: true, data-sections: true}}}
        outputs: [{module: app, file: app.s}]
    """)
    flags = "-relocation-model=pic", "-function-sections", "-data-sections"
    theirs = tool("llc-22", *flags, stdin=text)
    project.ran()
    # With names, the function that has a jump table would be in a comdat.
    directives = re.compile(r"\.section.*").findall
    assert directives(project.read("out/app.s")) == directives(theirs.decode())


def test_markers_outlast_opt_and_renames(tmp_path):
    text = """
    @g = global i32 0
    @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }]
        [{ i32, ptr, ptr } { i32 65535, ptr @start, ptr null }]
    define internal void @start() {
      store i32 5, ptr @g
      ret void
    }
    define void @old() { ret void }"""
    module = written(TRIPLE + text, BOTH, {"opt": "globalopt"}, {"rename": {"old": "new"}})
    assert {".data.g", ".text.new"} <= set(sections(compiled(module, tmp_path / "a.o")))


def test_false_takes_the_marker_off():
    module = written(MARKED, BOTH, {"attributes": {"function-sections": False, "only": ["used"]}})
    assert re.findall(r'section "(.*?)"', module) == [".text.unused"]


def test_coff_gets_comdats_as_from_llcs_flags():
    text = 'target triple = "x86_64-pc-windows-msvc"\n@g = global i8 1' + UNMARKED
    ours = tool("llc-22", stdin=written(text, BOTH))
    theirs = tool("llc-22", "-function-sections", "-data-sections", stdin=text)
    assert re.findall(rb"one_only,\w+", ours) == re.findall(rb"one_only,\w+", theirs) != []


@pytest.mark.parametrize(
    ("triple", "expected"),
    [
        ("riscv64-linux-gnu", 'section ".text.used"'),
        ("i686-pc-windows-elf", 'section ".text.used"'),
        ("i686-w64-mingw32", "$used = comdat nodeduplicate"),
    ],
)
def test_the_triple_says_which_object_format_it_is(triple, expected):
    assert expected in written(f'target triple = "{triple}"' + MARKED, BOTH)


@pytest.mark.parametrize(
    ("triple", "named"),
    [
        ("arm64-apple-macosx", "Mach-O"),
        ("arm64-apple-ios", "Mach-O"),
        ("wasm32-wasi", "WebAssembly"),
    ],
)
def test_other_formats_are_told_that_they_have_no_effect(triple, named):
    text, log = transform(f'target triple = "{triple}"' + MARKED, BOTH, jobs=1)
    [found] = log.warnings
    assert (found.code, named in found.notes[0]) == ("no-effect", True)
    assert "section" not in text
