# yaml-language-server: $schema=../../schemas/plan.schema.json
version: 1
description: >-
  An overloaded intrinsic's name spells its types. Where two modules' %struct.foobar merge, so do
  their declarations; where one struct must be renamed, its intrinsics are renamed with it.

modules:
  equal: {files: [first.ll, alike.ll]}
  different: {files: [first.ll, unlike.ll]}

outputs:
  - {module: equal, file: equal.ll}
  - {module: different, file: different.ll}

expect:
  - module: equal
    declares:
      - llvm.masked.load.v4p0s_struct.foobars.p0v4p0s_struct.foobars
      - llvm.ssa.copy.p0s_struct.foobars
    absent: ["llvm.*foobar.1*", "llvm.*foobars.1"]
  - module: different
    declares:
      - llvm.masked.load.v4p0s_struct.foobars.p0v4p0s_struct.foobars
      - llvm.masked.load.v4p0s_struct.foobar.1s.p0v4p0s_struct.foobar.1s
    check: |
      CHECK: %struct.foobar = type { i32 }
      CHECK: %struct.foobar.1 = type { double, i8 }
      CHECK-LABEL: @first(
      CHECK: call %struct.foobar* @llvm.ssa.copy.p0s_struct.foobars(
      CHECK-LABEL: @unlike(
      CHECK: call %struct.foobar.1* @llvm.ssa.copy.p0s_struct.foobar.1s(
