# Plan format 1, with every key. Plans like it are checked in elsewhere: it must keep its meaning.
version: 1
name: every-key
description: Uses every key of format $(format).
llvm: 14
context: shared

vars:
  format: 1
  warnings: [-Wall, -Wextra]

matrix:
  target:
    - {cpu: nehalem, features: [+sse4.2]}
    - {cpu: haswell, features: [+avx2, +fma]}
  level: [O1, O2]
  exclude:
    - {cpu: nehalem, level: O2}

libraries:
  folder: {dir: lib}
  listed: {files: ["lib/*.ll"]}
  packed: {archive: libpacked.a}

modules:
  short: a.ll
  tuned:
    file: b.ll
    attributes: &tuning
      target-cpu: $(cpu)
      tune-cpu: generic
      target-features: $(features)
      function-sections: true
      data-sections: false
      triple: x86_64-unknown-linux-gnu
      datalayout: e-m:e
    pipeline: tidy
  several: {files: [a.ll, "lib/**/*.ll"], duplicates: keep-first, target-mismatch: warn}
  written:
    ir: |
      @x = global i32 0
  compiled: {compile: [a.c], flags: [-$(level), $(warnings)]}
  database: {compile-commands: compile_commands.json}
  app:
    pipeline:
      - tidy
      - internalize: {keep: [main, "@names.txt"]}
      - linkage: {from: linkonce_odr, to: weak_odr, keep: ["keep_*"]}
      - attributes: {<<: *tuning, add: [nounwind], remove: [noinline], only: [main]}
      - drop: [llvm.ident]
      - rename: {old: new}
      - inline: {threshold: 100}
      - opt: default<$(level)>
      - isel

edges:
  - {from: [short, several], to: app}
  - kind: clone-into
    from: tuned
    to: app
    symbols: [fast, "vector_*"]
    only-needed: true
    linkage: internal
    duplicates: override
    target-mismatch: retarget
    ctors: drop
    when: {cpu: haswell}
  - {kind: link, from: [written, compiled, database], to: app}
  - {from: [listed, packed], to: app}
  - {kind: import, from: folder, to: app, policy: postgres, budget: 200, decay: 0.25}

passes:
  close-loops: {run: [lcssa], establishes: [lcssa], preserves: [cfg]}
  isel: {requires: [lcssa]}

pipelines:
  tidy: [strip-debug, globaldce]
  others: [verify, constmerge, elim-avail-extern, always-inline]
  functions: [dce, simplifycfg, lcssa, stack-protector, expand-constexpr]

outputs:
  - {module: app, file: $(cpu)-$(level)/app.ll}
  - {module: app, file: $(cpu)-$(level)/app.o, plugin-opts: [$(level), mcpu=$(cpu)]}
  - {module: app, file: app.h, when: {cpu: haswell, level: [O2]}}

reports:
  - {file: report.html}
  - {file: symbols.csv, template: symbols.j2}

expect:
  - module: app
    defines: [main]
    declares: [puts]
    absent: ["debug_*"]
    allow-undefined: [puts]
    schedule: [strip-debug, globaldce]
    check: |
      CHECK: @main
  - {diagnostic: shared-type-leak, when: {level: O2}}
