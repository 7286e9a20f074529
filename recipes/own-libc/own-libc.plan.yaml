# yaml-language-server: $schema=../../schemas/plan.schema.json
version: 1
description: >-
  A C library is compiled from source, with one member for each file. It is written as an archive,
  and a program takes from it the members that a linker would.

vars:
  cflags: [--target=x86_64-linux-gnu, -O1, -ffreestanding, -fno-stack-protector, -Ilibc/include]

libraries:
  libc: {compile: ["libc/**/*.c"], flags: $(cflags)}

modules:
  main: {compile: hello.c, flags: $(cflags)}
  hello: {}

edges:
  - {from: main, to: hello}
  # Nothing calls `_start`, so it is asked for by name, as with a linker's -u.
  - {from: libc, to: hello, take: members, undefined: [_start]}

outputs:
  - {module: libc, file: libc.a}
  - {module: main, file: main.bc}  # `ld.lld main.bc libc.a` makes the program
  - {module: hello, file: hello.o}  # and so does `ld hello.o`

expect:
  - module: hello
    exports: [_start, _exit, main, puts, strlen, write]
    allow-undefined: []
