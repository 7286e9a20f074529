"""The words that bitcode's small numbers stand for. Optional words come with a space before."""

from collections.abc import Sequence

from linkplan.bitcode.reading.faults import Unknown, known


def numbered(text: str) -> dict[int, str]:
    """A table from words, in which a number says where the next ones start: `8 a b 20 c`."""
    table, number = {}, 0
    for word in text.split():
        if word[0].isdigit():
            number = int(word, 0)
        else:
            table[number] = word
            number += 1
    return table


def set_bits(flags: int, words: Sequence[str], what: str) -> list[str]:
    """The words of the bits that are set, lowest first."""
    if flags >> len(words):
        raise Unknown(f"{what} {flags:#x}")
    return [word for bit, word in enumerate(words) if flags >> bit & 1]


LINKAGES = numbered(
    "external 2 appending internal 7 extern_weak common private 12 available_externally"
    " 16 weak weak_odr linkonce linkonce_odr"
)
VISIBILITIES = ("", "hidden", "protected")
DLL_STORAGE = ("", "dllimport", "dllexport")
UNNAMED_ADDR = ("", "unnamed_addr", "local_unnamed_addr")
THREAD_LOCAL = (
    "",
    "thread_local",
    "thread_local(localdynamic)",
    "thread_local(initialexec)",
    "thread_local(localexec)",
)
COMDAT_KINDS = numbered("1 any exactmatch largest nodeduplicate samesize")
CODE_MODELS = numbered("1 tiny small kernel medium large")
SANITIZER_FLAGS = (
    "no_sanitize_address",
    "no_sanitize_hwaddress",
    "sanitize_memtag",
    "sanitize_address_dyninit",
)

CASTS = numbered(
    "trunc zext sext fptoui fptosi uitofp sitofp fptrunc fpext ptrtoint inttoptr bitcast"
    " addrspacecast ptrtoaddr"
)
PREDICATES = numbered(
    "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true"
    " 32 eq ne ugt uge ult ule sgt sge slt sle"
)
ORDERINGS = numbered("1 unordered monotonic acquire release acq_rel seq_cst")
ATOMIC_OPERATIONS = numbered(
    "xchg add sub and nand or xor max min umax umin fadd fsub fmax fmin uinc_wrap udec_wrap"
    " usub_cond usub_sat fmaximum fminimum"
)
GEP_FLAGS = {
    0: "", 1: " inbounds", 2: " nusw", 3: " inbounds",
    4: " nuw", 5: " inbounds nuw", 6: " nusw nuw", 7: " inbounds nuw",
}  # fmt: skip
FLOATING_KINDS = frozenset({"half", "bfloat", "float", "double", "x86_fp80", "fp128", "ppc_fp128"})

_INTEGER_OPERATORS = numbered("add sub mul udiv sdiv urem srem shl lshr ashr and or xor")
_FLOATING_OPERATORS = numbered("fadd fsub fmul 4 fdiv 6 frem")
_WRAPPING = ("nuw", "nsw")
_FLAGS = {
    **dict.fromkeys(("add", "sub", "mul", "shl", "trunc"), _WRAPPING),
    **dict.fromkeys(("udiv", "sdiv", "lshr", "ashr"), ("exact",)),
    **dict.fromkeys(("zext", "uitofp"), ("nneg",)),
    "or": ("disjoint",),
    "icmp": ("samesign",),
}
_FAST_MATH = ("fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc")
_TAKES_FAST_MATH = {*_FLOATING_OPERATORS.values(), "fcmp", "fptrunc", "fpext"}

_CONVENTIONS = numbered("""
    8 fastcc coldcc ghccc 13 anyregcc preserve_mostcc preserve_allcc swiftcc cxx_fast_tlscc tailcc
    cfguard_checkcc swifttailcc preserve_nonecc
    64 x86_stdcallcc x86_fastcallcc arm_apcscc arm_aapcscc arm_aapcs_vfpcc msp430_intrcc
    x86_thiscallcc ptx_kernel ptx_device 75 spir_func spir_kernel intel_ocl_bicc x86_64_sysvcc
    win64cc x86_vectorcallcc hhvmcc hhvm_ccc x86_intrcc avr_intrcc avr_signalcc 87 amdgpu_vs
    amdgpu_gs amdgpu_ps amdgpu_cs amdgpu_kernel x86_regcallcc amdgpu_hs 95 amdgpu_ls amdgpu_es
    aarch64_vector_pcs aarch64_sve_vector_pcs 100 amdgpu_gfx
    102 aarch64_sme_preservemost_from_x0 aarch64_sme_preservemost_from_x2 amdgpu_cs_chain
    amdgpu_cs_chain_preserve m68k_rtdcc graalcc 110 riscv_vector_cc aarch64_sme_preservemost_from_x1
    124 amdgpu_gfx_whole_wave cheriot_compartmentcallcc cheriot_compartmentcalleecc
    cheriot_librarycallcc
""") | {112 + step: f"riscv_vls_cc({32 << step})" for step in range(12)}
# The first convention that each version cannot name, but for the one out of sequence.
_FIRST_UNNAMED = {13: 101, 14: 101, 15: 101, 16: 104, 17: 106, 18: 108, 19: 112, 20: 112, 21: 124}
_WEBKIT_JS, _PRESERVE_NONE = 12, 21


def calling_convention(number: int, version: int) -> str:
    if not number:
        return ""
    if number == _WEBKIT_JS and version < 18:
        return " webkit_jscc"
    too_new = number >= _FIRST_UNNAMED.get(version, 1024) or (
        number == _PRESERVE_NONE and version < 19
    )
    return f" cc{number}" if too_new or number not in _CONVENTIONS else f" {_CONVENTIONS[number]}"


def fast_math(flags: int) -> str:
    words = set_bits(flags, _FAST_MATH, "fast-math flags")
    if flags & 1 or flags == 0xFE:
        return " fast"
    return "".join(f" {word}" for word in sorted(words, key=lambda word: word != "reassoc"))


def with_flags(opcode: str, flags: int) -> str:
    if opcode in _TAKES_FAST_MATH:
        return opcode + fast_math(flags)
    return " ".join([opcode, *set_bits(flags, _FLAGS.get(opcode, ()), f"`{opcode}` flags")])


def binary_operator(code: int, floating: bool, flags: int) -> str:
    opcode = known(_FLOATING_OPERATORS if floating else _INTEGER_OPERATORS, code, "operator")
    return with_flags(opcode, flags)


def comparison(predicate: int, flags: int) -> str:
    opcode = with_flags("icmp" if predicate >= 32 else "fcmp", flags)
    return f"{opcode} {known(PREDICATES, predicate, 'predicate')}"


ALIGNMENTS = (0, *(1 << power for power in range(33)))
ALIGN_CLAUSES = tuple(f", align {size}" if size else "" for size in ALIGNMENTS)
