# yaml-language-server: $schema=../../schemas/plan.schema.json
version: 1
description: >-
  A runtime library for each CPU. Specific files override generic ones, helpers come in only as
  needed and stay internal, and the result is written as bitcode and as a C array.

matrix:
  cpu: [x86-64, haswell]

modules:
  # These two are the same for every CPU, so they are compiled once.
  generic:
    compile: ["generic/*.c"]
    flags: [--target=x86_64-linux-gnu, -I., -O1, -Xclang, -disable-llvm-passes]
  helpers:
    compile: ["helpers/*.c"]
    flags: [--target=x86_64-linux-gnu, -I., -O1, -Xclang, -disable-llvm-passes]
  specific:
    compile: ["$(cpu)/*.c"]
    flags: [--target=x86_64-linux-gnu, -I., -O1, -march=$(cpu)]
  linked: {}
  runtime:
    pipeline:
      - attributes: {target-cpu: $(cpu)}
      - opt: default<O2>

edges:
  - {from: generic, to: linked}
  - {from: specific, to: linked, duplicates: override}
  - {from: helpers, to: linked, only-needed: true, linkage: internal}
  - {from: linked, to: runtime}

outputs:
  - {module: runtime, file: runtime-$(cpu).bc}
  - {module: runtime, file: runtime-$(cpu).h}

expect:
  - module: linked
    absent: [reverse]
    check: |
      CHECK-DAG: define internal i64 @mix(
      CHECK-DAG: define internal i64 @rotate(
  - module: runtime
    defines: [rt_count_bits, rt_leading_zeros, rt_hash]
    absent: [mix, rotate]
    allow-undefined: []
  - {module: runtime, when: {cpu: haswell}, declares: [llvm.ctpop.i64]}
  - {module: runtime, when: {cpu: x86-64}, absent: [llvm.ctpop.i64]}
