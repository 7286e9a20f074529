int printf(const char *, ...);
struct counter { int count; const char *name; };
static inline int bump(struct counter *counter) { return ++counter->count; }
int first(void), second(void);
