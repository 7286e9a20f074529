# yaml-language-server: $schema=../../schemas/plan.schema.json
#
#   linkplan why recipes/postgres-jit/postgres-jit.plan.yaml serial next_serial
version: 1
description: >-
  Three queries import operators from one library, as PostgreSQL's JIT does, and inline them.
  A static counter keeps one function out, and an extension is found beside the server.

libraries:
  server: {dir: bitcode/postgres}

modules:
  filter: {file: filter.ll, pipeline: inline-imports}
  serial: {file: serial.ll, pipeline: inline-imports}
  extension: {file: extension.ll, pipeline: inline-imports}

edges:
  - {kind: import, from: server, to: filter}
  - {kind: import, from: server, to: serial}
  - {kind: import, from: server, to: extension}

pipelines:
  inline-imports: [inline, elim-avail-extern, globaldce]

outputs:
  - {module: filter, file: filter.ll}
  - {module: serial, file: serial.ll}
  - {module: extension, file: extension.ll}

reports:
  - {file: report.html}

expect:
  # Both operators are inlined. Only the noinline error path is still a call into the server.
  - module: filter
    absent: [int4pl, int4lt, "int4_argument*"]
    declares: [report_error]
    allow-undefined: [report_error]
  # The counter stays in the server, and so does the function that uses it.
  - module: serial
    absent: [int4pl, last_serial]
    declares: [next_serial]
  # The wrapper and the function behind it are inlined, and the constant table is copied.
  - module: extension
    absent: ["pgextern.*", roman_digit]
    defines: [digit_values]
    allow-undefined: []
