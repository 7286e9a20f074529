#include "text.h"

static int is_break(char letter) { return letter == ' ' || letter == '\n'; }

int count_words(const char *text) {
  int count = 0;
  for (; *text; text++)
    count += !is_break(text[0]) && (!text[1] || is_break(text[1]));
  return count;
}

int longest_word(const char *text) {
  int longest = 0;
  for (int length = 0; *text; text++) {
    length = is_break(*text) ? 0 : length + 1;
    longest = length > longest ? length : longest;
  }
  return longest;
}
