"""A plan that a program has built from mappings and lists, as YAML."""

import os
from collections.abc import Mapping
from typing import Any

import yaml

from linkplan.plan.model import GENERATED_FOLDER


def plan_yaml(plan: Mapping[str, object]) -> str:
    """Raises TypeError for a value that no plan could hold."""
    return yaml.dump(plan, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=100)


def literal(text: object) -> str:
    """`text` as a plan's value that names no variable."""
    return str(text).replace("$(", "$$(")


def literal_path(path: object) -> str:
    """As `literal`, for a list of paths, where a leading `@` or `!` has a meaning."""
    return literal(f"./{path}" if str(path).startswith(("@", "!")) else path)


def literal_plan(plan: Mapping[str, Any]) -> Any:
    """Escapes each `$(` that would name a variable, but for the folder of its generated files."""

    def escaped(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {escaped(name): escaped(child, name) for name, child in value.items()}
        if isinstance(value, list | tuple):
            return list(map(escaped, value))
        if not isinstance(value, str) or key in ("ir", "check"):
            return value
        parts = value.split(GENERATED_FOLDER) if "generated" in plan else [value]
        return GENERATED_FOLDER.join(map(literal, parts))

    return escaped(plan)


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
