"""The oldest LLVM that can read a text module, judged by syntax that earlier ones lack.

This is asked of every input, so it looks at declarations and attribute groups first, and at bodies
only while that can still raise the answer. It gives a floor, never the exact producer.
"""

import re

from linkplan.ir.module import Module
from linkplan.ir.names import STRING
from linkplan.ir.tables.keywords import OPAQUE_POINTERS_SINCE

DEBUG_RECORDS_SINCE = 19
SIZELESS_LIFETIMES_SINCE = 22

# A version and a pattern, newest first.
_Marks = tuple[tuple[int, str], ...]
_ATTRIBUTE_MARKS: _Marks = (
    (22, "nocreateundeforpoison"),
    (21, r"captures\("),
    (21, "dead_on_return"),
    (21, "errnomem:"),
    (19, r"range\(i"),
    (19, r"initializes\("),
    (18, "dead_on_unwind"),
    (17, r"nofpclass\("),
    (16, r"memory\("),
    (15, r"allockind\("),
    (15, r"uwtable\("),
)
_BODY_MARKS: _Marks = (
    (20, "icmp samesign "),
    (DEBUG_RECORDS_SINCE, "#dbg_"),
    (19, "inbounds nuw "),
    (19, r"inrange\("),
    (18, "or disjoint "),
    (18, "zext nneg "),
)


def version_from_marks(module: Module) -> int | None:
    """None if LLVM 13 and 14 could have printed it, as far as the marks tell."""
    if lifetime_arity(module) == 1:
        return SIZELESS_LIFETIMES_SINCE
    version = OPAQUE_POINTERS_SINCE if module.typed_pointers is False else 0
    version = _newest_mark(" ".join(module.attribute_groups.values()), _ATTRIBUTE_MARKS, version)
    if not module.typed_pointers:  # every other mark came after typed pointers had gone
        symbols = module.symbols.values()
        headers = " ".join(f"{s.type} {s.parameters} {s.attributes}" for s in symbols)
        version = _newest_mark(headers, _ATTRIBUTE_MARKS, version)
        if version < _BODY_MARKS[0][0]:
            bodies = " ".join(s.content for s in symbols if isinstance(s.content, str))
            version = _newest_mark(bodies, _BODY_MARKS, version)
    return version or None


def lifetime_arity(module: Module) -> int | None:
    """How many arguments the module's lifetime markers take, if it has any."""
    for name in ("@llvm.lifetime.start.p0", "@llvm.lifetime.end.p0", "@llvm.lifetime.start.p5"):
        if marker := module.symbols.get(name) or module.symbols.get(f"{name}i8"):
            return 2 if marker.parameters.startswith("i64") else 1
    return None


def mentions(text: str, pattern: str) -> bool:
    """Whether `pattern` starts at a keyword, as opposed to inside a name or a string."""
    if not re.search(pattern, text):  # many times quicker than the scan below
        return False
    found = re.finditer(rf"{STRING}|(?<![-\w$.@%§!])(?P<mark>{pattern})", text)
    return any(match["mark"] for match in found)


def _newest_mark(text: str, marks: _Marks, known: int) -> int:
    for version, pattern in marks:
        if version > known and mentions(text, pattern):
            return version
    return known
