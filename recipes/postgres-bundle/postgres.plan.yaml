version: 1
description: What the JIT of PostgreSQL imports and inlines.
name: postgres
libraries:
  server: {dir: bitcode/postgres}
  server-what-if:
    dir: bitcode/postgres
    replace: {sequence.ll: replacements/postgres/sequence.ll}
modules:
  query:
    file: dumps/query.ll
    pipeline: [postgres-optimize]
  query-2:
    file: dumps/query-2.ll
    pipeline: [postgres-optimize]
  query-what-if:
    file: dumps/query.ll
    pipeline: [postgres-optimize]
  query-2-what-if:
    file: dumps/query-2.ll
    pipeline: [postgres-optimize]
edges:
- {kind: import, from: server, to: query, policy: postgres}
- {kind: import, from: server, to: query-2, policy: postgres}
- {kind: import, from: server-what-if, to: query-what-if, policy: postgres}
- {kind: import, from: server-what-if, to: query-2-what-if, policy: postgres}
expect:
- module: query
  imported: [int4lt, int4pl]
  inlined: [int4lt, int4pl]
- module: query-2
  imported: [int4pl]
  not-imported: [next_serial]
  inlined: [int4pl]
- module: query-what-if
  imported: [int4lt, int4pl]
  inlined: [int4lt, int4pl]
- module: query-2-what-if
  imported: [int4pl, next_serial]
  inlined: [int4pl, next_serial]
