"""The section in which a native object or a program carries its bitcode.

LIEF reads ELF too, but it takes a second to import, and pyelftools a tenth of that. Neither reads
WebAssembly.
"""

import io
from collections.abc import Iterator

from linkplan.bitcode.blocks import MAGIC
from linkplan.load.formats import ObjectFormat

# Those of `-ffat-lto-objects` and `-fembed-bitcode`. An object with both has its module twice.
_SECTIONS = (".llvm.lto", ".llvmbc")
_MACH_O_SECTION = ("__LLVM", "__bitcode")
_WASM_HEADER_SIZE = 8
_WASM_CUSTOM_SECTION = 0

Sections = Iterator[tuple[str, bytes]]


def bitcode_section(content: bytes, kind: ObjectFormat) -> bytes:
    """Empty if there is no such section, or if the object is too damaged to tell."""
    read = {"ELF": _elf, "Mach-O": _mach_o, "COFF": _coff, "WebAssembly": _wasm}[kind]
    try:
        found = [(name, section) for name, section in read(content) if MAGIC in section]
    except (OverflowError, RecursionError, ValueError):  # of offsets, links and names
        return b""
    best = min((name for name, _ in found), key=_SECTIONS.index, default="")
    return b"".join(section for name, section in found if name == best)


def _elf(content: bytes) -> Sections:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        for section in ELFFile(io.BytesIO(content)).iter_sections():
            if section.name in _SECTIONS:
                start = section["sh_offset"]
                yield section.name, content[start : start + section["sh_size"]]
    except ELFError:
        return


def _mach_o(content: bytes) -> Sections:
    import lief

    lief.logging.disable()
    # The binaries are freed with `parsed`, so it needs a name for as long as they are in use.
    parsed = lief.MachO.parse(content, lief.MachO.ParserConfig.quick)
    for binary in parsed or ():
        for section in binary.sections:
            if (section.segment_name, section.name) == _MACH_O_SECTION:
                yield ".llvmbc", bytes(section.content)


def _coff(content: bytes) -> Sections:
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
        if name in _SECTIONS:
            yield name, bytes(section.content)


def _wasm(content: bytes) -> Sections:
    """Each section is an id and a sized block. A custom section's starts with its sized name."""
    stream = io.BytesIO(content[_WASM_HEADER_SIZE:])
    while section_id := stream.read(1):
        section = io.BytesIO(_sized_block(stream))
        if section_id[0] == _WASM_CUSTOM_SECTION:
            name = _sized_block(section).decode("latin-1")
            if name in _SECTIONS:
                yield name, section.read()


def _sized_block(stream: io.BytesIO) -> bytes:
    """The size is a 32-bit number in LEB128."""
    size = 0
    for shift in range(0, 32, 7):
        byte = int.from_bytes(stream.read(1))
        size |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return stream.read(size)
