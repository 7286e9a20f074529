"""The modules of a first plan, and the YAML that builds them."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from linkplan.diagnostics import printable

Keys = dict[str, str | list[str]]


@dataclass
class Draft:
    description: str
    programs: dict[str, Keys] = field(default_factory=dict)  # each is written out
    parts: dict[str, Keys] = field(default_factory=dict)  # modules that any program may need
    libraries: dict[str, Keys] = field(default_factory=dict)
    defined: str = "main"  # what each program is expected to define, if anything
    left_out: list[str] = field(default_factory=list)  # files, each with the reason

    def add(self, section: dict[str, Keys], wanted_name: str, keys: Keys) -> None:
        name = re.sub(r"\W", "-", wanted_name, flags=re.ASCII).strip("-") or "program"
        sections = self.programs, self.parts, self.libraries
        is_taken = any(name in one for one in sections)
        section[f"{name}.{sum(map(len, sections)) + 1}" if is_taken else name] = keys

    def lines(self) -> Iterator[str]:
        yield from ("version: 1", f"description: {self.description}")
        yield from (f"# Left out {printable(reason)}." for reason in self.left_out)
        yield from _section("libraries", _entries(self.libraries))
        yield from _section("modules", _entries(self.programs | self.parts))
        if sources := ", ".join([*self.parts, *self.libraries]):
            needed = ", only-needed: true" if self.parts else ""
            edges = (f"- {{from: [{sources}], to: {name}{needed}}}" for name in self.programs)
            yield from _section("edges", edges)
        outputs = (f"- {{module: {name}, file: {name}.ll}}" for name in self.programs)
        yield from _section("outputs", outputs)
        if self.defined:
            claims = (f"- {{module: {name}, defines: [{self.defined}]}}" for name in self.programs)
            yield from _section("expect", claims)


def is_word(text: str) -> bool:
    return bool(re.fullmatch(r"-?[A-Za-z_][\w./-]*", text))


def _section(key: str, lines: Iterable[str]) -> list[str]:
    indented = [f"  {line}" for line in lines]
    return ["", f"{key}:", *indented] if indented else []


def _entries(named: dict[str, Keys]) -> Iterator[str]:
    for name, keys in named.items():
        yield f"{name}:"
        for key, value in keys.items():
            if isinstance(value, str):
                yield f"  {key}: {_literal(value)}"
            else:
                yield from (f"  {key}:", *(f"    - {_literal(item)}" for item in value))


def _literal(text: str) -> str:
    """`text` as a plan spells it, so that nothing in it reads as YAML, a variable or a list."""
    literal = ("./" * text.startswith("@") + text).replace("$(", "$$(")
    return literal if is_word(literal) else json.dumps(literal, ensure_ascii=False)
