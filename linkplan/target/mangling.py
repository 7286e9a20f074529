"""What a name in the IR is called in an object file."""

import re
from collections.abc import Iterable, Iterator

from linkplan.ir.module import Module
from linkplan.ir.names import object_name
from linkplan.target.triple import architecture, object_format

_FROM_THE_LINKER = (
    r"_GLOBAL_OFFSET_TABLE_|\.TOC\.|_gp_disp|__gnu_local_gp|_TLS_MODULE_BASE_|_+ImageBase"
    r"|__(?:stack_pointer|indirect_function_table|(?:memory|table|tls)_base|tls_(?:size|align))"
)


def global_prefix(triple: str) -> str:
    kind = object_format(triple)
    return "_" if kind == "Mach-O" or (kind, architecture(triple)) == ("COFF", "i386") else ""


def unnamed_in(module: Module, symbols: Iterable[str]) -> Iterator[str]:
    """The `symbols` of the module's object that its IR never names, spelled as in IR."""
    prefix = global_prefix(module.triple)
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
