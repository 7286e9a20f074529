#include "small_math.h"

/* Newton's method, for a target that has no folder of its own. */
float math_sqrt(float x) {
  float root = x > 1 ? x : 1;
  for (int step = 0; step < 80; step++)
    root = (root + x / root) / 2;
  return root;
}
