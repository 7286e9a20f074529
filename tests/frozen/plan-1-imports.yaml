version: 1
libraries:
  server: {dir: postgres, replace: {a.ll: new.ll}}
modules:
  query:
    file: query.ll
    pipeline: [{postgres-optimize: {level: 0, inliner: false}}]
edges:
  - {kind: import, from: server, to: query, fixed-wrapper: true}
expect:
  - {module: query, imported: new, not-imported: old, not-inlined: [new, old]}
  - {module: query, inlined: forced}
