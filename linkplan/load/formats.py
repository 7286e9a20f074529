"""Tells file formats apart by their content, and finds the modules in a file without decoding them.

Containers nest. An archive has members, an object has sections, and a file for several targets has
an image for each. Every module gets a name that says where it was found:

    one.o               one.o
    lib.a               lib.a(one.bc), lib.a(two.o)
    program             program(module 1), program(module 2)
    universal.a         universal.a(arm64)(one.o), universal.a(x86_64)(one.o)

Each kind of container has a reader of its own, which is imported only when one turns up.
"""

import os
import re
import stat
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from linkplan.bitcode.blocks import MAGIC, is_bitcode, is_plainly_one_module
from linkplan.diagnostics import LinkplanError, Place, failure
from linkplan.regexes import regex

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

OFFLOAD_SECTION = ".llvm.offloading"
OFFLOAD_MAGIC = b"\x10\xff\x10\xad"
BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
IMAGE_SECTIONS = (OFFLOAD_SECTION, BUNDLE_MAGIC.decode())  # how their names start
ImageFormat = Literal[
    "a universal Mach-O file",
    "an offload binary",
    "an offload bundle",
    "an offload bundle of text",
    "a compressed offload bundle",
]
_IMAGE_FORMATS: dict[ImageFormat, bytes] = {
    # A Java class has the same magic, and then its version, which is 45 or more.
    "a universal Mach-O file": rb"\xca\xfe\xba[\xbe\xbf]\0\0\0[\0-\x2a]",
    "an offload binary": OFFLOAD_MAGIC,
    "an offload bundle": BUNDLE_MAGIC,
    "an offload bundle of text": rb"(?:\xef\xbb\xbf)?\s*; %b__START__" % BUNDLE_MAGIC,
    "a compressed offload bundle": b"CCOB",
}
_HOST_MODULE_SIGNATURE = b"llvm.embedded.object"  # the variable in which a module carries images
_FILE_LIST_SIGNATURE = b"llvm_bc\0"  # the section in which wllvm and gllvm list bitcode files
_OBJECT_SIGNATURES = (MAGIC, _FILE_LIST_SIGNATURE, OFFLOAD_SECTION.encode(), BUNDLE_MAGIC)
_DEVICE_CODE_SIGNATURES = (OFFLOAD_SECTION.encode(), BUNDLE_MAGIC, b".nv_fatbin")
_RUST_METADATA = ("(lib.rmeta)", "(lib.rmeta-link)")  # an .rlib's members that hold no code

