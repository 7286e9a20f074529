#include "text.h"

/* words.c has a static function of this name too. */
static int is_break(char letter) { return letter == '\n'; }

int count_lines(const char *text) {
  int count = 0;
  for (; *text; text++)
    count += is_break(*text);
  return count;
}
