"""What a name in the IR is called in an object file."""

from linkplan.ir.names import spell_bytes, unescape
from linkplan.target.triple import architecture, object_format

VERBATIM = '@"\\01'  # the start of a name that gets no prefix


def global_prefix(triple: str) -> str:
    kind = object_format(triple)
    return "_" if kind == "Mach-O" or (kind, architecture(triple)) == ("COFF", "i386") else ""


def object_name(name: str, prefix: str) -> str:
    """`_f` for `@f`. Windows' suffixes for calling conventions are left out."""
    raw = unescape(name[1:].strip('"'))
    return raw[1:] if name.startswith(VERBATIM) else prefix + raw


def other_spelling(name: str, prefix: str) -> str | None:
    """The other name in the IR that gives the same symbol, if there is one."""
    symbol = object_name(name, prefix)
    if not name.startswith(VERBATIM):
        return spell_bytes("@", f"\x01{symbol}")
    return spell_bytes("@", symbol[len(prefix) :]) if symbol.startswith(prefix) else None
