/* What older LLVMs wrote in another way. */
typedef __SIZE_TYPE__ size_t;
struct big { long words[8]; };
enum level { low = -3, high = 7 };
int printf(const char *, ...);
static int table[2][3] = {{1, 2, 3}, {4, 5, 6}};
_Thread_local enum level level = high;
int counter, expected;
extern int other_name __attribute__((alias("level_count")));
int level_count = 2;

__attribute__((constructor)) static void start(void) { counter = table[1][2]; }
__attribute__((noinline)) struct big doubled(struct big b) {
  for (int i = 0; i < 8; i++) b.words[i] *= 2;
  return b;
}
size_t room(char *p) { return __builtin_object_size(p, 0); }
int main(void) {
  struct big b;
  __attribute__((annotate("kept"))) int seen = 0;
  __builtin_memset(&b, 0, sizeof b);
  b.words[3] = __atomic_add_fetch(&counter, level, __ATOMIC_SEQ_CST);
  __atomic_compare_exchange_n(&seen, &expected, 1, 0, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  __asm__("" : "+m"(seen) : "r"(counter), "m"(b));
  b = doubled(b);
  printf("%ld %d\n", b.words[3], seen);
}
