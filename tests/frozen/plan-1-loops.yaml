version: 1
include: [common.yaml]
for-each:
  - in: {source: {files: ["*.ll"], folders: [knobs]}, bits: [32, 64]}
    exclude: [{bits: 32, source.stem: slow}]
    modules:
      knob-$(source.stem)-$(bits): $(source)
modules:
  math:
    compile: ["*.c", "!*_test.c"]
    folders: [generic, $(arch)]
    flags: [-O2]
    file-flags: {"native_*.c": [-fapprox-func]}
    pipeline:
      - {globaldce: {}, when: {arch: x86}}
      - {strip-debug: {}, when: {arch: arm}}
  trimmed:
    file: knobs/fast.ll
    pipeline:
      - visibility: {to: hidden, only: ["*", "!math_*"], kind: function}
      - comdats: {to: none}
      - elim-avail-extern: {kind: variable}
      - remove: ["debug_*"]
edges:
  - {from: ["knob-*-64"], to: math}
expect:
  - {module: math, exports: ["math_*"]}
