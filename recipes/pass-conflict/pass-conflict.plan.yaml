# yaml-language-server: $schema=../../schemas/plan.schema.json
version: 1
description: >-
  Instruction selection wants loops in LCSSA form and stack guards at once, but neither pass says
  that it preserves the other's work. No IR is read to find that out. cured.plan.yaml has the cure.

passes:
  close-loops: {run: [lcssa], establishes: [lcssa], preserves: [cfg]}
  guard: {run: [stack-protector], establishes: [stack-protected]}
  isel: {requires: [lcssa, stack-protected]}

modules:
  app:
    file: fill.ll
    pipeline: [isel]

expect:
  - {diagnostic: pass-conflict, module: app}
