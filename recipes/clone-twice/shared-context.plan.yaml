# yaml-language-server: $schema=../../schemas/plan.schema.json
version: 1
description: >-
  The same links, as one long-lived LLVMContext of 2018 would take them. The second edge completes
  the struct in place, which changes a, so the third edge fails. Reading the sources again for each
  destination would avoid that, and leak their types.

context: shared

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

expect:
  - {diagnostic: shared-type-mutation, module: main2}
  - {diagnostic: shared-type-leak}
  - {module: main1, defines: [remember, value_of]}
