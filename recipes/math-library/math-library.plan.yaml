# yaml-language-server: $schema=../../schemas/plan.schema.json
version: 1
description: >-
  One library for three targets. A target's folder overlays the generic sources, a script writes a
  table, and api.txt lists what each build must export.

vars:
  cflags: [-O2, -ffreestanding, -fno-math-errno, -I.]

generated:
  sine_table.c: {run: [python3, make_table.py, 256]}

for-each:
  - in:
      target:
        - {arch: x86_64, triple: x86_64-linux-gnu}
        - {arch: aarch64, triple: aarch64-linux-gnu}
        - {arch: wasm32, triple: wasm32-unknown-unknown}  # has no folder, so it is all generic
    modules:
      math-$(arch):
        compile: ["*.c", "!*_test.c", $(generated)/sine_table.c]
        folders: [generic, $(arch)]
        flags: [--target=$(triple), $(cflags)]
        file-flags: {"fast_*.c": [-ffast-math]}
        pipeline:
          - internalize: {keep: ["math_*"]}
          - globaldce
    outputs:
      - {module: math-$(arch), file: $(arch)/math.bc, max-size: 20 kB}
      - {module: math-$(arch), file: $(arch)/math.c, template: embed.c.j2, name: math_$(arch)}
    expect:
      - {module: math-$(arch), exports: ["@api.txt"], allow-undefined: []}

expect:
  - {module: math-x86_64, check: "CHECK: sqrtss"}
  - {module: math-aarch64, check: "CHECK: fsqrt"}
  - {module: math-wasm32, check: "CHECK: fdiv"}
