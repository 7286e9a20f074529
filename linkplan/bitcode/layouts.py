"""What each field of a record is. The reader, the writer and relocation all follow these tables.

A layout has one letter for each field. The fields after `?` may be missing, and those in
parentheses repeat. So a `switch`, which is `Tvb(ab)`, has a type, a value and a block, and then a
value and a block for each case.

    n   a plain number, such as flags or an alignment
    b   a basic block of the function
    v   a value, counted back from the next ID to be given out
    t   the same, but if the value is defined further down then its type follows
    s   the same as `v` but signed, as in a `phi`
    a   a value, by its own ID
    T   a type
    A   a list of attributes
    M   metadata, by its ID
    m   metadata, counted back as a value is
    D   a metadata node, by its ID
    S   a metadata node, by its ID plus one
    N   the same, or 0 for none
    B   the tag of an operand bundle
    K   the kind of an attachment
    Y   a synchronization scope

The layouts of debug info nodes are in `linkplan.ir.tables.debug_info`.
"""

from collections.abc import Sequence
from functools import lru_cache

from linkplan.bitcode.records import CallFlag, ConstantCode, FunctionCode, ModuleCode
from linkplan.ir.module import Kind
from linkplan.ir.tables.opcodes import OPCODES
from linkplan.ir.types import Type

# By the forms of `ir/tables/opcodes.py`, and three more that only bitcode tells apart.
_OF_FORMS = {
    "ret": "?t",
    "br": "b?bv",
    "switch": "Tvb(ab)",
    "indirectbr": "Tv(b)",
    "resume": "t",
    "catchswitch": "vn(b)",
    "catchret": "vb",
    "cleanupret": "v?b",
    "unreachable": "",
    "unary": "tn?n",
    "binary": "tvn?n",
    "extractelement": "tt",
    "insertelement": "tvt",
    "shufflevector": "tvv",
    "extractvalue": "tn(n)",
    "insertvalue": "ttn(n)",
    "alloca": "TTan?n",
    "load": "tTnn",
    "atomic load": "tTnnnY",
    "store": "ttnn",
    "atomic store": "ttnnnY",
    "fence": "nY",
    "cmpxchg": "ttvnnYnn?n",
    "atomicrmw": "ttnnnY?n",
    "untyped atomicrmw": "tvnnnY?n",
    "getelementptr": "nTt(t)",
    "cast": "tTn?n",
    "compare": "tvn?n",
    "phi": "T(sb)n",
    "select": "tvt?n",
    "freeze": "t",
    "va_arg": "TvT",
    "landingpad": "Tnn(nt)",
    "pad": "vn(t)",
}
# The form of each instruction, by the code of its record.
FORMS = {row.record: row.form for row in OPCODES.values() if row.form != "debug record"} | {
    FunctionCode.LOAD_ATOMIC: "atomic load",
    FunctionCode.STORE_ATOMIC: "atomic store",
    FunctionCode.UNTYPED_ATOMICRMW: "untyped atomicrmw",
}
CALLS = (FunctionCode.CALL, FunctionCode.INVOKE, FunctionCode.CALLBR)  # see `call_layout`
INSTRUCTIONS = {code: _OF_FORMS[form] for code, form in FORMS.items() if code not in CALLS}

DEBUG_RECORDS = {
    FunctionCode.DBG_VALUE: "DDDM",
    FunctionCode.DBG_PLAIN_VALUE: "DDDv",
    OPCODES["#dbg_declare"].record: "DDDM",
    OPCODES["#dbg_declare_value"].record: "DDDM",
    OPCODES["#dbg_assign"].record: "DDDMDDM",
    OPCODES["#dbg_label"].record: "DD",
}
# Where each of those stores the operands of its text, which has the location last.
DEBUG_OPERAND_POSITIONS: dict[int, tuple[int, ...]] = {
    **dict.fromkeys(DEBUG_RECORDS, (4, 2, 3, 1)),
    OPCODES["#dbg_assign"].record: (4, 2, 3, 5, 7, 6, 1),
    OPCODES["#dbg_label"].record: (2, 1),
}

# All the records that stand among the instructions, and belong to the one before or after them.
BETWEEN_INSTRUCTIONS = DEBUG_RECORDS | {
    FunctionCode.BUNDLE: "B(t)",
    FunctionCode.LOCATION: "nnSN?nnn",
    FunctionCode.SAME_LOCATION: "",
}

IN_FUNCTIONS = INSTRUCTIONS | BETWEEN_INSTRUCTIONS

