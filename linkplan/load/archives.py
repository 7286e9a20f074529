"""The members of a GNU, BSD or thin archive.

After an eight-byte magic, each member is a 60-byte header and its content, padded to an even
length. A long name is `/OFFSET` into the member `//` (GNU), or `#1/LENGTH`, with the name at the
start of the content (BSD). A thin archive has only headers, and its names are paths.
"""

import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path

from linkplan.diagnostics import LinkplanError, Place, failure
from linkplan.load.formats import Member, member_names
from linkplan.regexes import regex

_MAGIC_SIZE = 8
_HEADER = regex(rb"(?P<name>.{16}).{32}(?P<size>(?=\d+ *`\n).{10})`\n", re.DOTALL)
_LONG_NAME = regex(rb"([^\n\0]{1,4096}?)(?:/?\n|\0)")
_GNU_INDEX, _GNU_NAMES = b"/", b"//"
_BSD_INDEX = b"__.SYMDEF"
_TABLES = (_GNU_INDEX, _GNU_NAMES, b"/SYM64/", b"/<ECSYMBOLS>/")


def archive_members(archive: Member, folder: Path) -> list[Member]:
    """The members in order. A thin archive's paths start at `folder`, where the archive is."""
    entries = list(_ArchiveReader(archive.content, archive.name).entries())
    names = member_names(archive.name, (file for file, _ in entries))
    archive, members = archive._replace(is_in_archive=True), []
    for name, (file, stored) in zip(names, entries, strict=True):
        if stored is not None:
            members.append(archive.stored_member(name, stored))
        elif os.path.isfile(folder / file):  # noqa: PTH113 (Path.is_file raises on a long name)
            members.append(archive.listed_member(name, folder / file))
        else:
            raise failure(
                "invalid-archive",
                f"this thin archive lists `{file}`, which is not there",
                Place(archive.name),
                help="a thin archive holds only paths, so it must move together with its members",
            )
    return members


class _ArchiveReader:
    def __init__(self, content: bytes, name: str) -> None:
        self._content, self._name = content, name
        self._is_thin = content.startswith(b"!<thin>")
        self._long_names = b""

    def entries(self) -> Iterator[tuple[str, bytes | None]]:
        """Each member's file name and content, which is None in a thin archive."""
        position = _MAGIC_SIZE
        while position < len(self._content):
            header = _HEADER.match(self._content, position)
            if not header:
                raise self._corrupt(f"there is no member's header at byte {position}")
            label = header["name"].rstrip(b" ")
            is_stored = not self._is_thin or label in _TABLES
            end = header.end() + (int(header["size"]) if is_stored else 0)
            if end > len(self._content):
                raise self._corrupt(f"the member at byte {position} runs past its end")
            file, stored = self._split_name(label, self._content[header.end() : end])
            if position == _MAGIC_SIZE:
                self._check_index(file, stored)
            if file == _GNU_NAMES:
                self._long_names = stored
            elif file not in _TABLES and not file.startswith(_BSD_INDEX):
                yield os.fsdecode(file), stored if is_stored else None
            position = end + end % 2

    def _split_name(self, label: bytes, stored: bytes) -> tuple[bytes, bytes]:
        if label in _TABLES:
            return label, stored
        if found := re.fullmatch(rb"#1/(\d+)", label):
            length = int(found[1])
            if length > len(stored):
                raise self._corrupt("a member's name is longer than the member")
            return stored[:length].rstrip(b"\0"), stored[length:]
        if found := re.fullmatch(rb"/(\d+) */?", label):
            long_name = _LONG_NAME.match(self._long_names, int(found[1]))
            if not long_name:
                raise self._corrupt("a member's name is not in the table of names")
            return long_name[1], stored
        return label.removesuffix(b"/"), stored

    def _check_index(self, file: bytes, index: bytes) -> None:
        """Only the symbol index shows that an archive was cut between two members."""
        if file == _GNU_INDEX:
            entry, size = ">I", 4 * int.from_bytes(index[:4], "big")
        elif file in (_BSD_INDEX, _BSD_INDEX + b" SORTED"):
            entry, size = "<4xI", int.from_bytes(index[:4], "little")
        else:
            return
        entries = index[4 : 4 + size]
        if len(entries) != size or size % struct.calcsize(entry):
            raise self._corrupt("its symbol index is damaged")
        if any(offset >= len(self._content) for (offset,) in struct.iter_unpack(entry, entries)):
            raise self._corrupt("its symbol index lists a member past its end")

    def _corrupt(self, problem: str) -> LinkplanError:
        message = f"the archive is cut or corrupt: {problem}"
        return failure("invalid-archive", message, Place(self._name), help="build it again")
