#include "counter.h"
static struct counter own = {0, "second"};
static int helper(void) { return printf("%s is at %d\n", own.name, bump(&own)); }
int second(void) { return helper() + printf("done\n"); }
