#include <libc.h>

/* The program does not call this, so it stays in the library. */
int strcmp(const char *first, const char *second) {
  while (*first && *first == *second)
    first++, second++;
  return (unsigned char)*first - (unsigned char)*second;
}
