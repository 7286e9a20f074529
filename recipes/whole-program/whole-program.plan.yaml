# yaml-language-server: $schema=../../schemas/plan.schema.json
version: 1
description: >-
  Every source of a compile_commands.json, optimised as one module and written as one object.
  `cc tally.o -o tally` makes it a program.

modules:
  program:
    compile-commands: compile_commands.json
    pipeline:
      - internalize: {keep: [main]}
      - globaldce
      - opt: default<O2>

outputs:
  - {module: program, file: tally.o, plugin-opts: [O2, -function-sections]}

expect:
  - module: program
    defines: [main]
    absent: [longest_word, count_words, count_lines]
    allow-undefined: [printf]
