# yaml-language-server: $schema=../../schemas/plan.schema.json
version: 1
description: >-
  Two sources serve two destinations. Module b completes a struct that a leaves opaque, in each
  destination, and a itself is untouched.

modules:
  main1: main1.ll
  main2: main2.ll
  a: a.ll
  b: b.ll

edges:
  - {kind: clone-into, from: a, to: main1, symbols: [remember, current]}
  - {kind: clone-into, from: b, to: main1, symbols: [value_of]}
  - {kind: clone-into, from: a, to: main2, symbols: [remember, current]}
  - {kind: clone-into, from: b, to: main2, symbols: [value_of]}

outputs:
  - {module: main1, file: main1.ll}
  - {module: main2, file: main2.ll}

expect:
  - module: main1
    defines: [main, remember, value_of]
    absent: [never_cloned]
    check: &one-complete-struct |
      CHECK: %struct.t = type { i32, %struct.t* }
      CHECK-NOT: = type
      CHECK: define void @remember(%struct.t* %item)
      CHECK: define i32 @value_of(%struct.t* %item)
  - module: main2
    defines: [main, remember, value_of]
    check: *one-complete-struct
  - module: a
    check: |
      CHECK: %struct.t = type opaque
