"""The bare words of IR text, from LLVM 13 to 22, by where they may stand."""

import re

from linkplan.ir.body.opcodes import OPCODES
from linkplan.ir.syntax import TOKEN


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ATTRIBUTES = _words("""
    align alignstack allocalign allockind allocptr allocsize alwaysinline argmemonly builtin byref
    byval captures cold convergent coro_elide_safe coro_only_destroy_when_complete dead_on_return
    dead_on_unwind dereferenceable dereferenceable_or_null disable_sanitizer_instrumentation
    elementtype fn_ret_thunk_extern hot hybrid_patchable immarg inaccessiblemem_or_argmemonly
    inaccessiblememonly inalloca initializes inlinehint inreg jumptable memory minsize mustprogress
    naked nest noalias nobuiltin nocallback nocapture nocf_check nocreateundeforpoison
    nodivergencesource noduplicate noext nofpclass nofree noimplicitfloat noinline nomerge
    nonlazybind nonnull noprofile norecurse noredzone noreturn nosanitize_bounds nosanitize_coverage
    nosync noundef nounwind null_pointer_is_valid optdebug optforfuzzing optnone optsize
    preallocated presplitcoroutine range readnone readonly returned returns_twice safestack
    sanitize_address sanitize_alloc_token sanitize_hwaddress sanitize_memory sanitize_memtag
    sanitize_numerical_stability sanitize_realtime sanitize_realtime_blocking
    sanitize_realtime_unsafe sanitize_thread sanitize_type shadowcallstack signext skipprofile
    speculatable speculative_load_hardening sret ssp sspreq sspstrong strictfp swiftasync swifterror
    swiftself uwtable vscale_range willreturn writable writeonly zeroext
""")
VARIABLE_PROPERTIES = _words("""
    code_model no_sanitize_address no_sanitize_hwaddress sanitize_address_dyninit sanitize_memtag
""")
# `fastcc`, `cc 10`, `cc10`, and the targets' own.
CALLING_CONVENTION = re.compile(r"\w*cc\d*|(?:aarch64|amdgpu|ptx|spir)_\w+")
FAST_MATH = _words("fast nnan ninf nsz arcp contract afn reassoc")
FLAGS = FAST_MATH | _words("nuw nsw nusw exact disjoint nneg samesign inbounds")
PREDICATES = {
    "icmp": _words("eq ne ugt uge ult ule sgt sge slt sle"),
    "fcmp": _words("false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"),
}
ORDERINGS = _words("unordered monotonic acquire release acq_rel seq_cst")
ATOMIC_OPERATIONS = _words("""
    xchg add sub and nand or xor max min umax umin fadd fsub fmax fmin fmaximum fminimum uinc_wrap
    udec_wrap usub_cond usub_sat
""")
ASM_FLAGS = _words("sideeffect alignstack inteldialect unwind")
FLOAT_TYPES = _words("half bfloat float double fp128 x86_fp80 ppc_fp128")

NODE_KINDS = _words("""
    DIArgList DIAssignID DIBasicType DICommonBlock DICompileUnit DICompositeType DIDerivedType
    DIEnumerator DIExpression DIFile DIFixedPointType DIGenericSubrange DIGlobalVariable
    DIGlobalVariableExpression DIImportedEntity DILabel DILexicalBlock DILexicalBlockFile
    DILocalVariable DILocation DIMacro DIMacroFile DIModule DINamespace DIObjCProperty DIStringType
    DISubprogram DISubrange DISubrangeType DISubroutineType DITemplateTypeParameter
    DITemplateValueParameter GenericDINode
""")
NODE_FIELDS = _words("""
    align allocated annotations apinotes arg associated atomGroup atomRank attributes baseType bias
    bitStride cc checksum checksumkind column configMacros containingType coroSuspendIdx count
    dataLocation dataSize debugInfoForProfiling declaration defaulted denominator directory
    discriminator dwarfAddressSpace dwoId elements emissionKind encoding entity enumKind enums
    exportSymbols expr extraData factor file filename flags getter globals header identifier imports
    includePath inlinedAt isArtificial isDecl isDefinition isImplicitCode isLocal isOptimized
    isUnsigned keyInstructions kind language line linkageName lowerBound macros name nameTableKind
    nodes num_extra_inhabitants numerator offset operands producer ptrAuthAuthenticatesNullValues
    ptrAuthExtraDiscriminator ptrAuthIsAddressDiscriminated ptrAuthIsaPointer ptrAuthKey
    rangesBaseAddress rank retainedNodes retainedTypes runtimeLang runtimeVersion scope scopeLine
    sdk setter size source sourceLanguageName sourceLanguageVersion spFlags specification
    splitDebugFilename splitDebugInlining stride stringLength stringLengthExpression
    stringLocationExpression sysroot tag targetFuncName templateParams thisAdjustment thrownTypes
    type types unit upperBound value var virtualIndex virtuality vtableHolder
""")
NODE_ENUMERATOR = re.compile(
    r"(?:DW_|DIFlag|DISPFlag|CSK_)\w+|true|false|null|(?:No|Full)Debug|(?:LineTables|DebugDirectives)"
    r"Only|Default|GNU|Apple|None|Binary|Decimal|Rational"
)

_OTHER_WORDS = _words("""
    addrspace address address_is_null all argmem asm async atomic blockaddress caller catch cleanup
    distinct dso_local_equivalent errnomem filter from gc inaccessiblemem inf inrange label metadata
    musttail nan nnorm no_cfi none norm notail nsub null nzero personality pinf pnorm poison prefix
    prologue provenance psub ptr ptrauth pzero qnan read read_provenance readwrite snan splat sync
    syncscope tail target target_mem0 target_mem1 to token undef void volatile vscale weak within
    write x x86_amx x86_mmx zero zeroinitializer
""")
WORDS = _OTHER_WORDS.union(
    OPCODES, ATTRIBUTES, VARIABLE_PROPERTIES, FLAGS, ORDERINGS, ATOMIC_OPERATIONS, ASM_FLAGS,
    FLOAT_TYPES, NODE_FIELDS, *PREDICATES.values(),
)  # fmt: skip


def is_new_word(token: str) -> bool:
    """It is spelled like a keyword, and no LLVM that is known here has it."""
    is_keyword_like = re.fullmatch(r"(?!i\d+$)[a-z][a-z0-9_]*", token)
    return bool(is_keyword_like) and token not in WORDS and not CALLING_CONVENTION.fullmatch(token)


def has_new_word(text: str) -> bool:
    """Labels and the names of fields, which a colon follows, are no keywords."""
    words = (found for found in TOKEN.finditer(text) if not text.startswith(":", found.end()))
    return any(is_new_word(found[0]) for found in words)
