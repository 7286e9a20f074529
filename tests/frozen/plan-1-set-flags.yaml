version: 1
modules:
  app:
    ir: |
      !llvm.module.flags = !{!0}
      !0 = !{i32 1, !"wchar_size", i32 4}
    pipeline: [{set-flags: {wchar_size: 2}}]
expect:
  - {module: app, check: 'CHECK: !{i32 1, !"wchar_size", i32 2}'}
