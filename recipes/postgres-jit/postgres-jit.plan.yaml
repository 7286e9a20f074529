# yaml-language-server: $schema=../../schemas/plan.schema.json
#
#   linkplan why recipes/postgres-jit/postgres-jit.plan.yaml serial next_serial
version: 1
description: >-
  Three queries import operators from one library, as PostgreSQL's JIT does.
  A static counter keeps one function out, and an extension is found beside the server.

libraries:
  server: {dir: bitcode/postgres}

modules:
  filter: filter.ll
  serial: serial.ll
  extension: extension.ll

edges:
  - {kind: import, from: server, to: filter}
  - {kind: import, from: server, to: serial}
  - {kind: import, from: server, to: extension}

outputs:
  - {module: filter, file: filter.ll}
  - {module: serial, file: serial.ll}
  - {module: extension, file: extension.ll}

reports:
  - {file: report.html}

expect:
  # Both operators are imported. The noinline error path stays in the server.
  - module: filter
    defines: [int4pl, int4lt]
    allow-undefined: [report_error]
  # The counter stays in the server, and so does the function that uses it.
  - module: serial
    absent: [last_serial]
    declares: [next_serial]
  # The function gets a wrapper, and its constant table is copied.
  - module: extension
    defines: ["pgextern.*", roman_digit, digit_values]
    allow-undefined: []
