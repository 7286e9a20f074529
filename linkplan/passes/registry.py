"""Finds a pass by name, and imports it only then. A plan never names Python code.

Another package adds a pass through an entry point:

    [project.entry-points."linkplan.passes"]
    count-calls = "my_package:CountCalls"
"""

import ast
import hashlib
import site
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

from linkplan.diagnostics import LinkplanError, failure
from linkplan.passes.base import FunctionPass, ModulePass, Pass

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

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
        if name in BUILTIN_PASSES:
            module = import_module(f"linkplan.passes.builtin.{name.replace('-', '_')}")
            return next(kind for kind in vars(module).values() if _is_pass(kind, name))
        entry = self._entry_points[name]
        with blaming_pass(name, entry.module):
            kind = entry.load()
        if not _is_pass(kind, name):
            message = f"`{entry.value}` is not a ModulePass or FunctionPass named `{name}`"
            raise failure("broken-pass", message)
        return kind

    def provider(self, name: str) -> str:
        """For cache keys: a plugin's package, version and code. It is "" for a built-in pass."""
        if name in BUILTIN_PASSES:
            return ""
        entry = self._entry_points[name]
        package = f"{entry.dist.name} {entry.dist.version}" if entry.dist else ""
        return f"{package} {entry.value} {_code_digest(entry.module)}"

    @cached_property
    def _entry_points(self) -> "dict[str, EntryPoint]":
        from importlib.metadata import entry_points

        return {entry.name: entry for entry in entry_points(group="linkplan.passes")}


def _is_pass(kind: object, name: str) -> TypeGuard[type[Pass]]:
    is_pass = isinstance(kind, type) and issubclass(kind, ModulePass | FunctionPass)
    return is_pass and getattr(kind, "name", None) == name


@contextmanager
def blaming_pass(name: str, module: str) -> Iterator[None]:
    """Turns an exception in another package's pass into a diagnostic that names the pass.

    `module` is the Python module that has the pass. A fault of our own stays an exception.
    """
    try:
        yield
    except LinkplanError:
        raise
    except (Exception, SystemExit) as cause:  # a plug-in may raise anything
        if module.startswith("linkplan."):
            raise
        from traceback import walk_tb

        hidden = ("linkplan.", "contextlib", "importlib")
        frames = [
            f"at {frame.f_code.co_filename}:{line}, in {frame.f_code.co_name}"
            for frame, line in walk_tb(cause.__traceback__)
            if not frame.f_globals.get("__name__", "").startswith(hidden)
        ]
        message = f"the pass `{name}` from `{module}` raised {type(cause).__name__}: {cause}"
        raise failure("broken-pass", message, notes=frames[-5:]) from None


@cache  # Python keeps running the code that it imported, whatever happens to the files
def _code_digest(module: str) -> str:
    """Lets the cache notice an edit of a plugin that keeps its version number.

    It covers every file of the package that `module` is in, and what that code imports.
    """
    hasher, own = hashlib.sha256(), module.partition(".")[0]
    installed = (*site.getsitepackages(), site.getusersitepackages())
    packages, seen = [own], {own, "linkplan", *sys.stdlib_module_names}
    for package in packages:
        for root in _locations(package):
            with suppress(OSError):
                # An installed library may be huge, and only changes by being installed again.
                if package != own and any(map(root.is_relative_to, installed)):
                    stamped = root / "__init__.py" if (root / "__init__.py").exists() else root
                    hasher.update(f"{package} {stamped.stat().st_mtime_ns}".encode())
                    continue
                for file in _files(root):
                    content = file.read_bytes()
                    hasher.update(ascii((str(file.relative_to(root)), len(content))).encode())
                    hasher.update(content)
                    imported = set(_imports(content)) - seen if file.suffix == ".py" else set()
                    packages += sorted(imported)
                    seen |= imported
    return hasher.hexdigest()


def _locations(package: str) -> list[Path]:
    """A package's folders, or the file of a lone module."""
    try:
        spec = find_spec(package)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    if archive := getattr(spec.loader, "archive", None):  # a zip file
        return [Path(archive)]
    places = spec.submodule_search_locations or ([spec.origin] if spec.origin else [])
    return list(map(Path, places))


def _files(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    elif root.is_dir():
        for entry in sorted(root.iterdir()):
            if entry.name != "__pycache__" and not entry.name.startswith("."):
                yield from _files(entry)


def _imports(source: bytes) -> Iterator[str]:
    """The top-level packages that it imports, in functions too."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]
