"""Sets of keywords that bitcode stores as numbers, and the sets for symbols and types."""

from typing import NamedTuple

OLDEST = 13  # the oldest LLVM whose text is read and written
NEWEST = 22  # the newest LLVM that the tables describe
CURRENT = 999  # the last version of what no LLVM has retired


class Word(NamedTuple):
    name: str
    code: int
    since: int = OLDEST
    until: int = CURRENT


class Enumeration:
    """Made from a list of names, whose codes count up from 0 or from the last number in the list.

    In `8 fastcc coldcc 12 webkit_jscc<=17 21 preserve_nonecc>=19`, `coldcc` is 9, LLVM 17 is the
    last to have `webkit_jscc`, and LLVM 19 the first to have `preserve_nonecc`.
    """

    def __init__(self, what: str, listed: str, *, prefix: str = "", since: int = OLDEST) -> None:
        self.what = what  # for messages
        self.words: dict[str, Word] = {}
        code = 0
        for entry in listed.split():
            if entry[0].isdigit():
                code = int(entry, 0)
                continue
            entry, _, last = entry.partition("<=")
            name, _, first = entry.partition(">=")
            name = prefix + name
            self.words[name] = Word(name, code, int(first or since), int(last or CURRENT))
            code += 1
        self.codes = {name: word.code for name, word in self.words.items()}
        self.names = {code: name for name, code in self.codes.items()}  # of two, the later

    def __contains__(self, name: object) -> bool:
        return name in self.words

    def name_in(self, version: int, code: int) -> str | None:
        """What that LLVM calls the code, if it has a name for it."""
        words = (word for word in self.words.values() if word.code == code)
        return next((word.name for word in words if word.since <= version <= word.until), None)


# Code 0 stands for no keyword where a list starts at 1.
LINKAGES = Enumeration(
    "linkage",
    "external 2 appending internal 7 extern_weak common private 12 available_externally"
    " 16 weak weak_odr linkonce linkonce_odr",
)
VISIBILITIES = Enumeration("visibility", "1 hidden protected")
DLL_STORAGE = Enumeration("DLL storage class", "1 dllimport dllexport")
UNNAMED_ADDR = Enumeration("kind of `unnamed_addr`", "1 unnamed_addr local_unnamed_addr")
THREAD_LOCAL = Enumeration(
    "thread-local model",
    "1 thread_local thread_local(localdynamic) thread_local(initialexec) thread_local(localexec)",
)
COMDAT_KINDS = Enumeration("kind of comdat", "1 any exactmatch largest nodeduplicate samesize")
CODE_MODELS = Enumeration("code model", "1 tiny small kernel medium large", since=18)
CODE_MODELS_BY_FLAG = dict(enumerate(CODE_MODELS.words))  # the module flag counts from 0
SANITIZER_FLAGS = Enumeration(  # each code is the number of a bit
    "sanitizer flag",
    "no_sanitize_address no_sanitize_hwaddress sanitize_memtag sanitize_address_dyninit",
    since=15,
)

CALLING_CONVENTIONS = Enumeration(
    "calling convention",
    """
    ccc 8 fastcc coldcc ghccc 12 webkit_jscc<=17 anyregcc preserve_mostcc preserve_allcc swiftcc
    cxx_fast_tlscc tailcc cfguard_checkcc swifttailcc preserve_nonecc>=19
    64 x86_stdcallcc x86_fastcallcc arm_apcscc arm_aapcscc arm_aapcs_vfpcc msp430_intrcc
    x86_thiscallcc ptx_kernel ptx_device 75 spir_func spir_kernel intel_ocl_bicc x86_64_sysvcc
    win64cc x86_vectorcallcc hhvmcc hhvm_ccc x86_intrcc avr_intrcc avr_signalcc 87 amdgpu_vs
    amdgpu_gs amdgpu_ps amdgpu_cs amdgpu_kernel x86_regcallcc amdgpu_hs 95 amdgpu_ls amdgpu_es
    aarch64_vector_pcs aarch64_sve_vector_pcs 100 amdgpu_gfx
    102 aarch64_sme_preservemost_from_x0>=16 aarch64_sme_preservemost_from_x2>=16
    amdgpu_cs_chain>=17 amdgpu_cs_chain_preserve>=17 m68k_rtdcc>=18 graalcc>=18
    110 riscv_vector_cc>=19 aarch64_sme_preservemost_from_x1>=19
    riscv_vls_cc(32)>=21 riscv_vls_cc(64)>=21 riscv_vls_cc(128)>=21 riscv_vls_cc(256)>=21
    riscv_vls_cc(512)>=21 riscv_vls_cc(1024)>=21 riscv_vls_cc(2048)>=21 riscv_vls_cc(4096)>=21
    riscv_vls_cc(8192)>=21 riscv_vls_cc(16384)>=21 riscv_vls_cc(32768)>=21 riscv_vls_cc(65536)>=21
    amdgpu_gfx_whole_wave>=22 cheriot_compartmentcallcc>=22 cheriot_compartmentcalleecc>=22
    cheriot_librarycallcc>=22
    """,
)

# The types that are one word, by their record in the type table.
WORD_TYPES = Enumeration(
    "type",
    "2 void float double label 10 half 13 x86_fp80 fp128 ppc_fp128 metadata x86_mmx<=19"
    " 22 token bfloat x86_amx",
)
FLOAT_WIDTHS = {
    "half": 16, "bfloat": 16, "float": 32, "double": 64, "x86_fp80": 80, "fp128": 128,
    "ppc_fp128": 128,
}  # fmt: skip
OPAQUE_POINTERS_SINCE = 15
RETAINED_IMPORTS_SINCE = 17  # before, a compile unit listed the `using`s of its functions
TYPED_POINTERS_UNTIL = 16
TARGET_TYPES_SINCE = 16
