"""What LLVM replaces in the declaration of an intrinsic when it reads a module.

It gives the function the attributes from its own tables, and derives the suffixes of an overloaded
name from the signature. A function such as `llvm.genx.lane.id`, which only some fork of LLVM knows,
keeps its name and its attributes. The word after `llvm.` tells the two apart.
"""

from linkplan.regexes import regex

_GENERIC_WORDS = """
    abs acos addressofreturnaddress adjust alloc allow annotation arithmetic asan asin assume atan
    atan2 bitreverse bswap call callbr canonicalize ceil clear_cache clmul codeview convert copysign
    coro cos cosh ctlz ctpop cttz dbg debugtrap donothing eh exp exp10 exp2 expect experimental fabs
    fake floor flt fma fmuladd fptosi fptoui fptrunc frameaddress frexp fshl fshr gcread gcroot
    gcwrite get hwasan icall init instrprof invariant is launder ldexp lifetime llrint llround load
    localaddress localescape localrecover log log10 log2 loop lrint lround masked matrix maximum
    maximumnum maxnum memcpy memmove memset minimum minimumnum minnum modf nearbyint objc objectsize
    pcmarker pow powi prefetch preserve protected pseudoprobe ptr ptrauth ptrmask public
    read_register read_volatile_register readcyclecounter readsteadycounter reloc reset
    returnaddress rint round roundeven sadd scmp sdiv seh set sideeffect sin sincos sincospi sinh
    smax smin smul sponentry sqrt ssa sshl ssub stackaddress stackguard stackprotector stackrestore
    stacksave start stepvector strip swift tan tanh test thread threadlocal trap trunc type uadd
    ubsantrap ucmp udiv umax umin umul ushl usub va_copy va_end va_start var vector vp vscale
    write_register xray
"""
_TARGET_WORDS = """
    aarch64 amdgcn arm bpf dx hexagon loongarch mips nvvm ppc r600 riscv s390 spv ve wasm x86 xcore
"""
_GENERIC, _TARGETS = frozenset(_GENERIC_WORDS.split()), frozenset(_TARGET_WORDS.split())

_FIRST_WORD = regex(r'@"?llvm\.(\w+)')
# The first suffix that spells a type, and all that follows it: `.p0.i64`, `.s_struct.pairs`.
_TYPE_SUFFIXES = regex(
    r"\.(?:(?:nx)?v\d+[a-z]|[aipf]\d|bf16|ppcf128|x86amx|x86mmx|s_|sl_"
    r"|t(?:spirv|aarch64|riscv|dx)\.).*"
)


def intrinsic_name(name: str) -> str | None:
    """The name without what the signature implies, or None if it is not an intrinsic's.

    `@llvm.memcpy.p0.p0.i64` gives `@llvm.memcpy`. A target's intrinsic keeps its whole name,
    because a suffix such as the `.f16` of a matrix operation may choose what it does.
    """
    word = found[1] if (found := _FIRST_WORD.match(name)) else ""
    if word in _GENERIC:
        return _TYPE_SUFFIXES.sub("", name).replace('"', "")
    return name if word in _TARGETS else None
