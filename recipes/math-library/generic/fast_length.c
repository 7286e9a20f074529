#include "small_math.h"

float math_fast_length(float x, float y) { return math_sqrt(x * x + y * y); }
