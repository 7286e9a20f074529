#pragma once

int count_words(const char *text);
int longest_word(const char *text);
int count_lines(const char *text);
