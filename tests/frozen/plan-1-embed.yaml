version: 1
vars: {name: world}
generated:
  greeting.txt: {text: "hello, $(name)"}
outputs:
  - {embed: $(generated)/greeting.txt, file: greeting.c, template: embed.j2}
