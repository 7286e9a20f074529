#include "text.h"

int printf(const char *format, ...);

int main(int count, char **arguments) {
  const char *text = count > 1 ? arguments[1] : "";
  printf("%s: %d words, %d lines\n", PROGRAM, count_words(text), count_lines(text));
  return 0;
}
