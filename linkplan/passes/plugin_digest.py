"""A digest of a plugin's code, so that the cache notices an edit that keeps the version number."""

import ast
import hashlib
import site
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path


@cache  # Python keeps running the code that it imported, whatever happens to the files
def plugin_digest(module: str) -> str:
    """Covers every file of the package that `module` is in, and what that code imports."""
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
