#pragma once

/* The library's interface. */
int rt_count_bits(unsigned long word);
int rt_leading_zeros(unsigned long word);
unsigned long rt_hash(const unsigned long *words, int count);

/* Helpers, which it does not export. */
unsigned long mix(unsigned long word);
unsigned long rotate(unsigned long word, int places);
unsigned long reverse(unsigned long word);
