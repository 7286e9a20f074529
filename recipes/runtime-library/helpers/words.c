#include "runtime.h"

unsigned long rotate(unsigned long word, int places) {
  return word << places | word >> (64 - places);
}

unsigned long mix(unsigned long word) { return rotate(word * 6364136223846793005, 29); }

/* Nothing needs this, so it must not be in the library. */
unsigned long reverse(unsigned long word) { return __builtin_bitreverse64(word); }
