"""The keyword attributes of functions, parameters and results, and the words of their arguments."""

from typing import Literal, NamedTuple

from linkplan.ir.tables.keywords import CURRENT, OLDEST, Enumeration

# Where an attribute may stand. A row combines them with `|`.
FUNCTION, PARAMETER, RESULT = 1, 2, 4
VALUE = PARAMETER | RESULT

Argument = Literal[
    "",
    "alignment",  # align 8
    "bytes",  # dereferenceable(16)
    "type",  # byval(i32)
    "range",  # range(i8 0, 2)
    "ranges",  # initializes((0, 4), (8, 12))
    "pair",  # allocsize(0,1), where the second is optional
    "unwind table",  # uwtable(sync), where the argument is optional
    "memory",  # memory(read, argmem: readwrite)
    "captures",  # captures(address, ret: provenance)
    "float classes",  # nofpclass(nan inf)
    "allocation kinds",  # allockind("alloc,zeroed")
]
# The types of parameter or result that it suits. A plural also admits vectors.
Suits = Literal["", "pointer", "pointers", "integer", "integers", "floats"]
# What inlining a call does with a function attribute. `alwaysinline` overrides the refusals, but
# for `never`, `strict` and `unknown`.
InliningRule = Literal[
    "",  # nothing
    "never",  # a callee that has it, or has a parameter that does, is not inlined
    "only forced",  # likewise
    "equal",  # the call is inlined only if both functions have the same, or neither has it
    "unknown",  # likewise, for a keyword that has no row
    "denormals",  # likewise, but a callee's `dynamic` mode suits any caller
    "required",  # a callee that has it goes only into a caller that has it
    "strict",  # likewise
    "builtin",  # likewise, or into one that is `"no-builtins"`
    "inherited",  # likewise, and a caller that is forced to take the callee gains it
    "both",  # the caller keeps it only if the callee has it too
    "either",  # the caller gains it from the callee
    "least",  # the caller gets the smaller number, or the only one
    "greatest",  # the caller gets the larger number, or none if either has none
]


class AttributeKind(NamedTuple):
    name: str
    code: int
    places: int
    argument: Argument = ""
    suits: Suits = ""
    inlining: InliningRule = ""
    since: int = OLDEST
    until: int = CURRENT  # the last LLVM to write it; later ones still read it


