"""Instructions, in LangRef's order, and the keywords that go with them."""

from typing import Literal, NamedTuple

from linkplan.ir.tables.keywords import CURRENT, OLDEST, Enumeration

# In each set of flags, a code is the number of a bit.
_NO_FLAGS = Enumeration("flag", "")
_WRAPPING = Enumeration("flag", "nuw nsw")
_EXACT = Enumeration("flag", "exact")
_FAST_MATH = "fast nnan ninf nsz arcp contract afn reassoc"
FAST_MATH = Enumeration("fast-math flag", _FAST_MATH)
_CAST_FAST_MATH = Enumeration("fast-math flag", _FAST_MATH, since=20)
GEP_FLAGS = Enumeration("flag", "inbounds nusw>=19 nuw>=19")
ASM_FLAGS = Enumeration("flag of inline assembly", "sideeffect alignstack inteldialect unwind")
TAIL_MARKERS = Enumeration("tail marker", "tail 14 musttail 16 notail")

PREDICATES = {
    "fcmp": Enumeration(
        "predicate", "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true"
    ),
    "icmp": Enumeration("predicate", "32 eq ne ugt uge ult ule sgt sge slt sle"),
}
ORDERINGS = Enumeration("atomic ordering", "1 unordered monotonic acquire release acq_rel seq_cst")
ATOMIC_OPERATIONS = Enumeration(
    "atomic operation",
    "xchg add sub and nand or xor max min umax umin fadd fsub fmax>=15 fmin>=15 uinc_wrap>=16"
    " udec_wrap>=16 usub_cond>=20 usub_sat>=20 fmaximum>=21 fminimum>=21",
)
LABEL_CONSTRAINTS_SINCE = 15  # before, a `callbr` passed its targets as block addresses
INRANGE_OFFSETS_SINCE = 19  # before, `inrange` stood in front of one index
ALLOCA_SPACES_SINCE = 15  # before, an `alloca` was always in the data layout's address space
TYPED_ASM_SINCE = 14  # before, pointees gave the types of inline assembly and its operands
METADATA_IN_BUNDLES_SINCE = 20
# The kinds of constant that not every LLVM has, and the fifth operand of a `ptrauth`.
CONSTANTS_SINCE = {"no_cfi": 14, "ptrauth": 19, "deactivation": 22}

Scalar = Literal["", "integer", "float", "pointer"]


class Opcode(NamedTuple):
    name: str
    # Opcodes of one form share a rule in the grammar, in the verifier and in bitcode.
    form: str
    record: int  # its record in a function's block; atomic loads and stores have another
    operator: int = 0  # tells apart the opcodes that share a record
    flags: Enumeration = _NO_FLAGS
    takes: Scalar = ""  # what its operands are, or are vectors of
    gives: Scalar = ""  # likewise for a cast's result
    constant_until: int = 0  # the last LLVM in which it can be a constant expression
    since: int = OLDEST


def _flag(name: str, since: int) -> Enumeration:
    return Enumeration("flag", name, since=since)