EMBED_BITCODE = (
    "compile with `-fembed-bitcode` (not `=marker`), `-flto` or `-emit-llvm`; "
    "for rustc, `-C embed-bitcode=yes`"
)
_DEVICE_BITCODE = "compile with `-fgpu-rdc` for HIP, or with `-foffload-lto` for OpenMP and CUDA"
_SAVE_AS_UTF8 = "save it as UTF-8; in PowerShell, use `-o FILE` instead of `>`"
_COMPILE = "compile it with `clang -c -emit-llvm`, or list it under a plan's `compile`"
# How a file starts, what it then is, and what the user can do.
_NOT_IR = (
    (rb"DXBC", "a DirectX container", "its DXIL is a fork of LLVM 3.7: compile with `-emit-llvm`"),
    (rb"MTLB", "a Metal library", "give the `.air` files that it was made of"),
    (rb"<(bigaf|aiaff)>\n", "an AIX archive", "unpack it with `llvm-ar x`, and give its members"),
    (rb"\x01[\xdf\xf7]", "a native XCOFF object", "compile with `-flto` or `-emit-llvm`"),
    (rb"\x50\xed\x55\xba", "a CUDA fat binary", _DEVICE_BITCODE),
    (rb"\xca\xfe\xba\xbe", "a Java class", "LLVM bitcode starts with the bytes 42 43 C0 DE"),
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
_FIRST_MATCH = regex(
    b"|".join(b"(?P<kind%d>%b)" % (index, row[0]) for index, row in enumerate(_NOT_IR)), re.DOTALL
)
_IMAGE_FORMAT = regex(b"|".join(b"(%b)" % start for start in _IMAGE_FORMATS.values()))


class Target(NamedTuple):
    """What an image was compiled for."""

    triple: str  # of a universal file's slice, only the architecture
    cpu: str = ""  # such as `sm_80` or `gfx90a:xnack+`

    def __str__(self) -> str:
        return "-".join(filter(None, self))


class Image(NamedTuple):
    """One target's share of a file for several targets."""

    target: Target
    content: bytes
    is_host: bool = False


class ImageChoice(NamedTuple):
    """Which images a link takes: those that the user named, or else the destination's."""

    name: str = ""
    destination: Callable[[], Target | None] = lambda: None  # called only if a file has images


_DEFAULT_CHOICE = ImageChoice()


class ObjectSection(NamedTuple):
    name: str
    content: bytes


class Member(NamedTuple):
    """A module or a file that was found in an input file, or that input file itself."""

    name: str
    content: bytes  # what is not IR stays as it is, to be refused or left out
    is_whole_file: bool = False  # it is all of the input file, or of the last of `other_files`
    other_files: tuple[Path, ...] = ()  # the files read to reach it, as for a thin archive
    is_in_archive: bool = False
    target: Target | None = None  # of the image that it is in
    is_host: bool = False  # whether that image is the host's

    def stored_member(self, name: str, content: bytes) -> "Member":
        """A member whose content is stored inside this one."""
        return self._replace(name=name, content=content, is_whole_file=False)

    def listed_member(self, name: str, path: Path) -> "Member":
        """A member that is another file, of which this one has only the path."""
        content, files = read_input(path, name), (*self.other_files, path)
        return self._replace(name=name, content=content, is_whole_file=True, other_files=files)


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


def native_format(content: bytes) -> ObjectFormat | None:
    """The format of a native object, library or program, or None for any other file."""
    return next((kind for kind, starts in _OBJECTS.items() if content.startswith(starts)), None)


def image_format(content: bytes) -> ImageFormat | None:
    """The format of a file that is only a container of images, or None for any other file."""
    found = _IMAGE_FORMAT.match(content)
    return list(_IMAGE_FORMATS)[found.lastindex - 1] if found and found.lastindex else None


def may_lead_to_ir(native: bytes) -> bool:
    """Whether an object is worth parsing. This search is far quicker than the parse."""
    return any(signature in native for signature in _OBJECT_SIGNATURES)


def could_be_text_ir(content: bytes) -> bool:
    return not (native_format(content) or image_format(content) or _FIRST_MATCH.match(content))


def unpack(
    content: bytes, name: str, folder: Path | None, choice: ImageChoice | None = _DEFAULT_CHOICE
) -> list[Member]:
    """The modules in a file, in order. If `choice` is None, those of every image are included.

    `folder` holds the file. Without it, no archive is opened and no other file is read.
    """
    files = _archive_members(Member(name, content, is_whole_file=True), folder)
    return [module for file in files for module in _modules(file, folder, choice)]


def stored_files(content: bytes, name: str, folder: Path) -> list[Member]:
    """An archive's members, or else the file itself; and the bitcode files that those list."""
    files = _archive_members(Member(name, content, is_whole_file=True), folder)
    return files + [
        module
        for file in files
        if _FILE_LIST_SIGNATURE in file.content
        for module in _modules(file, folder, None)
        if module.other_files != file.other_files
    ]


def member_name(member: str, file: str) -> str:
    """`one.bc` for `lib.a(one.bc)` in `lib.a`, and "" if it is no member or image of `file`."""
    found = re.fullmatch(rf"{re.escape(file)}\((?!module \d+\)$)(.*)\)(?:#\d+)?", member)
    return found[1] if found else ""


def member_names(container: str, names: Iterable[str]) -> Iterator[str]:
    """`lib.a(one.bc)` for `one.bc`, and `lib.a(one.bc)#2` if that name comes again."""
    seen = Counter[str]()
    for name in names:
        seen[name] += 1
        yield f"{container}({name})" + (f"#{seen[name]}" if seen[name] > 1 else "")


def byte_range(content: bytes, start: int, size: int) -> bytes:
    if start + size > len(content):
        raise ValueError("a part of it lies past its end")
    return content[start : start + size]


def _archive_members(file: Member, folder: Path | None) -> list[Member]:
    """The members of an archive, or else the file itself."""
    if folder is None or not is_archive(file.content):
        return [file]
    from linkplan.load.archives import archive_members

    return [one for one in archive_members(file, folder) if not one.name.endswith(_RUST_METADATA)]


def _modules(file: Member, folder: Path | None, choice: ImageChoice | None) -> list[Member]:
    """The modules in a file that is not an archive. If there are none, the file itself."""
    sections = _sections(file.content)
    own = _own_modules(file, sections, folder)
    if file.target or not _may_have_images(file.content, sections):
        return own or [file]
    from linkplan.load.images import chosen_modules

    images = _image_modules(file, sections, own, folder)
    modules = chosen_modules(file, own, images, choice) if images and choice else own + images
    return modules or [file]


def _may_have_images(content: bytes, sections: list[ObjectSection]) -> bool:
    return (
        image_format(content) is not None
        or any(name.startswith(IMAGE_SECTIONS) for name, _ in sections)
        or _HOST_MODULE_SIGNATURE in content
    )


def _sections(content: bytes) -> list[ObjectSection]:
    kind = native_format(content)
    if not kind or not may_lead_to_ir(content):
        return []
    from linkplan.load.objects import ir_sections

    return ir_sections(content, kind)


def _own_modules(file: Member, sections: list[ObjectSection], folder: Path | None) -> list[Member]:
    """The IR that a file is, embeds or lists, apart from its images."""
    if is_bitcode(file.content):
        return _split(file, file.content)
    if not sections:
        return [file] if could_be_text_ir(file.content) else []
    from linkplan.load.objects import embedded_bitcode, listed_paths

    if bitcode := embedded_bitcode(sections):
        return _split(file, bitcode)
    if folder is None:
        return []
    listed = [_listed_file(file, path, folder) for path in listed_paths(sections)]
    return [module for each in listed for module in _split(each, each.content) or [each]]


def _listed_file(program: Member, path: str, folder: Path) -> Member:
    if not os.path.isfile(folder / path):  # noqa: PTH113 (Path.is_file raises on a long name)
        message = f"this file lists the bitcode `{path}`, which is not there"
        advice = "wllvm and gllvm record only paths, so build it again where it is now"
        raise failure("unreadable-input", message, Place(program.name), help=advice)
    return program.listed_member(f"{program.name}({path})", folder / path)


def _split(file: Member, bitcode: bytes) -> list[Member]:
    """Each module of the `bitcode` that `file` is or embeds."""
    modules = [bitcode]
    if not is_plainly_one_module(bitcode):
        from linkplan.bitcode.reading.container import split_modules

        try:
            modules = split_modules(bitcode, file.name)
        except LinkplanError:
            modules = [bitcode] if is_bitcode(bitcode) else []  # decoding it says what is wrong
    if len(modules) == 1:
        return [file if modules[0] is file.content else file.stored_member(file.name, modules[0])]
    return [file.stored_member(f"{file.name}(module {n})", one) for n, one in enumerate(modules, 1)]


def _image_modules(
    file: Member, sections: list[ObjectSection], own: list[Member], folder: Path | None
) -> list[Member]:
    """The modules in all of a file's images. An image of machine code or PTX has none."""
    from linkplan.load.images import images_in

    hosts = [module for module in own if _HOST_MODULE_SIGNATURE in module.content]
    images, modules = images_in(file, sections, hosts), []
    names = member_names(file.name, (str(image.target) for image in images))
    for name, (target, content, is_host) in zip(names, images, strict=True):
        image = file.stored_member(name, content)._replace(target=target, is_host=is_host)
        files = _archive_members(image, folder)
        found = [module for each in files for module in _modules(each, folder, None)]
        if any(_is_plainly_ir(module.content) for module in found):
            modules += found
    return modules


def _is_plainly_ir(image: bytes) -> bool:
    return is_bitcode(image) or (could_be_text_ir(image) and b"target triple" in image)


def refuse_other_formats(content: bytes, name: str) -> None:
    """Raises if `content`, which is not bitcode, is recognisably not IR text either."""
    place, kind, container = Place(name), native_format(content), image_format(content)
    if container or (kind and any(signature in content for signature in _DEVICE_CODE_SIGNATURES)):
        _refuse_other_targets(Member(name, content))
    if kind:
        raise _without_bitcode(content, kind, place)
    if container:
        advice = EMBED_BITCODE if container == "a universal Mach-O file" else _DEVICE_BITCODE
        message = f"this is {container}, and none of its images is LLVM IR"
        raise failure("not-ir", message, place, help=advice)
    if found := _FIRST_MATCH.match(content):
        _, what, advice = _NOT_IR[int(str(found.lastgroup).removeprefix("kind"))]
        raise failure("not-ir", f"this is {what}, not LLVM IR", place, help=advice)


def _refuse_other_targets(file: Member) -> None:
    """A file with images of IR comes this far only if the link could use none of them."""
    from linkplan.load.images import choice_notes

    if images := _image_modules(file, _sections(file.content), [], Path()):
        message = "none of this file's images is for the target of the link"
        raise failure("unknown-image", message, Place(file.name), notes=choice_notes(images))


def _without_bitcode(content: bytes, kind: ObjectFormat, place: Place) -> LinkplanError:
    """The error gives the likely cause, since the user may have passed the right flag already."""
    notes = []
    if MAGIC not in content and any(signature in content for signature in _DEVICE_CODE_SIGNATURES):
        notes = [f"its device code is not LLVM IR either: {_DEVICE_BITCODE}"]
    elif _FILE_LIST_SIGNATURE in content:
        notes = ["it lists bitcode files, which are read only if it is given as a file"]
    elif MAGIC in content:
        message = f"this {kind} object is cut or corrupt, or has its bitcode in an unknown section"
        return failure("not-ir", message, place, help="build or copy the file again")
    elif b".gnu.lto_" in content:
        notes = ["GCC made it, and GCC's `-flto` does not write LLVM IR: use clang"]
    elif kind in ("Mach-O", "WebAssembly"):
        notes = [f"lld leaves bitcode out of a {kind} program: if this is one, give its objects"]
    message = f"this is a native {kind} object with no embedded bitcode"
    return failure("not-ir", message, place, notes=notes, help=EMBED_BITCODE)
