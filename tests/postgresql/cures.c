/* Each obstacle that the manual lists as `NAME`, and as `NAME_cured` once its cure is applied. */
#include "postgres.h"
#include "fmgr.h"

PG_MODULE_MAGIC;

#define FUNCTION(name) PG_FUNCTION_INFO_V1(name); Datum name(PG_FUNCTION_ARGS)
#define X PG_GETARG_INT32(0)
#define FIVE(step) step step step step step
#define LONG_WORK(x) FIVE(FIVE(FIVE(x = x * 31 + (x >> 3);)))

FUNCTION(costly) { uint32 x = X; if (x > 1000) { LONG_WORK(x) } return x; }
pg_noinline uint32 slow_path(uint32 x) { LONG_WORK(x) return x; }
FUNCTION(costly_cured) { uint32 x = X; return x > 1000 ? slow_path(x) : x; }

static int calls;
FUNCTION(counting) { return calls += X; }
int shared_calls;
FUNCTION(counting_cured) { return shared_calls += X; }

__thread int own;
FUNCTION(threaded) { return own += X; }
pg_noinline int add_to_own(int x) { return own += x; }
FUNCTION(threaded_cured) { return add_to_own(X); }

static pg_noinline int helper(int x) { return x * 3; }
FUNCTION(helped) { return helper(X); }
pg_noinline int shared_helper(int x) { return x * 3; }
FUNCTION(helped_cured) { return shared_helper(X); }

PG_FUNCTION_INFO_V1(kept_apart);
pg_noinline Datum kept_apart(PG_FUNCTION_ARGS) { return X + 1; }
FUNCTION(kept_apart_cured) { return X + 1; }

PG_FUNCTION_INFO_V1(replaceable);
__attribute__((weak)) Datum replaceable(PG_FUNCTION_ARGS) { return X + 2; }
FUNCTION(replaceable_cured) { return X + 2; }

static const int digits[4] __attribute__((used, section(".rodata.digits"))) = {2, 7, 1, 8};
FUNCTION(pinned) { return digits[X & 3]; }
const int shared_digits[4] __attribute__((used, section(".rodata.digits"))) = {2, 7, 1, 8};
FUNCTION(pinned_cured) { return shared_digits[X & 3]; }

FUNCTION(assembly) { int x = X; __asm__("" : "+r"(x)); return x; }
pg_noinline int opaque(int x) { __asm__("" : "+r"(x)); return x; }
FUNCTION(assembly_cured) { return opaque(X); }

#define JUMP(x) \
	static void *const labels[] = {&&even, &&odd, &&other}; \
	goto *labels[x % 3u]; \
	even: return opaque(x); odd: return x + 5; other: return slow_path(x);
FUNCTION(jumping) { int x = X; JUMP(x) }
pg_noinline int jump(int x) { JUMP(x) }
FUNCTION(jumping_cured) { return jump(X); }
