"""What can be taken out of a case: the plan's entries, its inputs, and the parts of a module.

Each way to shrink a module leaves valid IR valid.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from linkplan.analysis.extraction import keep_only
from linkplan.ir.metadata.flags import DEBUG_INFO_VERSION
from linkplan.ir.metadata.stripping import strip_debug, without_compile_units
from linkplan.ir.module import Module, Symbol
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
        name: {k: v for k, v in entry.items() if name in filled or k not in _ONLY_FOR_FILES}
        for name, entry in document.get("modules", {}).items()
    }
    libraries = {name: one for name, one in document.get("libraries", {}).items() if name in filled}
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
    sections = {key: one for key, one in (document | mended).items() if one or key == "modules"}
    return Case(sections, tuple(one for one in case.inputs if one.owner in known or not one.owner))


def _with_known_modules(entry: dict[str, Any], known: Collection[str]) -> dict[str, Any] | None:
    """An archive keeps the modules that are left. Any other entry goes with its module."""
    names = entry.get("module")
    if not isinstance(names, list):
        return entry if names is None or names in known else None
    left = [name for name in names if name in known]
    return entry | {"module": left} if left else None


def _listed(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names


class Shrinker(NamedTuple):
    parts: Callable[[Module], list[str]]
    keeping: Callable[[Module, Collection[str]], Module]  # the module with only these parts


def _keeping_debug_info(module: Module, kept: Collection[str]) -> Module:
    return module if kept else without_compile_units(strip_debug(module))


def _keeping_assembly(module: Module, kept: Collection[str]) -> Module:
    return module if kept else replace(module, asm=())


def _listed_nodes(module: Module) -> list[str]:
    """Compile units go only with the rest of the debug info."""
    lists = module.named_metadata.items()
    return [f"{name} {node}" for name, nodes in lists for node in nodes if name != "!llvm.dbg.cu"]


def _keeping_listed_nodes(module: Module, kept: Collection[str]) -> Module:
    gone = set(_listed_nodes(module)).difference(kept)
    if "!llvm.dbg.cu" in module.named_metadata:
        gone = {each for each in gone if not _is_debug_version(module, each.split()[-1])}
    lists = {
        name: tuple(node for node in nodes if f"{name} {node}" not in gone)
        for name, nodes in module.named_metadata.items()
    }
    return replace(module, named_metadata={name: nodes for name, nodes in lists.items() if nodes})


def _is_debug_version(module: Module, node: str) -> bool:
    return DEBUG_INFO_VERSION in module.metadata.get(node, node)


def _bodies_to_stub(module: Module) -> list[str]:
    """A `blockaddress` needs its block, so where there is one, all bodies stay."""
    symbols = module.symbols.values()
    if any("blockaddress" in symbol.body for symbol in symbols):
        return []
    return [s.name for s in symbols if s.kind in ("function", "variable") and not s.is_declaration]


def _keeping_bodies(module: Module, kept: Collection[str]) -> Module:
    stubbed = set(_bodies_to_stub(module)).difference(kept)
    symbols = {name: _stub(s) if name in stubbed else s for name, s in module.symbols.items()}
    return replace(module, symbols=symbols)


def _stub(symbol: Symbol) -> Symbol:
    if symbol.kind == "function":
        return symbol.with_content("\n  unreachable\n")
    return symbol if symbol.is_reserved else symbol.with_content("zeroinitializer")


def _symbols_with_attributes(module: Module) -> list[str]:
    return [name for name, symbol in module.symbols.items() if symbol.attributes]


def _keeping_attributes(module: Module, kept: Collection[str]) -> Module:
    symbols = module.symbols.items()
    bare = {name: s if name in kept else s._replace(attributes="") for name, s in symbols}
    return replace(module, symbols=bare)


# Those that can take the most go first.
SHRINKERS = (
    Shrinker(lambda module: list(module.symbols), keep_only),
    Shrinker(lambda _: ["debug info"], _keeping_debug_info),
    Shrinker(_bodies_to_stub, _keeping_bodies),
    Shrinker(_symbols_with_attributes, _keeping_attributes),
    Shrinker(_listed_nodes, _keeping_listed_nodes),
    Shrinker(lambda _: ["assembly"], _keeping_assembly),
)
