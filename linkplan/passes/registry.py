"""Finds a pass by name, and imports it only then. A plan never names Python code.

Another package adds a pass through an entry point:

    [project.entry-points."linkplan.passes"]
    count-calls = "my_package:CountCalls"
"""

from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

from linkplan.diagnostics import failure
from linkplan.passes.base import FunctionPass, ModulePass, Pass
from linkplan.passes.faults import blaming_pass

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "linkplan.passes"
BUILTIN_PASSES = (
    "always-inline",
    "attributes",
    "comdats",
    "constmerge",
    "dce",
    "drop",
    "elim-avail-extern",
    "expand-constexpr",
    "globaldce",
    "inline",
    "internalize",
    "lcssa",
    "linkage",
    "opt",
    "postgres-optimize",
    "remove",
    "rename",
    "set-flags",
    "simplifycfg",
    "stack-protector",
    "strip-debug",
    "verify",
    "visibility",
)


class Registry:
    def __contains__(self, name: str) -> bool:
        return name in BUILTIN_PASSES or name in self._entry_points

    def names(self) -> list[str]:
        return [*BUILTIN_PASSES, *sorted(self._entry_points.keys() - BUILTIN_PASSES)]

    def load(self, name: str) -> type[Pass]:
        if name not in BUILTIN_PASSES:
            return _load_entry_point(self._entry_points[name])
        module = import_module(f"linkplan.passes.builtin.{name.replace('-', '_')}")
        found: type[Pass] = next(kind for kind in vars(module).values() if _is_pass(kind, name))
        return found

    def provider(self, name: str) -> str:
        """For cache keys: a plugin's package, version and code. It is "" for a built-in pass."""
        if name in BUILTIN_PASSES:
            return ""
        from linkplan.passes.plugin_digest import plugin_digest

        entry = self._entry_points[name]
        package = f"{entry.dist.name} {entry.dist.version}" if entry.dist else ""
        return f"{package} {entry.value} {plugin_digest(entry.module)}"

    @cached_property
    def _entry_points(self) -> "dict[str, EntryPoint]":
        from importlib.metadata import entry_points

        return {entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP)}


def _is_pass(kind: object, name: str) -> bool:
    is_pass = isinstance(kind, type) and issubclass(kind, ModulePass | FunctionPass)
    return is_pass and getattr(kind, "name", None) == name


def _load_entry_point(entry: "EntryPoint") -> type[Pass]:
    with blaming_pass(entry.name, entry.module):
        kind: type[Pass] = entry.load()
    if not _is_pass(kind, entry.name):
        message = f"`{entry.value}` is not a ModulePass or FunctionPass named `{entry.name}`"
        raise failure("broken-pass", message)
    return kind
