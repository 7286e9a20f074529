# yaml-language-server: $schema=../../schemas/plan.schema.json
version: 1
description: >-
  A module with function-sections and +avx2 is linked to one without. In the one output, only
  its functions have that feature and sections of their own.

modules:
  kernels:
    file: kernels.ll
    attributes: {target-features: [+avx2], function-sections: true}
  app: main.ll

edges:
  - {kind: link, from: kernels, to: app}

outputs:
  - {module: app, file: app.ll}

expect:
  - module: app
    check: |
      CHECK: define i32 @main() {
      CHECK: define void @double_all(ptr %values) #[[KERNEL:[0-9]+]] section ".text.double_all" {
      CHECK: define void @clear_all(ptr %values) #[[KERNEL]] section ".text.clear_all" {
      CHECK: attributes #[[KERNEL]] = { "target-features"="+avx2" }
