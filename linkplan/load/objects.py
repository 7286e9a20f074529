"""The sections in which a native object or a program carries IR, or says where it is.

LIEF reads Mach-O and COFF. It reads ELF too, but takes a second to import, and pyelftools a tenth
of that. Neither reads WebAssembly.
"""

import io
import os
from collections.abc import Iterator

from linkplan.bitcode.blocks import MAGIC
from linkplan.load.formats import IMAGE_SECTIONS, ObjectFormat, ObjectSection

# From `-ffat-lto-objects` and `-fembed-bitcode`. An object with both has its module twice.
_BITCODE_SECTIONS = (".llvm.lto", ".llvmbc")
_FILE_LIST_SECTION = ".llvm_bc"  # of wllvm and gllvm
_PREFIXES = (*_BITCODE_SECTIONS, _FILE_LIST_SECTION, *IMAGE_SECTIONS)
_MACH_O_SECTIONS = {
    ("__LLVM", "__bitcode"): ".llvmbc",
    ("__WLLVM", "__llvm_bc"): _FILE_LIST_SECTION,
}
_WASM_HEADER_SIZE = 8
_WASM_CUSTOM_SECTION = 0


def ir_sections(content: bytes, kind: ObjectFormat) -> list[ObjectSection]:
    """The sections that may lead to IR. There are none if the object is too damaged to tell."""
    read = {"ELF": _elf, "Mach-O": _mach_o, "COFF": _coff, "WebAssembly": _wasm}[kind]
    try:
        return list(read(content))
    except (OverflowError, RecursionError, ValueError):  # of offsets, links and names
        return []


def embedded_bitcode(sections: list[ObjectSection]) -> bytes:
    for wanted in _BITCODE_SECTIONS:
        if found := [content for name, content in sections if name == wanted and MAGIC in content]:
            return b"".join(found)
    return b""


def listed_paths(sections: list[ObjectSection]) -> list[str]:
    """The bitcode files that wllvm lists. Each object adds a line, perhaps with padding."""
    lists = b"\n".join(content for name, content in sections if name == _FILE_LIST_SECTION)
    lines = lists.replace(b"\0", b"\n").splitlines()
    return [os.fsdecode(line) for line in dict.fromkeys(lines) if line]


def _elf(content: bytes) -> Iterator[ObjectSection]:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        for section in ELFFile(io.BytesIO(content)).iter_sections():
            if section.name.startswith(_PREFIXES):
                start = section["sh_offset"]
                yield ObjectSection(section.name, content[start : start + section["sh_size"]])
    except ELFError:
        return


def _mach_o(content: bytes) -> Iterator[ObjectSection]:
    import lief

    lief.logging.disable()
    # The binaries are freed with `parsed`, so it needs a name for as long as they are in use.
    parsed = lief.MachO.parse(content, lief.MachO.ParserConfig.quick)
    for binary in parsed or ():
        for section in binary.sections:
            if name := _MACH_O_SECTIONS.get((str(section.segment_name), str(section.name))):
                yield ObjectSection(name, bytes(section.content))


def _coff(content: bytes) -> Iterator[ObjectSection]:
    import lief

    lief.logging.disable()
    binary = lief.PE.parse(content) if content.startswith(b"MZ") else lief.COFF.parse(content)
    if binary is None:
        return
    find_string = (
        binary.find_coff_string if isinstance(binary, lief.PE.Binary) else binary.find_string
    )
    for section in binary.sections:
        name = str(section.name)
        # A name of over eight bytes is in the string table, and `/4` gives its offset there.
        if name[:1] == "/" and name[1:].isdecimal() and (long_name := find_string(int(name[1:]))):
            name = long_name.string
        if name.startswith(_PREFIXES):
            yield ObjectSection(name, bytes(section.content))


def _wasm(content: bytes) -> Iterator[ObjectSection]:
    """Each section is an id and a sized block. A custom section's starts with its sized name."""
    stream = io.BytesIO(content[_WASM_HEADER_SIZE:])
    while section_id := stream.read(1):
        section = io.BytesIO(_sized_block(stream))
        if section_id[0] == _WASM_CUSTOM_SECTION:
            name = _sized_block(section).decode("latin-1")
            if name.startswith(_PREFIXES):
                yield ObjectSection(name, section.read())


def _sized_block(stream: io.BytesIO) -> bytes:
    """Reads a size, which is a 32-bit number in LEB128, and then that many bytes."""
    size = 0
    for shift in range(0, 32, 7):
        byte = int.from_bytes(stream.read(1))
        size |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return stream.read(size)
