"""The containers in which clang keeps device code for OpenMP, CUDA and HIP.

An offload binary holds one image and a few strings that describe it. Several lie end to end in a
file, in the section `.llvm.offloading`, or in a variable of the host's module that will become
that section. An offload bundle is the older form: a table of images, each with an id such as
`hip-amdgcn-amd-amdhsa--gfx90a`. A bundle may also be compressed, be text with a comment around each
image, or be an object with a section for each image.

The readers raise ValueError or `struct.error` for a damaged container.
"""

import hashlib
import re
import struct
import sys
import zlib
from collections.abc import Iterator

from linkplan.ir.input_file import InputFile
from linkplan.ir.names import unescape
from linkplan.load.formats import (
    BUNDLE_MAGIC,
    MAX_INPUT_BYTES,
    OFFLOAD_MAGIC,
    OFFLOAD_SECTION,
    Image,
    Target,
    byte_range,
)

_HEADER = struct.Struct("<4sIQQ8x")  # the magic, the version, the size, and where the entry starts
_ENTRY = struct.Struct("<8xQQQQ")  # where the strings start, their number; the image's start, size
_STRING = struct.Struct("<QQ")  # where a key and its value start
_BUNDLE_ENTRY = struct.Struct("<QQQ")  # the image's start and size, and the length of its id
# By version: the method of compression, the original size, and the start of the original's MD5.
_COMPRESSED_HEADERS = {
    1: struct.Struct("<6xHI8s"),
    2: struct.Struct("<6xH4xI8s"),
    3: struct.Struct("<6xH8xQ8s"),
}
_ZLIB, _ZSTD = 0, 1
_NOT_PADDING = re.compile(rb"[^\0]")
_TEXT_DELIMITER = re.compile(rb"^; %b__(START|END)__ (\S+)\r?$\n?" % BUNDLE_MAGIC, re.MULTILINE)
_GPU_NAME = re.compile(r"-(?=gfx|sm_|amdgcnspirv)")


def binary_images(content: bytes) -> Iterator[Image]:
    """The images of offload binaries that lie end to end."""
    position = 0
    while start := _NOT_PADDING.search(content, position):
        magic, version, size, entry = _HEADER.unpack_from(content, start.start())
        if magic != OFFLOAD_MAGIC or size < _HEADER.size:
            raise ValueError(f"there is no offload binary at byte {start.start()}")
        if version != 1:
            raise ValueError(f"it is of version {version}, and only version 1 is known")
        yield _binary_image(byte_range(content, start.start(), size), entry)
        position = start.start() + size


def _binary_image(binary: bytes, entry: int) -> Image:
    strings, count, start, size = _ENTRY.unpack(byte_range(binary, entry, _ENTRY.size))
    offsets = _STRING.iter_unpack(byte_range(binary, strings, count * _STRING.size))
    table = {_string(binary, key): _string(binary, value) for key, value in offsets}
    target = Target(table.get("triple", ""), table.get("arch", ""))
    return Image(target, byte_range(binary, start, size))


def _string(binary: bytes, start: int) -> str:
    if (end := binary.find(b"\0", min(start, len(binary)))) < 0:
        raise ValueError("a string runs past its end")
    return binary[start:end].decode(errors="replace")


def embedded_images(host: InputFile) -> Iterator[Image]:
    """The images that a host module carries as data, as `-flto` and `-emit-llvm` leave them."""
    for name in host.index:
        if name.startswith("@llvm.embedded.object"):
            variable = host.symbols[name]
            if variable.section == f'"{OFFLOAD_SECTION}"':
                data = host.body(variable).removeprefix('c"').removesuffix('"')
                yield from binary_images(unescape(data).encode("latin-1"))


def bundle_images(content: bytes) -> Iterator[Image]:
    position = len(BUNDLE_MAGIC) + 8
    for _ in range(int.from_bytes(byte_range(content, len(BUNDLE_MAGIC), 8), "little")):
        start, size, length = _BUNDLE_ENTRY.unpack_from(content, position)
        bundle_id = byte_range(content, position + _BUNDLE_ENTRY.size, length)
        yield bundled(bundle_id.decode(errors="replace"), byte_range(content, start, size))
        position += _BUNDLE_ENTRY.size + length


def text_bundle_images(content: bytes) -> Iterator[Image]:
    delimiters = _TEXT_DELIMITER.finditer(content)
    for start in delimiters:
        end, bundle_id = next(delimiters, None), start[2].decode(errors="replace")
        if end is None or (start[1], end[1], end[2]) != (b"START", b"END", start[2]):
            raise ValueError(f"the comments around `{bundle_id}` do not pair up")
        yield bundled(bundle_id, content[start.end() : end.start()])


def bundled(bundle_id: str, content: bytes) -> Image:
    """Makes an image of a bundle's entry. Its id is `KIND-TRIPLE` or `KIND-TRIPLE-CPU`."""
    kind, _, target = bundle_id.partition("-")
    # Older ids leave out the triple's empty fourth part, so only the GPU's name shows its end.
    triple, *cpu = _GPU_NAME.split(target, maxsplit=1)
    if not cpu:
        parts = target.split("-", 4)
        triple, cpu = "-".join(parts[:4]), parts[4:]
    return Image(Target(triple.rstrip("-"), "".join(cpu)), content, is_host=kind == "host")


def decompressed(content: bytes) -> bytes:
    """The bundle inside a compressed one."""
    version = int.from_bytes(content[4:6], "little")
    if version not in _COMPRESSED_HEADERS:
        raise ValueError(f"it is of version {version}, and only versions 1 to 3 are known")
    header = _COMPRESSED_HEADERS[version]
    method, size, checksum = header.unpack_from(content)
    if method not in (_ZLIB, _ZSTD):
        raise ValueError("it is compressed with neither zlib nor zstd")
    if not 0 < size <= MAX_INPUT_BYTES:
        raise ValueError(f"it claims to hold {size:,} bytes, and the limit is 1 GiB")
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    decompressor = zstd.ZstdDecompressor() if method == _ZSTD else zlib.decompressobj()
    try:
        bundle = decompressor.decompress(content[header.size :], size)
    except (zstd.ZstdError, zlib.error):
        raise ValueError("it cannot be decompressed") from None
    if not hashlib.md5(bundle, usedforsecurity=False).digest().startswith(checksum):
        raise ValueError("its checksum is wrong")
    return bundle
