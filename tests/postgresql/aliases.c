/* The server looks through an alias or an ifunc, at what stands behind it. */
#include "postgres.h"
#include "fmgr.h"

PG_MODULE_MAGIC;

#define FUNCTION(name) PG_FUNCTION_INFO_V1(name); Datum name(PG_FUNCTION_ARGS)
#define X PG_GETARG_INT32(0)
#define FIVE(step) step step step step step
#define ALIAS(target) __attribute__((alias(#target)))

int tripled(int x) { return x * 3; }
int to_tripled(int) ALIAS(tripled);
FUNCTION(through_to_external) { return to_tripled(X); }

static int doubled(int x) { return x * 2; }
int to_doubled(int) ALIAS(doubled) __attribute__((weak));
FUNCTION(through_weak) { return to_doubled(X); }

static int hashed(int x) { FIVE(FIVE(FIVE(x = x * 31 + (x >> 3);))) return x; }
int to_hashed(int) ALIAS(hashed) __attribute__((weak));
FUNCTION(through_to_costly) { return to_hashed(X); }

static int calls;
extern int to_calls ALIAS(calls);
FUNCTION(through_to_mutable) { return to_calls += X; }

static int (*choose(void))(int) { return calls ? doubled : tripled; }
int chosen(int) __attribute__((ifunc("choose")));
FUNCTION(through_ifunc) { return chosen(X); }

#ifdef __x86_64__
__attribute__((target_clones("default", "fma")))
#endif
static int squared(int x) { return x * x + x; }
FUNCTION(through_clones) { return squared(X); }
