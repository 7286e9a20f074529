"""The codes of records, in one class for each kind of block, and the flags that records pack.

They are plain integers, which are quicker to import and to compare than an enumeration's members.
The codes of keywords, attributes and debug info nodes are in `linkplan.ir.tables`.
"""

SET_BLOCK_ID = 1  # in the block of abbreviations that other blocks inherit
BUNDLE_TAG = SYNC_SCOPE = TABLE_BLOB = 1  # each is the only record of its block
MODULE_PATH = 1  # in a ThinLTO index


class IdentificationCode:
    PRODUCER = 1
    EPOCH = 2


class ModuleCode:
    VERSION = 1
    TRIPLE = 2
    DATALAYOUT = 3
    ASM = 4
    SECTION = 5
    VARIABLE = 7
    FUNCTION = 8
    COLLECTOR = 11
    COMDAT = 12
    NAMES_OFFSET = 13
    ALIAS = 14
    METADATA_COUNT = 15  # LLVM 3.8 only
    SOURCE_FILENAME = 16
    HASH = 17
    IFUNC = 18


class AttributeCode:
    LIST = 2
    GROUP = 3


class AttributeForm:
    """What precedes each attribute in a group."""

    WORD = 0
    NUMBER = 1
    KEY = 3
    KEY_AND_VALUE = 4
    TYPE_LEFT_OUT = 5
    TYPE = 6
    RANGE = 7
    RANGES = 8


RESULT_POSITION, FUNCTION_POSITION = 0, 0xFFFFFFFF  # of a group; parameters count from 1


class TypeCode:
    ENTRY_COUNT = 1
    OPAQUE = 6
    INTEGER = 7
    TYPED_POINTER = 8
    ARRAY = 11
    VECTOR = 12
    LITERAL_STRUCT = 18
    NAME = 19
    NAMED_STRUCT = 20
    FUNCTION = 21
    POINTER = 25
    TARGET = 26


KEYWORD_TYPES = {
    2: "void", 3: "float", 4: "double", 5: "label", 10: "half", 13: "x86_fp80", 14: "fp128",
    15: "ppc_fp128", 16: "metadata", 17: "x86_mmx", 22: "token", 23: "bfloat", 24: "x86_amx",
}  # fmt: skip


class ConstantCode:
    SET_TYPE = 1
    NULL = 2
    UNDEF = 3
    INTEGER = 4
    WIDE_INTEGER = 5
    FLOAT = 6
    AGGREGATE = 7
    STRING = 8
    C_STRING = 9
    BINARY = 10
    CAST = 11
    GEP = 12
    SELECT = 13
    EXTRACTELEMENT = 14
    INSERTELEMENT = 15
    SHUFFLEVECTOR = 16
    COMPARE = 17
    RESIZING_SHUFFLEVECTOR = 19
    INBOUNDS_GEP = 20
    BLOCKADDRESS = 21
    DATA = 22
    ASM_BEFORE_UNWIND = 23  # until LLVM 12
    GEP_WITH_INRANGE_INDEX = 24  # until LLVM 18
    UNARY = 25
    POISON = 26
    DSO_LOCAL_EQUIVALENT = 27
    UNTYPED_ASM = 28  # LLVM 13
    NO_CFI = 29
    ASM = 30
    GEP_WITH_INRANGE = 31
    GEP_WITH_FLAGS = 32
    PTRAUTH = 33
    PTRAUTH_WITH_DEACTIVATION = 34


ASM_FLAGS = ("sideeffect", "alignstack", "inteldialect", "unwind")  # from the lowest bit


class FunctionCode:
    DECLARE_BLOCKS = 1
    BINARY = 2
    CAST = 3
    EXTRACTELEMENT = 6
    INSERTELEMENT = 7
    SHUFFLEVECTOR = 8
    RET = 10
    BR = 11
    SWITCH = 12
    INVOKE = 13
    UNREACHABLE = 15
    PHI = 16
    ALLOCA = 19
    LOAD = 20
    VA_ARG = 23
    EXTRACTVALUE = 26
    INSERTVALUE = 27
    COMPARE = 28
    SELECT = 29
    INDIRECTBR = 31
    SAME_LOCATION = 33
    CALL = 34
    LOCATION = 35
    FENCE = 36
    UNTYPED_ATOMICRMW = 38  # until LLVM 12
    RESUME = 39
    LOAD_ATOMIC = 41
    GETELEMENTPTR = 43
    STORE = 44
    STORE_ATOMIC = 45
    CMPXCHG = 46
    LANDINGPAD = 47
    CLEANUPRET = 48
    CATCHRET = 49
    CATCHPAD = 50
    CLEANUPPAD = 51
    CATCHSWITCH = 52
    BUNDLE = 55
    UNARY = 56
    CALLBR = 57
    FREEZE = 58
    ATOMICRMW = 59
    BLOCKADDRESS_USERS = 60
    DBG_VALUE = 61
    DBG_DECLARE = 62
    DBG_ASSIGN = 63
    DBG_PLAIN_VALUE = 64
    DBG_LABEL = 65
    DBG_DECLARE_VALUE = 66


class CallFlag:
    """The calling convention takes the ten bits above TAIL."""

    TAIL = 1
    MUST_TAIL = 1 << 14
    EXPLICIT_TYPE = 1 << 15
    NO_TAIL = 1 << 16
    FAST_MATH = 1 << 17


class AllocaFlag:
    """The alignment takes the five bits below these, and goes on above them."""

    IN_ALLOCA = 1 << 5
    EXPLICIT_TYPE = 1 << 6
    SWIFT_ERROR = 1 << 7


METADATA_IN_BUNDLE = 0x80000000  # precedes a bundle's operand that is metadata


class NameCode:
    VALUE = 1
    BLOCK = 2
    FUNCTION = 3  # with the position of its body


class MetadataCode:
    OLD_STRING = 1  # LLVM 3.8
    VALUE = 2
    NODE = 3
    NAME = 4
    DISTINCT_NODE = 5
    KIND = 6
    LOCATION = 7
    NAMED_NODE = 10
    ATTACHMENT = 11
    EXPRESSION = 29
    STRINGS = 35
    GLOBAL_ATTACHMENT = 36
    INDEX_OFFSET = 38
    INDEX = 39
    ARGUMENT_LIST = 46


class SummaryCode:
    """In a ThinLTO index."""

    FUNCTION = 4
    FUNCTION_WITH_PROFILE = 5
    GUID = 16
