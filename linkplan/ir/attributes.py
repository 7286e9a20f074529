"""The attributes of functions and variables, which text spreads over groups such as `#0`."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from linkplan.ir.names import STRING

_ATTRIBUTE = re.compile(
    rf'#[0-9]+|{STRING}(?: ?= ?{STRING})?|\w+(?: ?\((?:[^()"]|{STRING}|\([^()]*\))*\)|=\w+)?'
)
_KEY = re.compile(rf"{STRING}|\w*")
_STACK_ALIGNMENT = re.compile(r"^alignstack ?\( ?([0-9]+) ?\)$")


def attribute_list(groups: Mapping[str, str], text: str) -> list[str]:
    """Each attribute in `text`, groups opened: `nounwind`, `uwtable(sync)`, `"key"="value"`."""
    return [
        item
        for word in _split(text)
        for item in (_split(groups[word]) if word[0] == "#" else (word,))
    ]


def attribute_key(attribute: str) -> str:
    """`uwtable` for `uwtable(sync)`, and `"key"` for `"key"="value"`."""
    found = _KEY.match(attribute)
    return found[0] if found else attribute


def attribute_value(attributes: Iterable[str], key: str) -> str | None:
    """For `target-cpu`, the text inside the quotes of its value, or None if it is absent."""
    quoted = f'"{key}"'
    values = [item[len(quoted) :] for item in attributes if item.startswith(quoted)]
    return values[-1].lstrip(" =")[1:-1] if values else None


class AttributeGroups:
    """A module's attribute groups with more added. `groups` is the new table."""

    def __init__(self, existing: Mapping[str, str]) -> None:
        self.groups = dict(existing)
        self._names = {text: name for name, text in self.groups.items()}
        self._next_number = max((int(name[1:]) for name in self.groups), default=-1) + 1

    def add(self, attributes: Iterable[str]) -> str:
        """The name of a group with just these attributes, or "" for none."""
        return self.add_text(
            " ".join(_STACK_ALIGNMENT.sub(r"alignstack=\1", item) for item in attributes)
        )

    def add_text(self, text: str) -> str:
        if text and text not in self._names:
            self._names[text] = f"#{self._next_number}"
            self.groups[self._names[text]] = text
            self._next_number += 1
        return text and self._names[text]


@lru_cache(maxsize=4096)
def _split(text: str) -> tuple[str, ...]:
    return tuple(_ATTRIBUTE.findall(text))
