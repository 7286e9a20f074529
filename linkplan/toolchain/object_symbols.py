"""The symbols that a generated object needs, and that its IR never named."""

import re

from linkplan.ir.module import Module
from linkplan.target.mangling import global_prefix, object_name
from linkplan.target.triple import object_format
from linkplan.toolchain.process import Produced
from linkplan.toolchain.tools import Toolchain

_LISTED_FORMATS = ("ELF", "Mach-O", "COFF", "Wasm")
_FROM_THE_LINKER = re.compile(
    r"_GLOBAL_OFFSET_TABLE_|\.TOC\.|_gp_disp|__gnu_local_gp|_TLS_MODULE_BASE_|_+ImageBase"
    r"|__(?:stack_pointer|indirect_function_table|(?:memory|table|tls)_base|tls_(?:size|align))"
)


def late_symbols(module: Module, made: Produced, toolchain: Toolchain) -> tuple[str, ...]:
    """As plain names in the IR would spell them. Without llvm-nm there is no telling."""
    listers = [tool for tool in toolchain.installed("llvm-nm") if tool.version >= made.version]
    if not listers or object_format(module.triple) not in _LISTED_FORMATS:
        return ()
    arguments = ["--undefined-only", "--format=just-symbols", "--quiet", "-"]
    listing = listers[0].run(arguments, f"the object of `{module.name}`", made.content)
    prefix = global_prefix(module.triple)
    named = {object_name(name, prefix) for name in module.symbols}
    late = []
    for symbol in listing.content.decode("latin-1").splitlines():
        bare = _undecorated(symbol, prefix)
        is_named = named & {symbol, bare, prefix + bare, symbol.removeprefix("__imp_")}
        if not is_named and not _FROM_THE_LINKER.fullmatch(symbol):
            late.append(bare.removeprefix(prefix))
    return tuple(late)


def _undecorated(symbol: str, prefix: str) -> str:
    """Without Windows' marks for imports and conventions: `__imp__f`, `_f@8`, `@f@8`, `f@@8`."""
    name = symbol.removeprefix("__imp_")
    return (prefix + name[1:] if name.startswith("@") else name).partition("@")[0]
