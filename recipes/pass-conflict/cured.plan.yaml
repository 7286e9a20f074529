# yaml-language-server: $schema=../../schemas/plan.schema.json
version: 1
description: >-
  The cure for pass-conflict.plan.yaml: close-loops says that it preserves stack-protected, without
  naming the pass that establishes it, and so is scheduled last. --verify-each checks the claim.

passes:
  close-loops: {run: [lcssa], establishes: [lcssa], preserves: [cfg, stack-protected]}
  guard: {run: [stack-protector], establishes: [stack-protected]}
  isel: {requires: [lcssa, stack-protected]}

modules:
  app:
    file: fill.ll
    pipeline: [isel]

outputs:
  - {module: app, file: app.ll}

expect:
  - module: app
    schedule: [guard, close-loops, isel]
    check: |
      CHECK-LABEL: done:
      CHECK-NEXT: phi i64 [ %length, %loop ]
      CHECK: call void @__stack_chk_fail()