_ROWS = (
    Opcode("ret", "ret", 10),
    Opcode("br", "br", 11),
    Opcode("switch", "switch", 12),
    Opcode("indirectbr", "indirectbr", 31),
    Opcode("invoke", "call", 13),
    Opcode("callbr", "call", 57),
    Opcode("resume", "resume", 39),
    Opcode("catchswitch", "catchswitch", 52),
    Opcode("catchret", "catchret", 49),
    Opcode("cleanupret", "cleanupret", 48),
    Opcode("unreachable", "unreachable", 15),
    Opcode("fneg", "unary", 56, 0, FAST_MATH, "float", constant_until=15),
    Opcode("add", "binary", 2, 0, _WRAPPING, "integer", constant_until=CURRENT),
    Opcode("fadd", "binary", 2, 0, FAST_MATH, "float", constant_until=14),
    Opcode("sub", "binary", 2, 1, _WRAPPING, "integer", constant_until=CURRENT),
    Opcode("fsub", "binary", 2, 1, FAST_MATH, "float", constant_until=14),
    Opcode("mul", "binary", 2, 2, _WRAPPING, "integer", constant_until=20),
    Opcode("fmul", "binary", 2, 2, FAST_MATH, "float", constant_until=14),
    Opcode("udiv", "binary", 2, 3, _EXACT, "integer", constant_until=14),
    Opcode("sdiv", "binary", 2, 4, _EXACT, "integer", constant_until=14),
    Opcode("fdiv", "binary", 2, 4, FAST_MATH, "float", constant_until=14),
    Opcode("urem", "binary", 2, 5, _NO_FLAGS, "integer", constant_until=14),
    Opcode("srem", "binary", 2, 6, _NO_FLAGS, "integer", constant_until=14),
    Opcode("frem", "binary", 2, 6, FAST_MATH, "float", constant_until=14),
    Opcode("shl", "binary", 2, 7, _WRAPPING, "integer", constant_until=18),
    Opcode("lshr", "binary", 2, 8, _EXACT, "integer", constant_until=17),
    Opcode("ashr", "binary", 2, 9, _EXACT, "integer", constant_until=17),
    Opcode("and", "binary", 2, 10, _NO_FLAGS, "integer", constant_until=17),
    Opcode("or", "binary", 2, 11, _flag("disjoint", 18), "integer", constant_until=17),
    Opcode("xor", "binary", 2, 12, _NO_FLAGS, "integer", constant_until=CURRENT),
    Opcode("extractelement", "extractelement", 6, constant_until=CURRENT),
    Opcode("insertelement", "insertelement", 7, constant_until=CURRENT),
    Opcode("shufflevector", "shufflevector", 8, constant_until=CURRENT),
    Opcode("extractvalue", "extractvalue", 26, constant_until=14),
    Opcode("insertvalue", "insertvalue", 27, constant_until=14),
    Opcode("alloca", "alloca", 19),
    Opcode("load", "load", 20),
    Opcode("store", "store", 44),
    Opcode("fence", "fence", 36),
    Opcode("cmpxchg", "cmpxchg", 46),
    Opcode("atomicrmw", "atomicrmw", 59),
    Opcode("getelementptr", "getelementptr", 43, flags=GEP_FLAGS, constant_until=CURRENT),
    Opcode("trunc", "cast", 3, 0, _flag("nuw nsw", 19), "integer", "integer", CURRENT),
    Opcode("zext", "cast", 3, 1, _flag("nneg", 18), "integer", "integer", 17),
    Opcode("sext", "cast", 3, 2, _NO_FLAGS, "integer", "integer", 17),
    Opcode("fptoui", "cast", 3, 3, _NO_FLAGS, "float", "integer", 17),
    Opcode("fptosi", "cast", 3, 4, _NO_FLAGS, "float", "integer", 17),
    Opcode("uitofp", "cast", 3, 5, _flag("nneg", 19), "integer", "float", 17),
    Opcode("sitofp", "cast", 3, 6, _NO_FLAGS, "integer", "float", 17),
    Opcode("fptrunc", "cast", 3, 7, _CAST_FAST_MATH, "float", "float", 17),
    Opcode("fpext", "cast", 3, 8, _CAST_FAST_MATH, "float", "float", 17),
    Opcode("ptrtoint", "cast", 3, 9, _NO_FLAGS, "pointer", "integer", CURRENT),
    Opcode("inttoptr", "cast", 3, 10, _NO_FLAGS, "integer", "pointer", CURRENT),
    Opcode("bitcast", "cast", 3, 11, constant_until=CURRENT),
    Opcode("addrspacecast", "cast", 3, 12, _NO_FLAGS, "pointer", "pointer", CURRENT),
    Opcode("ptrtoaddr", "cast", 3, 13, _NO_FLAGS, "pointer", "integer", CURRENT, since=22),
    Opcode("icmp", "compare", 28, flags=_flag("samesign", 20), constant_until=18),
    Opcode("fcmp", "compare", 28, flags=FAST_MATH, takes="float", constant_until=18),
    Opcode("phi", "phi", 16, flags=FAST_MATH),
    Opcode("select", "select", 29, flags=FAST_MATH, constant_until=16),
    Opcode("freeze", "freeze", 58),
    Opcode("call", "call", 34, flags=FAST_MATH),
    Opcode("va_arg", "va_arg", 23),
    Opcode("landingpad", "landingpad", 47),
    Opcode("catchpad", "pad", 50),
    Opcode("cleanuppad", "pad", 51),
    Opcode("#dbg_value", "debug record", 61, since=19),
    Opcode("#dbg_declare", "debug record", 62, since=19),
    Opcode("#dbg_assign", "debug record", 63, since=19),
    Opcode("#dbg_label", "debug record", 65, since=19),
    Opcode("#dbg_declare_value", "debug record", 66, since=22),
)
OPCODES = {row.name: row for row in _ROWS}


def _of_form(*forms: str) -> frozenset[str]:
    return frozenset(row.name for row in _ROWS if row.form in forms)


CALLS = _of_form("call")
CASTS = _of_form("cast")
DEBUG_RECORDS = _of_form("debug record")
FUNCLET_PADS = _of_form("catchswitch", "pad")
EXCEPTION_PADS = FUNCLET_PADS | {"landingpad"}
_EXITS = _of_form("ret", "br", "switch", "indirectbr", "resume", "catchret", "cleanupret")
TERMINATORS = _EXITS | {"invoke", "callbr", "catchswitch", "unreachable"}
WITHOUT_RESULT = _EXITS | DEBUG_RECORDS | {"unreachable", "store", "fence"}
# What some LLVM lets stand as a constant expression.
EXPRESSIONS = frozenset(row.name for row in _ROWS if row.constant_until)
# What only computes a value, whatever its operands are.
PURE = EXPRESSIONS | {"phi", "freeze", "alloca"}

DEBUG_PREFIX = "@llvm.dbg."
# By intrinsic, the record that replaced it.
DEBUG_INTRINSICS = {
    record.replace("#dbg_", DEBUG_PREFIX): record for record in sorted(DEBUG_RECORDS)
}
# `dbg.addr` went before there were records. To LLVM, any other `llvm.dbg.*` is a plain function.
EVERY_DEBUG_INTRINSIC = (*DEBUG_INTRINSICS, f"{DEBUG_PREFIX}addr")