_Row = AttributeKind
_ROWS = (
    _Row("align", 1, FUNCTION | VALUE, "alignment", "pointers"),
    _Row("alwaysinline", 2, FUNCTION),
    _Row("byval", 3, PARAMETER, "type", "pointer"),
    _Row("inlinehint", 4, FUNCTION),
    _Row("inreg", 5, VALUE),
    _Row("minsize", 6, FUNCTION),
    _Row("naked", 7, FUNCTION, inlining="never"),
    _Row("nest", 8, PARAMETER, suits="pointer"),
    _Row("noalias", 9, VALUE, suits="pointer"),
    _Row("nobuiltin", 10, FUNCTION),
    _Row("nocapture", 11, PARAMETER, suits="pointer", until=20),
    _Row("noduplicate", 12, FUNCTION, inlining="never"),
    _Row("noimplicitfloat", 13, FUNCTION, inlining="either"),
    _Row("noinline", 14, FUNCTION),
    _Row("nonlazybind", 15, FUNCTION),
    _Row("noredzone", 16, FUNCTION),
    _Row("noreturn", 17, FUNCTION),
    _Row("nounwind", 18, FUNCTION),
    _Row("optsize", 19, FUNCTION),
    _Row("readnone", 20, FUNCTION | PARAMETER, suits="pointer"),
    _Row("readonly", 21, FUNCTION | PARAMETER, suits="pointer"),
    _Row("returned", 22, PARAMETER),
    _Row("returns_twice", 23, FUNCTION, inlining="never"),
    _Row("signext", 24, VALUE, suits="integer"),
    _Row("alignstack", 25, FUNCTION | VALUE, "alignment"),
    _Row("ssp", 26, FUNCTION),
    _Row("sspreq", 27, FUNCTION),
    _Row("sspstrong", 28, FUNCTION),
    _Row("sret", 29, PARAMETER, "type", "pointer"),
    _Row("sanitize_address", 30, FUNCTION, inlining="equal"),
    _Row("sanitize_thread", 31, FUNCTION, inlining="equal"),
    _Row("sanitize_memory", 32, FUNCTION, inlining="equal"),
    _Row("uwtable", 33, FUNCTION, "unwind table"),
    _Row("zeroext", 34, VALUE, suits="integer"),
    _Row("builtin", 35, FUNCTION),
    _Row("cold", 36, FUNCTION),
    _Row("optnone", 37, FUNCTION),
    _Row("inalloca", 38, PARAMETER, "type", "pointer", inlining="never"),
    _Row("nonnull", 39, VALUE, suits="pointer"),
    _Row("jumptable", 40, FUNCTION),
    _Row("dereferenceable", 41, VALUE, "bytes", "pointer"),
    _Row("dereferenceable_or_null", 42, VALUE, "bytes", "pointer"),
    _Row("convergent", 43, FUNCTION),
    _Row("safestack", 44, FUNCTION, inlining="equal"),
    _Row("argmemonly", 45, FUNCTION, until=15),
    _Row("swiftself", 46, PARAMETER),
    _Row("swifterror", 47, PARAMETER, suits="pointer", inlining="never"),
    _Row("norecurse", 48, FUNCTION),
    _Row("inaccessiblememonly", 49, FUNCTION, until=15),
    _Row("inaccessiblemem_or_argmemonly", 50, FUNCTION, until=15),
    _Row("allocsize", 51, FUNCTION, "pair"),
    _Row("writeonly", 52, FUNCTION | PARAMETER),
    _Row("speculatable", 53, FUNCTION),
    _Row("strictfp", 54, FUNCTION, inlining="strict"),
    _Row("sanitize_hwaddress", 55, FUNCTION, inlining="equal"),
    _Row("nocf_check", 56, FUNCTION),
    _Row("optforfuzzing", 57, FUNCTION),
    _Row("shadowcallstack", 58, FUNCTION, inlining="equal"),
    _Row("speculative_load_hardening", 59, FUNCTION, inlining="either"),
    _Row("immarg", 60, PARAMETER),
    _Row("willreturn", 61, FUNCTION),
    _Row("nofree", 62, FUNCTION | PARAMETER),
    _Row("nosync", 63, FUNCTION),
    _Row("sanitize_memtag", 64, FUNCTION, inlining="equal"),
    _Row("preallocated", 65, FUNCTION | PARAMETER, "type", "pointer", inlining="never"),
    _Row("nomerge", 66, FUNCTION),
    _Row("null_pointer_is_valid", 67, FUNCTION, inlining="inherited"),
    _Row("noundef", 68, VALUE),
    _Row("byref", 69, PARAMETER, "type", "pointer"),
    _Row("mustprogress", 70, FUNCTION, inlining="both"),
    _Row("nocallback", 71, FUNCTION),
    _Row("hot", 72, FUNCTION),
    _Row("noprofile", 73, FUNCTION, inlining="equal"),
    _Row("vscale_range", 74, FUNCTION, "pair"),
    _Row("swiftasync", 75, PARAMETER, inlining="never"),
    _Row("nosanitize_coverage", 76, FUNCTION),
    _Row("elementtype", 77, PARAMETER, "type", "pointer"),
    _Row("disable_sanitizer_instrumentation", 78, FUNCTION, since=14),
    _Row("nosanitize_bounds", 79, FUNCTION, since=15),
    _Row("allocalign", 80, PARAMETER, suits="integer", since=15),
    _Row("allocptr", 81, PARAMETER, suits="pointer", since=15),
    _Row("allockind", 82, FUNCTION, "allocation kinds", since=15),
    _Row("presplitcoroutine", 83, FUNCTION, inlining="never", since=15),
    _Row("fn_ret_thunk_extern", 84, FUNCTION, since=15),
    _Row("skipprofile", 85, FUNCTION, since=16),
    _Row("memory", 86, FUNCTION, "memory", since=16),
    _Row("nofpclass", 87, VALUE, "float classes", "floats", since=17),
    _Row("optdebug", 88, FUNCTION, since=18),
    _Row("writable", 89, PARAMETER, suits="pointer", since=18),
    _Row("coro_only_destroy_when_complete", 90, FUNCTION, since=18),
    _Row("dead_on_unwind", 91, PARAMETER, suits="pointer", since=18),
    _Row("range", 92, VALUE, "range", "integers", since=19),
    _Row("sanitize_numerical_stability", 93, FUNCTION, inlining="equal", since=19),
    _Row("initializes", 94, PARAMETER, "ranges", "pointer", since=19),
    _Row("hybrid_patchable", 95, FUNCTION, since=19),
    _Row("sanitize_realtime", 96, FUNCTION, inlining="equal", since=20),
    _Row("sanitize_realtime_blocking", 97, FUNCTION, inlining="equal", since=20),
    _Row("coro_elide_safe", 98, FUNCTION, since=20),
    _Row("noext", 99, VALUE, since=20),
    _Row("nodivergencesource", 100, FUNCTION, since=20),
    _Row("sanitize_type", 101, FUNCTION, inlining="equal", since=20),
    _Row("captures", 102, PARAMETER, "captures", "pointer", since=21),
    _Row("dead_on_return", 103, PARAMETER, suits="pointer", since=21),
    _Row("sanitize_alloc_token", 104, FUNCTION, since=22),
    _Row("nocreateundeforpoison", 105, FUNCTION, since=22),
)
ATTRIBUTES = {row.name: row for row in _ROWS}
STACK_GUARDS = ("ssp", "sspstrong", "sspreq")  # from the weakest; a function has at most one

