"""Whether a data layout is well formed."""

from functools import lru_cache

from linkplan.regexes import regex

_PART = regex(
    r"[eE]|m:[a-z]|[SPAG]\d+|F[in]\d+|p[ue]*\d*(?:\(\w+\))?(?::\d+){2,4}|[ifv]\d+(?::\d+){1,2}"
    r"|a\d*(?::\d+){1,2}|s[\d:]*|n\d+(?::\d+)*|ni(?::\d+)+"
)
_LATER_PART = regex(r"(?![eEmSPAGFpifvasn])[a-zA-Z][\w:]*")


@lru_cache(maxsize=64)
def layout_fault(layout: str, *, is_open: bool = False) -> str:
    """What is wrong with it, or "". If `is_open`, it may have a later LLVM's kinds of part."""
    for part in layout.split("-") if layout else ():
        if not (_PART.fullmatch(part) or (is_open and _LATER_PART.fullmatch(part))):
            return f"the data layout has a bad part `{part}`"
        if part[0] in "pifva" and not all(map(_is_alignment, _alignments(part))):
            return f"the data layout has a bad part `{part}`: an alignment is 2^n bytes, in bits"
    return ""


def _alignments(part: str) -> list[str]:
    numbers = part.split(":")[1:]
    return numbers[1:3] if part[0] == "p" else numbers


def _is_alignment(bits: str) -> bool:
    return len(bits) < 8 and int(bits) % 8 == 0 and int(bits).bit_count() <= 1
