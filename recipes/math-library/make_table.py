"""Prints a C table with one turn of the sine, in as many steps as the argument says."""

import math
import sys

steps = int(sys.argv[1])
print('#include "small_math.h"\n')
print(f"const unsigned sine_steps = {steps};")
print("const float sine_table[] = {")
for step in range(steps):
    print(f"    {math.sin(2 * math.pi * step / steps):.8f}f,")
print("};")
