#include <libc.h>

int puts(const char *line) {
  return write(1, line, strlen(line)) < 0 || write(1, "\n", 1) < 0 ? -1 : 0;
}
