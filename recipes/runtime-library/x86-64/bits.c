#include "runtime.h"

int rt_leading_zeros(unsigned long word) { return word ? __builtin_clzl(word) : 64; }
