"""The codes of records, in one class for each kind of block, and the flags that records pack.

They are plain integers, which are quicker to import and to compare than an enumeration's members.
The codes of keywords, attributes and debug info nodes are in `linkplan.ir.tables`.
"""

from linkplan.ir.tables.debug_info import NODE_KINDS
from linkplan.ir.tables.keywords import NEWEST
from linkplan.ir.tables.opcodes import OPCODES, TAIL_MARKERS

Record = tuple[int, ...]  # its code, then its fields; a blob is its first bit and its size

SET_BLOCK_ID = 1  # in the block of abbreviations that other blocks inherit
BUNDLE_TAG = SYNC_SCOPE = TABLE_BLOB = 1  # each is the only record of its block
MODULE_PATH = 1  # in a ThinLTO index

# The formats that a module's VERSION record can name. LLVM 5 introduced the second.
NAMES_IN_MODULE, NAMES_IN_STRING_TABLE = 1, 2
BUILT_IN_SYNC_SCOPES = ("singlethread", "")  # every module's first two, and all before LLVM 5
NAMED_LANGUAGE = 1 << 63  # set in a compile unit's language if that is a `sourceLanguageName`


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


class VariableFlag:
    """The address space takes the bits above these."""

    CONSTANT = 1
    EXPLICIT_TYPE = 2
    BITS = 2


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
# The top byte of `memory` numbers its encoding. For each, the first and last LLVM that write it.
MEMORY_ENCODINGS = {0: (16, 20), 1: (21, NEWEST)}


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


# By the keyword of a constant, or the form of an expression. Other codes depend on more than that.
CONSTANT_CODES = {
    "undef": ConstantCode.UNDEF,
    "poison": ConstantCode.POISON,
    "dso_local_equivalent": ConstantCode.DSO_LOCAL_EQUIVALENT,
    "no_cfi": ConstantCode.NO_CFI,
    "unary": ConstantCode.UNARY,
    "binary": ConstantCode.BINARY,
    "cast": ConstantCode.CAST,
    "compare": ConstantCode.COMPARE,
    "select": ConstantCode.SELECT,
    "extractelement": ConstantCode.EXTRACTELEMENT,
    "insertelement": ConstantCode.INSERTELEMENT,
    "shufflevector": ConstantCode.SHUFFLEVECTOR,
}
PLAIN_ELEMENTS = ("i8", "i16", "i32", "i64", "half", "bfloat", "float", "double")  # of DATA


class FunctionCode:
    """An opcode's record is in its row of `OPCODES`. Only those that code singles out are here."""

    DECLARE_BLOCKS = 1
    SAME_LOCATION = 33
    LOCATION = 35
    UNTYPED_ATOMICRMW = 38  # until LLVM 12
    LOAD_ATOMIC = 41
    STORE_ATOMIC = 45
    BUNDLE = 55
    BLOCKADDRESS_USERS = 60
    DBG_PLAIN_VALUE = 64  # a `#dbg_value` of an earlier value, which then needs no metadata

    BR = OPCODES["br"].record
    SWITCH = OPCODES["switch"].record
    INVOKE = OPCODES["invoke"].record
    CALLBR = OPCODES["callbr"].record
    UNARY = OPCODES["fneg"].record
    BINARY = OPCODES["add"].record
    LOAD = OPCODES["load"].record
    STORE = OPCODES["store"].record
    GETELEMENTPTR = OPCODES["getelementptr"].record
    CAST = OPCODES["trunc"].record
    COMPARE = OPCODES["icmp"].record
    PHI = OPCODES["phi"].record
    CALL = OPCODES["call"].record
    DBG_VALUE = OPCODES["#dbg_value"].record


class CallFlag:
    """The calling convention takes the ten bits above TAIL."""

    TAIL = 1 << TAIL_MARKERS.codes["tail"]
    MUST_TAIL = 1 << TAIL_MARKERS.codes["musttail"]
    EXPLICIT_TYPE = 1 << 15
    NO_TAIL = 1 << TAIL_MARKERS.codes["notail"]
    FAST_MATH = 1 << 17


INVOKE_HAS_TYPE = 1 << 13  # beside its calling convention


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
    LOCATION = NODE_KINDS["DILocation"].code
    NAMED_NODE = 10
    ATTACHMENT = 11
    EXPRESSION = NODE_KINDS["DIExpression"].code
    STRINGS = 35
    GLOBAL_ATTACHMENT = 36
    INDEX_OFFSET = 38
    INDEX = 39
    ARGUMENT_LIST = NODE_KINDS["DIArgList"].code


class SummaryCode:
    """In a ThinLTO index."""

    FUNCTION = 4
    FUNCTION_WITH_PROFILE = 5
    GUID = 16
