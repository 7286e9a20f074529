#include "small_math.h"

float math_sin_turns(float turns) {
  return sine_table[(unsigned)(int)(turns * sine_steps) % sine_steps];
}
