"""A file's bytes as the modules in it. Each is named, and none is decoded.

An archive holds members, an object a section of bitcode, and bitcode one module or several:

    lib.a               lib.a(one.bc), lib.a(two.o)
    one.o               one.o
    program             program(module 1), program(module 2)
"""

import re
from pathlib import Path
from typing import NamedTuple

from linkplan.bitcode.blocks import MAGIC, is_bitcode, is_plainly_one_module
from linkplan.diagnostics import LinkplanError
from linkplan.load.formats import is_archive, object_format

_RUST_METADATA = ("(lib.rmeta)", "(lib.rmeta-link)")  # an .rlib's members that hold no code


class Part(NamedTuple):
    name: str
    content: bytes  # what is not IR stays as it is, to be refused or left out
    is_whole_file: bool = False
    member_file: Path | None = None  # where a thin archive's member was read from


def parts_of(content: bytes, name: str, folder: Path | None) -> list[Part]:
    """`folder` holds the file, for a thin archive's paths. Without it, no archive is opened."""
    return [part for file in stored_files(content, name, folder) for part in _modules(file)]


def stored_files(content: bytes, name: str, folder: Path | None) -> list[Part]:
    """An archive's members, or else the file itself. No object is opened."""
    if folder is None or not is_archive(content):
        return [Part(name, content, is_whole_file=True)]
    from linkplan.load.archives import archive_members

    return [
        Part(member.name, member.content, bool(member.path), member.path)
        for member in archive_members(content, name, folder)
        if not member.name.endswith(_RUST_METADATA)
    ]


def member_name(part: str, file: str) -> str:
    """`one.bc` for the part `lib.a(one.bc)` of `lib.a`, and "" for what is no archive's member."""
    found = re.fullmatch(rf"{re.escape(file)}\((?!module \d+\)$)(.*)\)(?:#\d+)?", part)
    return found[1] if found else ""


def _modules(file: Part) -> list[Part]:
    bitcode = file.content if is_bitcode(file.content) else _embedded_bitcode(file.content)
    modules = _split(bitcode, file.name) if bitcode else []
    if not modules or modules[0] is file.content:
        return [file]
    is_alone = len(modules) == 1
    return [
        Part(file.name if is_alone else f"{file.name}(module {n})", module, False, file.member_file)
        for n, module in enumerate(modules, 1)
    ]


def _embedded_bitcode(content: bytes) -> bytes:
    kind = object_format(content)
    if not kind or MAGIC not in content:  # a search is far quicker than opening the object
        return b""
    from linkplan.load.objects import bitcode_section

    return bitcode_section(content, kind)


def _split(bitcode: bytes, name: str) -> list[bytes]:
    if is_plainly_one_module(bitcode):
        return [bitcode]
    from linkplan.bitcode.reading.container import split_modules

    try:
        return split_modules(bitcode, name)
    except LinkplanError:
        return [bitcode] if is_bitcode(bitcode) else []  # decoding it says what is wrong
