"""Reading an input, and saying what it is when it is not IR. Extensions prove nothing."""

import re
import stat
from pathlib import Path
from typing import Literal

from linkplan.bitcode.blocks import MAGIC
from linkplan.diagnostics import LinkplanError, Place, failure

MAX_INPUT_BYTES = 1 << 30

_ARCHIVE = (b"!<arch>\n", b"!<thin>\n")

ObjectFormat = Literal["ELF", "Mach-O", "COFF", "WebAssembly"]
_OBJECTS: dict[ObjectFormat, tuple[bytes, ...]] = {
    "ELF": (b"\x7fELF",),
    "Mach-O": (b"\xce\xfa\xed\xfe", b"\xcf\xfa\xed\xfe", b"\xfe\xed\xfa\xce", b"\xfe\xed\xfa\xcf"),
    # The machines x86-64, ARM64, ARM64EC, x86 and ARM; then a big object, and a program.
    "COFF": (b"\x64\x86", b"\x64\xaa", b"\x41\xa6", b"\x4c\x01", b"\xc4\x01",
             b"\0\0\xff\xff", b"MZ"),
    "WebAssembly": (b"\0asm",),
}  # fmt: skip
EMBED_BITCODE = (
    "compile with `-fembed-bitcode` (not `=marker`), `-flto` or `-emit-llvm`; "
    "for rustc, `-C embed-bitcode=yes`"
)
_SAVE_AS_UTF8 = "save it as UTF-8; in PowerShell, use `-o FILE` instead of `>`"
_COMPILE = "compile it with `clang -c -emit-llvm`, or list it under a plan's `compile`"
# How a file starts, what that makes it, and the way out.
_NOT_IR = (
    (rb"\xca\xfe\xba\xbe", "a universal Mach-O file", "take one target out with `lipo -thin`"),
    (rb"\x03\x02\x23\x07", "SPIR-V", "translate it with `llvm-spirv -r`"),
    (rb"version https://git-lfs", "a Git LFS pointer", "fetch the content with `git lfs pull`"),
    (rb"!<(arch|thin)>\n", "an archive", "unpack it, or give it as a file of its own"),
    (rb"\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d|PK\x03\x04", "compressed", "unpack it first"),
    (rb"\xff\xfe\0\0|\0\0\xfe\xff", "UTF-32 text", _SAVE_AS_UTF8),
    (rb"\xff\xfe|\xfe\xff|([^\0]\0){4}|(\0[^\0]){4}", "UTF-16 text", _SAVE_AS_UTF8),
    (rb"(\s|#[^\n]*\n|---){0,999}version:", "a plan", "`linkplan run` it, and name its output"),
    (rb"\s*#\s*(include|pragma|if|define)", "C or C++ source", _COMPILE),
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


def object_format(content: bytes) -> ObjectFormat | None:
    """Of a native object, library or program."""
    return next((kind for kind, starts in _OBJECTS.items() if content.startswith(starts)), None)


def could_be_text_ir(content: bytes) -> bool:
    return not (object_format(content) or _FIRST_MATCH.match(content))


def refuse_other_formats(content: bytes, name: str) -> None:
    """Raises if `content`, which is not bitcode, is recognisably not IR text either."""
    if kind := object_format(content):
        raise _without_bitcode(content, kind, Place(name))
    if found := _FIRST_MATCH.match(content):
        _, what, advice = _NOT_IR[int(str(found.lastgroup).removeprefix("kind"))]
        raise failure("not-ir", f"this is {what}, not LLVM IR", Place(name), help=advice)


def _without_bitcode(content: bytes, kind: ObjectFormat, place: Place) -> LinkplanError:
    """With the likely cause, for a user who may have passed the right flag already."""
    notes = []
    if b".llvm.offloading" in content:
        notes = ["its device code is not read: compile that with `--offload-device-only`"]
    elif MAGIC in content:
        message = f"this {kind} object is cut or corrupt, or has its bitcode in an unknown section"
        return failure("not-ir", message, place, help="build or copy the file again")
    elif b".gnu.lto_" in content:
        notes = ["GCC made it, and GCC's `-flto` does not write LLVM IR: use clang"]
    elif kind in ("Mach-O", "WebAssembly"):
        notes = [f"lld leaves bitcode out of a {kind} program: if this is one, give its objects"]
    message = f"this is a native {kind} object with no embedded bitcode"
    return failure("not-ir", message, place, notes=notes, help=EMBED_BITCODE)
