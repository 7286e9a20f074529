version: 1
modules:
  by-symbol: app.ll
  by-member: app.ll
libraries:
  runtime: {files: [runtime.ll]}
edges:
  - {from: runtime, to: by-symbol, take: symbols}
  - {from: runtime, to: by-member, take: members}
outputs:
  - {module: by-symbol, file: by-symbol.ll}
  - {module: by-member, file: by-member.ll}
