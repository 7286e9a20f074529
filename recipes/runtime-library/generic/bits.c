#include "runtime.h"

int rt_count_bits(unsigned long word) {
  int count = 0;
  for (; word; word >>= 1)
    count += word & 1;
  return count;
}

int rt_leading_zeros(unsigned long word) {
  int count = 64;
  for (; word; word >>= 1)
    count--;
  return count;
}
