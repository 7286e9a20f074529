"""A plan's options for a pass, converted to the types of the pass's fields.

The key `some-name` fills the field `some_name`, and `from` fills `from_`. Scalars may come as
text, since the plan's schema knows nothing of another package's passes.
"""

from collections.abc import Mapping
from dataclasses import MISSING, fields
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, TypeVar, get_args, get_origin, get_type_hints

from linkplan.diagnostics import did_you_mean

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Filled = TypeVar("Filled", bound="DataclassInstance")

_IN_WORDS = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}


def fill_fields(kind: type[Filled], options: object) -> Filled:
    by_key = {field.name.rstrip("_").replace("_", "-"): field for field in fields(kind)}
    given = options or {}
    if given and not by_key:
        raise ValueError("it takes no options")
    if not isinstance(given, Mapping):
        raise ValueError(f"its options are a mapping with the keys {', '.join(by_key)}")
    for key in given:
        if key not in by_key:
            hint = did_you_mean(key, by_key) or f"it has {', '.join(by_key)}"
            raise ValueError(f"it has no option `{key}`; {hint}")
    for key, field in by_key.items():
        if key not in given and field.default is MISSING and field.default_factory is MISSING:
            raise ValueError(f"it needs the option `{key}`")
    types = get_type_hints(kind)
    names = {key: by_key[key].name for key in given}
    return kind(**{name: convert(given[key], types[name], key) for key, name in names.items()})


def convert(value: object, wanted: Any, key: str) -> Any:
    """`value` as a `str`, `int`, `float` or `bool`, a `tuple[T, ...]` or a `T | None`."""
    if get_origin(wanted) is UnionType:
        wanted = next(choice for choice in get_args(wanted) if choice is not NoneType)
    if get_origin(wanted) is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(convert(item, get_args(wanted)[0], key) for item in items)
    if wanted not in _IN_WORDS:
        return value
    try:
        if not isinstance(value, str | int | float):
            raise ValueError(value)
        text = str(value)
        return {"true": True, "false": False}[text.lower()] if wanted is bool else wanted(text)
    except (KeyError, ValueError):
        raise ValueError(f"`{key}` must be {_IN_WORDS[wanted]}") from None
