typedef __SIZE_TYPE__ size_t;

_Noreturn void _exit(int status);
long write(int file, const void *bytes, size_t count);
int puts(const char *line);
size_t strlen(const char *text);
int strcmp(const char *first, const char *second);
