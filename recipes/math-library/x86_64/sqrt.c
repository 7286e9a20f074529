#include "small_math.h"

float math_sqrt(float x) {
  __asm__("sqrtss %0, %0" : "+x"(x));
  return x;
}
