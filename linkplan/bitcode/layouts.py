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

from linkplan.bitcode.records import CallFlag, ConstantCode, FunctionCode
from linkplan.ir.types import Type

INSTRUCTIONS = {
    FunctionCode.RET: "?t",
    FunctionCode.BR: "b?bv",
    FunctionCode.SWITCH: "Tvb(ab)",
    FunctionCode.INDIRECTBR: "Tv(b)",
    FunctionCode.RESUME: "t",
    FunctionCode.CATCHSWITCH: "vn(b)",
    FunctionCode.CATCHRET: "vb",
    FunctionCode.CLEANUPRET: "v?b",
    FunctionCode.UNREACHABLE: "",
    FunctionCode.UNARY: "tn?n",
    FunctionCode.BINARY: "tvn?n",
    FunctionCode.EXTRACTELEMENT: "tt",
    FunctionCode.INSERTELEMENT: "tvt",
    FunctionCode.SHUFFLEVECTOR: "tvv",
    FunctionCode.EXTRACTVALUE: "tn(n)",
    FunctionCode.INSERTVALUE: "ttn(n)",
    FunctionCode.ALLOCA: "TTan?n",
    FunctionCode.LOAD: "tTnn",
    FunctionCode.LOAD_ATOMIC: "tTnnnY",
    FunctionCode.STORE: "ttnn",
    FunctionCode.STORE_ATOMIC: "ttnnnY",
    FunctionCode.FENCE: "nY",
    FunctionCode.CMPXCHG: "ttvnnYnn?n",
    FunctionCode.ATOMICRMW: "ttnnnY?n",
    FunctionCode.UNTYPED_ATOMICRMW: "tvnnnY?n",
    FunctionCode.GETELEMENTPTR: "nTt(t)",
    FunctionCode.CAST: "tTn?n",
    FunctionCode.COMPARE: "tvn?n",
    FunctionCode.PHI: "T(sb)n",
    FunctionCode.SELECT: "tvt?n",
    FunctionCode.FREEZE: "t",
    FunctionCode.VA_ARG: "TvT",
    FunctionCode.LANDINGPAD: "Tnn(nt)",
    FunctionCode.CATCHPAD: "vn(t)",
    FunctionCode.CLEANUPPAD: "vn(t)",
}
CALLS = (FunctionCode.CALL, FunctionCode.INVOKE, FunctionCode.CALLBR)  # see `call_layout`

DEBUG_RECORDS = {
    FunctionCode.DBG_VALUE: "DDDM",
    FunctionCode.DBG_PLAIN_VALUE: "DDDv",
    FunctionCode.DBG_DECLARE: "DDDM",
    FunctionCode.DBG_DECLARE_VALUE: "DDDM",
    FunctionCode.DBG_ASSIGN: "DDDMDDM",
    FunctionCode.DBG_LABEL: "DD",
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
# Those that can be relocated. The others are rare, or take more to link than a change of names.
CONSTANTS = ELEMENT_POINTERS | {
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
    ConstantCode.BINARY: "naa?n",
    ConstantCode.CAST: "nTa",
    ConstantCode.ASM: "Tnnn(n)",
}

ATTACHMENTS = "n(KD)"  # of the instruction with that number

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
