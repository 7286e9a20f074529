"""The symbols that a generated object needs, by llvm-nm, and which of them its IR never names."""

import re
from collections.abc import Iterable, Iterator

from linkplan.ir.module import Module
from linkplan.ir.names import label_prefix, object_name
from linkplan.toolchain.process import Produced
from linkplan.toolchain.tools import Toolchain

LISTED_FORMATS = ("ELF", "Mach-O", "COFF", "Wasm")

_FROM_THE_LINKER = (
    r"_GLOBAL_OFFSET_TABLE_|\.TOC\.|_gp_disp|__gnu_local_gp|_TLS_MODULE_BASE_|_+ImageBase"
    r"|__(?:stack_pointer|indirect_function_table|(?:memory|table|tls)_base|tls_(?:size|align))"
)


def undefined_symbols(made: Produced, file: str, toolchain: Toolchain) -> list[str]:
    """Nothing requires llvm-nm, so without it the list is empty."""
    listers = [tool for tool in toolchain.installed("llvm-nm") if tool.version >= made.version]
    if not listers:
        return []
    # Without the last flag it would list the bitcode that an object embeds, and not the code.
    arguments = ["-", "--undefined-only", "--format=just-symbols", "--quiet", "--no-llvm-bc"]
    return listers[0].run(arguments, file, made.content).content.decode("latin-1").splitlines()


def unnamed_in(module: Module, symbols: Iterable[str]) -> Iterator[str]:
    """The `symbols` of the module's object that its IR never names, spelled as in IR."""
    prefix = label_prefix(module.datalayout, module.triple)
    named = {object_name(name, prefix) for name in module.symbols}
    for symbol in symbols:
        bare = _undecorated(symbol, prefix)
        is_named = named & {symbol, bare, prefix + bare, symbol.removeprefix("__imp_")}
        if not is_named and not re.fullmatch(_FROM_THE_LINKER, symbol):
            yield bare.removeprefix(prefix)


def _undecorated(symbol: str, prefix: str) -> str:
    """Without Windows' marks for imports and conventions: `__imp__f`, `_f@8`, `@f@8`, `f@@8`."""
    name = symbol.removeprefix("__imp_")
    return (prefix + name[1:] if name.startswith("@") else name).partition("@")[0]
