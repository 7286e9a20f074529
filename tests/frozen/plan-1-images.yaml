version: 1
modules:
  app: {file: kernels.ll, image: gfx90a}
  picked: {}
libraries:
  kernels: {files: [kernels.ll], image: gfx1030}
edges:
  - {from: kernels, to: picked, symbols: [number]}
outputs:
  - {module: app, file: app.ll}
  - {module: picked, file: picked.ll}
