#include "counter.h"
static struct counter own = {0, "first"};
static int helper(void) { return printf("%s is at %d\n", own.name, bump(&own)); }
int first(void) { return helper(); }
int main(void) { return first() + second() < 0; }