ELEMENT_POINTERS = {
    ConstantCode.GEP: "T(Ta)",
    ConstantCode.INBOUNDS_GEP: "T(Ta)",
    ConstantCode.GEP_WITH_FLAGS: "Tn(Ta)",
    ConstantCode.GEP_WITH_INRANGE_INDEX: "Tn(Ta)",
    ConstantCode.GEP_WITH_INRANGE: "Tnnnn(Ta)",  # if pointers have at most 64 bits
}
# The other constant expressions. Each `T` is the type of the operand that follows it.
EXPRESSIONS = {
    ConstantCode.UNARY: "na",
    ConstantCode.BINARY: "naa?n",
    ConstantCode.CAST: "nTa",
    ConstantCode.COMPARE: "Taan",
    ConstantCode.SELECT: "aaa",
    ConstantCode.EXTRACTELEMENT: "TaTa",
    ConstantCode.INSERTELEMENT: "aaTa",
    ConstantCode.SHUFFLEVECTOR: "aaa",
    ConstantCode.RESIZING_SHUFFLEVECTOR: "Taaa",
}
# The other constants are rare, or take more to link than a change of names.
RELOCATABLE_CONSTANTS = ELEMENT_POINTERS | {
    ConstantCode.SET_TYPE: "T",
    ConstantCode.NULL: "",
    ConstantCode.UNDEF: "",
    ConstantCode.POISON: "",
    ConstantCode.INTEGER: "n",
    ConstantCode.WIDE_INTEGER: "n(n)",
    ConstantCode.FLOAT: "n(n)",
    ConstantCode.STRING: "n(n)",
    ConstantCode.C_STRING: "n(n)",
    ConstantCode.DATA: "n(n)",
    ConstantCode.AGGREGATE: "a(a)",
    ConstantCode.BINARY: EXPRESSIONS[ConstantCode.BINARY],
    ConstantCode.CAST: EXPRESSIONS[ConstantCode.CAST],
    ConstantCode.ASM: "Tnnn(n)",
}

ATTACHMENTS = "n(KD)"  # the number of an instruction, and its attachments

# In the order in which LLVM prints the symbols.
SYMBOL_KINDS: dict[int, Kind] = {
    ModuleCode.VARIABLE: "variable",
    ModuleCode.ALIAS: "alias",
    ModuleCode.IFUNC: "ifunc",
    ModuleCode.FUNCTION: "function",
}
# A symbol's fields go by name. A record may end early, and the missing fields are then 0.
# `initializer`, `prologue`, `prefix` and `personality` are value IDs plus one, and 0 for none.
SYMBOL_FIELDS = {
    ModuleCode.VARIABLE: """
        code name name_size type flags initializer linkage alignment section visibility thread_local
        unnamed_addr externally_initialized dll_storage comdat attributes dso_local partition
        partition_size sanitizer code_model""".split(),
    ModuleCode.FUNCTION: """
        code name name_size type convention is_declaration linkage attributes alignment section
        visibility collector unnamed_addr prologue dll_storage comdat prefix personality dso_local
        address_space partition partition_size""".split(),
    ModuleCode.ALIAS: """
        code name name_size type address_space target linkage visibility dll_storage thread_local
        unnamed_addr dso_local partition partition_size""".split(),
    ModuleCode.IFUNC: """
        code name name_size type address_space target linkage visibility dso_local partition
        partition_size""".split(),
}

_PARAMETERS = {"label": "b", "metadata": "m"}


def signature_index(record: Sequence[int]) -> int:
    """Where a call, invoke or callbr has its function type. The callee and arguments follow."""
    code, _, flags, _, count = record[:5]
    if code == FunctionCode.CALL:
        return 4 if flags & CallFlag.FAST_MATH else 3
    return 5 if code == FunctionCode.INVOKE else 5 + count


def call_layout(code: int, signature_index: int, signature: Type) -> str:
    """The layout of a call, an invoke or a callbr depends on the function type in its record."""
    leading = {FunctionCode.CALL: "Ann", FunctionCode.INVOKE: "Anbb"}.get(code, "Anbn")
    listed = "".join([_PARAMETERS.get(part.kind, "v") for part in signature.parts[1:]])
    return f"{leading.ljust(signature_index, 'b')[: signature_index - 1]}Tt{listed}(t)"


@lru_cache(maxsize=1024)
def letters(layout: str, count: int) -> str:
    """The letters of the first `count` fields, or of fewer if the layout has no more."""
    head, _, rest = layout.replace("?", "").partition("(")
    repeated, _, tail = rest.partition(")")
    repeats = (count - len(head)) // len(repeated) if tail else count
    return (head + repeated * repeats + tail)[:count]


def fits(layout: str, count: int) -> bool:
    """Whether a record can have so many fields, if no type follows a value in it."""
    head, _, rest = layout.partition("(")
    repeated, _, tail = rest.partition(")")
    if repeated:
        return count >= len(head) and (count - len(head)) % len(repeated) <= len(tail)
    return len(head.partition("?")[0]) <= count <= len(head.replace("?", ""))
