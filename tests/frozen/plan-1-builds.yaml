version: 1
modules:
  device:
    compile: device.c
    flags: -O1
    pipeline: [{rename: {generic_answer: answer}}]
  app:
    compile-commands: compile_commands.json
    entries: ["out/*.o", "!other.c"]
edges:
  - {kind: builtin, from: device, to: app}
outputs:
  - {module: app, file: app.ll}
