import re

import pytest

from linkplan import link_into, module_text, parse_module, run_passes
from linkplan.target.sections import assign_sections
from tests.llvm import tool
from tests.passes.pipelines import transform

BOTH = {"attributes": {"function-sections": True, "data-sections": True}}
TRIPLE = 'target triple = "x86_64-pc-linux-gnu"\n'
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


def compiled(module, path, *flags, for_llc=False):
    module, own_flags = assign_sections(module, for_llc=for_llc)
    assert "linkplan-" not in module_text(module)
    flags = ["-filetype=obj", "-relocation-model=pic", *own_flags, *flags, "-o", path]
    tool("llc-22", *flags, stdin=module_text(module))
    return path


def sections(path):
    listing = tool("llvm-objdump-22", "--section-headers", path).decode()
    return sorted(re.findall(r"^ +\d+ (\S+)", listing, re.MULTILINE))


def after(text, *pipeline):
    return parse_module(transform(text, *pipeline)[0], "in.ll")


def half_marked():
    marked = parse_module(TRIPLE + MARKED, "marked.ll")
    marked = run_passes(marked, {"attributes": {"function-sections": True}}).module
    return link_into(parse_module(TRIPLE + UNMARKED, "main.ll"), marked).module


@pytest.mark.parametrize("version", [14, 22])
def test_the_names_are_those_that_llcs_flags_give(tmp_path, version):
    flags = [
        "--target=x86_64-pc-linux-gnu",
        "-xc",
        "-S",
        "-emit-llvm",
        "-Xclang",
        "-disable-O0-optnone",
        "-o-",
        "-",
    ]
    text = tool(f"clang-{version}", *flags, stdin=EVERY_KIND)
    theirs = compiled(after(text), tmp_path / "theirs.o", "-function-sections", "-data-sections")
    assert sections(compiled(after(text, BOTH), tmp_path / "ours.o")) == sections(theirs)


def test_only_the_marked_modules_functions_have_their_own_sections(tmp_path):
    names = sections(compiled(half_marked(), tmp_path / "a.o"))
    assert [name for name in names if name.startswith(".text")] == [
        ".text",
        ".text.unused",
        ".text.used",
    ]


def test_gc_sections_removes_an_unused_function_with_its_jump_table(tmp_path):
    path = compiled(half_marked(), tmp_path / "a.o", for_llc=True)
    assert ".rodata.unused" in sections(path)
    tool("clang-22", path, "-Wl,--gc-sections", "-o", tmp_path / "program")
    names = tool("llvm-nm-22", "-j", tmp_path / "program").decode().split()
    assert {"used", "unused", "unmarked"}.intersection(names) == {"used", "unmarked"}


def test_a_wholly_marked_module_gets_llcs_flags_instead_of_names():
    module, flags = assign_sections(after(TRIPLE + "@g = global i8 0" + MARKED, BOTH), for_llc=True)
    assert flags == ("-function-sections", "-data-sections")
    assert "section" not in module_text(module)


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
    module = after(TRIPLE + text, BOTH, {"opt": "globalopt"}, {"rename": {"old": "new"}})
    assert {".data.g", ".text.new"} <= set(sections(compiled(module, tmp_path / "a.o")))


def test_false_takes_the_marker_off():
    module = after(MARKED, BOTH, {"attributes": {"function-sections": False, "only": ["used"]}})
    assert re.findall(r'section "(.*?)"', module_text(assign_sections(module).module)) == [
        ".text.unused"
    ]


def test_coff_gets_comdats_as_from_llcs_flags():
    text = 'target triple = "x86_64-pc-windows-msvc"\n@g = global i8 1' + UNMARKED
    ours = tool("llc-22", stdin=module_text(assign_sections(after(text, BOTH)).module))
    theirs = tool("llc-22", "-function-sections", "-data-sections", stdin=text)
    assert re.findall(rb"one_only,\w+", ours) == re.findall(rb"one_only,\w+", theirs) != []


def test_mach_o_is_told_that_they_have_no_effect():
    text, log = transform('target triple = "arm64-apple-macosx"' + MARKED, BOTH)
    assert [found.code for found in log.warnings] == ["no-effect"]
    assert "section" not in module_text(assign_sections(parse_module(text, "in.ll")).module)
