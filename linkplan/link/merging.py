"""Several modules as one, as an archive's members are before they join a link."""

from collections.abc import Sequence

from linkplan.ir.input_file import InputFile
from linkplan.ir.layout import Layout
from linkplan.journal.log import Log
from linkplan.link.linker import Linker
from linkplan.link.options import LinkOptions
from linkplan.link.sources import Source
from linkplan.load.dialects.harmonize import link_in_one_dialect
from linkplan.toolchain.tools import Toolchain


def merged(
    empty: InputFile, members: list[InputFile], options: LinkOptions, toolchain: Toolchain, log: Log
) -> Layout:
    def link(in_dialect: Sequence[Source]) -> Layout:
        linker = Linker(empty, log)
        for member in in_dialect:
            linker.link([member], options, None)
        return linker.finish()

    return link_in_one_dialect(members, toolchain, log, link)
