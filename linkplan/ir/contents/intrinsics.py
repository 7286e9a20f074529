"""An overloaded intrinsic's name spells its types, as in `llvm.ssa.copy.p0s_struct.ts`."""

import re
from collections.abc import Mapping

from linkplan.ir.names import is_numbered, spell_bytes, unescape


def remangled(intrinsic: str, new_struct_names: Mapping[str, str]) -> str:
    """The intrinsic's name once the structs in its signature have these names."""
    spellings = {_mangled(old): _mangled(new) for old, new in new_struct_names.items()}
    if all(old == new for old, new in spellings.items()):
        return intrinsic
    longest_first = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    return spell_bytes(
        "@", re.sub(longest_first, lambda found: spellings[found[0]], _raw(intrinsic))
    )


def _mangled(struct: str) -> str:
    return f"s_{'' if is_numbered(struct) else _raw(struct)}s"


def _raw(name: str) -> str:
    return unescape(name[1:].strip('"'))
