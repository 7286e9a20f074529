"""What can be taken out of a plan: any entry or list item, and any input."""

from collections.abc import Collection, Iterator
from typing import Any

from linkplan.reduction.case import INPUT_KEYS, Case, CaseInput

Address = tuple[str | int, ...]  # the keys and indexes that lead to an entry

# Without one of these, the entry around it makes no sense.
_REQUIRED = ("version", "modules", "module", "from", "to", *INPUT_KEYS)
_ONLY_FOR_FILES = (*INPUT_KEYS, "duplicates", "target-mismatch")


def addresses(value: Any, depth: int, above: Address = ()) -> Iterator[Address]:
    """The addresses of the entries that are `depth` levels down and can be left out."""
    for key, child in _children(value):
        if depth > 1:
            yield from addresses(child, depth - 1, (*above, key))
        elif key not in _REQUIRED or above in (("modules",), ("libraries",)):
            yield (*above, key)


def without_entries(case: Case, gone: Collection[Address]) -> Case:
    return _mended(Case(_without(case.document, gone, ()), case.inputs))


def with_inputs(case: Case, inputs: list[CaseInput]) -> Case:
    return _mended(case._replace(inputs=tuple(inputs)))


def _children(value: Any) -> list[tuple[str | int, Any]]:
    if isinstance(value, dict):
        return list(value.items())
    return list(enumerate(value)) if isinstance(value, list) else []


def _without(value: Any, gone: Collection[Address], above: Address) -> Any:
    kept = {
        key: _without(child, gone, (*above, key))
        for key, child in _children(value)
        if (*above, key) not in gone
    }
    if isinstance(value, dict):
        return kept
    return list(kept.values()) if isinstance(value, list) else value


def _mended(case: Case) -> Case:
    """Whatever named a module or library that is gone, or needed inputs that are gone, goes too."""
    document, filled = case.document, {each.owner for each in case.inputs}
    modules = {
        name: entry
        if name in filled
        else {k: v for k, v in entry.items() if k not in _ONLY_FOR_FILES}
        for name, entry in document.get("modules", {}).items()
    }
    libraries = {
        name: each for name, each in document.get("libraries", {}).items() if name in filled
    }
    known = modules.keys() | libraries.keys()
    edges = [
        edge | {"from": sources}
        for edge in document.get("edges", ())
        if edge["to"] in modules
        and (sources := [name for name in _listed(edge["from"]) if name in known])
    ]
    mended = {"modules": modules, "libraries": libraries, "edges": edges}
    for section in ("outputs", "expect"):
        items = document.get(section, ())
        mended[section] = [one for each in items if (one := _with_known_modules(each, known))]
    sections = {
        key: value for key, value in (document | mended).items() if value or key == "modules"
    }
    return Case(
        sections, tuple(each for each in case.inputs if each.owner in known or not each.owner)
    )


def _with_known_modules(entry: dict[str, Any], known: Collection[str]) -> dict[str, Any] | None:
    """An archive keeps the modules that are left. Any other entry goes with its module."""
    names = entry.get("module")
    if not isinstance(names, list):
        return entry if names is None or names in known else None
    left = [name for name in names if name in known]
    return entry | {"module": left} if left else None


def _listed(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names
