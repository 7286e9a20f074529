"""One input of a link, as llvm-link takes it: a module, or an archive that is first made one."""

from dataclasses import replace
from pathlib import Path
from typing import cast

from linkplan.bitcode.reader import is_bitcode
from linkplan.diagnostics import Place, warning
from linkplan.ir.module import Module
from linkplan.journal.log import Log
from linkplan.link.linker import Linker
from linkplan.link.options import LinkOptions
from linkplan.load.archives import archive_members
from linkplan.load.dialects.harmonize import harmonize
from linkplan.load.formats import is_archive
from linkplan.load.modules import load_module
from linkplan.toolchain.tools import Toolchain


def load_input(
    content: bytes,
    name: str,
    folder: Path,
    toolchain: Toolchain,
    log: Log,
    *,
    options: LinkOptions | None = None,
    ignore_non_bitcode: bool = False,
) -> Module:
    """`folder` holds the input. Of `options`, only what settles conflicts applies among members."""
    if not is_archive(content):
        return load_module(content, name)
    members = []
    for member in archive_members(content, name, folder):
        if ignore_non_bitcode and not is_bitcode(member.content):
            message = "this member is not bitcode, so it is left out"
            log.warn(warning("member-ignored", message, Place(member.name)))
        else:
            members.append(load_module(member.content, member.name))
    options = options or LinkOptions()
    whole = LinkOptions(duplicates=options.duplicates, target_mismatch=options.target_mismatch)
    linker = Linker(Module(name), log)
    for module in harmonize(members, toolchain, log):
        linker.link([cast(Module, module)], whole, None)
    return replace(linker.finish(), name=name)
