#include "small_math.h"

float math_sqrt(float x) {
  __asm__("fsqrt %s0, %s0" : "+w"(x));
  return x;
}
