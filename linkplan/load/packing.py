"""Modules as bytes, for the cache and for workers.

The format is `marshal` of plain tuples and text: it holds no class and runs no code when read, and
it loads several times faster than IR text.
"""

import marshal
from dataclasses import fields
from typing import Any

from linkplan.diagnostics import Place
from linkplan.ir.module import Module, Symbol

_TABLES = ("types", "comdats", "attribute_groups", "metadata", "named_metadata")
_make = tuple.__new__  # a NamedTuple from its fields, without the checks of its constructor


def pack_module(module: Module) -> bytes:
    """Decodes whatever in `module` was still waiting to be asked for."""
    plain: dict[str, Any] = {
        field.name: getattr(module, field.name) for field in fields(module) if field.init
    }
    plain |= {table: dict(plain[table]) for table in _TABLES}
    plain["origins"] = {key: tuple(place) for key, place in module.origins.items()}
    plain["symbols"] = [
        (name, kind, tuple(origin), content() if callable(content) else content, tuple(rest))
        for name, kind, origin, content, *rest in module.symbols.values()
    ]
    return marshal.dumps(plain)


def unpack_module(packed: bytes) -> Module:
    plain = marshal.loads(packed)
    plain["origins"] = {key: Place(*place) for key, place in plain["origins"].items()}
    plain["symbols"] = {
        name: _make(Symbol, (name, kind, _make(Place, origin), content, *rest))
        for name, kind, origin, content, rest in plain["symbols"]
    }
    return Module(**plain)
