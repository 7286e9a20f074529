#include <libc.h>

int main(void) { return puts("Hello from a libc of our own") < 0; }
