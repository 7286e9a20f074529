#include "runtime.h"

int rt_count_bits(unsigned long word) { return __builtin_popcountl(word); }

int rt_leading_zeros(unsigned long word) { return __builtin_ia32_lzcnt_u64(word); }
