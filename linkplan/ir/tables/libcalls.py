"""The functions that code generation may call though the IR does not: `fmod` for `frem`.

These are the ones that targets share. LLVM knows more for each target, such as ARM's `__aeabi_*`.
"""

import re

_MATH = """
    acos asin atan atan2 cbrt ceil copysign cos cosh exp exp10 exp2 fdim floor fma fmax fmaximum
    fmaximum_num fmin fminimum fminimum_num fmod frexp ldexp llrint llround log log10 log2 lrint
    lround modf nan nearbyint nexttoward pow remainder remquo rint round roundeven scalbln scalbn
    sin sincos sinh sqrt tan tanh tgamma trunc
"""
_OTHERS = """
    calloc free malloc memcpy memmove memset fegetenv fegetmode fesetenv fesetmode _Unwind_Resume
    __clear_cache __memcpy_chk __memmove_chk __memset_chk __stack_chk_fail __stack_chk_guard
"""
# compiler-rt names a routine by its operation and the machine modes of its operands.
_INTEGER, _FLOAT = "[qhsdt]i", "[bhsdtx]f"
_PATTERNS = (
    *(f"{name}[fl]?" for name in _MATH.split()),
    *_OTHERS.split(),
    f"__(?:ashl|ashr|lshr|u?div|u?mod|mulo?|neg|clz|popcount){_INTEGER}[234]",
    f"__(?:add|sub|mul|div|powi|eq|ne|lt|le|gt|ge|unord){_FLOAT}[23]",
    f"__(?:extend|trunc){_FLOAT}{_FLOAT}2",
    f"__fix(?:uns)?{_FLOAT}{_INTEGER}",
    f"__float(?:un)?{_INTEGER}{_FLOAT}",
    r"__atomic_(?:load|store|exchange|compare_exchange|fetch_[a-z]+)(?:_\d+)?",
    r"__sync_[a-z_]+_\d+",
)
LIBCALL = re.compile(f"@(?:{'|'.join(_PATTERNS)})")  # to match a whole name
