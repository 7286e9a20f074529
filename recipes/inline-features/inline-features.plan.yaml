# yaml-language-server: $schema=../../schemas/plan.schema.json
version: 1
description: >-
  A callee that needs BMI2 is not inlined into a caller for any x86-64. It is, once the plan gives
  the caller a CPU that has BMI2. Try `linkplan why inline-features.plan.yaml portable even_bits`.

modules:
  bits: bits.ll
  portable:
    file: morton.ll
    pipeline: [inline]
  haswell:
    file: morton.ll
    attributes: {target-cpu: haswell}
    pipeline: [inline]

edges:
  - {from: bits, to: portable}
  - {from: bits, to: haswell}

outputs:
  - {module: portable, file: portable.ll}
  - {module: haswell, file: haswell.ll}

expect:
  - module: portable
    check: |
      CHECK-LABEL: define i64 @morton_y
      CHECK-NOT: ret
      CHECK: call i64 @even_bits
  - module: haswell
    check: |
      CHECK-LABEL: define i64 @morton_y
      CHECK-NOT: @even_bits
      CHECK: call i64 @llvm.x86.bmi.pext.64
