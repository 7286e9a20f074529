version: 1
libraries:
  runtime: {files: [start.ll, spare.ll]}
modules:
  app: app.ll
edges:
  - {from: runtime, to: app, take: members, undefined: [start, optional], linkage: internal}
expect:
  - {module: app, exports: [main, start], defines: [helper], absent: [spare, optional]}
