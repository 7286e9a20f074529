# yaml-language-server: $schema=../../schemas/plan.schema.json
#
#   rustc -O words.rs --out-dir build --emit=llvm-bc,link -C save-temps -C linker=true
#   linkplan run rust-program.yaml --out-dir . --set rustlib="$(rustc --print target-libdir)"
#   cc words.o -o words
#
# rustc writes the module that picks the allocator only when it links, and `save-temps` keeps it.
version: 1
description: >-
  A Rust program and all that it uses of the standard library, as one object that needs only libc
  and libgcc. The library's bitcode is read from the objects in its rlibs.

vars:
  build: build
  level: 2
  rustlib: /usr/lib/rustlib/x86_64-unknown-linux-gnu/lib  # Debian's

libraries:
  std:
    files:
      - $(rustlib)/libstd-*.rlib
      - $(rustlib)/libcore-*.rlib
      - $(rustlib)/liballoc-*.rlib
      - $(rustlib)/libhashbrown-*.rlib
      - $(rustlib)/libstd_detect-*.rlib
      # For `-C panic=abort`, libpanic_abort. The two define the same names.
      - $(rustlib)/libpanic_unwind-*.rlib
      # What prints a backtrace.
      - $(rustlib)/libaddr2line-*.rlib
      - $(rustlib)/libadler2-*.rlib
      - $(rustlib)/libgimli-*.rlib
      - $(rustlib)/libmemchr-*.rlib
      - $(rustlib)/libminiz_oxide-*.rlib
      - $(rustlib)/libobject-*.rlib
      - $(rustlib)/librustc_demangle-*.rlib

llvm: 22  # at least that of `rustc -vV`

modules:
  program:
    files: ["$(build)/words.*.rcgu.bc"]
    pipeline:
      - strip-debug
      - internalize: {keep: [main]}
      - globaldce

edges:
  - {from: std, to: program}

outputs:
  - {module: program, file: words.o, flags: [-O$(level)]}

expect:
  - module: program
    defines: [main, rust_eh_personality]
