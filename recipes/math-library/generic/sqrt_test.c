#include "small_math.h"

/* No part of the library: the plan leaves it out. */
int main(void) { return math_sqrt(9) != 3; }
