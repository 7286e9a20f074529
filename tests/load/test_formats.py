import gzip

import pytest

from linkplan import LinkplanError, parse_module, read_module
from tests.llvm import assemble, need, tool

IR = "define i32 @same(i32 %x) readnone { ret i32 %x }"


def test_content_decides_and_not_the_extension(tmp_path):
    (tmp_path / "text.bc").write_text(IR)
    (tmp_path / "bitcode.ll").write_bytes(assemble(IR, 19))
    text, bitcode = read_module(tmp_path / "text.bc"), read_module(tmp_path / "bitcode.ll")
    assert list(text.symbols) == list(bitcode.symbols) == ["@same"]
    assert (text.version, bitcode.version) == (None, 19)


def test_bitcode_that_is_too_new_for_a_tool_names_both_versions(project):
    need("llc-14")
    project.write("new.bc", assemble(IR, 22))
    project.plan("llvm: 14\nmodules: {new: new.bc}\noutputs: [{module: new, file: a.o}]")
    with pytest.raises(LinkplanError, match=r"new\.bc needs LLVM 22 or later, .* is of LLVM 14"):
        project.journal()


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("x86_64-linux", "ELF"),
        ("arm64-apple-macos", "Mach-O"),
        ("x86_64-windows-msvc", "COFF"),
        ("wasm32", "WebAssembly"),
    ],
)
def test_a_native_object_is_called_that(target, said):
    native = tool("llc-14", f"-mtriple={target}", "-filetype=obj", stdin=IR)
    with pytest.raises(LinkplanError, match=rf"a\.o: error\[not-ir\]: this is .*{said} object"):
        parse_module(native, "a.o")


@pytest.mark.parametrize(
    ("said", "content"),
    {
        "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n",
        "UTF-16": IR.encode("utf-16"),
        "UTF-16 text": IR.encode("utf-16-be"),
        "UTF-32": IR.encode("utf-32"),
        "compressed": gzip.compress(IR.encode(), mtime=0),
        "an archive": b"!<arch>\n",
        "`compile`": b"#include <stdio.h>\n",
        "a plan": b"# if it starts with a comment\n---\nversion: 1\n",
        "a Metal library": b"MTLB\x01\x80\x02\x00",
        "a Java class": b"\xca\xfe\xba\xbe\0\0\0\x41",
        "binary data": b"\x01\x02\x00\x03",
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_named(said, content):
    with pytest.raises(LinkplanError, match=said):
        parse_module(content, "a.ll")


def test_files_for_directx_and_aix_are_named(tmp_path):
    header = {"Hash": [0] * 16, "Version": {"Major": 1, "Minor": 0}, "PartCount": 0}
    described = f"--- !dxcontainer\nHeader: {header}\nParts: []\n"
    tool("yaml2obj-22", "-o", tmp_path / "a.dxo", stdin=described)
    tool("llc-22", "-mtriple=powerpc64-ibm-aix", "-filetype=obj", "-o", tmp_path / "a.o", stdin="")
    tool("llvm-ar-22", "--format=bigarchive", "rc", "lib.a", "a.o", cwd=tmp_path)
    for file, said in {"a.dxo": "DirectX", "a.o": "XCOFF object", "lib.a": "AIX archive"}.items():
        with pytest.raises(LinkplanError, match=said):
            read_module(tmp_path / file)


def test_a_folder_a_missing_file_and_a_huge_one_are_refused(tmp_path):
    with (tmp_path / "huge.ll").open("wb") as sparse:
        sparse.truncate(1 << 31)
    for file, said in {".": "a folder", "none.ll": "No such file", "huge.ll": "limit-"}.items():
        with pytest.raises(LinkplanError, match=said):
            read_module(tmp_path / file)