# The string attributes that matter to inlining, apart from a target's features and SME's.
STRING_ATTRIBUTES: dict[str, InliningRule] = {
    '"amdgpu-dx10-clamp"': "equal",
    '"amdgpu-ieee"': "equal",
    '"approx-func-fp-math"': "both",
    '"branch-protection-pauth-lr"': "equal",
    '"coroutine.presplit"': "never",
    '"denormal-fp-math"': "denormals",
    '"denormal-fp-math-f32"': "denormals",
    '"less-precise-fpmad"': "both",
    '"loader-replaceable"': "only forced",
    '"micromips"': "required",
    '"min-legal-vector-width"': "greatest",
    '"mips16"': "required",
    '"no-builtin-*"': "builtin",
    '"no-builtins"': "required",
    '"no-infs-fp-math"': "both",
    '"no-jump-tables"': "either",
    '"no-nans-fp-math"': "both",
    '"no-signed-zeros-fp-math"': "both",
    '"probe-stack"': "either",
    '"profile-sample-accurate"': "either",
    '"sign-return-address"': "equal",
    '"sign-return-address-key"': "equal",
    '"stack-probe-size"': "least",
    '"unsafe-fp-math"': "both",
    '"use-sample-profile"': "equal",
}


def inlining_rule(key: str) -> InliningRule:
    """For a keyword, or for a string attribute's key with its quotes."""
    if key[0] != '"':
        return ATTRIBUTES[key].inlining if key in ATTRIBUTES else "unknown"
    return STRING_ATTRIBUTES.get('"no-builtin-*"' if key.startswith('"no-builtin-') else key, "")


UNWIND_TABLES = Enumeration("kind of unwind table", "1 sync async", since=15)
MEMORY_ACCESS = Enumeration("kind of access", "none read write readwrite")
# In bitcode, two bits for each location that the LLVM has, in this order. The text gives `other`
# as the access that has no location.
MEMORY_LOCATIONS = Enumeration(
    "memory location",
    "argmem inaccessiblemem errnomem>=21 other target_mem0>=22 target_mem1>=22",
    since=16,
)
# In these three, a code is a mask.
CAPTURES = Enumeration("capture", "none address_is_null 3 address 4 read_provenance 12 provenance")
FLOAT_CLASSES = Enumeration(  # in the order in which LLVM tries them when it prints
    "floating-point class",
    "1023 all 3 nan 1 snan 2 qnan 516 inf 4 ninf 512 pinf 96 zero 32 nzero 64 pzero"
    " 144 sub 16 nsub 128 psub 264 norm 8 nnorm 256 pnorm",
)
ALLOCATION_KINDS = Enumeration(
    "kind of allocation", "1 alloc 2 realloc 4 free 8 uninitialized 16 zeroed 32 aligned"
)
# These say how an argument or a result is passed, so a call must have the same as its callee.
OF_THE_CALLING_CONVENTION = frozenset(
    "byref byval inalloca inreg nest preallocated signext sret swiftasync swifterror swiftself"
    " zeroext".split()
)
