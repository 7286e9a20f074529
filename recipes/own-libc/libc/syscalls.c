#include <libc.h>

enum { SYS_WRITE = 1, SYS_EXIT = 60 };

static long syscall3(long number, long first, long second, long third) {
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(first), "S"(second), "d"(third)
                   : "rcx", "r11", "memory");
  return number;
}

long write(int file, const void *bytes, size_t count) {
  return syscall3(SYS_WRITE, file, (long)bytes, count);
}

void _exit(int status) {
  for (;;)
    syscall3(SYS_EXIT, status, 0, 0);
}
