# yaml-language-server: $schema=../../schemas/plan.schema.json
#
#   linkplan run recipes/postgres-query/postgres-query.plan.yaml \
#     --set dump="$PWD/4711.0.bc" --set bitcode="$(pg_config --pkglibdir)/bitcode"
version: 1
description: >-
  What PostgreSQL's JIT imports into one query, what it then inlines, and why. Set `dump` to a
  module that jit_dump_bitcode wrote with inlining off, and `bitcode` to the server's bitcode
  folder, both as absolute paths.

vars:
  dump: ../postgres-jit/serial.ll
  bitcode: ../postgres-jit/bitcode

libraries:
  server: {dir: $(bitcode)/postgres}

modules:
  query: {file: $(dump)}
  inlined: {pipeline: [postgres-optimize]}

edges:
  - {kind: import, from: server, to: query, policy: postgres}
  - {kind: clone-into, from: query, to: inlined}

outputs:
  - {module: query, file: imported.ll}
  - {module: inlined, file: inlined.ll}

reports:
  - {file: report.html}

expect:
  - module: query
    defines: ["evalexpr_*"]
  - module: inlined
    defines: ["evalexpr_*"]
    check: |
      CHECK-NOT: define available_externally
