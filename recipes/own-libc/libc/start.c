#include <libc.h>

int main(void);

/* Linux jumps here, so the stack is not aligned as it is after a call. */
__attribute__((force_align_arg_pointer)) void _start(void) { _exit(main()); }
