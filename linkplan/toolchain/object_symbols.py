"""What llvm-nm says of a generated object."""

from linkplan.toolchain.process import Produced
from linkplan.toolchain.tools import Toolchain

LISTED_FORMATS = ("ELF", "Mach-O", "COFF", "Wasm")


def undefined_symbols(made: Produced, file: str, toolchain: Toolchain) -> list[str]:
    """Nothing requires llvm-nm, so without it the list is empty."""
    listers = [tool for tool in toolchain.installed("llvm-nm") if tool.version >= made.version]
    if not listers:
        return []
    # Without the last flag it would list the bitcode that an object embeds, and not the code.
    arguments = ["-", "--undefined-only", "--format=just-symbols", "--quiet", "--no-llvm-bc"]
    return listers[0].run(arguments, file, made.content).content.decode("latin-1").splitlines()
