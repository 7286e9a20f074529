"""Function attributes as a plan writes them: `nounwind`, `memory(none)`, `frame-pointer=all`."""

import re
from collections.abc import Iterable

from linkplan.diagnostics import did_you_mean, failure
from linkplan.ir.attributes import attribute_key
from linkplan.ir.module import Module
from linkplan.ir.names import quote

# LangRef's keywords for functions, by the first LLVM that reads them.
_KEYWORDS_SINCE = {
    13: """alignstack allocsize alwaysinline argmemonly cold convergent hot inaccessiblememonly
        inaccessiblemem_or_argmemonly inlinehint jumptable minsize mustprogress naked nobuiltin
        nocallback nocf_check noduplicate nofree noimplicitfloat noinline nomerge nonlazybind
        noprofile norecurse noredzone noreturn nosanitize_coverage nosync nounwind
        null_pointer_is_valid optforfuzzing optnone optsize readnone readonly returns_twice
        safestack sanitize_address sanitize_hwaddress sanitize_memory sanitize_memtag
        sanitize_thread shadowcallstack speculatable speculative_load_hardening ssp sspreq
        sspstrong strictfp uwtable vscale_range willreturn writeonly""",
    14: "disable_sanitizer_instrumentation",
    15: "allockind fn_ret_thunk_extern nosanitize_bounds presplitcoroutine",
    16: "memory skipprofile",
    18: "optdebug",
    19: "sanitize_numerical_stability",
    20: "nodivergencesource sanitize_realtime sanitize_realtime_blocking sanitize_type",
}
_FIRST_VERSION = {word: age for age, words in _KEYWORDS_SINCE.items() for word in words.split()}
_NEED_ARGUMENTS = ("alignstack", "allockind", "allocsize", "memory", "vscale_range")
_KEYWORD = re.compile(r'(\w+)(\((?:[\w ,:]+|"[\w,]+")\))?', re.ASCII)
_EXCLUSIVE = [
    {"alwaysinline", "noinline"},
    {"alwaysinline", "optnone"},
    {"optnone", "optsize"},
    {"optnone", "minsize"},
    {"optnone", "optdebug"},
    {"hot", "cold"},
    {"ssp", "sspstrong", "sspreq"},
    {"readnone", "readonly", "writeonly"},
]


def spell_attribute(written: str) -> str:
    """The attribute as the IR spells it. Raises ValueError for a keyword that LLVM lacks."""
    keyword = _KEYWORD.fullmatch(written)
    if keyword is None:
        key, equals, value = (part.strip().strip('"') for part in written.partition("="))
        if not key or "(" in key or key in _FIRST_VERSION:
            raise ValueError(f"`{written}` is neither `keyword`, `keyword(...)` nor `key=value`")
        return f"{quote(key)}={quote(value)}" if equals else quote(key)
    if keyword[1] not in _FIRST_VERSION:
        hint = did_you_mean(keyword[1], _FIRST_VERSION) or f"for a string one, write `{written}=`"
        raise ValueError(f"`{keyword[1]}` is not a function attribute; {hint}")
    if keyword[1] != "uwtable" and bool(keyword[2]) != (keyword[1] in _NEED_ARGUMENTS):
        raise ValueError(f"`{keyword[1]}` takes {'no ' if keyword[2] else ''}arguments")
    return written


def with_attribute(attributes: list[str], added: str) -> list[str]:
    """`added` displaces its earlier value, and what LLVM does not allow beside it."""
    key = attribute_key(added)
    displaced = {key}.union(*(group for group in _EXCLUSIVE if key in group))
    result = [*(item for item in attributes if attribute_key(item) not in displaced), added]
    return with_attribute(result, "noinline") if key == "optnone" else result


def check_version(attributes: Iterable[str], module: Module) -> None:
    """No LLVM reads typed pointers beside the newest keywords."""
    for attribute in attributes:
        first = _FIRST_VERSION.get(attribute_key(attribute), 0)
        if module.typed_pointers and first > 15:
            message = f"`{attribute}` is new in LLVM {first}, and this module has typed pointers"
            raise failure("invalid-pass-option", message)
