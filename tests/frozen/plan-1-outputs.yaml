version: 1
generated:
  answer.ll: {run: [cat, answer.txt], depends: [answer.txt]}
libraries:
  sources: {compile: ["*.c"], flags: [-O1]}
modules:
  answer: $(generated)/answer.ll
outputs:
  - {module: [answer, sources], file: all.a, max-size: 1 MB}
  - {module: answer, file: answer.h, name: blob}
  - {module: answer, file: answer.txt, template: names.j2, name: list}
