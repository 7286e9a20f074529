import pytest

from linkplan import LinkplanError, open_library
from tests.llvm import assemble, tool

TARGET = 'target datalayout = "e-m:e-i64:64"\ntarget triple = "x86_64-pc-linux-gnu"\n'


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(folder, files):
    for file, content in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(content.encode() if isinstance(content, str) else content)


def test_a_folder_is_searched_in_sorted_order_for_what_others_can_link_to(tmp_path):
    hidden = "@local = internal global i8 0\n@copy = available_externally global i8 0\n"
    write(
        tmp_path / "lib",
        {
            "z.ll": f"{hidden}@x = global i8 1",
            "sub/a.o": assemble(f'{TARGET}{hidden}@x = global i8 2\n@"y y" = weak global i8 0', 14),
            "notes.txt": "not IR",
        },
    )
    library = open_library("lib")
    assert library.defined_names() == ["@x", '@"y y"']
    assert library.definers("@x") == ["lib/sub/a.o", "lib/z.ll"]
    assert library.load("lib/sub/a.o") is library.load("lib/sub/a.o")


def test_a_member_that_nobody_needs_is_not_decoded(tmp_path):
    sound = assemble(TARGET + "define void @f() { ret void }", 14)
    broken = sound[:44] + b"\xff" * 64 + sound[108:]
    # A library opens its smallest member, to learn the dialect.
    write(tmp_path / "lib", {"broken.bc": broken, "small.bc": assemble("@g = global i8 0", 14)})
    library = open_library("lib")
    assert library.definers("@f") == ["lib/broken.bc"]
    with pytest.raises(LinkplanError):
        library.load("lib/broken.bc")


def test_native_members_are_left_out_with_a_warning_unless_they_are_all(tmp_path):
    native = tool("llc-14", "-filetype=obj", stdin="@n = global i8 0")
    write(tmp_path, {"n.o": native, "a.bc": assemble("@a = global i8 0", 14)})
    tool("llvm-ar-14", "rc", "mixed.a", "n.o", "a.bc", cwd=tmp_path)
    tool("llvm-ar-14", "rc", "native.a", "n.o", cwd=tmp_path)
    mixed = open_library("mixed.a")
    assert mixed.defined_names() == ["@a"]
    assert [found.notes for found in mixed.warnings()] == [("mixed.a(n.o)",)]
    with pytest.raises(LinkplanError, match=r"no member of the library `native\.a` is LLVM IR"):
        open_library("native.a").defined_names()


def test_a_sibling_is_a_folder_beside_the_librarys_and_no_other(tmp_path):
    write(tmp_path, {"all/server/a.ll": "", "all/ext/e.ll": "@e = global i8 0", "out/o.ll": ""})
    library = open_library("all/server")
    assert library.sibling("ext").definers("@e") == ["all/ext/e.ll"]
    assert [library.sibling(name) for name in ("none", "../out", str(tmp_path / "out"))] == [
        None
    ] * 3
    assert library.sibling_folders() == [tmp_path / "all/ext", tmp_path / "all/none"]


def test_a_folder_without_modules_is_an_error(tmp_path):
    with pytest.raises(LinkplanError, match=r"has no \.bc or \.ll file"):
        open_library(tmp_path).defined_names()


def test_a_broken_text_member_fails_only_those_who_need_it(tmp_path):
    write(
        tmp_path / "lib",
        {"good.ll": "@good = global i8 0", "bad.ll": "define void @bad() {\n  ret"},
    )
    library = open_library("lib")
    assert library.definers("@good") == ["lib/good.ll"]
    assert [(w.code, w.place.file) for w in library.warnings()] == [
        ("member-ignored", "lib/bad.ll")
    ]
    with pytest.raises(LinkplanError, match="never closed"):
        library.load(library.definers("@bad")[0])
