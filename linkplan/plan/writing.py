"""A plan that a program has built from mappings and lists, as YAML."""

import os
from collections.abc import Mapping
from typing import Any

import yaml

from linkplan.plan.model import GENERATED_FOLDER

# For a section, the key of its entries in which `$(` is ordinary text.
NOT_SUBSTITUTED = {"modules": "ir", "expect": "check"}


def plan_yaml(plan: Mapping[str, object]) -> str:
    """Raises TypeError for a value that no plan could hold."""
    return yaml.dump(plan, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=100)


def literal(text: object) -> str:
    """`text` as a plan's value that names no variable."""
    return str(text).replace("$(", "$$(")


def listed_path(path: object) -> str:
    """`path` as an item of a list of paths, where a leading `@` or `!` has a meaning."""
    return f"./{path}" if str(path).startswith(("@", "!")) else str(path)


def literal_path(path: object) -> str:
    return literal(listed_path(path))


def literal_plan(plan: Mapping[str, Any]) -> Any:
    """Escapes each `$(` that would name a variable. `$(generated)` stays if the plan sets it."""

    def escaped(value: Any, place: tuple[str, ...] = ()) -> Any:
        if isinstance(value, dict):
            return {escaped(key): escaped(child, (*place, key)) for key, child in value.items()}
        if isinstance(value, list | tuple):
            return [escaped(item, (*place, "")) for item in value]
        if not isinstance(value, str) or _is_verbatim(place):
            return value
        parts = value.split(GENERATED_FOLDER) if "generated" in plan else [value]
        return GENERATED_FOLDER.join(map(literal, parts))

    return escaped(plan)


def _is_verbatim(place: tuple[str, ...]) -> bool:
    """`place` is the keys that lead to a text. A module or a flag's glob may be named `ir` too."""
    return len(place) == 3 and NOT_SUBSTITUTED.get(place[0]) == place[2]


class _Dumper(yaml.SafeDumper):
    def represent_data(self, data: object) -> yaml.Node:
        match data:
            case os.PathLike():
                return self.represent_data(os.fspath(data))
            case str():
                self.alias_key = None  # or a later use of the list around it would name this text
                style = "|" if "\n" in data else None
                return self.represent_scalar("tag:yaml.org,2002:str", str(data), style)
            case Mapping():
                return super().represent_data(data if type(data) is dict else dict(data))
            case list() | tuple() | int() | float() | None:
                return super().represent_data(data)
        wanted = "mappings, lists, text, paths, numbers and booleans"
        raise TypeError(f"a plan is made of {wanted}, not {type(data).__name__}")
