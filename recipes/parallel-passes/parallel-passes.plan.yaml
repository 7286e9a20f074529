# yaml-language-server: $schema=../../schemas/plan.schema.json
version: 1
description: >-
  One pipeline on two independent modules. With -j N, modules and the functions within them are
  shared among workers, and the result is the same for every N. These inputs are too small to start
  any: try `-j 4 --set large=PATH` on a module of several megabytes.

vars:
  large: choices.ll

pipelines:
  tidy: [simplifycfg, dce, lcssa]

modules:
  sums: {file: sums.ll, pipeline: tidy}
  large: {file: $(large), pipeline: tidy}

outputs:
  - {module: sums, file: sums.ll}
  - {module: large, file: large.ll}

expect:
  - {module: large, schedule: [simplifycfg, dce, lcssa]}
  - module: large
    check: |
      CHECK-NOT: br i1 false
  - module: sums
    check: |
      CHECK-NOT: %unused
      CHECK-NOT: before:
      CHECK: exit:
      CHECK-NEXT: phi i32 [ %total, %loop ]
