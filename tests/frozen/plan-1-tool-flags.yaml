version: 1
llvm: 14
modules:
  app:
    ir: |
      target triple = "x86_64-pc-linux-gnu"
      define i32 @kept() { ret i32 1 }
      define i32 @dropped() { ret i32 2 }
    pipeline:
      - opt: {pipeline: "internalize,globaldce", flags: -internalize-public-api-file=kept.txt}
outputs:
  - module: app
    file: app.s
    plugin-opts: [O2, thinlto, jobs=4, dwo_dir=dwo, -march=x86-64, mcpu=haswell]
    flags: [-x86-asm-syntax=intel, -mcpu=skylake, -O1]
