"""The modules of a first plan, and the YAML that builds them."""

import re
from dataclasses import dataclass, field

from linkplan.diagnostics import printable
from linkplan.plan.writing import literal_path, plan_yaml

Keys = dict[str, str | list[str]]


@dataclass
class Draft:
    description: str
    programs: dict[str, Keys] = field(default_factory=dict)  # each is written out
    libraries: dict[str, Keys] = field(default_factory=dict)  # any program may need them
    defined: str = "main"  # what each program is expected to define, if anything
    left_out: list[str] = field(default_factory=list)  # files, each with the reason

    def add(self, section: dict[str, Keys], wanted_name: str, keys: Keys) -> None:
        name = re.sub(r"\W", "-", wanted_name, flags=re.ASCII).strip("-") or "program"
        sections = self.programs, self.libraries
        is_taken = any(name in one for one in sections)
        section[f"{name}.{sum(map(len, sections)) + 1}" if is_taken else name] = keys

    def text(self) -> str:
        plan = {
            "libraries": _spelled(self.libraries),
            "modules": _spelled(self.programs),
            "edges": [
                # Whole members, so that a program behaves as the one that a native linker makes.
                {"from": list(self.libraries), "to": name, "take": "members"}
                for name in self.programs
                if self.libraries
            ],
            "outputs": [{"module": name, "file": f"{name}.ll"} for name in self.programs],
            "expect": [
                {"module": name, "defines": [self.defined]}
                for name in self.programs
                if self.defined
            ],
        }
        head = ["version: 1", f"description: {self.description}"]
        head += [f"# Left out {printable(reason)}." for reason in self.left_out]
        sections = (plan_yaml({key: value}) for key, value in plan.items() if value)
        return "\n".join([*head, "", *sections])


def _spelled(section: dict[str, Keys]) -> dict[str, Keys]:
    return {
        name: {
            key: literal_path(value) if isinstance(value, str) else list(map(literal_path, value))
            for key, value in keys.items()
        }
        for name, keys in section.items()
    }
