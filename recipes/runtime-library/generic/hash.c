#include "runtime.h"

unsigned long rt_hash(const unsigned long *words, int count) {
  unsigned long hash = 1;
  for (int index = 0; index < count; index++)
    hash = mix(hash ^ words[index]);
  return hash;
}
