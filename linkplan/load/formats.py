"""Reading an input, and saying what it is when it is not IR. Extensions prove nothing."""

import re
import stat
from pathlib import Path

from linkplan.diagnostics import Place, failure

MAX_INPUT_BYTES = 1 << 30

_ARCHIVE = (b"!<arch>\n", b"!<thin>\n")
_EMIT_IR = "compile with `-emit-llvm` or `-flto` (rustc: `--emit=llvm-bc`) to get IR"
_SAVE_AS_UTF8 = "save it as UTF-8; in PowerShell, use `-o FILE` instead of `>`"
# How a file starts, what that makes it, and the way out.
_NOT_IR = (
    (rb"\x7fELF", "a native ELF object", _EMIT_IR),
    (rb"[\xce\xcf]\xfa\xed\xfe|\xfe\xed\xfa[\xce\xcf]", "a native Mach-O object", _EMIT_IR),
    (rb"\xca\xfe\xba\xbe", "a universal Mach-O file", "take one target out with `lipo -thin`"),
    (rb"\x64[\x86\xaa]|\x4c\x01|MZ.\0|\0\0\xff\xff", "a native COFF object", _EMIT_IR),
    (rb"\0asm", "a WebAssembly object", _EMIT_IR),
    (rb"\x03\x02\x23\x07", "SPIR-V", "translate it with `llvm-spirv -r`"),
    (rb"version https://git-lfs", "a Git LFS pointer", "fetch the content with `git lfs pull`"),
    (rb"!<(arch|thin)>\n", "an archive", "list it under `files`, or make it a library's `archive`"),
    (rb"\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d|PK\x03\x04", "compressed", "unpack it first"),
    (rb"\xff\xfe\0\0|\0\0\xfe\xff", "UTF-32 text", _SAVE_AS_UTF8),
    (rb"\xff\xfe|\xfe\xff|([^\0]\0){4}|(\0[^\0]){4}", "UTF-16 text", _SAVE_AS_UTF8),
    (rb"\s*#\s*(include|pragma|if|define)", "C or C++ source", "list it under `compile`"),
    (rb'[^\0;"]{0,64}\0', "binary data", "LLVM bitcode starts with the bytes 42 43 C0 DE"),
)
_FIRST_MATCH = re.compile(
    b"|".join(b"(?P<kind%d>%b)" % (index, row[0]) for index, row in enumerate(_NOT_IR)), re.DOTALL
)


def read_input(path: Path, name: str = "") -> bytes:
    """The bytes of a file or a pipe, which messages call `name`."""
    place = Place(name or str(path))
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            advice = f"name its files with a pattern, such as `{place.file.rstrip('/')}/**/*.bc`"
            raise failure("not-ir", "this is a folder, not a file", place, help=advice)
        if status.st_size > MAX_INPUT_BYTES:
            raise failure("limit-exceeded", "the file is larger than 1 GiB", place)
        if stat.S_ISREG(status.st_mode):
            return path.read_bytes()
        with path.open("rb") as stream:
            content = stream.read(MAX_INPUT_BYTES + 1)
    except OSError as problem:
        raise failure("unreadable-input", f"cannot be read: {problem.strerror}", place) from None
    if len(content) > MAX_INPUT_BYTES:
        raise failure("limit-exceeded", "the input is larger than 1 GiB", place)
    return content


def is_archive(content: bytes) -> bool:
    return content.startswith(_ARCHIVE)


def could_be_text_ir(content: bytes) -> bool:
    return not _FIRST_MATCH.match(content)


def refuse_other_formats(content: bytes, name: str) -> None:
    """Raises if `content`, which is not bitcode, is recognisably not IR text either."""
    if found := _FIRST_MATCH.match(content):
        _, what, advice = _NOT_IR[int(str(found.lastgroup).removeprefix("kind"))]
        raise failure("not-ir", f"this is {what}, not LLVM IR", Place(name), help=advice)
