"""The families of opcodes, as LangRef groups them."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Not LLVM's: the opcode that a debug record, or a call of a debug intrinsic, has here.
DEBUG = "debug"

TERMINATORS = _words(
    "ret br switch indirectbr invoke callbr resume catchswitch catchret cleanupret unreachable"
)
ARITHMETIC = _words(
    "fneg add fadd sub fsub mul fmul udiv sdiv fdiv urem srem frem shl lshr ashr and or xor"
)
CASTS = _words(
    "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr"
    " bitcast addrspacecast"
)
COMPARISONS = _words("icmp fcmp")
CALLS = _words("call invoke callbr")
FUNCLET_PADS = _words("catchswitch catchpad cleanuppad")
EXCEPTION_PADS = FUNCLET_PADS | {"landingpad"}

# What can also be spelled as a constant expression, in some version of LLVM.
EXPRESSIONS = (
    ARITHMETIC
    | CASTS
    | COMPARISONS
    | _words("getelementptr select extractelement insertelement shufflevector")
    | _words("extractvalue insertvalue")
)
# What only computes a value, whatever its operands are.
PURE = EXPRESSIONS | _words("phi freeze alloca")
WITHOUT_RESULT = _words("store fence") | (TERMINATORS - CALLS - FUNCLET_PADS)
OPCODES = (
    PURE | TERMINATORS | EXCEPTION_PADS | _words("call load store fence cmpxchg atomicrmw va_arg")
)
